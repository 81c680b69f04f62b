//! Reading the small files that options name, and writing files whole.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::{Error, ErrorKind, error::Classify};

/// Linux's own limit.
const MOST_LINKS: usize = 40;

/// Opens `path`, or standard input for `-`.
pub(crate) fn open(path: &Path) -> Result<Box<dyn io::Read>, Error> {
    Ok(match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(fs::File::open(path).about(ErrorKind::Input, path.display())?),
    })
}

/// The text of `path`, or of standard input for `-`.
pub(crate) fn read_text(path: &Path, most_megabytes: u64) -> Result<String, Error> {
    let text = match path.to_str() {
        Some("-") => kernfit_archive::read_text(io::stdin(), most_megabytes),
        _ => kernfit_archive::read_text_file(path, most_megabytes),
    };
    text.about(ErrorKind::Input, path.display())
}

/// The plain file that a write to `path` replaces: a link's target, and not the link.
/// `None` for a device or a FIFO, which is written as it is.
pub(crate) fn file_to_replace(path: &Path) -> io::Result<Option<PathBuf>> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok(None);
    }
    let mut path = std::path::absolute(path)?;
    // Link by link, since the last may name a file that is still to be made.
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name("").join(target),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(io::Error::other("its links go round in a circle"))
}

/// Writes a plain file whole or not at all.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let Some(path) = file_to_replace(path)? else {
            return fs::File::options().write(true).open(path)?.write_all(bytes);
        };
        // A plain file, since a temporary one is for its owner's eyes only.
        let create = |path: &Path| fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(path.with_file_name(""), create)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().about(
        ErrorKind::Output,
        format!("cannot write {}", path.display()),
    )
}

/// Refuses an address where only a path will do, so that no report names it with its login.
pub(crate) fn ensure_local(paths: &[std::path::PathBuf]) -> Result<(), Error> {
    let mut names = paths.iter().map(|path| path.to_string_lossy());
    match names.find(|name| name.contains("://")) {
        Some(address) => Err(Error::usage(format!(
            "{address} is an address, and this command reads only files on this machine"
        ))),
        None => Ok(()),
    }
}
