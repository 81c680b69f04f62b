//! Package indexes on the loopback address, and the program with a real uv beside it.

use std::{collections::BTreeSet, process::Command};

use crate::{
    making::{Scratch, distribution, members, sha256, zip},
    server::{Reply, Server},
    support::command,
    tools::root,
};

/// Works on a T4.
pub const GOOD: &str = "@cuda/libptx.so";
/// Does not.
pub const BAD: &str = "@cuda/libconcat.so";

/// One wheel of an index.
#[derive(Clone)]
pub struct Wheel {
    pub name: String,
    pub file: String,
    pub bytes: Vec<u8>,
    /// What its link has beside the address.
    pub attributes: String,
}

impl Wheel {
    /// `more` is lines of `METADATA`.
    pub fn with(name: &str, version: &str, tag: &str, more: &str, files: &[(&str, &str)]) -> Self {
        let stem = format!("{}-{version}", name.replace('-', "_"));
        let mut files = distribution(name, version, more, files);
        let about = format!("Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n");
        files.extend(members(&[(&format!("{stem}.dist-info/WHEEL"), &about)]));
        Self {
            name: name.to_owned(),
            file: format!("{stem}-{tag}.whl"),
            bytes: zip(&files),
            attributes: String::new(),
        }
    }

    /// For Linux, with `requires` parted by spaces.
    pub fn of(name: &str, version: &str, requires: &str, files: &[(&str, &str)]) -> Self {
        let lines = requires.split_whitespace();
        let more: String = lines.map(|one| format!("Requires-Dist: {one}\n")).collect();
        Self::with(
            name,
            version,
            "py3-none-manylinux_2_28_x86_64",
            &more,
            files,
        )
    }

    /// The same with one `library`.
    pub fn new(name: &str, version: &str, requires: &str, library: &str) -> Self {
        let path = format!("{name}/lib{name}.so");
        Self::of(name, version, requires, &[(&path, library)])
    }
}

/// Serves a simple index of `wheels` below any path. Like many mirrors, it states no sizes.
pub fn index(wheels: Vec<Wheel>) -> Server {
    Server::start(move |request| {
        let last = request.path.trim_end_matches('/').rsplit('/').next();
        let last = last.unwrap().replace("%2B", "+");
        if let Some(wheel) = wheels.iter().find(|wheel| wheel.file == last) {
            return Reply::in_ranges(request, &wheel.bytes);
        }
        let link = |wheel: &Wheel| {
            let (file, digest, more) = (&wheel.file, sha256(&wheel.bytes), &wheel.attributes);
            format!("<a href=\"/{file}#sha256={digest}\" {more}>{file}</a>")
        };
        let listed = wheels.iter().filter(|wheel| wheel.name == last);
        let links: String = listed.map(link).collect();
        Reply::new(if links.is_empty() { 404 } else { 200 }, links)
            .with("Content-Type", "text/html")
    })
}

/// The packages that `index` was asked for, in its requests from number `first` on.
pub fn names_asked(index: &Server, first: usize) -> BTreeSet<String> {
    let name = |path: &str| Some(path.strip_suffix('/')?.rsplit('/').next()?.to_owned());
    let requests = index.requests().into_iter().skip(first);
    requests.filter_map(|request| name(&request.path)).collect()
}

/// The program in `scratch`, which is also its home, with the newest uv.
pub fn in_folder(scratch: &Scratch) -> Command {
    let mut command = command();
    command
        .current_dir(scratch.path(""))
        .env("HOME", scratch.path(""))
        .env("UV", root().join("uv/bin/uv"))
        .env("KERNFIT_PYTORCH_INDEX", "");
    command
}
