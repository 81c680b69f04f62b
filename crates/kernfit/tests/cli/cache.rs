//! The cache of inventories.

use std::{fs, path::PathBuf, thread, time::Duration};

use crate::{
    making::{Scratch, distribution, fixture_bytes, noise},
    support::{Run, command, run},
};

fn cached(scratch: &Scratch, arguments: &[&str]) -> Run {
    run(command()
        .env("KERNFIT_CACHE_DIR", scratch.path("cache"))
        .args(arguments))
}

fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    let entries = fs::read_dir(scratch.path("cache/inventories"))
        .into_iter()
        .flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// One that is large and old enough to be kept.
fn environment(scratch: &Scratch) -> String {
    let mut files = distribution("ops", "1", "", &[("ops/libops.so", "@cuda/libops.so")]);
    files.push(("ops/data.txt".to_owned(), noise("data", 1_000_000)));
    let path = scratch.folder("site-packages", &files);
    thread::sleep(Duration::from_millis(2100));
    path
}

#[test]
fn the_cache_gives_the_same_report_until_a_file_changes() {
    let scratch = Scratch::new();
    let path = environment(&scratch);
    let check = ["check", &path, "--gpu", "H100", "--format", "json"];
    let fresh = cached(&scratch, &[&check[..], &["--no-cache"]].concat());
    assert!(fresh.status == 0 && entries(&scratch).is_empty());
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(cached(&scratch, &check).stdout, fresh.stdout));
        }
    });
    let [entry] = &entries(&scratch)[..] else {
        panic!("one input has one entry")
    };
    assert_eq!(cached(&scratch, &check).stdout, fresh.stdout);
    let bytes = fs::read(entry).unwrap();
    fs::write(entry, &bytes[..bytes.len() / 2]).unwrap();
    assert_eq!(cached(&scratch, &check).stdout, fresh.stdout);
    scratch.file("site-packages/ops/libops.so", fixture_bytes("cuda/zstd.o"));
    assert_eq!(cached(&scratch, &check).status, 1);
}

#[test]
fn the_cache_drops_what_is_stale_or_too_much_and_nothing_else() {
    let scratch = Scratch::new();
    let path = environment(&scratch);
    let of_another_release = scratch.file("cache/inventories/0000-0000.inventory", "");
    let long_ago = std::time::SystemTime::now() - Duration::from_secs(2 * 24 * 3600);
    let entry = fs::File::options().write(true).open(&of_another_release);
    entry.unwrap().set_modified(long_ago).unwrap();
    let foreign = PathBuf::from(scratch.file("cache/inventories/notes.txt", ""));
    cached(&scratch, &["inspect", &path]);
    assert!(entries(&scratch).len() == 2 && !fs::exists(of_another_release).unwrap());
    assert!(
        cached(&scratch, &["cache", "clean"])
            .stdout
            .starts_with("Removed 1 file")
    );
    let variables = [
        ("KERNFIT_CACHE_DIR", &*scratch.path("cache")),
        ("KERNFIT_CACHE_MEGABYTES", "0.0001"),
    ];
    run(command().envs(variables).args(["inspect", &path]));
    assert_eq!(entries(&scratch), [foreign]);
}
