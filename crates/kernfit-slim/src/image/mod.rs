//! Container images. Layers are read and written as streams, and only the libraries that are being
//! slimmed are ever unpacked.
//!
//! 1. [`origin`] finds the image's manifest and layers, wherever they are.
//! 2. [`opened`] reads every layer, for the inventory and for where each file lies in it.
//! 3. [`replacements`] slims the libraries that the image ends up with, and mends their records.
//! 4. [`output`] splices those into their layers, writes the image, and reads it again.

mod compress;
mod documents;
mod layer;
mod opened;
mod origin;
mod output;
mod packaging;
mod replacements;

pub(crate) use opened::Opened;
pub(crate) use origin::Origin;
pub(crate) use output::write;
pub(crate) use packaging::Packaging;
pub(crate) use replacements::Replacements;
