//! Device code in bytes.
//!
//! [`read`] makes one forward pass over a file. It finds *pieces* (fatbin containers, offload
//! bundles, bare images) by their magic numbers, wherever they are, and the host file's sections
//! then say how each piece is placed. So a member of a wheel or an image is never put on disk.
//!
//! Internal to kernfit: this interface may change in any release.

pub mod cuda;
mod device_elf;
mod error;
pub mod fields;
pub mod hip;
pub mod host;
pub mod links;
mod loose;
pub mod names;
mod offload_binary;
mod piece;
mod placement;
pub mod slim_record;
mod sweep;
pub mod sycl;
mod zstd_frame;

use std::sync::Arc;

use kernfit_archive::Stream;
use kernfit_target::{Unit, Version};
use serde::{Deserialize, Serialize};

pub use device_elf::is_device as is_device_elf;
pub use error::{Error, Result};
pub use hip::kpack::KpackLink;
pub use host::Host;
pub use links::Links;
pub use loose::is_device_code;

/// How much is unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Targets and sizes, from headers.
    Listing,
    /// Also whether each unit holds kernels and which toolkit made it, from the start of one image,
    /// and what the file links.
    Verdict,
    /// Every kernel of every image.
    Kernels,
}

/// The device code of one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileCode {
    pub bytes: u64,
    /// `None` for a loose device file.
    pub host: Option<Host>,
    pub units: Vec<Unit>,
    /// The images' bytes, and the headers and padding around them.
    pub device_bytes: u64,
    /// What it needs and gives as a library. `None` for an object, and at [`Depth::Listing`].
    pub links: Option<Arc<Links>>,
    /// The newest "Cuda compilation tools, release" that it mentions: a compiler's own version.
    pub cuda_release: Option<Version>,
    /// Where a kpack-split library's code has gone.
    pub kpack: Option<KpackLink>,
    /// For a kpack archive, the `library#index` of each unit.
    pub kpack_keys: Vec<String>,
    /// Why some device code could not be read. The rest is in `units`.
    pub damage: Option<String>,
}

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
