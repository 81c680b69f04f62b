//! One run over an input: which of its files to slim, and what became of each.
//!
//! A file goes by its *name*: its path from the root of the input, through any archive, with `/`
//! between the parts. An input that is a single file has the empty name.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{MAIN_SEPARATOR, Path},
    sync::{Mutex, PoisonError, atomic::Ordering},
};

use kernfit_judge::{Graph, Member};
use kernfit_model::{File, PackageKind};

use crate::{
    binary,
    error::{Result, confirm, unreadable},
    licence,
    options::{Options, Task},
    outcome::{Outcome, Untouched},
    policy::Policy,
    spool::Bytes,
};

/// GPU code that a file holds, itself or in one of its members.
#[derive(Clone, Copy)]
struct Held<'a> {
    package: &'a Member,
    file: &'a File,
}

pub(crate) struct Job<'a> {
    pub options: &'a Options,
    /// For members that have to be unpacked to be read.
    pub scratch: &'a Path,
    /// By the name of the innermost file.
    held: BTreeMap<String, Held<'a>>,
    results: Mutex<Vec<FileResult>>,
}

#[derive(Clone, Debug)]
pub(crate) struct FileResult {
    pub name: String,
    pub package: String,
    pub bytes_before: u64,
    /// `None` if there is nothing to remove. For a skipped file, what it would have been.
    pub bytes_after: Option<u64>,
    pub is_proprietary: bool,
    pub is_skipped: bool,
    pub outcome: Outcome,
}

impl FileResult {
    pub fn is_rewritten(&self) -> bool {
        self.bytes_after.is_some() && !self.is_skipped
    }
}

/// The inventory's paths are text, so they cannot be compared with paths that are not UTF-8. What
/// follows the root can be.
fn name_in_input(file: &File, root: &str) -> String {
    let path = Path::new(&file.path);
    let on_disk = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
    let on_disk = on_disk.replace(MAIN_SEPARATOR, "/");
    match &file.member {
        Some(member) => join(&on_disk, member),
        None => on_disk,
    }
}

/// The name of `member` in the archive that has the name `outer`.
pub(crate) fn join(outer: &str, member: &str) -> String {
    match outer {
        "" => member.to_owned(),
        _ => format!("{outer}/{member}"),
    }
}

impl<'a> Job<'a> {
    pub fn new(input: &'a Graph, options: &'a Options, scratch: &'a Path) -> Self {
        let root = input.inputs.first().map_or("", |input| &input.path);
        let mut held = BTreeMap::new();
        for package in input.packages() {
            for file in &package.files {
                held.insert(name_in_input(file, root), Held { package, file });
                let total = &options.progress.total;
                total.fetch_add(file.code.bytes, Ordering::Relaxed);
            }
        }
        Self {
            options,
            scratch,
            held,
            results: Mutex::default(),
        }
    }

    pub fn policy(&self) -> &Policy {
        &self.options.policy
    }

    /// The file `name` and its members, each with its own name.
    fn held(&self, name: &str) -> impl Iterator<Item = (&String, &Held<'a>)> + use<'_, 'a> {
        let start = join(name, "");
        let members = self.held.range(start.clone()..);
        let members = members.take_while(move |(own, _)| own.starts_with(&start));
        let itself = self.held.get_key_value(name).filter(|_| !name.is_empty());
        itself.into_iter().chain(members)
    }

    pub fn holds_code(&self, name: &str) -> bool {
        self.held(name).next().is_some()
    }

