//! A requirement as people type it: a name, its extras, and the versions that will do.

use std::{fmt, str::FromStr, sync::LazyLock};

use kernfit_scan::canonical;
use pep440_rs::{Version, VersionSpecifiers};
use regex_lite::Regex;

use crate::Error;

#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub name: String,
    /// With its brackets, or empty.
    pub extras: String,
    pub versions: VersionSpecifiers,
}

impl Wanted {
    pub fn any_release_of(name: &str) -> Self {
        Self {
            name: canonical(name),
            extras: String::new(),
            versions: VersionSpecifiers::empty(),
        }
    }

    pub fn admits(&self, version: &Version) -> bool {
        self.versions.contains(version)
    }
}

impl FromStr for Wanted {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([A-Za-z0-9][\w.-]*)\s*(\[[\w\s.,-]*\]|)\s*(.*?)(?:@latest)?$")
                .expect("the pattern is valid")
        });
        let wrong = || {
            Error::Usage(format!(
                "`{}` is not a requirement. Give a package's name, with its versions if they matter, such as torch or 'torch<2.8'",
                kernfit_report::secrets::without_secrets(text)
            ))
        };
        let (_, [name, extras, versions]) = FORM.captures(text.trim()).ok_or_else(wrong)?.extract();
        Ok(Self {
            name: canonical(name),
            extras: extras.replace(' ', ""),
            versions: versions.parse().map_err(|_| wrong())?,
        })
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let versions = self.versions.to_string().replace(' ', "");
        write!(f, "{}{}{versions}", self.name, self.extras)
    }
}
