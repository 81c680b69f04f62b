//! What `-o` means, and giving the output its name, so that it appears whole or not at all.

use std::{
    env,
    ffi::OsStr,
    fs, io,
    path::{self, Path, PathBuf},
};

use crate::{
    error::{Error, Result},
    scratch::{self, Scratch},
};

/// Linux follows as many.
const MOST_LINKS: usize = 40;

/// What the output is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    File,
    /// A file whose name matters, so that a new name without an extension means a folder for it.
    Wheel,
    Folder,
}

enum Place {
    /// The output takes this name.
    Exactly(PathBuf),
    /// The output goes into this folder under its own name. The folder is made if need be.
    Inside(PathBuf),
    /// An empty folder takes the output's entries. It may be a mount point or a shell's folder.
    Fills(PathBuf),
    /// A device or pipe takes the output's bytes.
    Stream(PathBuf),
}

pub(crate) struct Destination {
    pub scratch: Scratch,
    /// `None` for a dry run.
    place: Option<Place>,
    /// With its links resolved. `None` if it is not on this machine.
    input: Option<PathBuf>,
}

fn cannot_write(output: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Usage(format!("cannot write {}: {cause}", output.display()))
}

/// Whether `path` is an existing folder, or is written as one.
pub(crate) fn names_a_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(path::is_separator)
}

fn is_empty(folder: &Path) -> bool {
    let only_scratch = |mut entries: fs::ReadDir| {
        entries.all(|entry| entry.is_ok_and(|entry| scratch::is_scratch(&entry)))
    };
    fs::read_dir(folder).is_ok_and(only_scratch)
}

/// Whether `path` is `.` or `..` and has files already. That asks for an output among those files.
pub(crate) fn is_busy_working_folder(path: &Path) -> bool {
    path.file_name().is_none() && path.is_dir() && !is_empty(path)
}

fn parent(path: &Path) -> &Path {
    let named = path.parent().filter(|parent| *parent != Path::new(""));
    named.unwrap_or(Path::new("."))
}

/// Where the link `path` leads, even if nothing is there yet. The link itself is never replaced.
fn behind_links(path: &Path) -> Result<PathBuf> {
    // Without its final slash, which would hide the link.
    let mut target: PathBuf = path.components().collect();
    for _ in 0..MOST_LINKS {
        match fs::read_link(&target) {
            Ok(next) => target = parent(&target).join(next),
            Err(_) => return Ok(target),
        }
    }
    Err(cannot_write(path, "its links lead in a circle"))
}

impl Place {
    fn of(output: &Path, form: Form) -> Result<Self> {
        let refuse = |cause| Err(cannot_write(output, cause));
        if output == Path::new("-") {
            return refuse("the report goes to standard output, so -o needs a file or a folder");
        } else if output.to_string_lossy().contains("://") {
            return refuse(
                "slim writes only to this machine; write an archive, and push it with skopeo or docker",
            );
        }
        let target = behind_links(output)?;
        let existing = fs::metadata(output).or_else(|_| fs::metadata(&target));
        let is_for_a_folder = form == Form::Folder || names_a_folder(output);
        match existing {
            Ok(found) if found.is_dir() => match form {
                Form::Folder if is_empty(output) => Ok(Self::Fills(output.to_owned())),
                Form::Folder if !is_busy_working_folder(output) => {
                    refuse("it is a folder with files in it; name a new or empty one")
                }
                _ => Ok(Self::Inside(output.to_owned())),
            },
            Ok(_) if is_for_a_folder => refuse("it exists, and is not a folder"),
            Ok(found) if found.is_file() => Ok(Self::Exactly(target)),
            Ok(_) => Ok(Self::Stream(output.to_owned())),
            Err(_) if form == Form::Folder => Ok(Self::Exactly(target)),
            Err(_) if is_for_a_folder => Ok(Self::Inside(target)),
            Err(_) if form == Form::Wheel && output.extension().is_none() => {
                Ok(Self::Inside(target))
            }
            Err(_) if parent(&target).is_dir() => Ok(Self::Exactly(target)),
            Err(_) => refuse("there is no such folder; make it first"),
        }
    }

