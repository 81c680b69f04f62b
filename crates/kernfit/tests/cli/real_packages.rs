//! One real package for each kind of verdict, from its saved inventory.

use crate::{making::check, support::each};

#[test]
fn each_kind_of_package_gets_the_verdict_that_is_known_for_it() {
    let table = include_str!("../../../../tests/inventories/outcomes.tsv");
    let mut wrong = Vec::new();
    for row in table.lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        let (inventory, arguments, expected) = (cells[0], cells[1], cells[2]);
        let (status, report) = check(&format!("tests/inventories/{inventory}.json"), arguments);
        let verdicts = each(&report["results"], "verdict");
        if verdicts != [expected] || status != i32::from(expected == "fails") {
            wrong.push(format!(
                "{row}\n  got {verdicts:?} and exit status {status}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
