//! The answer of every vendor's rule on which code runs where.

/// How one image suits one device, whatever the floors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// It is machine code that the device runs as it is.
    Native,
    /// The driver compiles it for the device at first use.
    Jit,
    /// The vendor's rules do not say.
    Unsure,
    /// The device cannot use it.
    No,
}
