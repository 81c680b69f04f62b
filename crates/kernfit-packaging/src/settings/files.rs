//! Where both installers keep their files of settings.

use std::path::PathBuf;

pub(super) const MOST_MEGABYTES: u64 = 10;

/// The folders of the system's settings, the least first, and then the user's own.
pub(super) fn settings_folders() -> (Vec<PathBuf>, Option<PathBuf>) {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    if cfg!(windows) {
        let system = variable("PROGRAMDATA").map(PathBuf::from);
        return (
            Vec::from_iter(system),
            variable("APPDATA").map(PathBuf::from),
        );
    }
    let listed = variable("XDG_CONFIG_DIRS").unwrap_or_else(|| "/etc/xdg".into());
    let user = variable("XDG_CONFIG_HOME").map(PathBuf::from);
    (
        std::env::split_paths(&listed).collect(),
        user.or_else(|| Some(std::env::home_dir()?.join(".config"))),
    )
}
