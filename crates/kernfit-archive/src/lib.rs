//! Files inside files: folders, zip, tar, ar and container images. Knows nothing of GPUs.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

pub mod ar;
mod budget;
mod entry;
mod error;
mod folder;
mod format;
pub mod image;
pub mod layout;
mod listing;
mod progress;
mod slice;
pub mod squashfs;
mod stream;
pub mod tar;
mod text;
pub mod zip;

pub use budget::Budget;
pub use entry::{Entry, Link, MAX_MEMBERS};
pub use folder::{Identity, Stamp, identity};
pub use format::{Compression, Format, HEAD, unpack, zstd_decoder};
use kernfit_model::paths;
pub use listing::Listing;
pub use paths::{beside, normalise, split};
pub use progress::Progress;
pub use slice::{ReadAt, Slice, map};
pub use stream::{HISTORY, Stream};
pub use text::{ensure_within, name_of, read_text, read_text_file, text};
