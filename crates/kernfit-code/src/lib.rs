//! Device code in bytes.
//!
//! [`read`] makes one forward pass over a file. It finds *pieces* (fatbin containers, offload
//! bundles, bare images) by their magic numbers, wherever they are, and the host file's sections
//! then say how each piece is placed. So a member of a wheel or an image is never put on disk.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod contents;
pub mod cuda;
mod depth;
mod device_elf;
mod elf_file;
mod error;
pub mod fields;
mod form;
pub mod hip;
pub mod host;
mod links;
mod loose;
pub mod names;
mod offload_binary;
mod piece;
mod placement;
pub mod slim_record;
mod sweep;
pub mod sycl;
mod zstd_frame;

use kernfit_archive::Stream;
use kernfit_model::FileCode;

pub use depth::Depth;
pub use device_elf::is_device as is_device_elf;
pub use error::{Error, Result};
pub use loose::is_device_code;

/// Reads the file that `stream` is at the start of. `None` if it is neither a host binary nor
/// device code.
pub fn read(stream: &mut Stream<'_>, depth: Depth) -> Result<Option<FileCode>> {
    let code = parse(stream, depth);
    stream.ensure_intact()?;
    code
}

fn parse(stream: &mut Stream<'_>, depth: Depth) -> Result<Option<FileCode>> {
    let Some(header) = host::Header::read(stream, depth)? else {
        return loose::read(stream, depth);
    };
    // A file on disk shows its sections first, which saves searching machine code.
    let early = match stream.size() {
        Some(size) => Some(header.layout(stream, size)?),
        None => None,
    };
    let found = sweep::sweep(stream, early.as_ref(), depth)?;
    let layout = match early {
        Some(layout) => layout,
        None => header.layout(stream, stream.position())?,
    };
    let links = (depth > Depth::Listing).then(|| header.links(stream, stream.position()));
    Ok(Some(placement::place(
        found,
        &layout,
        links.flatten(),
        stream,
        depth,
    )))
}
