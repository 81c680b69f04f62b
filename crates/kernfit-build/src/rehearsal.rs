//! A dry run: the build goes through its steps, and only a sample of its GPU files is compiled.
//!
//! Each GPU object, and all that is linked from one, is a link that leads nowhere. A build tool goes on
//! past it, but nothing can pack, install or cache it.

use std::{
    ffi::OsString,
    fs, io,
    path::{self, Path, PathBuf},
    process::Command,
};

use kernfit_target::Target;

use crate::{
    Error, about,
    call::{Asked, Call},
    folder::{Cost, Event, Folder, Seen},
};

/// The first few files are all compiled, since a small project's differ most.
const FIRST: u64 = 3;
const ONE_IN: u64 = 6;

/// A project may fall back to a build without GPU code, which must not then be installed.
pub fn ensure_only_builds(command: &[OsString]) -> Result<(), Error> {
    let installs = |word: &&str| ["install", "--install", "develop", "sync", "add"].contains(word);
    let texts = command.iter().filter_map(|word| word.to_str());
    match texts.flat_map(str::split_whitespace).find(installs) {
        Some(word) => Err(Error::Refused(format!(
            "a dry run takes a command that only builds, such as `pip wheel` or `cmake --build`, and this one has `{word}`"
        ))),
        None => Ok(()),
    }
}

fn nowhere(folder: &Folder) -> PathBuf {
    folder.0.join("not-built-in-a-dry-run/file")
}

/// Whether one of the inputs of `call` was not really built.
pub fn takes_a_stub(call: &Call, folder: &Folder) -> bool {
    let mut links = call.arguments.iter().flat_map(fs::read_link);
    links.any(|target| target == nowhere(folder))
}

fn stub(call: &Call, folder: &Folder) -> Result<(), Error> {
    let output = about(&call.output, path::absolute(&call.output))?;
    // An old object is out of date, and must not look new. An old program is still of use.
    let aside =
        (call.links() && output.is_file()).then(|| output.with_added_extension("kernfit-aside"));
    folder.tell(&Event::Stubbed(output.clone(), aside.clone()))?;
    let replace = || {
        match &aside {
            Some(aside) => fs::rename(&output, aside)?,
            None if output.is_file() || output.is_symlink() => fs::remove_file(&output)?,
            // Such as /dev/null.
            None if output.exists() => return Ok(()),
            None => {}
        }
        dead_link(&nowhere(folder), &output)
    };
    about(&output, replace())
}

#[cfg(unix)]
fn dead_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn dead_link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Stands in for one call. `compile` gives the cost of a command for some targets, and `seen` is `None` for a link.
pub fn rehearse(
    call: &Call,
    folder: &Folder,
    compile: impl Fn(&dyn Fn() -> Command, &[Target]) -> Result<Option<Cost>, Error>,
    kept: Option<&[Asked]>,
    seen: Option<Seen>,
) -> Result<u8, Error> {
    if let Some(mut seen) = seen {
        let number = folder.count("rehearsed")?;
        if number < FIRST || number % ONE_IN == 0 {
            let output = folder.0.join(format!("sample-{number}.o"));
            let cost = |targets, list| compile(&|| call.changed(targets, Some(&output)), list);
            seen.cost = cost(kept, &seen.built)?;
            // The first to be done is a quick one. It shows what the other targets cost.
            if seen.cost.is_some()
                && seen.asked.len() > seen.built.len()
                && folder.count("in-full")? == 0
            {
                seen.full_cost = cost(None, &seen.asked)?;
            }
            let _ = fs::remove_file(output);
        }
        folder.tell(&Event::Compiled(seen))?;
    }
    stub(call, folder).map(|()| 0)
}

/// Removes the dead links, and puts back what they replaced.
pub fn clean_up(events: &[Event]) {
    for event in events {
        if let Event::Stubbed(link, aside) = event {
            if link.is_symlink() && !link.exists() {
                let _ = fs::remove_file(link);
            }
            if let Some(aside) = aside {
                let _ = fs::rename(aside, link);
            }
        }
    }
}
