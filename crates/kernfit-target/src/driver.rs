//! NVIDIA's drivers, in each of the ways that people name one.

use std::{fmt, str::FromStr};

use lazy_regex::regex;

use crate::{
    Version, VersionError, jetson,
    nvidia::{self, branch_for},
    table::stored_as_text,
    version::numbers,
};

/// How far past the table's newest branch a number still looks like a driver: about two years.
const FUTURE_BRANCHES: u32 = 60;

/// An NVIDIA driver, as its owner stated it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Driver {
    text: String,
    version: Version,
}

impl Driver {
    /// The driver for which nvidia-smi shows `cuda` as its "CUDA Version".
    pub fn for_cuda(cuda: Version) -> Result<Self, VersionError> {
        let unknown = || VersionError::NoSuchRelease(format!("CUDA {cuda}"));
        Ok(Self {
            text: format!("for CUDA {cuda}"),
            version: branch_for(cuda).ok_or_else(unknown)?,
        })
    }

    /// A bare branch such as `570` stands for that branch's last release, and a Jetson's driver for
    /// the desktop branch that came with the same CUDA.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The same, where a bare `540` is known to be a Jetson's.
    pub(crate) fn version_on_jetson(&self) -> Version {
        let carried = jetson::cuda_of_driver(self.version);
        carried.and_then(branch_for).unwrap_or(self.version)
    }

    /// Whether a number that nobody called a driver lies among the branches in use.
    pub fn is_plausible(&self) -> bool {
        let oldest = nvidia::toolkits().iter().find_map(|row| row.driver);
        let newest = nvidia::newest_driver() + FUTURE_BRANCHES;
        (oldest.unwrap_or_default()..=newest).contains(&self.version.major)
    }
}

impl FromStr for Driver {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let form =
            regex!(r"^(?:for )?(cuda|jetpack|l4t|)(?: umd)?(?: version)?[ :_-]*[rv]?([\d.]+)$");
        let malformed = || VersionError::Driver(text.to_owned());
        let unknown = || VersionError::NoSuchRelease(text.to_owned());
        let lower = text.trim().to_lowercase();
        let (_, [word, digits]) = form.captures(&lower).ok_or_else(malformed)?.extract();
        let parts = numbers(digits).ok_or_else(malformed)?;
        let stated = Version::new(parts[0], parts.get(1).copied().unwrap_or(u32::MAX));
        let carrying = |cuda: Option<Version>| cuda.and_then(branch_for);
        let (prefix, version) = match (word, &parts[..]) {
            ("cuda", _) => return Self::for_cuda(digits.parse()?),
            ("jetpack", _) => (
                "JetPack ",
                carrying(jetson::cuda_of_jetpack(stated)).ok_or_else(unknown)?,
            ),
            ("l4t", _) => (
                "L4T ",
                carrying(jetson::cuda_of_l4t(stated)).ok_or_else(unknown)?,
            ),
            // Windows' device manager writes 572.16 as 32.0.15.7216.
            (_, &[_, 0, high @ 10..=19, low @ ..10_000]) => {
                ("", Version::new(high % 10 * 100 + low / 100, low % 100))
            }
            (_, [..20, ..]) => return Err(VersionError::CudaAsDriver(digits.to_owned())),
            (_, [..100, ..]) => (
                "L4T ",
                carrying(jetson::cuda_of_l4t(stated)).ok_or_else(malformed)?,
            ),
            (_, [..2000]) => ("", stated),
            (_, [..2000, ..]) => (
                "",
                carrying(jetson::cuda_of_driver(stated)).unwrap_or(stated),
            ),
            _ => return Err(malformed()),
        };
        Ok(Self {
            text: format!("{prefix}{digits}"),
            version,
        })
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

stored_as_text!(Driver);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drivers_are_read_as_people_write_them() {
        let branch = |text: &str| text.parse::<Driver>().map(|driver| driver.version().major);
        for text in [
            "570",
            " 570.133.20",
            "R570",
            "570.65",
            "32.0.15.7065",
            "CUDA 12.8",
            "CUDA Version: 12.8",
        ] {
            assert_eq!(branch(text), Ok(570), "{text}");
        }
        // Each of these carries CUDA 12.6, which came with R560.
        for text in [
            "540.4.0",
            "540.5.0",
            "36.4.3",
            "L4T R36.4",
            "JetPack 6.2",
            "cuda12.6",
        ] {
            assert_eq!(branch(text), Ok(560), "{text}");
            let driver: Driver = text.parse().unwrap();
            assert_eq!(driver.to_string().parse(), Ok(driver));
        }
        assert_eq!(
            branch("12.8"),
            Err(VersionError::CudaAsDriver("12.8".into()))
        );
        assert_eq!(branch("new"), Err(VersionError::Driver("new".into())));
        assert!(branch("CUDA 11.9").is_err() && branch("JetPack 9").is_err());
    }
}
