//! Finding an image's manifest and layers: in a layout, an archive or a registry.

use std::{
    fs,
    io::{self, BufReader, Read},
    path::Path,
};

use kernfit_archive::{
    Budget, Format, HEAD, Listing, Slice,
    image::{self, Manifest},
    layout, unpack,
};

use super::layer::watched;
use crate::{
    error::{Result, other_archive, unreadable},
    options::Options,
    spool,
};

const SCHEME: &str = "docker://";
/// A pipe does not say its size.
const TAKEN_FOR_A_PIPE: u64 = 5_000_000_000;

/// Where an image is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Layout,
    Archive,
    StandardInput,
    Registry,
}

/// One image, before its layers are read.
pub(super) struct Parts {
    pub chosen: Manifest,
    /// Every image of the input.
    pub offered: Vec<Manifest>,
    /// The layers of the chosen one, lowest first.
    pub blobs: Vec<Slice>,
}

impl Origin {
    /// `None` if `input` is no image. A tar archive is taken for one until it is opened.
    pub fn of(input: &Path) -> Result<Option<Self>> {
        let text = input.to_string_lossy();
        Ok(if text == "-" {
            Some(Self::StandardInput)
        } else if input.is_dir() {
            layout::is_at(input).then_some(Self::Layout)
        } else if input.is_file() {
            let head = || -> io::Result<_> {
                let (mut head, file) = (Vec::new(), fs::File::open(input)?);
                let unpacked = unpack(BufReader::new(file))?.1;
                unpacked.take(HEAD as u64).read_to_end(&mut head)?;
                Ok(head)
            };
            let is_tar = Format::of(&head().map_err(unreadable)?) == Some(Format::Tar);
            is_tar.then_some(Self::Archive)
        } else {
            let is_reference = text.to_lowercase().starts_with(SCHEME);
            is_reference.then_some(Self::Registry)
        })
    }

    /// What is not on disk, or is compressed as a whole, is first put into `scratch`.
    pub(super) fn open(self, input: &Path, scratch: &Path, options: &Options) -> Result<Parts> {
        let folder = || tempfile::tempdir_in(scratch).map(tempfile::TempDir::keep);
        let save = |source: &mut dyn Read, size| -> Result<_> {
            let path = folder()?.join("image.tar");
            let unpacked = unpack(BufReader::new(source)).map_err(unreadable)?.1;
            let budget = Budget::for_input_of(size);
            spool::copy(budget.meter(unpacked), &mut fs::File::create(&path)?)?;
            Ok(Slice::open(&path)?)
        };
        let archive = match self {
            Self::Registry => return pull(input, &folder()?, options).map_err(unreadable),
            Self::Layout => {
                let listing = Listing::folder(input, |_| false).map_err(unreadable)?;
                return parts(&listing, options);
            }
            Self::StandardInput => save(
                &mut options.progress.read_in_background(io::stdin()),
                TAKEN_FOR_A_PIPE,
            )?,
            Self::Archive => {
                let file = Slice::open(input).map_err(unreadable)?;
                let format = file.stream().peek(HEAD).map(Format::of);
                match format.map_err(unreadable)? {
                    Some(Format::Tar) => file,
                    _ => save(&mut watched(&file, options), file.size())?,
                }
            }
        };
        let listing = Listing::tar(&archive).map_err(unreadable)?;
        parts(&listing.ok_or_else(other_archive)?, options)
    }
}

fn pull(reference: &Path, folder: &Path, options: &Options) -> io::Result<Parts> {
    if options.offline {
        return Err(io::Error::other("--offline forbids the network"));
    }
    let mut remote = kernfit_packaging::Options::new(kernfit_scan::Depth::Verdict);
    remote.scan = options.scanning();
    let (chosen, offered) =
        kernfit_remote::pull_image(&reference.to_string_lossy(), folder, &remote)?;
    let blobs = chosen.layers.iter();
    Ok(Parts {
        blobs: (blobs.map(|name| Slice::open(&folder.join(name)))).collect::<io::Result<_>>()?,
        chosen,
        offered,
    })
}

fn parts(listing: &Listing, options: &Options) -> Result<Parts> {
    let offered = layout::read(listing, |_| true).map_err(unreadable)?;
    if offered.is_empty() {
        return Err(other_archive());
    }
    let chosen = image::choose(&offered, options.platform.as_deref()).map_err(unreadable)?;
    let blob = |path: &String| {
        let stored_as = layout::stored_as(listing, path);
        let found = listing.read_each(|entry| entry.path == stored_as, |_, file| file.as_file());
        let found = found.into_iter().find_map(|(_, blob)| blob.ok().flatten());
        found.ok_or_else(|| unreadable(format!("the image names the layer {path}, but lacks it")))
    };
    Ok(Parts {
        blobs: chosen.layers.iter().map(blob).collect::<Result<_>>()?,
        chosen: chosen.clone(),
        offered,
    })
}
