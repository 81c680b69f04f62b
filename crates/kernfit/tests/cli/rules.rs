//! The registry of rules, and the policy step that every command's findings pass through.

use serde_json::Value;

use crate::{
    making::{SAMPLE, Scratch, findings, fixture},
    support::{each, json, kernfit},
};

/// A call of each command that gives a warning, and that warning's rule.
fn calls_with_a_warning() -> Vec<(String, &'static str)> {
    let ptx = fixture("cuda/libptx.so");
    vec![
        (format!("check {ptx} --gpu B200"), "jit-only"),
        (format!("diff {SAMPLE} {ptx} --gpu H100"), "native-to-jit"),
        ("plan --targets 9.0;9.0a".to_owned(), "redundant-target"),
        ("ci examples/ci".to_owned(), "covered-job"),
        (
            "time --log tests/stored/time-1.json --what-if 8.6".to_owned(),
            "target-not-built",
        ),
        (
            "unused functions tests/fixtures/unused/tracing-on --keep nothing".to_owned(),
            "keep-unmatched",
        ),
        (
            format!("unused kernels {ptx} --trace tests/traces/a100.json"),
            "trace-unmatched",
        ),
    ]
}

fn allowing(scratch: &Scratch, rule: &str) -> String {
    scratch.file(
        "kernfit.toml",
        format!("[[allow]]\nrule = '{rule}'\nreason = 'we know'\n"),
    )
}

#[test]
fn allowances_strictness_and_sarif_work_in_every_command() {
    let scratch = Scratch::new();
    for (call, rule) in calls_with_a_warning() {
        let with = |flags: &[&str]| json(call.split(' ').chain(flags.iter().copied()));
        assert!(
            findings(&with(&[]).1).contains(&format!("warning {rule}")),
            "{call}"
        );
        let (status, strict) = with(&["--strict"]);
        assert!(
            status == 1 && findings(&strict).contains(&format!("error {rule}")),
            "{call}"
        );
        let (status, allowed) = with(&["--config", &allowing(&scratch, rule)]);
        assert!(
            status == 0 && findings(&allowed).contains(&format!("note {rule}")),
            "{call}"
        );

        let sarif: Value = kernfit(call.split(' ').chain(["--format", "sarif"])).json();
        let run = &sarif["runs"][0];
        assert!(each(&run["results"], "ruleId").contains(&rule), "{call}");
        assert!(
            each(&run["tool"]["driver"]["rules"], "id").contains(&rule),
            "{call}"
        );
    }
}

#[test]
fn slim_writes_only_what_the_policy_lets_pass() {
    let scratch = Scratch::new();
    let output = scratch.path("misnamed.whl");
    let slim = |flags: &[&str]| {
        let call = ["slim", SAMPLE, "--gpu", "H100", "-o", &output, "--strict"];
        (
            json(call.iter().chain(flags)).0,
            std::fs::exists(&output).unwrap(),
        )
    };
    assert_eq!(slim(&[]), (1, false));
    assert_eq!(
        slim(&["--config", &allowing(&scratch, "wheel-misnamed")]),
        (0, true)
    );
}

#[test]
fn check_calls_only_its_own_allowances_unused() {
    let scratch = Scratch::new();
    let notes = |rule: &str| {
        let report = json([
            "check",
            SAMPLE,
            "--gpu",
            "H100",
            "--config",
            &allowing(&scratch, rule),
        ])
        .1;
        each(&report["findings"], "message").join(" ")
    };
    assert!(notes("jit-only").contains("matches no finding"));
    assert!(notes("jit-olny").contains("Did you mean jit-only?"));
    assert!(notes("unreadable-input").contains("cannot be allowed"));
    for of_another_command in [
        "covered-job",
        "left-whole",
        "rough-guess",
        "unused-function",
    ] {
        assert!(!notes(of_another_command).contains("allowance"));
    }
}

#[test]
fn a_rule_is_explained_by_its_name() {
    let explained = kernfit(["rules", "PTX_TOO_NEW"]).stdout;
    assert!(
        explained.starts_with("ptx-too-new") && !explained.contains("jit-only"),
        "{explained}"
    );
    assert!(each(&json(["rules"]).1["rules"], "name").contains(&"covered-job"));
    let misspelt = kernfit(["rules", "ptx-to-new"]);
    assert!(misspelt.status == 2 && misspelt.stderr.contains("Did you mean ptx-too-new?"));
}
