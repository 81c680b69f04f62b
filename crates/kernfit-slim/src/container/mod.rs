//! Rewriting one unit: a fatbin container or an offload bundle.

mod bundle;
mod fatbin;
mod packing;

use std::borrow::Cow;

use kernfit_code::cuda;
pub(crate) use packing::flagged;

use crate::error::Result;

pub(crate) enum Container<'data> {
    Fatbin(fatbin::Fatbin<'data>),
    Bundle(bundle::Bundle<'data>),
}

impl<'data> Container<'data> {
    /// Reads the container that `bytes` start with.
    pub fn parse(bytes: &'data [u8]) -> Result<Self> {
        if bytes.starts_with(&cuda::fatbin::MAGIC) {
            fatbin::Fatbin::parse(bytes).map(Self::Fatbin)
        } else {
            bundle::Bundle::parse(bytes).map(Self::Bundle)
        }
    }

    pub fn bytes(&self) -> &'data [u8] {
        match self {
            Self::Fatbin(fatbin) => fatbin.bytes,
            Self::Bundle(bundle) => bundle.bytes,
        }
    }

    /// The container with the images that `keep` flags, in the order of its unit's images.
    pub fn rewrite(&self, keep: &[bool], compress: bool) -> Result<Cow<'data, [u8]>> {
        let rewritten = match self {
            _ if !compress && !keep.contains(&false) => None,
            Self::Fatbin(fatbin) => Some(fatbin.rewrite(keep, compress)?),
            Self::Bundle(bundle) => bundle.rewrite(keep, compress)?,
        };
        Ok(rewritten.map_or(self.bytes().into(), Cow::Owned))
    }

    /// Whether it holds exactly the images of `original` that `keep` flags, byte for byte.
    pub fn holds(&self, original: &Self, keep: &[bool]) -> Result<bool> {
        match (self, original) {
            _ if !keep.contains(&false) && self.bytes() == original.bytes() => Ok(true),
            (Self::Fatbin(new), Self::Fatbin(old)) => new.holds(old, keep),
            (Self::Bundle(new), Self::Bundle(old)) => new.holds(old, keep),
            _ => Ok(false),
        }
    }
}
