//! Versions of toolkits and formats.

use std::{fmt, str::FromStr};

use crate::table::stored_as_text;

/// A toolkit, runtime or PTX ISA version. No rule depends on the patch level, so it is dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The 12 of 12.8.
    pub major: u32,
    /// The 8 of 12.8.
    pub minor: u32,
}

/// Why a text is no version.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VersionError {
    /// It does not have the form of a version.
    #[error("`{0}` is not a version; write it like 12.8 or 6.4.1")]
    Version(String),
    /// It does not have the form of a driver's version.
    #[error(
        "`{0}` is not an NVIDIA driver version; write it as nvidia-smi does, like 570 or 570.133.20"
    )]
    Driver(String),
    /// It is a CUDA release, where a driver was asked for.
    #[error(
        "`{0}` looks like a CUDA version; give nvidia-smi's \"Driver Version\", like 570.133.20. For the \"CUDA Version\" in its corner, write --driver-cuda {0}, or \"CUDA {0}\" as the driver"
    )]
    CudaAsDriver(String),
    /// No driver is known to have come with this release.
    #[error(
        "kernfit knows no driver that came with `{0}`; give the driver's version, like 570.133.20"
    )]
    NoSuchRelease(String),
}

impl Version {
    /// The version `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }
}

pub(crate) fn numbers(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(|part| part.parse().ok()).collect()
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match numbers(text.trim().trim_start_matches(['v', 'V'])).as_deref() {
            Some(&[major]) if major < 100 => Ok(Self::new(major, 0)),
            Some(&[major, minor, ..]) => Ok(Self::new(major, minor)),
            _ => Err(VersionError::Version(text.to_owned())),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

stored_as_text!(Version);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minors_compare_as_numbers() {
        assert!("7.14.1".parse::<Version>().unwrap() > "7.2".parse().unwrap());
        assert!("128".parse::<Version>().is_err());
    }
}
