//! Input that is made to exhaust the reader, under a cap on memory and processor time.
#![cfg(target_os = "linux")]

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, process::Command};

use crate::{
    making::{Scratch, check, fixture_bytes, members, tar, zip},
    support::{Run, json, run},
};

fn capped(arguments: &[&str]) -> Run {
    let script = "ulimit -d 200000; ulimit -t 30; exec \"$0\" \"$@\"";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_kernfit")]);
    run(shell.env("RAYON_NUM_THREADS", "2").args(arguments))
}

fn assert_refused(path: &str, cause: &str) {
    let run = capped(&["inspect", path, "--kernels"]);
    assert!(
        run.status == 2 && run.stderr.contains(cause),
        "{}",
        run.stderr
    );
}

#[test]
fn a_small_file_may_not_unpack_without_end() {
    let scratch = Scratch::new();
    let zeros = zstd::encode_all(&vec![0; 64 << 20][..], 1).unwrap();
    let mut header = tar::Header::new_gnu();
    header.set_path("lib.so").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    let bomb = [
        zstd::encode_all(&header.as_bytes()[..], 1).unwrap(),
        zeros.repeat(200),
    ]
    .concat();
    assert_refused(
        &scratch.file("bomb.tar.zst", bomb),
        "limit of 1 GB plus 200 times",
    );

    let mut wheel = zip(&members(&[("lib.so", "@cuda/libops.so")]));
    let directory = wheel
        .windows(4)
        .rposition(|magic| magic == b"PK\x01\x02")
        .unwrap();
    wheel[directory + 24..directory + 28].copy_from_slice(&4_000_000_000u32.to_le_bytes());
    assert_refused(
        &scratch.file("bomb.whl", wheel),
        "limit of 1 GB plus 200 times",
    );
}

#[test]
fn a_stated_size_or_count_is_not_believed() {
    let scratch = Scratch::new();
    let mut object = fixture_bytes("cuda/zstd.o");
    let entry = object
        .windows(4)
        .position(|magic| magic == 0xBA55_ED50u32.to_le_bytes())
        .unwrap()
        + 16;
    for (unpacked, cause) in [(1u64 << 40, "limit of 1 GiB"), (100, "does not unpack")] {
        object[entry + 56..entry + 64].copy_from_slice(&unpacked.to_le_bytes());
        assert_refused(&scratch.file("huge.o", &object), cause);
    }

    let mut saved = json(["inspect", "tests/fixtures/cuda/libops.so"]).1;
    saved["files"][0]["units"][0]["count"] = u64::MAX.into();
    assert_refused(&scratch.file("huge.json", saved.to_string()), "limit");
    assert_refused(
        &scratch.file("deep.json", "{\"a\":".repeat(100_000)),
        "not an inventory",
    );

    let run = capped(&["plan", "--config", "/dev/zero"]);
    assert!(
        run.status == 2 && run.stderr.contains("not a text file"),
        "{}",
        run.stderr
    );
}

#[test]
fn aliases_and_matrices_may_not_multiply_without_end() {
    let scratch = Scratch::new();
    let level = |nth: usize| format!("a{}: &a{0} [{}]\n", nth + 1, format!("*a{nth},").repeat(9));
    let aliases = format!("a0: &a0 [x]\n{}", (0..30).map(level).collect::<String>());
    let axes: String = (0..40).map(|nth| format!("k{nth}: [1, 2, 3], ")).collect();
    let matrix =
        format!("on: push\njobs:\n a:\n  strategy: {{matrix: {{{axes}}}}}\n  steps: [run: make]");
    for (workflow, cause) in [(aliases, "limit of 200,000 values"), (matrix, "256")] {
        scratch.file(".github/workflows/a.yml", workflow);
        let run = capped(&["ci", &scratch.path(""), "--all"]);
        assert!(
            run.stdout.replace("\n ", "").contains(cause),
            "{}{}",
            run.stdout,
            run.stderr
        );
    }
}

#[test]
fn nesting_ends_and_nothing_is_taken_to_run() {
    let scratch = Scratch::new();
    let nested = (0..200).fold(fixture_bytes("cuda/libops.so"), |inner, _| {
        tar(&vec![("a.tar".to_owned(), inner)])
    });
    assert_eq!(
        capped(&[
            "check",
            &scratch.file("a.tar", nested),
            "--no-config",
            "--gpu",
            "H100"
        ])
        .status,
        1
    );
}

#[test]
fn pipes_loops_and_odd_names_in_a_folder_are_no_obstacle() {
    let scratch = Scratch::new();
    let folder = std::path::PathBuf::from(scratch.folder("odd", &members(&[("a", "")])));
    fs::write(
        folder.join(OsStr::from_bytes(b"lib\xff.so")),
        fixture_bytes("cuda/libops.so"),
    )
    .unwrap();
    std::os::unix::fs::symlink("self", folder.join("self")).unwrap();
    std::os::unix::fs::symlink("/dev/zero", folder.join("zero")).unwrap();
    assert!(
        Command::new("mkfifo")
            .arg(folder.join("pipe"))
            .status()
            .unwrap()
            .success()
    );
    let (status, report) = check(folder.to_str().unwrap(), "--gpu B200");
    assert_eq!(
        (status, &report["findings"][0]["file"]),
        (1, &r"lib\xff.so".into())
    );
}
