//! The files that `time` is given to read and to write.

use std::fs;

use crate::{making::Scratch, support::kernfit};

const LOG: &str = "tests/builds/cuda/nvcc.csv";

/// The files are sparse, and far too large to be read in a test.
#[test]
fn a_wrong_or_oversized_log_is_refused_by_its_start_or_its_size() {
    let scratch = Scratch::new();
    let table = fs::read_to_string(crate::support::repository().join(LOG)).unwrap();
    for (start, megabytes, cause) in [
        ("PK\x03\x04", 800, "none of"),
        ("", 1_900, "none of"),
        ("[1, 2", 1_900, "none of"),
        (&table, 20_000, "larger than"),
    ] {
        let path = scratch.file("log", start);
        fs::File::options()
            .write(true)
            .open(&path)
            .unwrap()
            .set_len(megabytes * 1_000_000)
            .unwrap();
        let run = kernfit(["time", "--log", &path]);
        assert!(
            run.status == 2 && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
    }
}

#[cfg(unix)]
#[test]
fn a_link_or_a_fifo_is_written_through_and_stays() {
    use std::{
        os::unix::fs::{FileTypeExt, symlink},
        process::Command,
        thread,
    };

    let scratch = Scratch::new();
    let [link, target, fifo] = ["link", "target", "fifo"].map(|name| scratch.path(name));
    symlink("target", &link).unwrap();
    assert!(
        Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    let reader = thread::spawn({
        let fifo = fifo.clone();
        || fs::read_to_string(fifo).unwrap()
    });
    assert_eq!(
        kernfit([
            "time",
            "--log",
            LOG,
            "--save",
            &link,
            "--chrome-trace",
            &fifo
        ])
        .status,
        0
    );
    assert!(fs::symlink_metadata(&link).unwrap().is_symlink());
    assert!(
        fs::read_to_string(target)
            .unwrap()
            .contains("kernfit_time_record")
    );
    assert!(fs::metadata(&fifo).unwrap().file_type().is_fifo());
    assert!(reader.join().unwrap().contains("traceEvents"));
}
