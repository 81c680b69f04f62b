#[cfg(unix)]
mod bash;
mod checkout;
mod gpus;
mod purposes;
mod surroundings;
mod workflows;

use std::fs;

use checkout::{CPU, Checkout, FILES, GPU};
use serde_json::json;

use crate::support::{each, kernfit};

#[test]
fn a_cpu_job_is_covered_with_differences_and_its_losses_are_named() {
    assert_eq!(
        Checkout::example().relations(),
        ["compile covered-with-differences test"]
    );
    let run = kernfit(["ci", "examples/ci"]);
    assert_eq!(run.status, 0);
    let text = run.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "2 of 2 builds matched",
        "at cpu.yml:15 and ci/build.sh:5 (from gpu.yml:13)",
        "TRACER_TESTS: OFF here, ON (the default) there",
        "the only build of `tracer` with no sign of a GPU toolkit",
        "the only build of `tracer` that runs on forks",
        "the sourced script /etc/site.sh",
        "did not read which checks your branches require",
    ] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
    assert_eq!(kernfit(["ci", "examples/ci", "--strict"]).status, 1);
}

#[test]
fn changes_that_break_the_cover_cancel_it() {
    let shared = "docker exec -w /src \"$box\" ci/build.sh shared";
    for (file, old, new) in [
        (GPU, "ci/build.sh shared", "true"),
        (GPU, shared, &format!("[ -f /x ] && {shared}")[..]),
        (
            GPU,
            "  push: {branches: [main]}\n  pull_request:",
            "  workflow_dispatch:",
        ),
        (GPU, "pull_request:", "pull_request: {paths: ['tracer/**']}"),
        (GPU, "    steps:", "    if: vars.GPU_ON\n    steps:"),
        (
            GPU,
            "    steps:",
            "    if: github.event_name == 'push'\n    steps:",
        ),
        (GPU, "{path: project}", "{path: project, ref: stable}"),
        (
            GPU,
            "{path: project}",
            "{path: project, repository: someone/else}",
        ),
        (CPU, "ubuntu-24.04]", "windows-2025]"),
        (
            CPU,
            "    steps:",
            "    container: x\n    env: {CUDAARCHS: '90'}\n    steps:",
        ),
        (CPU, "-DTRACER_TESTS=OFF", "-DTRACER_PYTHON=ON"),
        (
            CPU,
            "      - run: |",
            "      - run: bazel build //...\n      - run: |",
        ),
        (
            CPU,
            "      - run: |",
            "      - uses: someone/compile@v1\n      - run: |",
        ),
    ] {
        assert_eq!(
            Checkout::example().edit(file, old, new).claims(),
            [""; 0],
            "{new}"
        );
    }
    let at_home = "    if: github.repository == 'a/b'\n    steps:";
    assert_eq!(
        Checkout::example()
            .edit(GPU, "    steps:", at_home)
            .claims(),
        ["compile covered-with-differences test"]
    );
}