    /// Of a file's `names`, one that a package lists, rather than one in an installer's cache.
    pub fn best_name<'n>(&self, names: &[&'n str]) -> &'n str {
        let is_installed = |name: &&&str| {
            (self.held(name)).any(|(_, held)| held.package.kind != PackageKind::File)
        };
        names.iter().find(is_installed).unwrap_or(&names[0])
    }

    fn note(&self, result: FileResult) {
        let done = &self.options.progress.done;
        done.fetch_add(result.bytes_before, Ordering::Relaxed);
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        results.push(result);
    }

    /// The slimmed `bytes` of a file, unless they stay as they are. Hard links give it several
    /// `names`, and reports call it `shown`.
    pub fn slim(
        &self,
        names: &[&str],
        shown: &str,
        bytes: &[u8],
    ) -> Result<Option<(Bytes, FileResult)>> {
        self.options.ensure_running()?;
        let best = self.best_name(names);
        let owners = [&best].into_iter().chain(names);
        let owners = owners.filter_map(|name| self.held(name).next());
        let owners: Vec<_> = owners.map(|(_, held)| held.package).collect();
        let Some(package) = owners.first() else {
            return Ok(None);
        };
        let is_proprietary = (owners.iter()).any(|owner| licence::is_nvidias(owner, shown));
        let is_skipped = is_proprietary && !self.options.include_proprietary;
        let fleet = self.policy().fleet.iter();
        let policy = Policy {
            fleet: fleet.map(|gpu| package.as_installed(gpu)).collect(),
            // What is only estimated must not refuse the run.
            compress: self.policy().compress && !is_skipped,
            ..self.policy().clone()
        };
        let task = Task {
            policy: &policy,
            spares_closed_code: !is_proprietary && !self.options.include_proprietary,
            scratch: self.scratch,
        };
        let slimmed = binary::slim(bytes, task).map_err(|error| error.within(shown))?;
        let result = FileResult {
            name: shown.to_owned(),
            package: package.name.clone(),
            bytes_before: bytes.len() as u64,
            bytes_after: slimmed.bytes.as_ref().map(|bytes| bytes.len() as u64),
            is_proprietary,
            is_skipped,
            outcome: slimmed.outcome,
        };
        self.note(result.clone());
        let written = slimmed.bytes.filter(|_| !is_skipped);
        Ok(written.map(|bytes| (bytes, result)))
    }

    /// Writes the file at `path` to `copy`, slimmed if it can be. Returns its new size, if it has one.
    pub fn file(
        &self,
        path: &Path,
        names: &[&str],
        shown: &str,
        copy: Option<&Path>,
    ) -> Result<Option<u64>> {
        self.options.ensure_running()?;
        let mut slimmed = None;
        if let Some(name) = names.iter().find(|name| self.holds_code(name)) {
            let bytes = Bytes::of_file(path).map_err(|error| error.within(shown))?;
            if binary::is_archive(&bytes) {
                for (name, held) in self.held(name) {
                    self.note_whole(name, held, Untouched::InArchive);
                }
            } else {
                slimmed = self.slim(names, shown, &bytes)?.map(|(bytes, _)| bytes);
            }
        }
        if let Some(copy) = copy {
            let mut input =
                fs::File::open(path).map_err(|error| unreadable(error).within(shown))?;
            let metadata = input.metadata()?;
            if let Some(bytes) = &slimmed {
                fs::write(copy, &**bytes)?;
                confirm!(
                    *Bytes::of_file(copy)? == **bytes,
                    "{shown} reads back differently from how it was written"
                );
            } else {
                let mut output = fs::File::create(copy)?;
                io::copy(&mut input, &mut output)?;
                // Python compiles a module again if its time has changed.
                output.set_modified(metadata.modified()?)?;
            }
            fs::set_permissions(copy, metadata.permissions())?;
        }
        Ok(slimmed.map(|bytes| bytes.len() as u64))
    }

    /// Reports all code outside the files that `was_seen`, without touching it.
    pub fn leave_rest_whole(&self, was_seen: impl Fn(&str) -> bool, cause: Untouched) {
        for (name, held) in &self.held {
            let outer = name.match_indices('/').map(|(end, _)| &name[..end]);
            if !outer.chain([name.as_str()]).any(&was_seen) {
                self.note_whole(name, held, cause);
            }
        }
    }

    fn note_whole(&self, name: &str, held: &Held<'_>, cause: Untouched) {
        self.note(FileResult {
            name: name.to_owned(),
            package: held.package.name.clone(),
            bytes_before: held.file.code.bytes,
            bytes_after: None,
            is_proprietary: false,
            is_skipped: false,
            outcome: Outcome::left_whole(&held.file.code, Some(cause)),
        });
    }

    pub fn finish(self) -> Vec<FileResult> {
        let results = self.results.into_inner();
        let mut results = results.unwrap_or_else(PoisonError::into_inner);
        results.sort_by(|first, second| first.name.cmp(&second.name));
        results
    }
}