    /// The nearest folder that exists. A rename is atomic only within one file system.
    fn scratch_parent(&self) -> PathBuf {
        let folder = match self {
            Self::Exactly(path) => parent(path),
            Self::Inside(folder) | Self::Fills(folder) => folder,
            Self::Stream(_) => return env::temp_dir(),
        };
        let existing = folder.ancestors().find(|above| above.exists());
        existing.unwrap_or(Path::new(".")).to_owned()
    }
}

impl Destination {
    /// Without an `output`, nothing is kept.
    pub fn new(input: &Path, output: Option<&Path>, form: Form) -> Result<Self> {
        let input = fs::canonicalize(input).ok();
        let place = output.map(|output| Place::of(output, form)).transpose()?;
        let folder = place
            .as_ref()
            .map_or_else(env::temp_dir, Place::scratch_parent);
        let shown = output.unwrap_or(&folder);
        if let Some((input, output)) = input.as_ref().zip(output) {
            protect(input, output)?;
            if fs::canonicalize(&folder)?.starts_with(input) {
                return Err(cannot_write(shown, "it is inside the input"));
            }
        }
        Ok(Self {
            scratch: Scratch::new(&folder).map_err(|error| cannot_write(shown, error))?,
            place,
            input,
        })
    }

    /// The name that `-o` gives the output in place of its own.
    pub fn given_name(&self) -> Option<&OsStr> {
        match &self.place {
            Some(Place::Exactly(path)) => path.file_name(),
            _ => None,
        }
    }

    /// Moves `written` out of the scratch folder, and says where it is then.
    pub fn publish(&self, written: &Path) -> Result<Option<PathBuf>> {
        let Some(place) = &self.place else {
            return Ok(None);
        };
        // Windows syncs neither a folder nor a file that is open only for reading.
        #[cfg(unix)]
        fs::File::open(written)?.sync_all()?;
        let path = match place {
            Place::Exactly(path) => {
                self.rename(written, path)?;
                path.clone()
            }
            Place::Inside(folder) => {
                let path = folder.join(written.file_name().unwrap_or_default());
                self.rename(written, &behind_links(&path)?)?;
                path
            }
            Place::Fills(folder) => {
                scratch::without_interrupt(|| move_entries(written, folder))?;
                folder.clone()
            }
            Place::Stream(path) => {
                let mut stream = fs::File::options().write(true).open(path)?;
                io::copy(&mut fs::File::open(written)?, &mut stream)?;
                path.clone()
            }
        };
        Ok(Some(path))
    }

    fn rename(&self, written: &Path, path: &Path) -> Result<()> {
        if let Some(input) = &self.input {
            protect(input, path)?;
        }
        if fs::metadata(path).is_ok_and(|found| !found.is_file() || written.is_dir()) {
            return Err(cannot_write(path, "it exists already; name another output"));
        }
        scratch::without_interrupt(|| {
            fs::create_dir_all(parent(path))?;
            Ok(fs::rename(written, path)?)
        })
    }
}

fn protect(input: &Path, output: &Path) -> Result<()> {
    if fs::canonicalize(output).is_ok_and(|output| output == input) {
        let cause = "it is the input, which slim never changes";
        return Err(cannot_write(output, cause));
    }
    Ok(())
}

/// Moves all entries of `from` into `to`, or none.
fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    let names = fs::read_dir(from)?.map(|entry| Ok(entry?.file_name()));
    let names = names.collect::<io::Result<Vec<_>>>()?;
    for (position, name) in names.iter().enumerate() {
        if let Err(error) = move_entry(&from.join(name), &to.join(name)) {
            for moved in &names[..position] {
                move_entry(&to.join(moved), &from.join(moved))?;
            }
            return Err(error);
        }
    }
    Ok(())
}

fn move_entry(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(from)?;
    if !metadata.is_dir() {
        return fs::rename(from, to);
    }
    // A folder has to be writable to get another parent.
    #[cfg(unix)]
    fs::set_permissions(from, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    fs::rename(from, to)?;
    fs::set_permissions(to, metadata.permissions())
}
