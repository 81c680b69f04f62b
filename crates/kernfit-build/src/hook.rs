//! Putting the launcher before each compiler of a build, with no change to the project.

use std::{env, ffi::OsString, process::Command};

use crate::{Error, folder::Folder};

const NAMES: &str = "KERNFIT_HOOK_NAMES";
const PARENT: &str = "KERNFIT_HOOK_PARENT";

/// The value of `variable`, with `more` at its end.
pub fn extended(variable: &str, between: &str, more: impl AsRef<std::ffi::OsStr>) -> OsString {
    let mut value = env::var_os(variable).unwrap_or_default();
    value.push(if value.is_empty() { "" } else { between });
    value.push(more);
    value
}

/// `hook/preload.rs` reads these variables.
#[cfg(target_os = "linux")]
pub fn attach(
    command: &mut Command,
    folder: &Folder,
    launcher: &[OsString],
    is_dry_run: bool,
) -> Result<(), Error> {
    let library = folder.0.join("hook.so");
    let bytes = include_bytes!(concat!(env!("OUT_DIR"), "/hook.so"));
    crate::about(&library, std::fs::write(&library, bytes))?;
    let names = if is_dry_run {
        "cc ++ clang ninja"
    } else {
        "cc ++ clang"
    };
    command
        .env("LD_PRELOAD", extended("LD_PRELOAD", ":", library))
        .env("KERNFIT_HOOK_LAUNCHER", launcher.join("\u{1f}".as_ref()))
        .env(NAMES, names)
        // A program of the build that is made with this sanitizer would refuse any preloaded library.
        .env(
            "ASAN_OPTIONS",
            extended("ASAN_OPTIONS", ":", "verify_asan_link_order=0"),
        );
    Ok(())
}

/// Other systems cannot preload a library, so only torch's builder and CMake are reached.
#[cfg(not(target_os = "linux"))]
pub fn attach(
    command: &mut Command,
    _: &Folder,
    launcher: &[OsString],
    is_dry_run: bool,
) -> Result<(), Error> {
    if is_dry_run {
        return Err(Error::Refused("--dry-run works only on Linux".to_owned()));
    }
    for language in ["CUDA", "HIP"] {
        let variable = format!("CMAKE_{language}_COMPILER_LAUNCHER");
        command.env(variable, launcher.join(";".as_ref()));
    }
    let toolkit = env::var_os("CUDA_HOME").or(env::var_os("CUDA_PATH"));
    let nvcc = toolkit.map_or("nvcc".into(), |top| {
        std::path::Path::new(&top).join("bin/nvcc")
    });
    let words = launcher.iter().map(AsRef::as_ref).chain([nvcc.as_os_str()]);
    let words = words.map(|word| kernfit_report::shell::quoted(&word.to_string_lossy()));
    command.env("PYTORCH_NVCC", Vec::from_iter(words).join(" "));
    Ok(())
}

/// For a compiler, whose own helpers are none of the launcher's business.
pub fn detach(command: &mut Command) {
    command
        .env_remove(NAMES)
        .env_remove(crate::folder::VARIABLE);
}

/// For a program that calls compilers: it runs as it is, and they are met.
pub fn pass_through(command: &mut Command) {
    command.env(PARENT, std::process::id().to_string());
}
