//! Jobs that look alike and are there for different things.

use serde_json::json;

use super::checkout::{CPU, Checkout, GPU, step};
use crate::support::each;

const BUILD: &str = "cmake -B b -DUSE_CUDA=ON; cmake --build b";

fn pair(first: &str, second: &str) -> Checkout {
    Checkout::with_jobs(&[("a", &step(first)), ("b", &step(second))])
}

#[test]
fn whatever_is_not_understood_is_a_difference() {
    let with = |more: &str| format!("{BUILD}{more}");
    let after = |start: &str| format!("{start}; {BUILD}");
    for (first, second) in [
        (BUILD, with("; rm -rf b; cmake -B b; cmake --build b")),
        (BUILD, with(" || true")),
        (BUILD, with(" -- -n")),
        (BUILD, after("cp ci/mini.h config.h")),
        (BUILD, after("echo '#define FAST' > config.h")),
        (BUILD, after("cat ci/a.h ci/b.h > config.h")),
        (BUILD, after("printf '%d' 1 | tee config.h")),
        (BUILD, after("./bootstrap --small")),
        (BUILD, after("export CC=clang")),
        (BUILD, after("sudo apt-get install -y clang-18")),
        (BUILD, after("set +e")),
        ("USE_CUDA=1 pip wheel .", "USE_CUDA=0 pip wheel .".into()),
        ("pip wheel .", "FRAMEWORK=jax pip wheel .".into()),
        (
            "bash ci/build.sh static",
            "bash -n ci/build.sh static".into(),
        ),
        ("pip install .", "pip install --dry-run .".into()),
        ("pip install .", "env -u USE_CUDA pip install .".into()),
        ("pip install .", "sudo pip install .".into()),
        ("pip install .; mypy .", "pip install .; pytest".into()),
        (
            "pip install torch==2.4 .",
            "pip install torch==2.9 .".into(),
        ),
        (
            "pip install .; pip install torch",
            "pip install torch; pip install .".into(),
        ),
        (
            "cmake -DCMAKE_CXX_FLAGS=-fsanitize=thread .",
            "cmake -DCMAKE_CXX_FLAGS=-fsanitize=address .".into(),
        ),
        (
            "cmake -DV=$(cat /a | rev) .",
            "cmake -DV=$(cat /b | rev) .".into(),
        ),
    ] {
        assert_eq!(pair(first, &second).claims(), [""; 0], "{second}");
        assert_eq!(pair(first, first).claims(), ["b identical a"], "{first}");
    }
}

/// In bash, the two scripts of each pair leave different values in `k`.
#[test]
fn shell_that_is_not_interpreted_never_makes_two_jobs_equal() {
    for (first, second) in [
        (
            "for i in 1; do for j in 1; do continue; done; k=a; done",
            "for i in 1; do for j in 1; do continue 2; done; k=a; done",
        ),
        ("a=x; declare k=a", "a=x; declare -n k=a"),
        ("declare k=a", "declare -u k=a"),
        ("declare k=1+1", "declare -i k=1+1"),
        (
            "export a=x; k=$(bash -c 'echo $a')",
            "export a=x; export -n a; k=$(bash -c 'echo $a')",
        ),
        (
            "[[ A == a ]] && k=a",
            "shopt -s nocasematch; [[ A == a ]] && k=a",
        ),
        ("[[ a == b ]] && k=a", "[[ a == @(a|b) ]] && k=a"),
        ("[[ 10 -eq 10 ]] && k=a", "[[ 010 -eq 10 ]] && k=a"),
        ("k=a", "k=a &"),
        ("m=(a b); k=${m[*]}", "m=(a b); unset \"m[0]\"; k=${m[*]}"),
    ] {
        let [first, second] =
            [first, second].map(|script| format!("{script}\ncmake -B b \"-DK=$k\""));
        assert_eq!(pair(&first, &second).claims(), [""; 0], "{second}");
    }
}

#[test]
fn a_default_equals_its_spelt_out_value() {
    let plain = "cmake -S tracer -B b; cmake --build b";
    for spelt in [
        "cmake -S tracer -B b -DTRACER_TESTS=1 -DTRACER_KIND=static; cmake --build b",
        "CC=gcc CXX=g++ cmake -S tracer -B b -G 'Unix Makefiles'; cmake --build b --target all -j 8",
    ] {
        assert_eq!(pair(plain, spelt).claims(), ["b identical a"], "{spelt}");
    }
}

#[test]
fn a_few_other_options_are_an_overlap_with_the_nearest_job() {
    let build = |options: &str| step(&format!("cmake -S tracer -B b {options}; make -C b"));
    let jobs = [
        build("-DA=1 -DB=x -DC=x"),
        build("-DA=1 -DB=y -DC=y"),
        build("-DA=1 -DB=x -DC=z"),
    ];
    let report =
        Checkout::with_jobs(&[("a", &jobs[0]), ("far", &jobs[1]), ("near", &jobs[2])]).report();
    let first = &report["covered"][0];
    assert_eq!(
        (&first["by_job"], &first["relation"]),
        (&json!("near"), &json!("overlap"))
    );
    assert_eq!(first["differences"], json!(["C: x here, z there"]));
    assert!(
        each(&report["findings"], "severity")
            .iter()
            .all(|severity| *severity == "note")
    );
}