#[test]
fn every_way_to_spell_one_build_is_identical() {
    for steps in [
        "- run: mkdir b && cd b && cmake -D TRACER_KIND:STRING=shared ../tracer > log && make -j 4",
        "- run: cmake --preset shared && cmake --build --preset go\n  working-directory: tracer",
        "- run: |\n    retry() { for i in 1 2 3; do \"$@\" && return 0; done; return 1; }\n    flags=(-S tracer -B b); v=12.shared\n    case ${v%%.*} in 11) exit 1;; 1?) flags+=(-DTRACER_KIND=${v#*.});; esac\n    retry cmake \"${flags[@]}\"; retry cmake --build b",
        "- id: s\n  run: echo kind=shared >> $GITHUB_OUTPUT\n- run: timeout 1h bash ci/build.sh ${{ steps.s.outputs.kind }}",
        "- run: |\n    bash <<EOF\n    ./ci/build.sh $(echo SHARED/x | cut -d/ -f1 | tr A-Z a-z)\n    EOF",
        "- shell: pwsh\n  run: |\n    $kind = \"shared\"\n    cmake -S .\\tracer -B b `\n      -DTRACER_KIND=$kind\n    cmake --build b",
        "- uses: ./.github/actions/build",
        "- run: |-\n    go ( ) { time -p ci/build.sh $1 >| /dev/null; }\n    go shared \\",
    ] {
        let checkout = Checkout::with_jobs(&[("a", "- run: ci/build.sh shared"), ("b", steps)]);
        let presets = json!({
            "configurePresets": [{"name": "base", "binaryDir": "${sourceDir}/${presetName}", "cacheVariables": {"TRACER_KIND": "static", "TRACER_TESTS": true}},
                {"name": "shared", "inherits": "base", "cacheVariables": {"TRACER_KIND": {"value": "shared"}}}],
            "buildPresets": [{"name": "go", "configurePreset": "shared"}]});
        checkout.write("tracer/CMakePresets.json", presets.to_string());
        checkout.write(".github/actions/build/action.yml", "inputs: {kind: {default: shared}}\nruns:\n  using: composite\n  steps:\n  - {shell: bash, run: 'ci/build.sh ${{ inputs.kind }}'}");
        assert_eq!(checkout.relations(), ["b identical a"], "{steps}");
    }
}

#[test]
fn a_job_that_does_more_covers_in_one_direction() {
    for (less, more) in [
        (
            "pip install ./tracer",
            "cd tracer && python setup.py install && pytest",
        ),
        ("cargo build", "cargo build && ./target/debug/try"),
        ("make lib", "make lib docs"),
        (
            "TORCH_CUDA_ARCH_LIST=8.0 python -m build --wheel",
            "TORCH_CUDA_ARCH_LIST='8.0 9.0' pip wheel .",
        ),
        ("cmake -S tracer -B b", "cmake -S tracer -B b; ninja -C b"),
    ] {
        let checkout = Checkout::with_jobs(&[
            ("less", &format!("- run: {less}")),
            ("more", &format!("- run: {more}")),
        ]);
        assert_eq!(
            checkout.write("Makefile", "").relations(),
            ["less covered more"],
            "{less}"
        );
    }
}

#[test]
fn null_in_a_preset_takes_back_an_inherited_variable() {
    let checkout = Checkout::with_jobs(&[
        ("a", "- run: cmake -S . -B build && cmake --build build"),
        ("b", "- run: cmake --preset plain && cmake --build build"),
    ]);
    let presets = json!({"configurePresets": [
        {"name": "base", "binaryDir": "build", "cacheVariables": {"WITH_FFT": "ON"}},
        {"name": "plain", "inherits": "base", "cacheVariables": {"WITH_FFT": null}},
    ]});
    checkout.write("CMakePresets.json", presets.to_string());
    assert_eq!(checkout.relations(), ["b identical a"]);
}

#[test]
fn cells_that_differ_by_their_index_alone_are_no_duplicates() {
    for (part, expected) in [("${{ strategy.job-index }}", false), ("0", true)] {
        let checkout = Checkout::with_jobs(&[]);
        checkout.write(CPU, format!("on: push\njobs:\n  parts:\n    runs-on: ubuntu-24.04\n    strategy: {{matrix: {{name: [first, second]}}}}\n    steps:\n    - uses: actions/checkout@v4\n    - run: cmake -B build -DPART={part} && cmake --build build"));
        let report = checkout.run(&["--format=json"]).json();
        let rules = each(&report["findings"], "rule");
        assert_eq!(rules.contains(&"duplicate-matrix-cell"), expected, "{part}");
    }
}

