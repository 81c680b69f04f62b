//! How deep a reading goes.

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
