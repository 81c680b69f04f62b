//! The Python and the platform that a set is resolved for, and the wheel that suits them best.

use std::{cmp::Reverse, collections::BTreeSet, fmt, fs, path::PathBuf};

use itertools::Itertools;
use kernfit_model::{WheelName, marker::Conditions};
use lazy_regex::{Regex, regex};
use pep440_rs::{Version, VersionSpecifiers};

use super::platform::{Platform, System};

const NO_PYTHON: &str = "kernfit found no active Python environment to take the version from; add --python, such as --python 3.12";

/// How the error begins where a file rules out the Python.
pub(crate) const FOR_ANOTHER_PYTHON: &str = "it is for Python";

/// How well a wheel suits a target. The best is the lowest.
pub type Rank = (bool, (u8, u64), u32, Reverse<Option<u64>>);

/// A version of CPython on a platform.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    minor: u64,
    patch: Option<u64>,
    is_free_threaded: bool,
    platform: Platform,
}

impl Target {
    /// A platform that is not stated is this machine's.
    pub fn new(python: Option<&str>, platform: Option<&str>) -> Result<Self, String> {
        let version = regex!(r"^(?:python|cp)?3\.?(\d{1,2})(?:\.(\d{1,3}))?(t)?$");
        let python = python.ok_or(NO_PYTHON)?;
        let found = version.captures(python.trim());
        let found = found.ok_or_else(|| {
            format!("--python {python} is not a version of Python 3, such as 3.12")
        })?;
        let number = |group| found.get(group)?.as_str().parse().ok();
        Ok(Self {
            minor: number(1).unwrap_or_default(),
            patch: number(2),
            is_free_threaded: found.get(3).is_some(),
            platform: platform.map_or_else(|| Ok(Platform::of_this_machine()), Platform::parse)?,
        })
    }

    /// The `--python` and the `--platform` that the wheel at `path` is for, where it is for only one.
    pub fn flags_for(path: &str) -> Option<(Option<String>, Option<String>)> {
        let [_, abi, platforms] = WheelName::parse(path.rsplit(['/', '\\']).next()?)?.tags;
        let python = abi
            .starts_with("cp3")
            .then(|| abi.trim_end_matches('m').to_owned());
        // An earlier release may well have been built for a later glibc.
        let is_linux = platforms.contains("linux_") || platforms.starts_with("manylinux");
        let platform = match platforms.rsplit('_').next() {
            Some("aarch64") if is_linux => "linux/arm64",
            Some("64") if is_linux => "linux/amd64",
            _ => platforms,
        };
        Some((
            python,
            Platform::parse(platform).ok().map(|_| platform.to_owned()),
        ))
    }

    /// Such as `3.12` or `3.12.4`.
    pub fn python(&self) -> String {
        match self.patch {
            Some(patch) => format!("3.{}.{patch}", self.minor),
            None => self.python_release(),
        }
    }

    /// Such as `3.12`.
    pub fn python_release(&self) -> String {
        format!("3.{}", self.minor)
    }

    /// Such as `x86_64-manylinux_2_28`.
    pub fn platform(&self) -> String {
        self.platform.to_string()
    }

