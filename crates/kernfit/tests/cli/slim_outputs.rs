//! Where `slim` writes, and what it leaves when it is stopped.
#![cfg(unix)]

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, MetadataExt, symlink},
        process::ExitStatusExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use tempfile::{TempDir, tempdir};

use crate::{
    making::{SAMPLE, fixture_bytes},
    support::{Run, command, repository, run},
};

/// A folder with `libops.so`, the same in `tree`, the empty folder `empty`, and `expected.so`.
fn workplace() -> TempDir {
    let folder = tempdir().unwrap();
    for name in ["tree", "empty"] {
        fs::create_dir(folder.path().join(name)).unwrap();
    }
    for name in ["libops.so", "tree/libops.so"] {
        fs::write(folder.path().join(name), fixture_bytes("cuda/libops.so")).unwrap();
    }
    slim_in(folder.path(), "libops.so", "expected.so");
    folder
}

fn slim_in(folder: &Path, input: impl AsRef<OsStr>, output: impl AsRef<OsStr>) -> Run {
    let mut slim = command();
    slim.current_dir(folder).args(["slim", "--gpu", "H100"]);
    run(slim.arg(input).arg("-o").arg(output))
}

fn assert_slimmed(folder: &Path, path: impl AsRef<Path>) {
    let read = |path: &Path| fs::read(folder.join(path)).unwrap();
    assert!(
        read(path.as_ref()) == read(Path::new("expected.so")),
        "{:?}",
        path.as_ref()
    );
}

fn hidden(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| {
            path.file_name()
                .unwrap()
                .as_bytes()
                .starts_with(b".kernfit")
        })
        .collect()
}

#[test]
fn every_sensible_output_is_written_where_it_points() {
    for (within, input, output, written) in [
        ("empty", "../libops.so", ".", "empty/libops.so"),
        ("", "libops.so", "new/", "new/libops.so"),
        ("", "libops.so", "new/deeper/", "new/deeper/libops.so"),
        ("", "libops.so", "to-empty", "empty/libops.so"),
        ("", "libops.so", "to-file", "file"),
        ("", "libops.so", "to-nothing", "nothing"),
        ("empty", "../tree", ".", "empty/libops.so"),
        ("busy", "../tree", ".", "busy/tree/libops.so"),
        ("tree", ".", "../new", "new/libops.so"),
        ("", "tree", "new/", "new/libops.so"),
        ("", "tree/", "new/deeper", "new/deeper/libops.so"),
        ("", "tree", "to-empty", "empty/libops.so"),
        ("", "tree", "to-nothing/", "nothing/libops.so"),
    ] {
        let folder = workplace();
        let folder = folder.path();
        fs::create_dir(folder.join("busy")).unwrap();
        for file in ["file", "busy/file"] {
            fs::write(folder.join(file), "old").unwrap();
        }
        let links = ["empty", "file", "nothing"]
            .map(|target| (target, folder.join(format!("to-{target}"))));
        links
            .iter()
            .for_each(|(target, link)| symlink(target, link).unwrap());
        let inode = || fs::metadata(folder.join("empty")).unwrap().ino();
        let inode_before = inode();
        let run = slim_in(&folder.join(within), input, output);
        assert_eq!(run.status, 0, "{input} -o {output}: {}", run.stderr);
        assert_slimmed(folder, written);
        assert!(links.iter().all(|(_, link)| link.is_symlink()) && inode() == inode_before);
        assert!(hidden(folder).is_empty() && hidden(&folder.join("empty")).is_empty());
    }
    let folder = workplace();
    slim_in(folder.path(), repository().join(SAMPLE), "dist");
    let wheel = "dist/sample_ops-1.0+slim.sm90-py3-none-linux_x86_64.whl";
    assert!(folder.path().join(wheel).is_file());
}

#[test]
fn an_output_that_would_lose_something_is_refused() {
    let folder = workplace();
    symlink("libops.so", folder.path().join("to-input")).unwrap();
    symlink("circle", folder.path().join("circle")).unwrap();
    fs::write(folder.path().join("empty/file"), "").unwrap();
    for (input, output, cause) in [
        ("libops.so", "to-input", "it is the input"),
        ("libops.so", ".", "it is the input"),
        ("tree", ".", "it is the input"),
        ("libops.so", "circle", "circle"),
        ("tree", "empty", "files in it"),
        ("tree", "expected.so", "not a folder"),
        ("libops.so", "-", "standard output"),
        ("libops.so", "docker://example.com/ops", "push it"),
    ] {
        let run = slim_in(folder.path(), input, output);
        assert!(
            run.status == 2 && run.stderr.contains(cause),
            "{output}: {}",
            run.stderr
        );
    }
    assert!(fs::read(folder.path().join("libops.so")).unwrap() == fixture_bytes("cuda/libops.so"));
}

#[test]
fn a_pipe_is_written_through() {
    let folder = workplace();
    let pipe = folder.path().join("pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let reader = thread::spawn({
        let pipe = pipe.clone();
        || fs::read(pipe).unwrap()
    });
    assert_eq!(slim_in(folder.path(), "libops.so", "pipe").status, 0);
    assert!(reader.join().unwrap() == fs::read(folder.path().join("expected.so")).unwrap());
    assert!(fs::metadata(pipe).unwrap().file_type().is_fifo());
}

#[test]
#[cfg(target_os = "linux")]
fn paths_need_not_be_utf_8() {
    let folder = workplace();
    let path = |bytes: &[u8]| folder.path().join(OsStr::from_bytes(bytes));
    fs::create_dir_all(path(b"caf\xe9/\xff")).unwrap();
    let names: [&[u8]; 2] = [b"\xff/lib\xfe.so", b"\xff/lib\xfd.so"];
    for name in names {
        fs::copy(path(b"libops.so"), path(&[b"caf\xe9/", name].concat())).unwrap();
    }
    slim_in(
        folder.path(),
        path(b"caf\xe9/\xff/lib\xfe.so"),
        path(b"\xe9.so"),
    );
    assert_slimmed(folder.path(), path(b"\xe9.so"));
    slim_in(folder.path(), path(b"caf\xe9"), path(b"out\xe9"));
    for name in names {
        assert_slimmed(folder.path(), path(&[b"out\xe9/", name].concat()));
    }
}

#[test]
fn an_interrupted_run_leaves_nothing_and_a_killed_one_misleads_nobody() {
    const SIGINT: i32 = 2;
    const SIGKILL: i32 = 9;
    for signal in [SIGINT, SIGKILL] {
        let folder = workplace();
        // It waits for an image on standard input, with its hidden folder made.
        let mut slim = command();
        slim.current_dir(folder.path())
            .args(["slim", "-", "--gpu", "H100", "-o", "tree/out.tar"]);
        let mut child = slim.stdin(Stdio::piped()).spawn().unwrap();
        let _input = child.stdin.take();
        let tree = folder.path().join("tree");
        while !hidden(&tree)
            .iter()
            .any(|hidden| hidden.join("product").exists())
        {
            assert!(child.try_wait().unwrap().is_none());
            thread::sleep(Duration::from_millis(10));
        }
        fs::write(
            hidden(&tree)[0].join("product/half.so"),
            &fixture_bytes("cuda/libops.so")[..20_000],
        )
        .unwrap();
        let kill = format!("kill -{signal} {}", child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(hidden(&tree).len(), usize::from(signal == SIGKILL));
        assert_eq!(
            run(command().args(["check", "--gpu", "H100"]).arg(&tree)).status,
            0
        );
    }
}
