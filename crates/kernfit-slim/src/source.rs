//! Telling what kind of input was given.

use std::{fs, path::Path};

use kernfit_archive::Format;

use crate::{
    binary,
    destination::Form,
    error::{Result, other_archive, unreadable, unsuitable},
    spool::Bytes,
    wheel::Wheel,
};

/// An input that is read from its path, and whose output is of the same kind.
pub(crate) enum Files {
    Folder,
    Wheel(Box<Wheel>),
    Binary,
}

impl Files {
    pub fn open(path: &Path) -> Result<Self> {
        if path.to_string_lossy().contains("://") && !path.exists() {
            return Err(unsuitable(
                "the only addresses that slim reads begin with docker://; download this file first",
            ));
        }
        let metadata = fs::metadata(path).map_err(unreadable)?;
        if metadata.is_dir() {
            return Ok(Self::Folder);
        }
        if !metadata.is_file() {
            return Err(unsuitable(
                "it is a pipe or a device; save it to a file first",
            ));
        }
        let bytes = Bytes::of_file(path)?;
        match Format::of(&bytes) {
            Some(Format::Zip) => {
                let wheel = Wheel::open(path)?.ok_or_else(other_archive)?;
                Ok(Self::Wheel(Box::new(wheel)))
            }
            _ if binary::is_archive(&bytes) => Err(other_archive()),
            _ if bytes.trim_ascii_start().starts_with(b"{") => Err(unsuitable(
                "it is JSON, and slim needs the files themselves",
            )),
            _ => Ok(Self::Binary),
        }
    }

    pub fn form(&self) -> Form {
        match self {
            Self::Folder => Form::Folder,
            Self::Wheel(_) => Form::Wheel,
            Self::Binary => Form::File,
        }
    }
}
