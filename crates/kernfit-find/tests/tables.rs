//! The tables that the program carries.
#![allow(clippy::unwrap_used)]

use std::fs;

use kernfit_catalogue as catalogue;
use kernfit_find::{pasted, support};
use kernfit_report::rules::Rule;

const FILE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../kernfit-catalogue/data/kernfit.catalogue"
);
const SUPPORT: &str = include_str!("../data/support.txt");

#[test]
fn the_table_of_support_is_what_the_judge_says() {
    const STALE: &str =
        "it is out of date; run `cargo run --release -p kernfit-find --example support_table`";
    let covered: Vec<_> = catalogue::all()
        .filter(|release| catalogue::covers(release.name))
        .collect();
    assert_eq!(SUPPORT.lines().count(), covered.len() + 1, "{STALE}");
    for releases in covered.chunk_by(|first, second| first.name == second.name) {
        let line = support::worked_out_line(releases[releases.len() / 2]);
        assert!(SUPPORT.contains(&line), "{STALE}\n{line}");
    }
}

#[test]
fn every_entry_opens_and_all_are_small_together() {
    for release in catalogue::all() {
        let inventory = release.inventory();
        assert!(
            inventory.problems.is_empty() && inventory.inputs[0].path == release.file,
            "{}",
            release.file
        );
    }
    assert!(fs::metadata(FILE).unwrap().len() < 10_000_000);
    assert!(catalogue::releases("torch").len() >= 29);
}

#[test]
fn each_known_error_has_real_rules() {
    for error in pasted::known_errors() {
        assert!(
            error.rules.iter().all(|name| Rule::named(name).is_some()),
            "{}",
            error.text
        );
    }
}

/// Each is a stock install, and every one of those works on an A100. Anything else is a false alarm.
#[test]
fn every_release_works_on_an_a100() {
    for row in SUPPORT.lines().filter(|row| row.contains(",fails,")) {
        assert!(
            row.contains("sm_80,native") || row.contains("sm_80,jit"),
            "{row}"
        );
    }
}
