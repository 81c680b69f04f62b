//! The two forms of the output, which hold the same files: a layout, and a tar archive of it.

use std::{
    fs,
    io::{BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use super::{compress::Codec, origin::Origin};
use crate::{
    destination::{Form, is_busy_working_folder, names_a_folder},
    error::Result,
    spool,
};

const FOLDERS: [&str; 2] = ["blobs/", "blobs/sha256/"];
const ENDINGS: [(&str, Codec); 4] = [
    (".tar", Codec::Plain),
    (".tar.gz", Codec::Gzip),
    (".tgz", Codec::Gzip),
    (".tar.zst", Codec::Zstd),
];

#[derive(Clone, Copy)]
pub(crate) enum Packaging {
    Layout,
    Archive(Codec),
}

/// A file of the layout.
pub(super) struct Part<'a> {
    pub path: String,
    pub size: u64,
    pub contents: Box<dyn Read + 'a>,
}

impl Packaging {
    /// What the name of `output` asks for, and else the form of the input.
    pub fn of(origin: Origin, output: Option<&Path>) -> Self {
        let as_input = match origin {
            Origin::Layout => Self::Layout,
            _ => Self::Archive(Codec::Plain),
        };
        let Some(output) = output.filter(|output| !is_busy_working_folder(output)) else {
            return as_input;
        };
        let name = output.to_string_lossy().to_lowercase();
        match ENDINGS.iter().find(|(ending, _)| name.ends_with(ending)) {
            _ if names_a_folder(output) => Self::Layout,
            Some((_, codec)) => Self::Archive(*codec),
            None if output.exists() => Self::Archive(Codec::Plain),
            None => as_input,
        }
    }

    pub fn form(self) -> Form {
        match self {
            Self::Layout => Form::Folder,
            Self::Archive(_) => Form::File,
        }
    }

    /// What the output is called where `-o` names only its folder.
    pub fn file_name(self, input_name: &Path) -> PathBuf {
        let name = input_name.to_string_lossy();
        let stem = ENDINGS
            .iter()
            .find_map(|(ending, _)| name.strip_suffix(ending));
        let stem = stem.unwrap_or(&name).split([':', '@']).next();
        let stem = stem.filter(|stem| *stem != "-").unwrap_or("image");
        match self {
            Self::Layout => format!("{stem}-slim").into(),
            Self::Archive(_) => format!("{stem}-slim.tar").into(),
        }
    }

    pub(super) fn origin(self) -> Origin {
        match self {
            Self::Layout => Origin::Layout,
            Self::Archive(_) => Origin::Archive,
        }
    }

    pub(super) fn write(self, parts: Vec<Part<'_>>, path: &Path) -> Result<()> {
        let Self::Archive(codec) = self else {
            for folder in FOLDERS {
                fs::create_dir_all(path.join(folder))?;
            }
            for part in parts {
                spool::copy(part.contents, &mut fs::File::create(path.join(part.path))?)?;
            }
            return Ok(());
        };
        let mut file = BufWriter::with_capacity(1 << 20, fs::File::create(path)?);
        codec.encode(&mut file, |target| archive(parts, target))
    }
}

/// Every file is root's and from 1970, so that the bytes are the same on every run.
fn archive(parts: Vec<Part<'_>>, target: &mut dyn Write) -> Result<()> {
    let header = |kind, mode, size| {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        header
    };
    let mut archive = tar::Builder::new(target);
    for folder in FOLDERS {
        let mut header = header(tar::EntryType::Directory, 0o755, 0);
        archive.append_data(&mut header, folder, &[][..])?;
    }
    for part in parts {
        let mut header = header(tar::EntryType::Regular, 0o644, part.size);
        let contents = std::io::BufReader::with_capacity(1 << 20, part.contents);
        archive.append_data(&mut header, part.path, contents)?;
    }
    Ok(archive.finish()?)
}
