//! What a newcomer reads. The snapshots are reviewed by eye; `INSTA_UPDATE=always cargo test` rewrites them.

use crate::{
    making::{SAMPLE, Scratch},
    support::{json, kernfit},
};

const JARGON: [&str; 8] = [
    "unit", "units", "route", "routes", "core", "width", "wide", "widest",
];

fn assert_plain(text: &str) {
    let mut words = text
        .split_whitespace()
        .map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()));
    assert!(!words.any(|word| JARGON.contains(&word)), "{text}");
}

#[test]
fn each_command_prints_what_it_did() {
    let torch = "tests/inventories/torch-2.8.0.json";
    for (name, command) in [
        ("check_failing", format!("check {torch} --gpu 1050")),
        (
            "check_working",
            format!("check {torch} --gpu H100 --driver 570"),
        ),
        ("check_all", format!("check {SAMPLE} --gpu A100 --all")),
        (
            "check_fleet",
            format!("check {torch} --gpus-from tests/fleets/nodes.json"),
        ),
        (
            "find",
            "find torch<2.10 torchvision --gpu P100 --python 3.11 --platform linux --offline"
                .to_owned(),
        ),
        (
            "find_nothing",
            "find torch<2.7 --gpu 5090 --python 3.11 --platform linux --offline".to_owned(),
        ),
        ("support_file", format!("support {SAMPLE}")),
        ("support_name", "support torch<2.10".to_owned()),
        ("inspect", format!("inspect {SAMPLE}")),
        (
            "diff",
            format!("diff tests/inventories/torch-2.5.1.json {torch}"),
        ),
        ("plan", "plan --gpu T4,A100,H100 --toolkit 12.8".to_owned()),
        (
            "time",
            "time --log tests/stored/time-1.json --what-if 8.0".to_owned(),
        ),
        ("slim", format!("slim {SAMPLE} --gpu H100 --dry-run")),
        ("ci", "ci examples/ci".to_owned()),
        (
            "unused_functions",
            "unused functions tests/fixtures/unused --exports none".to_owned(),
        ),
        (
            "unused_kernels",
            format!("unused kernels {SAMPLE} --trace tests/traces/a100.json"),
        ),
        ("gpus", "gpus 4090".to_owned()),
        ("rules", "rules no-code-for-gpu".to_owned()),
    ] {
        let run = kernfit(command.split(' '));
        assert!(run.status != 2, "{command}: {}", run.stderr);
        if !command.contains("--all") {
            assert_plain(&run.stdout);
        }
        insta::assert_snapshot!(name, run.stdout, &command);
    }
}

#[test]
fn an_answer_for_one_gpu_is_short() {
    let table = include_str!("../../../../tests/inventories/outcomes.tsv");
    for row in table.lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        let inventory = format!("tests/inventories/{}.json", cells[0]);
        let text = kernfit(["check", &inventory].into_iter().chain(cells[1].split(' '))).stdout;
        let most = if ["native", "jit"].contains(&cells[2]) {
            8
        } else {
            15
        };
        assert!(
            text.starts_with(cells[2]) && text.lines().count() <= most,
            "{text}"
        );
        assert!(text.contains("Not checked: "), "{text}");
        assert_plain(&text);
    }
}

#[test]
fn a_fleets_headline_counts_nodes_and_tells_equal_gpus_apart() {
    let node = |number: u32| {
        let driver = if number == 0 {
            "470.182.03"
        } else {
            "570.133.20"
        };
        serde_json::json!({"metadata": {"name": format!("node-{number}"), "labels": {
            "nvidia.com/gpu.product": "Tesla-T4", "nvidia.com/cuda.driver-version.full": driver,
        }}})
    };
    let scratch = Scratch::new();
    let nodes = scratch.file(
        "nodes.json",
        serde_json::json!({"kind": "List", "items": Vec::from_iter((0..14).map(node))}).to_string(),
    );
    let text = kernfit(["check", SAMPLE, "--gpus-from", &nodes]).stdout;
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(text.starts_with("fails: sample-ops 1.0 will not run on 1 of 14 nodes (Tesla T4 with driver 470.182.03). It runs on the other 13."), "{text}");
    assert!(!text.contains('…'));
}

#[test]
fn bad_usage_is_a_document_too() {
    for (arguments, kind, cause) in [
        ("check x.whl --gpu H1000", "gpu", "H1000"),
        ("check x.whl --no-such-flag", "usage", "--no-such-flag"),
        ("plan --config missing.toml", "config", "missing.toml"),
    ] {
        let (status, report) = json(arguments.split(' '));
        assert_eq!((status, report["error"]["kind"].as_str()), (2, Some(kind)));
        assert!(
            report["findings"][0]["message"]
                .as_str()
                .unwrap()
                .contains(cause),
            "{report}"
        );
    }
}