#[test]
fn reusable_workflows_get_their_inputs_and_matrices_their_lint() {
    let checkout = Checkout::with_jobs(&[]);
    checkout.write(CPU, "on: push\njobs:\n  wheels:\n    strategy: {matrix: {arch: ['7.0', '9.0', 8.0], include: [{arch: '9.0', unused: 1}]}}\n    uses: ./.github/workflows/gpu.yml\n    with: {arch: '${{ matrix.arch }}'}");
    checkout.write(GPU, "on: {workflow_call: {inputs: {arch: {type: string}}}}\njobs:\n  one:\n    runs-on: ubuntu-24.04\n    container: nvidia/cuda:13.0.1-devel\n    strategy: {matrix: {python: [a, b]}}\n    steps:\n    - uses: actions/checkout@v4\n    - run: echo TORCH_CUDA_ARCH_LIST=${{ inputs.arch }} >> $GITHUB_ENV\n    - run: pip wheel .");
    let run = checkout.run(&["--format=json", "--gpu=H100,MI300X"]);
    let report = run.json();
    let mut rules = each(&report["findings"], "rule");
    rules.sort_unstable();
    assert_eq!(
        rules,
        [
            "duplicate-matrix-cell",
            "gpu-not-built",
            "gpu-not-tested",
            "invalid-target-list",
            "mergeable-builds",
            "target-dropped"
        ]
    );
    assert!(run.stdout.contains("If 8.0 was meant, quote it"));
    assert_eq!(run.status, 1);
    assert_eq!(
        report["targets"],
        json!([{"workflow": "cpu.yml", "job": "wheels", "toolkit": "CUDA 13.0", "targets": ["sm_70", "sm_90"], "is_complete": false}])
    );
}

#[test]
fn runner_minutes_rank_the_findings() {
    let steps = "- run: ci/build.sh static";
    let checkout = Checkout::with_jobs(&[("a", steps), ("b", steps), ("c", steps)]);
    let job = |name: &str, end: &str| json!({"name": name, "workflow_name": "CPU", "started_at": "2026-01-01T00:00:00Z", "completed_at": format!("2026-01-01T00:{end}:00Z")});
    checkout.write(
        "jobs.json",
        format!(
            "{}\n{}",
            json!({"jobs": [job("b", "20"), job("c (x)", "15")]}),
            json!({"jobs": [job("c (y)", "15")]})
        ),
    );
    let report = checkout
        .run(&["--format=json", "--jobs-json=jobs.json"])
        .json();
    let messages = each(&report["findings"], "message");
    assert!(
        messages[0].starts_with("c ")
            && messages[0].contains("30 runner minutes")
            && messages[1].starts_with("b "),
        "{messages:?}"
    );
    let run = checkout
        .write("jobs.json", "{}")
        .run(&["--jobs-json=jobs.json"]);
    assert!(run.status == 2 && run.stderr.contains("jobs.json: it has no finished jobs"));
}

#[test]
fn sarif_points_at_both_jobs_and_allowances_apply() {
    let checkout = Checkout::example();
    let result = || checkout.run(&["--format=sarif"]).json()["runs"][0]["results"][0].take();
    let place =
        |file, line| json!({"artifactLocation": {"uri": file}, "region": {"startLine": line}});
    assert_eq!(result()["locations"][0]["physicalLocation"], place(CPU, 6));
    assert_eq!(
        result()["relatedLocations"][0]["physicalLocation"],
        place(GPU, 8)
    );
    assert_eq!(result()["level"], "warning");
    checkout.write(
        "kernfit.toml",
        "[[allow]]\nrule = 'covered-job'\nfile = '*/cpu.yml'\nreason = 'forks'",
    );
    assert_eq!(result()["level"], "note");
}

#[test]
fn bad_input_is_named_and_the_rest_is_read() {
    let checkout = Checkout::example();
    FILES
        .iter()
        .for_each(|file| _ = checkout.edit(file, "\n", "\r\n"));
    checkout
        .edit(CPU, "name: CPU", "\u{feff}name: CPU")
        .write(".github/workflows/bad.yml", "on: push\njobs: [a");
    assert_eq!(
        checkout.relations(),
        ["compile covered-with-differences test"]
    );
    let run = checkout.run(&[]);
    assert!(
        run.status == 2 && run.stderr.contains("bad.yml: line 2"),
        "{}",
        run.stderr
    );
    let run = kernfit(["ci", "docs"]);
    assert!(run.status == 2 && run.stderr.contains("no workflows"));
}

