//! The installer that a command is written for.

use std::{env, fs, path::Path};

use kernfit_check::Installer;
use kernfit_packaging::{IndexFlag, Installer as Tool, Installing};

/// That of the environment in `folder`.
pub fn installer_of(folder: &Path) -> Installer {
    // An environment that is merely lying in the current folder is not the one that pip would change.
    let is_activated = |variable| {
        let active = env::var_os(variable).and_then(|path| fs::canonicalize(path).ok());
        active.is_some() && active == fs::canonicalize(folder).ok()
    };
    let is_active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .any(is_activated);
    Installer {
        is_uv: Tool::of(folder) == Tool::Uv,
        environment: (kernfit_host::is_environment(folder) && !is_active)
            .then(|| folder.to_owned()),
        flags: Vec::new(),
    }
}

/// `installer`, with the program and the indexes that requirements were resolved with.
pub fn installer_with(installer: Installer, installing: &Installing) -> Installer {
    Installer {
        is_uv: installing.installer == Tool::Uv,
        flags: installing.flags.iter().map(IndexFlag::to_string).collect(),
        ..installer
    }
}
