//! Compiles `hook/preload.rs` into the small library that `kernfit build` carries within it.

use std::{env, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=hook/preload.rs");
    let variable = |name| env::var(name).expect("Cargo sets it");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["hook/preload.rs", "--edition=2024", "--crate-type=cdylib"])
        .args(["-Cpanic=abort", "-Copt-level=s", "-Clto", "-Cstrip=symbols"])
        // Without a link to a C library, it takes that of whichever program loads it.
        .args(["-Ctarget-feature=-crt-static", "-Clink-arg=-nostdlib"])
        .args(["--target", &variable("TARGET"), "-o"])
        .arg(Path::new(&variable("OUT_DIR")).join("hook.so"))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc.status().expect("rustc runs");
    assert!(status.success(), "the hook does not compile");
}
