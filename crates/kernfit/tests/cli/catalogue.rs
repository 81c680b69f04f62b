//! Catalogues that a user keeps, and the tables that come with them.

use std::fs;

use crate::{
    making::{Scratch, sha256},
    support::{Run, command, run},
};

fn with(catalogue: &str, arguments: &[&str]) -> Run {
    run(command()
        .env("KERNFIT_CATALOGUE", catalogue)
        .args(arguments))
}

#[test]
fn a_later_catalogue_brings_its_gpus() {
    let scratch = Scratch::new();
    let table = fs::read_to_string(
        crate::support::repository().join("crates/kernfit-target/data/gpus.tsv"),
    )
    .unwrap();
    let row = table
        .lines()
        .find(|row| row.starts_with("Tesla T4\t"))
        .unwrap();
    let catalogue = |date: &str, table: &str| {
        let body = format!("table:gpus {}\n{table}", table.len());
        scratch.file(
            "later",
            format!(
                "kernfit-catalogue 1 {date} {}\n{body}",
                sha256(body.as_bytes())
            ),
        )
    };
    let later = format!("{table}{}\n", row.replace("T4", "Z9000"));
    let check = [
        "check",
        "examples/sample_ops-1.0-py3-none-linux_x86_64.whl",
        "--gpu",
        "Z9000",
    ];
    assert!(
        with(&catalogue("2999-01-01", &later), &check)
            .stdout
            .contains("sm_75")
    );
    assert_eq!(with(&catalogue("2020-01-01", &later), &check).status, 2);
    assert!(
        with(&catalogue("2999-01-01", "other\tcolumns\n"), &check)
            .stderr
            .contains("upgrade kernfit")
    );
}

#[test]
fn the_programs_own_catalogue_is_whole() {
    let own = "crates/kernfit-catalogue/data/kernfit.catalogue";
    assert_eq!(with(own, &["support", "torch", "--offline"]).status, 0);
}

/// The first version of the format wrote it, from the example's wheel.
#[test]
fn a_stored_catalogue_still_opens() {
    let stored = crate::support::repository().join("tests/stored/sample-1.catalogue");
    let found = with(
        stored.to_str().unwrap(),
        &Vec::from_iter(
            "find sample-ops --gpu H100 --python 3.12 --platform linux --offline".split(' '),
        ),
    );
    assert!(
        found.stdout.contains("sample-ops==1.0"),
        "{}{}",
        found.stdout,
        found.stderr
    );
}
