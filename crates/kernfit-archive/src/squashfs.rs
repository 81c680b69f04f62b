//! SquashFS images, alone or within the SIF files of Apptainer and Singularity.

use std::io::{self, BufReader, Read};

use backhand::{FilesystemReader, InnerNode};
use rayon::prelude::*;

use crate::{Entry, Link, Slice, Stream, beside, entry::ensure_room, error::invalid, normalise};

const SIF_MAGIC: (usize, &[u8]) = (32, b"SIF_MAGIC\0");
// The layout of a SIF file is that of `header` and `rawDescriptor` in the sif library's sif.go.
const DESCRIPTORS_AT: usize = 96;
const DESCRIPTOR_SIZE: usize = 585;
const MOST_DESCRIPTOR_BYTES: u64 = 1 << 20;
const PARTITION: u32 = 0x4004;
const SQUASHFS: u32 = 1;
const PRIMARY_SYSTEM: u32 = 2;
const OVERLAY: u32 = 4;

/// Whether a file that begins with `head` is a SIF file.
pub fn is_sif(head: &[u8]) -> bool {
    head.get(SIF_MAGIC.0..)
        .is_some_and(|rest| rest.starts_with(SIF_MAGIC.1))
}

/// Whether it is that, or a SquashFS image of version 4.
pub fn begins(head: &[u8]) -> bool {
    is_sif(head) || (head.starts_with(b"hsqs") && head.get(28..30) == Some(&[4, 0]))
}

fn bytes(file: &Slice, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut part = file
        .part(offset, length)
        .ok_or_else(|| invalid("it is cut short"))?;
    part.read_to_end(&mut bytes).map(|_| bytes)
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes
        .get(at..)
        .and_then(|rest| rest.first_chunk().copied())
        .unwrap_or([0; N])
}

/// The part of `file` that holds its file system.
fn file_system(file: &Slice) -> io::Result<Slice> {
    let head = bytes(file, 0, 128)?;
    if !is_sif(&head) {
        return Ok(file.clone());
    }
    let [offset, length] =
        [0, 8].map(|field| u64::from_le_bytes(number(&head, DESCRIPTORS_AT + field)));
    let descriptors = bytes(file, offset, length.min(MOST_DESCRIPTOR_BYTES))?;
    let field = |descriptor: &[u8], at| u32::from_le_bytes(number(descriptor, at));
    let in_use = descriptors
        .chunks_exact(DESCRIPTOR_SIZE)
        .filter(|one| one[4] != 0 && field(one, 0) == PARTITION);
    let [kind, role] = [201, 205];
    if in_use.clone().any(|one| field(one, role) == OVERLAY) {
        return Err(invalid(
            "the SIF file has an overlay, which kernfit cannot read; unpack it with `apptainer build --sandbox`",
        ));
    }
    let system = in_use
        .into_iter()
        .find(|one| field(one, role) == PRIMARY_SYSTEM && field(one, kind) == SQUASHFS);
    let system = system.ok_or_else(|| invalid("the SIF file holds no plain SquashFS system, as an encrypted or an OCI one does not; unpack it with `apptainer build --sandbox`"))?;
    let [offset, length] = [17, 25].map(|at| u64::from_le_bytes(number(system, at)));
    file.part(offset, length)
        .ok_or_else(|| invalid("the SIF file is cut short"))
}

/// Each member of the image in `file`, with what `read` makes of it where that is `wanted`.
pub fn read_each<T: Send>(
    file: &Slice,
    wanted: impl Fn(&Entry) -> bool + Sync,
    read: impl Fn(&Entry, &mut Stream<'_>) -> T + Sync,
) -> io::Result<Vec<(Option<T>, Entry)>> {
    let damaged = |cause| {
        invalid(format!(
            "the SquashFS image is damaged, or has a compression that kernfit cannot read: {cause}"
        ))
    };
    let system =
        FilesystemReader::from_reader(BufReader::new(file_system(file)?)).map_err(damaged)?;
    let nodes = Vec::from_iter(system.files());
    ensure_room(nodes.len())?;
    let member = |node: &&backhand::Node<_>| {
        let path = normalise(&node.fullpath.to_string_lossy());
        match &node.inner {
            InnerNode::File(file) => {
                let content = system.file(file);
                let entry = Entry::file(path, backhand::SquashfsFileReader::file_len(file) as u64);
                let read = || {
                    Ok(read(
                        &entry,
                        &mut Stream::sequential(content.reader_checked().map_err(damaged)?),
                    ))
                };
                Some(
                    wanted(&entry)
                        .then(read)
                        .transpose()
                        .map(|content| (content, entry)),
                )
            }
            InnerNode::Symlink(link) => {
                let link = Some(Link::Symbolic(beside(&path, &link.link.to_string_lossy())));
                Some(Ok((
                    None,
                    Entry {
                        link,
                        ..Entry::file(path, 0)
                    },
                )))
            }
            _ => None,
        }
    };
    nodes
        .par_iter()
        .with_max_len(16)
        .filter_map(member)
        .collect()
}
