//! pip or uv.

use std::{fmt, path::Path, str::FromStr};

/// The program whose choice of files is judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Installer {
    /// It takes the highest version that any index has.
    #[default]
    Pip,
    /// It takes a package from the first index that has it.
    Uv,
}

impl Installer {
    /// That of the environment in `folder`. One that uv made has no pip.
    pub fn of(folder: &Path) -> Self {
        let settings = std::fs::read_to_string(folder.join("pyvenv.cfg")).unwrap_or_default();
        match settings.lines().any(|line| line.starts_with("uv = ")) {
            true => Self::Uv,
            false => Self::Pip,
        }
    }

    pub(crate) fn other(self) -> Self {
        match self {
            Self::Pip => Self::Uv,
            Self::Uv => Self::Pip,
        }
    }
}

impl fmt::Display for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Uv { "uv" } else { "pip" })
    }
}

impl FromStr for Installer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.trim().to_lowercase() {
            "pip" => Ok(Self::Pip),
            "uv" => Ok(Self::Uv),
            _ => Err(format!("`{text}` is no installer; write pip or uv")),
        }
    }
}
