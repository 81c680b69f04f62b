//! The tables that the program carries.
#![allow(clippy::unwrap_used)]

use std::{env, fs};

use kernfit_find::{catalogue, pasted, support};
use kernfit_report::rules::Rule;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/catalogue");

#[test]
fn the_table_of_support_is_what_the_judge_says() {
    let (path, table) = (format!("{FOLDER}/support.txt"), support::worked_out_table());
    if env::var_os("UPDATE").is_some() && fs::read_to_string(&path).unwrap() != table {
        fs::write(&path, &table).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == table,
        "it is out of date; run UPDATE=1 cargo test"
    );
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
    let files = fs::read_dir(FOLDER).unwrap();
    assert!(
        files
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum::<u64>()
            < 3_000_000
    );
    assert!(catalogue::releases("torch").len() >= 29);
}

#[test]
fn the_guide_has_every_known_error_and_each_has_real_rules() {
    let guide = fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/guide-fails.md"
    ))
    .unwrap();
    for (error, rules) in pasted::known_errors() {
        assert!(
            rules.iter().all(|name| Rule::named(name).is_some()),
            "{error}"
        );
        assert!(guide.contains(error), "{error}");
    }
}