    /// Such as `linux-64`.
    pub(crate) fn conda_platform(&self) -> &'static str {
        let [usual, arm] = match self.platform.system {
            System::Windows => ["win-64", "win-arm64"],
            System::MacOs => ["osx-64", "osx-arm64"],
            _ => ["linux-64", "linux-aarch64"],
        };
        if self.platform.is_arm { arm } else { usual }
    }

    /// Fails unless a lock file's `requires-python` lets it in. `3.12` stands for any of its patches.
    pub(crate) fn ensure_meets(&self, required: Option<&str>) -> Result<(), String> {
        let Some(specifiers) = required.and_then(|text| text.parse::<VersionSpecifiers>().ok())
        else {
            return Ok(());
        };
        let mut patches = self.patch.map_or(0..=99, |patch| patch..=patch);
        match patches.any(|patch| specifiers.contains(&Version::new([3, self.minor, patch]))) {
            true => Ok(()),
            false => Err(format!(
                "{FOR_ANOTHER_PYTHON} {specifiers}, and not for {}; name one with --python",
                self.python()
            )),
        }
    }

    /// What markers are held against, with the canonical names of the chosen `extras`.
    pub(crate) fn conditions(&self, extras: BTreeSet<String>) -> Conditions {
        Conditions {
            python: Some(format!("3.{}.{}", self.minor, self.patch.unwrap_or(0))),
            system: Some(match self.platform.system {
                System::Linux(_) | System::MuslLinux => "Linux",
                System::Windows => "Windows",
                System::MacOs => "Darwin",
            }),
            machine: Some(self.platform.machine().to_owned()),
            extras,
        }
    }

    /// Fails if a lock file lists the `environments` that it is for, and this is none of them.
    pub(crate) fn ensure_among(&self, environments: &[String]) -> Result<(), String> {
        match self.conditions(BTreeSet::new()).meet_any(environments)? {
            true => Ok(()),
            false => Err(format!(
                "it is not for {self}, but for {}; add --python or --platform",
                environments.join(", or ")
            )),
        }
    }

    /// In the order of `packaging.tags.sys_tags`. `None` for any file that cannot be installed.
    pub fn rank(&self, file_name: &str) -> Option<Rank> {
        let wheel = WheelName::parse(file_name)?;
        let [pythons, abis, platforms] = wheel.tags.map(|tags| tags.split('.'));
        let build = wheel
            .build
            .and_then(|tag| regex!(r"^\d+").find(tag)?.as_str().parse().ok());
        let pairs = pythons.cartesian_product(abis);
        let python = pairs
            .filter_map(|(python, abi)| self.python_rank(python, abi))
            .min()?;
        let is_for_any = wheel.tags[2] == "any";
        let platform = match is_for_any {
            true => 0,
            false => platforms.filter_map(|tag| self.platform.rank(tag)).min()?,
        };
        Some((is_for_any, python, platform, Reverse(build)))
    }

    fn python_rank(&self, python: &str, abi: &str) -> Option<(u8, u64)> {
        let (kind, minor) = python.split_once('3')?;
        let age = match minor {
            "" => 0,
            _ => self.minor.checked_sub(minor.parse().ok()?)?,
        };
        let threading = if self.is_free_threaded { "t" } else { "" };
        match kind {
            "cp" if age == 0 && abi.trim_end_matches('m') == format!("{python}{threading}") => {
                Some((0, 0))
            }
            "cp" if abi == format!("abi3{threading}") => Some((1, 2 * age)),
            "cp" if age == 0 && abi == "none" => Some((1, 1)),
            "py" if abi == "none" => Some((2, 2 * age + u64::from(minor.is_empty()))),
            _ => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threading = if self.is_free_threaded { "t" } else { "" };
        write!(f, "Python 3.{}{threading} on {}", self.minor, self.platform)
    }
}

/// The version of Python that the folders of an `environment` are for, without running it.
pub(crate) fn version_in(environment: &[PathBuf]) -> Option<String> {
    let folder = environment.first()?;
    let names = |below: &str| {
        let entries = fs::read_dir(folder.join(below)).into_iter().flatten();
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        entries.flatten().map(name).join("\n")
    };
    let find = |pattern: &Regex, text: &str| Some(pattern.captures(text)?[1].to_owned());
    let settings = fs::read_to_string(folder.join("pyvenv.cfg")).unwrap_or_default();
    let in_settings = regex!(r"(?m)^version(?:_info)? *= *(3\.\d+(?:\.\d+)?)");
    find(regex!(r"(?m)^python(3\.\d+t)$"), &names("lib"))
        .or_else(|| find(in_settings, &settings))
        .or_else(|| find(regex!(r"(?m)^python-(3\.\d+\.\d+)-"), &names("conda-meta")))
        .or_else(|| find(regex!(r"(?m)^python(3\d+)\._pth$"), &names("")))
        .or_else(|| find(regex!(r"(?i)python(3\.?\d+t?)"), &folder.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The order is that of `packaging.tags.sys_tags()` for CPython 3.11 with glibc 2.36.
    #[test]
    fn wheels_are_preferred_as_pip_prefers_them() {
        let target = Target::new(Some("3.11"), Some("x86_64-manylinux_2_36")).unwrap();
        let rank = |tags: &str| target.rank(&format!("ops-1.0-{tags}.whl"));
        let best_first = [
            "cp311-cp311-manylinux_2_28_x86_64",
            "cp311-cp311-manylinux2014_x86_64",
            "cp311-abi3-manylinux_2_36_x86_64",
            "cp311-none-manylinux_2_36_x86_64",
            "cp38-abi3-manylinux_2_36_x86_64",
            "py3-none-manylinux1_x86_64",
            "py2.py3-none-any",
        ];
        let ranks = best_first.map(|tags| rank(tags).unwrap());
        assert!(ranks.is_sorted_by(|better, worse| better < worse));
        for tags in [
            "cp312-abi3-manylinux_2_28_x86_64",
            "cp310-cp310-manylinux_2_28_x86_64",
            "cp311-cp311-manylinux_2_39_x86_64",
            "cp311-cp311-manylinux_2_28_aarch64",
            "cp311-cp311-musllinux_1_2_x86_64",
            "pp311-pypy311_pp73-manylinux_2_28_x86_64",
            "py3-none-win_amd64",
            "py2-none-any",
        ] {
            assert!(rank(tags).is_none(), "{tags}");
        }
    }
}
