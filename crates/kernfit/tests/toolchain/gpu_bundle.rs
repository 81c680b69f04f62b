//! The GPU tests' bundle, with a few of its cases and without a GPU.

use std::{fs, process::Command};

use crate::{
    making::{members, zip},
    slim::Workshop,
    support::{repository, run},
    tools::{cuda12, output, root},
};

const SOURCES: &str = "crates/kernfit/tests/gpu";

#[test]
#[ignore = "needs ruff and mypy: run scripts/toolchain-tests"]
fn the_bundles_python_is_well_typed() {
    for command in [
        "ruff check --no-cache .",
        "ruff format --no-cache --check .",
        "mypy --cache-dir=/dev/null --strict --ignore-missing-imports .",
    ] {
        let (tool, arguments) = command.split_once(' ').unwrap();
        let mut tool = Command::new(root().join("packaging/bin").join(tool));
        output(
            tool.args(arguments.split(' '))
                .current_dir(repository().join(SOURCES)),
        );
    }
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn the_bundle_rehearses_alone_and_notices_a_driver_that_disagrees() {
    let shop = Workshop::new();
    shop.nvcc("a", "sm_80 sm_90", "-shared -cudart none -o for-h100.so");
    shop.nvcc("b", "sm_80", "-shared -cudart none -o for-a100.so");
    let mut files = members(&[("h100.so", ""), ("a100.so", "")]);
    files
        .iter_mut()
        .for_each(|(name, bytes)| *bytes = shop.read(&format!("for-{name}")));
    fs::write(shop.path("ops-1-py3-none-any.whl"), zip(&files)).unwrap();
    let mut build = Command::new("python3");
    build
        .arg("-B")
        .arg(repository().join(SOURCES).join("build.py"));
    build.args([
        "bundle.tar.xz",
        "--kernfit",
        env!("CARGO_BIN_EXE_kernfit"),
        "--only",
        "sm_80 compute_80",
    ]);
    build.arg(format!("--toolkit=12.9={}", cuda12("nvcc").display()));
    output(
        build
            .args(["--wheels", "ops-1-py3-none-any.whl"])
            .current_dir(shop.path("")),
    );
    shop.run("tar", "-xf bundle.tar.xz");

    let python = root().join("packaging/bin/python");
    let in_bundle = |flag: Option<&str>, drivers: &str| {
        let mut command = Command::new(&python);
        command
            .arg(shop.path("kernfit-gpu-tests/run.py"))
            .args(flag)
            .env_clear();
        run(command
            .env("PATH", "")
            .env("LD_LIBRARY_PATH", shop.path(drivers)))
    };
    let has_row = |report: &str, result: &str, text: &str| {
        let found = report
            .lines()
            .any(|row| row.starts_with(result) && row.contains(text));
        assert!(found, "no {result} row with {text}:\n{report}");
    };
    let rehearsal = in_bundle(Some("--rehearse"), "none");
    assert_eq!(
        rehearsal.status, 0,
        "{}{}",
        rehearsal.stdout, rehearsal.stderr
    );
    has_row(
        &rehearsal.stdout,
        "rehearsed",
        "compute_80, lazy | kernfit: jit",
    );
    has_row(&rehearsal.stdout, "rehearsed", "compute_80, slimmed |");
    has_row(&rehearsal.stdout, "skipped", "has no torch");

    fs::create_dir(shop.path("drivers")).unwrap();
    for library in ["libcuda.so.1", "libnvidia-ml.so.1"] {
        shop.run(
            "gcc",
            &format!("-shared -fPIC driver.c -o drivers/{library}"),
        );
    }
    let judged = in_bundle(None, "drivers");
    assert!(
        judged.status == 1 && judged.stdout.starts_with("sm_90 with driver 580.65.06\n"),
        "{}",
        judged.stderr
    );
    has_row(&judged.stdout, "ok", "kernfit: native | driver: loaded");
    has_row(&judged.stdout, "WRONG", "kernfit: fails | driver: loaded");
    has_row(&judged.stdout, "WRONG", "kernfit: jit | driver: cudaError");
}