#[test]
fn lines_that_end_in_cr_alone_are_named_and_cover_nothing() {
    let checkout = Checkout::with_jobs(&[
        ("docker", "- run: docker build ."),
        ("plain", "- run: cmake tracer"),
        ("script", "- run: bash ci/old.sh; ctest"),
    ]);
    checkout
        .write("ci/old.sh", "# Configures.\rcmake tracer\r")
        .write("Dockerfile", "FROM ubuntu\rRUN make\r");
    assert_eq!(checkout.claims(), [""; 0]);
    let report = checkout.report();
    for (job, file) in [(0, "Dockerfile"), (2, "ci/old.sh")] {
        let gap = &report["jobs"][job]["not_followed"][0];
        assert_eq!(gap["kind"], "not-understood");
        let start = format!("{file}, whose lines end in CR alone");
        assert!(gap["what"].as_str().unwrap().starts_with(&start), "{gap}");
    }
}

#[test]
fn endless_scripts_stop_at_a_limit_and_are_never_covered() {
    let deep = format!("echo {}make{}", "$(".repeat(500), ")".repeat(500));
    for script in [
        "f() { f; }; f",
        "while true; do x=$x$x.; done",
        "bash ci/again.sh",
        &format!("{}make{}", "{ ".repeat(500), "; }".repeat(500)),
        &deep,
        &format!("echo {}", "\"${a[$(".repeat(60)),
    ] {
        let checkout = Checkout::with_jobs(&[
            ("a", "- run: ci/build.sh static && ctest"),
            (
                "b",
                &format!("- run: ci/build.sh static\n- run: |\n    {script}"),
            ),
        ]);
        checkout.write("ci/again.sh", "bash ci/again.sh");
        assert_eq!(checkout.claims(), [""; 0], "{script:.40}");
        assert_eq!(
            checkout.report()["jobs"][1]["not_followed"][0]["kind"],
            "not-understood",
            "{script:.40}"
        );
    }
}

#[test]
fn a_loop_that_an_undecided_branch_may_leave_is_followed_once_more() {
    let script = "while true; do ci/build.sh static; grep -q ok log && break; done; cmake tracer";
    let report = Checkout::with_jobs(&[("a", &checkout::step(script))]).report();
    let job = &report["jobs"][0];
    assert_eq!(job["not_followed"], json!([]));
    let builds = job["builds"].as_array().unwrap().iter();
    let doubts: Vec<_> = builds.map(|build| &build["is_conditional"]).collect();
    assert_eq!(doubts, [false, true, false]);
}

#[test]
fn a_workflow_that_nothing_starts_is_passed_over() {
    let checkout = Checkout::example();
    let switched_off = "# on: push\njobs: {a: {runs-on: ubuntu-24.04, steps: [run: make]}}";
    checkout.write(".github/workflows/off.yml", switched_off);
    assert_eq!(checkout.run(&[]).status, 0);
    assert_eq!(checkout.report(), Checkout::example().report());
}

#[test]
fn damaged_files_give_a_report_or_an_error() {
    let mut seed = 8u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    for round in 0..120 {
        let (checkout, file) = (Checkout::example(), FILES[round % FILES.len()]);
        let mut bytes = fs::read(checkout.0.path().join(file)).unwrap();
        for _ in 0..3 {
            let (at, marks) = (below(bytes.len()), b"$(){}[]'\"`\\\n#*&|<\xc3");
            bytes[at] = marks[below(marks.len())];
        }
        bytes.truncate(if round % 3 == 0 {
            below(bytes.len())
        } else {
            bytes.len()
        });
        let run = checkout.write(file, bytes).run(&[]);
        assert!(matches!(run.status, 0 | 2), "round {round}: {}", run.stderr);
    }
}
