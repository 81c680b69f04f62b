//! The toolkits that a build uses, and which targets they can build.

use std::{fmt, str::FromStr};

use lazy_regex::regex;

use crate::{
    Target, Vendor, Version,
    nvidia::{self, Arch, THOR, THOR_BEFORE_13},
    table::{cell, optional_cell, rows, stored_as_text},
};

/// The toolkits of a build. An unstated toolkit is taken to build everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Toolkits {
    /// The CUDA release.
    pub cuda: Option<Version>,
    /// The ROCm release.
    pub rocm: Option<Version>,
}

/// Why a toolkit cannot build a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lack {
    /// No release before this one builds it.
    NotYet(Version),
    /// This release and later ones no longer build it.
    DroppedIn(Version),
    /// This toolkit knows it by another name.
    Renamed(Target),
    /// The toolkit is in the tables, and the target is not among those it builds.
    Never,
}

/// A text that names no toolkit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a toolkit; write it like 12.8, cuda12.8 or rocm6.4")]
pub struct ToolkitError(String);

impl Toolkits {
    /// The release that builds for `vendor`, if one is stated.
    pub fn of(self, vendor: Vendor) -> Option<Version> {
        match vendor {
            Vendor::Nvidia => self.cuda,
            Vendor::Amd => self.rocm,
            Vendor::Intel => None,
        }
    }

    /// These, with `fallback`'s where none is stated.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        Self {
            cuda: self.cuda.or(fallback.cuda),
            rocm: self.rocm.or(fallback.rocm),
        }
    }

    /// Why these toolkits cannot build `target`. `None` if they can.
    pub fn lack(self, target: &Target) -> Option<Lack> {
        let toolkit = self.of(target.vendor()?)?;
        let Lifetime { first, dropped } = match target.cuda_arch() {
            Some(arch) => {
                if let Some(renamed) = renamed(arch, toolkit) {
                    return Some(Lack::Renamed(target.with_arch(renamed)));
                }
                let Some(row) = arch.capability.architecture() else {
                    let in_tables = nvidia::toolkits().iter().any(|row| row.version >= toolkit);
                    return in_tables.then_some(Lack::Never);
                };
                Lifetime {
                    first: arch.first_cuda()?,
                    dropped: row.dropped_in,
                }
            }
            None => rocm_releases(target)?,
        };
        match dropped.filter(|dropped| toolkit >= *dropped) {
            Some(dropped) => Some(Lack::DroppedIn(dropped)),
            None => (toolkit < first).then_some(Lack::NotYet(first)),
        }
    }
}

fn renamed(arch: Arch, toolkit: Version) -> Option<Arch> {
    let (wrong, capability) = if toolkit.major >= 13 {
        (THOR_BEFORE_13, THOR)
    } else {
        (THOR, THOR_BEFORE_13)
    };
    let renamed = Arch { capability, ..arch };
    (arch.capability == wrong && renamed.first_cuda()? <= toolkit).then_some(renamed)
}

/// The releases of a toolkit that build a target.
struct Lifetime {
    first: Version,
    dropped: Option<Version>,
}

fn rocm_releases(target: &Target) -> Option<Lifetime> {
    let name = target.to_string();
    let name = name.split(':').next()?;
    rows::<4>(crate::table::text("rocm-targets"))
        .find(|[targets, ..]| targets.split(' ').any(|listed| listed == name))
        .map(|[_, first, dropped, _source]| Lifetime {
            first: cell(first),
            dropped: optional_cell(dropped),
        })
}

/// Reads `12.8`, `cuda 12.8`, `cu128`, `rocm6.4`, or one of each.
impl FromStr for Toolkits {
    type Err = ToolkitError;

    fn from_str(text: &str) -> Result<Self, ToolkitError> {
        let toolkit = regex!(r"^[\s,;]*(cuda|cu|rocm|hip|)[\s_=:v-]*(\d[\d.]*)[\s,;]*");
        let error = || ToolkitError(text.to_owned());
        let lower = text.to_lowercase();
        let (mut rest, mut toolkits) = (lower.as_str(), Self::default());
        loop {
            let (whole, [word, number]) = toolkit.captures(rest).ok_or_else(error)?.extract();
            let version: Version = match number.split_at_checked(2) {
                Some((major, minor)) if number.len() == 3 && !number.contains('.') => {
                    format!("{major}.{minor}").parse()
                }
                _ => number.parse(),
            }
            .map_err(|_| error())?;
            // CUDA 8 and older build for no GPU in use, so a small bare number is ROCm's.
            if matches!(word, "rocm" | "hip") || (word.is_empty() && version.major < 9) {
                toolkits.rocm = Some(version);
            } else {
                toolkits.cuda = Some(version);
            }
            rest = &rest[whole.len()..];
            if rest.is_empty() {
                return Ok(toolkits);
            }
        }
    }
}

impl fmt::Display for Toolkits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stated = Vendor::ALL
            .into_iter()
            .filter_map(|vendor| Some(format!("{} {}", vendor.platform(), self.of(vendor)?)));
        f.write_str(&stated.collect::<Vec<_>>().join(", "))
    }
}

stored_as_text!(Toolkits);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toolkits_are_read_as_people_write_them() {
        for (text, meant) in [
            ("12.8", "CUDA 12.8"),
            ("cu128", "CUDA 12.8"),
            ("CUDA 13", "CUDA 13.0"),
            ("6.4.1", "ROCm 6.4"),
            ("rocm-7.0, cuda12.6.3", "CUDA 12.6, ROCm 7.0"),
        ] {
            assert_eq!(text.parse::<Toolkits>().unwrap().to_string(), meant);
        }
        for text in ["", "latest", "12.8 please", "12..8"] {
            assert!(text.parse::<Toolkits>().is_err(), "{text}");
        }
    }

    /// The lists are what `nvcc --list-gpu-code` prints.
    #[test]
    fn each_toolkit_builds_what_its_nvcc_lists() {
        for (toolkit, listed) in [
            ("12.1", "50 52 53 60 61 62 70 72 75 80 86 87 89 90"),
            (
                "12.9",
                "50 52 53 60 61 62 70 72 75 80 86 87 89 90 100 101 103 120 121",
            ),
            ("13.2", "75 80 86 87 88 89 90 100 103 110 120 121"),
            ("13.5", "75 80 86 87 88 89 90 100 103 107 110 120 121"),
        ] {
            let toolkits: Toolkits = toolkit.parse().unwrap();
            let built: Vec<_> = (30..140)
                .filter(|number| {
                    let target = Target::from_name(&format!("sm_{number}"));
                    toolkits.lack(&target).is_none()
                })
                .map(|number| number.to_string())
                .collect();
            assert_eq!(built.join(" "), listed);
        }
    }
}
