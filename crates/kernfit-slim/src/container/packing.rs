//! What fatbins and bundles share: choosing entries, compressing and padding.

use std::io::Read;

use kernfit_code::fields::MAX_IMAGE_BYTES;
use zstd::zstd_safe::CParameter;

use crate::error::{Result, unreadable, well_formed};

/// Beyond this, zstd takes several times as long for a few percent.
const ZSTD_LEVEL: i32 = 9;
/// The largest window that every decoder takes unasked.
const LARGEST_WINDOW_LOG: u32 = 27;

/// The items whose flag is set.
pub(crate) fn flagged<T>(
    items: impl IntoIterator<Item = T>,
    keep: &[bool],
) -> impl Iterator<Item = T> {
    let flagged = items.into_iter().zip(keep);
    flagged.filter_map(|(item, keep)| keep.then_some(item))
}

/// Everything that `reader` unpacks to, for which `images` images account.
pub(super) fn unpack_all(reader: impl Read, images: u64) -> Result<Vec<u8>> {
    let limit = MAX_IMAGE_BYTES * images;
    let mut bytes = Vec::new();
    let read = reader.take(limit + 1).read_to_end(&mut bytes);
    read.map_err(|error| unreadable(format!("its compressed GPU code does not unpack: {error}")))?;
    let cause = format!("a fatbin or bundle unpacks to more than the limit of {images} GiB");
    well_formed(bytes.len() as u64 <= limit, &cause)?;
    Ok(bytes)
}

/// One frame. The images of a bundle or group repeat each other from far apart, so `long` matters.
pub(super) fn zstd_frame(bytes: &[u8], long: bool) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    if long {
        compressor.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
        compressor.set_parameter(CParameter::WindowLog(LARGEST_WINDOW_LOG))?;
    }
    Ok(compressor.compress(bytes)?)
}

pub(super) fn pad(bytes: &mut Vec<u8>, alignment: u64) {
    bytes.resize(bytes.len().next_multiple_of(alignment as usize), 0);
}
