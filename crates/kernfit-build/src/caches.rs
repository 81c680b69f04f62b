//! Keeping what a narrowed build makes out of the caches of ordinary builds.

use std::{
    ffi::OsString,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Error, Orders, about, hook::extended};

/// The variables by which installers that keep built wheels are given another cache.
const INSTALLERS: [(&str, &str); 4] = [
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("PDM_CACHE_DIR", "pdm"),
    ("PIXI_CACHE_DIR", "pixi"),
];

/// All that decides which code is kept.
fn key(orders: &Orders) -> String {
    let mut hasher = DefaultHasher::new();
    for gpu in &orders.gpus {
        gpu.device.hash(&mut hasher);
    }
    let config = orders.config.as_ref().and_then(|path| fs::read(path).ok());
    (config, orders.adds_targets, orders.is_dry_run).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn ensure_follows_variables(words: &[OsString]) -> Result<(), Error> {
    let texts = words.iter().filter_map(|word| word.to_str());
    let mut words = texts.flat_map(|text| text.split([' ', '=']));
    let uses_no_cache = words.clone().any(|word| word.starts_with("--no-cache"));
    match words.find(|word| {
        ["--cache-dir", "--isolated"].contains(word)
            || INSTALLERS.iter().any(|(name, _)| name == word)
    }) {
        Some(word) if !uses_no_cache => Err(Error::Refused(format!(
            "with {word}, the installer would keep a wheel for these GPUs alone and hand it to later installs; leave that out, or add --no-cache-dir"
        ))),
        _ => Ok(()),
    }
}

/// pip's downloads are the same for any build, so its own cache of them is shared.
#[cfg(unix)]
fn share_downloads(folder: &Path) -> Option<()> {
    let caches = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = caches
        .or(std::env::home_dir().map(|home| home.join(".cache")))?
        .join("pip");
    let downloads = std::env::var_os("PIP_CACHE_DIR")
        .map_or(usual, PathBuf::from)
        .join("http-v2");
    fs::create_dir_all(folder)
        .ok()
        .filter(|()| downloads.is_dir())?;
    std::os::unix::fs::symlink(downloads, folder.join("http-v2")).ok()
}

/// Gives `command` caches of its own under `root`, and returns their folder. Later builds for the same GPUs share them.
pub fn separate(
    command: &mut Command,
    words: &[OsString],
    orders: &Orders,
    root: &Path,
) -> Result<PathBuf, Error> {
    ensure_follows_variables(words)?;
    let key = key(orders);
    let folder = root.join(&key);
    let key_file = folder.join("key");
    about(
        &folder,
        fs::create_dir_all(&folder).and_then(|()| fs::write(&key_file, &key)),
    )?;
    #[cfg(unix)]
    share_downloads(&folder.join("pip"));
    for (variable, name) in INSTALLERS {
        command.env(variable, folder.join(name));
    }
    // Poetry keeps its environments in its cache, and they must stay where they are.
    let poetry = Path::new(&words[0]).ends_with("poetry").then(|| {
        Command::new(&words[0])
            .args(["config", "virtualenvs.path"])
            .output()
    });
    if let Some(answer) = poetry
        .and_then(Result::ok)
        .filter(|answer| answer.status.success())
    {
        let path = String::from_utf8_lossy(&answer.stdout);
        let path = path.rsplit("# ").next().unwrap_or_default().trim();
        command
            .env("POETRY_VIRTUALENVS_PATH", path)
            .env("POETRY_CACHE_DIR", folder.join("poetry"));
    }
    // A compiler cache in front of the launcher sees the full list, and gets the narrowed object.
    let between = if cfg!(windows) { ";" } else { ":" };
    command
        .env(
            "CCACHE_EXTRAFILES",
            extended("CCACHE_EXTRAFILES", between, key_file),
        )
        .env(
            "SCCACHE_C_CUSTOM_CACHE_BUSTER",
            extended("SCCACHE_C_CUSTOM_CACHE_BUSTER", " ", key),
        );
    if orders.is_dry_run {
        command.env("CCACHE_DISABLE", "1");
    }
    Ok(folder)
}
