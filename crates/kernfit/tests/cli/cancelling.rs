//! A reading that another thread cancels, as Python's Ctrl-C does.

use std::{
    io::{self, Read},
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
};

use kernfit_archive::Stream;
use kernfit_model::Inventory;
use kernfit_packaging::Options;
use kernfit_scan::{Depth, Progress};

use crate::{
    making::{SAMPLE, distribution, zip},
    server::{Fault, Reply, Server},
    support::repository,
};

fn options() -> Options {
    Options::new(Depth::Verdict).without_cache()
}

fn read(arguments: &[PathBuf], files: &[PathBuf], options: &Options) -> Inventory {
    kernfit_model::combine(kernfit_remote::read(arguments, files, options).parts)
}

fn cancel(progress: &Progress) {
    progress.is_cancelled.store(true, Ordering::Relaxed);
}

fn assert_cancelled(inventory: &Inventory) {
    let [problem] = &inventory.problems[..] else {
        panic!("{:?}", inventory.problems)
    };
    assert!(problem.cause.contains("cancelled"), "{}", problem.cause);
    assert!(inventory.packages.is_empty());
}

#[test]
fn a_cancelled_reading_of_a_file_or_folder_gives_no_packages() {
    let options = options();
    cancel(&options.scan.progress);
    for path in [SAMPLE, "tests/fixtures"] {
        assert_cancelled(&read(&[repository().join(path)], &[], &options));
    }
}

#[test]
fn a_stream_is_not_read_on_once_it_is_cancelled() {
    struct Cancelling(Arc<Progress>);
    impl Read for Cancelling {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0
                .ensure_running()
                .expect("no read follows the cancelling");
            cancel(&self.0);
            Ok(buffer.len())
        }
    }
    let options = options().scan;
    let library = crate::making::fixture_bytes("cuda/libops.so");
    let endless = library.chain(Cancelling(Arc::clone(&options.progress)));
    let mut stream = Stream::sequential(endless);
    assert_cancelled(&kernfit_scan::scan_stream(
        "endless",
        &mut stream,
        None,
        &options,
    ));
}

#[test]
fn a_server_that_stalls_or_asks_for_a_pause_is_left() {
    for is_stalling in [true, false] {
        let options = options();
        let progress = Arc::clone(&options.scan.progress);
        let wheel = zip(&distribution(
            "ops",
            "1",
            "",
            &[("libops.so", "@cuda/libops.so")],
        ));
        let server = Server::start(move |_| {
            cancel(&progress);
            match is_stalling {
                true => Reply::new(200, &*wheel).that(Some(Fault::Stalls(100))),
                false => Reply::new(429, "").with("Retry-After", "59"),
            }
        });
        let url = server.url("ops-1-py3-none-any.whl");
        assert_cancelled(&read(&[url.into()], &[], &options));
        assert_eq!(server.requests().len(), 1);
    }
}

#[cfg(unix)]
#[test]
fn the_uv_that_the_caller_names_is_run_and_ended() {
    use std::{fs, os::unix::fs::PermissionsExt, thread, time::Duration};
    let scratch = crate::making::Scratch::new();
    let started = scratch.path("started");
    let uv = scratch.file(
        "uv",
        format!(
            "#!/bin/sh\necho \"$@\" >{started}.new\nmv {started}.new {started}\nexec sleep 600\n"
        ),
    );
    fs::set_permissions(&uv, fs::Permissions::from_mode(0o755)).unwrap();
    scratch.file("venv/pyvenv.cfg", "version = 3.9.2\n");
    let mut options = options();
    options.uv = Some(uv.into());
    options.interpreter = Some(scratch.path("venv/Scripts/python.exe").into());
    thread::scope(|scope| {
        let reading = scope.spawn(|| read(&["ops==1".into()], &[], &options));
        while !fs::exists(&started).unwrap() && !reading.is_finished() {
            thread::sleep(Duration::from_millis(10));
        }
        cancel(&options.scan.progress);
        assert_cancelled(&reading.join().unwrap());
    });
    assert_eq!(options.target().unwrap().python(), "3.9.2");
}