#[test]
fn every_cover_is_listed_however_many_jobs_come_near() {
    let covers = (0..7).map(|number| {
        (
            format!("cover{number}"),
            step(&format!("{BUILD}; check{number}")),
        )
    });
    let near = (0..20).map(|number| {
        (
            format!("near{number}"),
            step(&format!("N={number} {BUILD}")),
        )
    });
    let others: Vec<_> = covers.chain(near).collect();
    let plain = step(BUILD);
    let mut jobs = vec![("a", plain.as_str())];
    jobs.extend(
        others
            .iter()
            .map(|(id, steps)| (id.as_str(), steps.as_str())),
    );
    let expected: Vec<_> = (0..7)
        .map(|number| format!("a covered cover{number}"))
        .collect();
    assert_eq!(Checkout::with_jobs(&jobs).claims(), expected);
}

#[test]
fn following_all_the_advice_leaves_one_of_many_equal_jobs() {
    let (ids, build): (Vec<_>, _) = (
        (100..300).map(|number| format!("j{number}")).collect(),
        step(BUILD),
    );
    let jobs: Vec<_> = ids.iter().map(|id| (id.as_str(), build.as_str())).collect();
    let expected: Vec<_> = ids[1..]
        .iter()
        .map(|id| format!("{id} identical j100"))
        .collect();
    assert_eq!(Checkout::with_jobs(&jobs).relations(), expected);
}

#[test]
fn a_reusable_workflow_does_not_cover_itself() {
    let checkout = Checkout::with_jobs(&[("a", &step(BUILD))]);
    checkout.edit(CPU, "on: pull_request", "on: [pull_request, workflow_call]");
    checkout.write(
        GPU,
        "on: pull_request\njobs:\n  call:\n    uses: ./.github/workflows/cpu.yml",
    );
    assert_eq!(checkout.report()["jobs"][1]["builds"][0]["tool"], "cmake");
    assert_eq!(checkout.relations(), [""; 0]);
}

#[test]
fn a_job_that_several_workflows_call_cannot_be_removed_for_one_of_them() {
    let checkout = Checkout::with_jobs(&[("a", &step(BUILD)), ("b", "- run: ls")]);
    checkout.edit(CPU, "on: pull_request", "on: workflow_call");
    let caller = |on| format!("on: {on}\njobs:\n  call:\n    uses: ./.github/workflows/cpu.yml");
    let steps = format!("[uses: actions/checkout@v4, run: '{BUILD}; ctest']");
    let tests = format!("\n  tests:\n    runs-on: ubuntu-24.04\n    steps: {steps}");
    checkout.write(GPU, caller("push") + &tests);
    assert_eq!(checkout.claims(), ["call/a covered tests"]);
    for other in ["push", "release"] {
        checkout.write(".github/workflows/other.yml", caller(other));
        assert_eq!(checkout.claims(), [""; 0], "{other}");
    }
}

#[test]
fn a_steps_shell_may_be_its_purpose() {
    let with = |shell| format!("- {{shell: '{shell}', run: cmake tracer}}");
    for shell in ["powershell", "msys2 {0}", "bash -el {0}"] {
        let checkout = Checkout::with_jobs(&[("a", &with(shell)), ("b", &with("pwsh"))]);
        assert_eq!(checkout.relations(), ["a overlap b", "b overlap a"]);
    }
}

#[test]
fn a_powershell_command_counts_though_its_output_is_assigned() {
    let with = |line| format!("- run: cmake tracer\n- {{shell: pwsh, run: '{line}'}}");
    for line in ["$log = & ./check.exe", "$log = ./check.exe -all"] {
        let checkout = Checkout::with_jobs(&[("a", &with(line)), ("b", &with("$log = 1"))]);
        assert_eq!(checkout.claims(), ["b covered a"], "{line}");
    }
}

#[test]
fn a_job_that_another_needs_is_not_covered() {
    let steps = step(BUILD);
    let checkout = Checkout::with_jobs(&[("a", &steps), ("b", &steps), ("c", "- run: ls")]);
    assert_eq!(checkout.claims(), ["b identical a"]);
    assert_eq!(
        checkout
            .edit(CPU, "  c:\n", "  c:\n    needs: [a, b]\n")
            .claims(),
        [""; 0]
    );
}

#[test]
fn calls_of_a_remote_action_are_compared_by_their_inputs() {
    let call = |inputs: &str| format!("- uses: someone/cmake-build@v2\n  with: {{{inputs}}}");
    let relations = |first, second| {
        Checkout::with_jobs(&[("a", &call(first)), ("b", &call(second))]).relations()
    };
    assert_eq!(
        relations("type: Debug, cc: gcc", "cc: gcc, type: Debug"),
        ["b identical a"]
    );
    assert_eq!(
        relations("type: Debug", "type: Release"),
        ["a overlap b", "b overlap a"]
    );
    // As shell, both of these do nothing.
    assert_eq!(
        relations("command: test", "command: env"),
        ["a overlap b", "b overlap a"]
    );
}
