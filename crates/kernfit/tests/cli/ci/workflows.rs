//! GitHub's own rules, as its documentation gives them.

use serde_json::Value;

use super::checkout::{CPU, Checkout, GPU};

const JOBS: &str = "jobs:\n  a:\n    runs-on: ubuntu-24.04\n    steps:\n    - uses: actions/checkout@v4\n    - run: ci/build.sh static";

#[test]
fn containment_follows_githubs_filters() {
    let checkout = Checkout::example();
    for (wide, narrow, expected) in [
        ("push", "push: {branches: [main]}", true),
        ("push: {branches: ['**']}", "push", false),
        ("push: {tags: ['v*']}", "push: {branches: [v1]}", false),
        (
            "push: {branches: ['release/**']}",
            "push: {branches: ['release/v*']}",
            true,
        ),
        (
            "push: {branches: ['release/*']}",
            "push: {branches: ['release/**']}",
            false,
        ),
        ("push: {branches: ['*']}", "push: {branches: [a/b]}", false),
        (
            "push: {branches: ['**', '!main']}",
            "push: {branches: [main]}",
            false,
        ),
        (
            "push: {branches-ignore: [docs]}",
            "push: {branches: [main]}",
            true,
        ),
        ("push: {tags: ['v[0-9]+']}", "push: {tags: [v12]}", true),
        ("pull_request: {paths: ['src/**']}", "pull_request", false),
        (
            "pull_request: {paths: ['**/*.cu']}",
            "pull_request: {paths: [a.cu, 'src/*.cu']}",
            true,
        ),
        (
            "pull_request: {paths-ignore: ['docs/**']}",
            "pull_request: {paths: ['src/**']}",
            true,
        ),
        (
            "pull_request: {paths-ignore: ['**.md']}",
            "pull_request: {paths: ['src/**']}",
            false,
        ),
        (
            "pull_request: {paths-ignore: [a]}",
            "pull_request: {paths-ignore: [a, b]}",
            true,
        ),
        (
            "pull_request: {paths-ignore: [a, b]}",
            "pull_request: {paths-ignore: [a]}",
            false,
        ),
        ("pull_request: {types: [labeled]}", "pull_request", false),
        (
            "schedule: [cron: '0 3 * * *']",
            "schedule: [cron: '5 4 * * 1']",
            true,
        ),
        (
            "schedule: [cron: '0 3 * * 1']",
            "schedule: [cron: '0 3 * * *']",
            false,
        ),
        (
            "schedule: [cron: '0 3 * * *']",
            "schedule: [cron: '0 * * * *']",
            false,
        ),
    ] {
        checkout.write(CPU, format!("on:\n  {narrow}\n{JOBS}"));
        checkout.write(GPU, format!("on:\n  {wide}\n{JOBS}; ctest"));
        assert_eq!(
            checkout.claims().len(),
            usize::from(expected),
            "{wide} against {narrow}"
        );
    }
}

/// The text that each cell's step gets for `template`, sorted.
fn filled_in(matrix: &str, condition: &str, template: &str) -> Vec<String> {
    let checkout = Checkout::with_jobs(&[]);
    let steps = format!(
        "    - uses: actions/checkout@v4\n    - run: cmake -DV=\"$TEXT\" tracer\n      if: {condition}\n      env:\n        TEXT: >-\n          {template}"
    );
    checkout.write(CPU, format!("on: push\njobs:\n  a:\n    runs-on: ubuntu-24.04\n    strategy:\n      matrix: {matrix}\n    steps:\n{steps}"));
    let text = |build: &Value| {
        let doubt = if build["is_conditional"] == true {
            "?"
        } else {
            ""
        };
        format!("{}{doubt}", build["options"]["V"].as_str().unwrap())
    };
    let mut texts: Vec<_> = checkout.report()["jobs"][0]["builds"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .collect();
    texts.sort();
    texts
}

#[test]
fn include_extends_original_cells_and_exclude_matches_part_of_an_object() {
    let matrix = "{os: [linux, windows], cuda: ['12', '13'], exclude: [{os: windows, cuda: '13'}], \
        include: [{cc: gcc}, {os: windows, cc: cl}, {os: mac}, {os: mac, cuda: '12'}]}";
    assert_eq!(
        filled_in(
            matrix,
            "true",
            "${{ matrix.os }}-${{ matrix.cuda }}-${{ matrix.cc }}"
        ),
        [
            "linux-12-gcc",
            "linux-13-gcc",
            "mac--",
            "mac-12-",
            "windows-12-cl"
        ]
    );
    let matrix = "{host: [{arch: x86, n: 1}, {arch: arm, n: 2}], exclude: [{host: {arch: arm}}]}";
    assert_eq!(filled_in(matrix, "true", "${{ matrix.host.n }}"), ["1"]);
}

#[test]
fn expressions_and_conditions_follow_githubs_rules() {
    let matrix = "{include: [{cuda: 12.0, gpu: {name: A100}, all: [{n: 1}, {n: 2}]}]}";
    for (template, expected) in [
        ("cu${{ matrix.cuda }}", "cu12"),
        ("${{ matrix.GPU['name'] == 'a100' && 'x' || 'y' }}", "x"),
        (
            "${{ matrix.absent }}|${{ '1' == 1 }}|${{ null == 0 }}",
            "|true|true",
        ),
        ("${{ format('{1}+{0}', matrix.all[1].n, 'x') }}", "x+2"),
        ("${{ join(matrix.all.*.n) }}", "‹join(matrix.all.*.n)›"),
        (
            "${{ contains(fromJSON('[\"push\"]'), github.event_name) }}",
            "true",
        ),
        ("a ${{ github.actor || 'b' }}", "a ‹github.actor || 'b'›"),
    ] {
        assert_eq!(filled_in(matrix, "true", template), [expected]);
    }
    for (condition, expected) in [
        ("vars.A && github.event_name == 'schedule'", &[][..]),
        ("vars.A || github.event_name == 'push'", &["x"]),
        ("${{ !vars.A && !failure() }}", &["x?"]),
    ] {
        assert_eq!(filled_in(matrix, condition, "x"), expected, "{condition}");
    }
}
