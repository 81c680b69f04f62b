//! Follows what `time` advises, builds again, and has `check` say whether a GPU was lost.

use std::{fs, path::Path};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    support::{command, each, run},
    tools::{cuda12, gencodes},
};

const GPUS: &str = "A100,H100";

/// Each file's targets. A file is a library of its own, with one kernel of its name.
type Lists = Vec<(&'static str, Vec<String>)>;

fn lists(general: &str, attention: &str) -> Lists {
    let split = |targets: &str| targets.split(' ').map(str::to_owned).collect();
    vec![("general", split(general)), ("attention", split(attention))]
}

/// Builds under `time`, and returns its report.
fn build(folder: &Path, lists: &Lists, flags: &[&str]) -> Value {
    let mut script = String::new();
    for (name, targets) in lists {
        fs::write(
            folder.join(format!("{name}.cu")),
            format!("__global__ void {name}(float* x) {{ *x += 1; }}"),
        )
        .unwrap();
        let targets: Vec<_> = gencodes(&targets.join(" ")).collect();
        script += &format!(
            "$NVCC -ccbin /usr/bin/g++ -Xcompiler -fPIC {} -c {name}.cu; /usr/bin/g++ -shared {name}.o -o {name}.so;",
            targets.join(" ")
        );
    }
    let mut time = command();
    time.current_dir(folder)
        .env("NVCC", cuda12("nvcc"))
        .args(["time", "--format", "json"]);
    run(time.args(flags).args(["--", "sh", "-ec", &script])).json()
}

/// `check`'s verdicts, for each file and GPU.
fn verdicts(folder: &Path) -> Vec<String> {
    let of_file = |name| {
        let report = run(command()
            .current_dir(folder)
            .args(["check", name, "--gpu", GPUS, "--format", "json"]))
        .json();
        each(&report["results"], "verdict").join(" ")
    };
    ["general.so", "attention.so"].map(of_file).into()
}

/// The targets that the report says can simply be left out.
fn to_leave_out(report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    let messages = findings.map(|finding| finding["message"].as_str().unwrap());
    let advice = messages.filter(|message| {
        message.contains("no GPU is lost without it") || message.contains("Leaving it out saves")
    });
    advice
        .map(|message| message.split(' ').next().unwrap().to_owned())
        .collect()
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn leaving_out_what_time_names_loses_no_gpu() {
    for (mut lists, asked, expected) in [
        (lists("sm_80 sm_90", "sm_90a"), "8.0;9.0", &[][..]),
        (
            lists("sm_80 sm_90 sm_90a", "sm_90a"),
            "8.0;9.0;9.0a",
            &["sm_90"],
        ),
        (lists("sm_75 sm_80 sm_90", "sm_90a"), "8.0;9.0", &["sm_75"]),
    ] {
        let folder = TempDir::new().unwrap();
        let spare = to_leave_out(&build(folder.path(), &lists, &["--targets", asked]));
        assert_eq!(spare, expected);
        assert_eq!(verdicts(folder.path()), ["native native", "fails native"]);
        lists
            .iter_mut()
            .for_each(|(_, targets)| targets.retain(|target| !spare.contains(target)));
        build(folder.path(), &lists, &[]);
        assert_eq!(
            verdicts(folder.path()),
            ["native native", "fails native"],
            "without {spare:?}"
        );
    }
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn a_what_if_keeps_its_gpus_with_the_replacements_that_it_names_and_not_without() {
    let folder = TempDir::new().unwrap();
    let report = build(
        folder.path(),
        &lists("sm_80 sm_90", "sm_90a"),
        &["--what-if", "8.0;9.0a"],
    );
    let replaced = &report["what_if"][0]["replacements"][0];
    assert!(
        replaced["files"].to_string().contains("general") && replaced["gpus"][0] == "sm_90",
        "{report}"
    );
    assert_eq!(report["what_if"][0]["seconds"], report["total_seconds"]);
    build(
        folder.path(),
        &lists(
            &format!("sm_80 {}", replaced["target"].as_str().unwrap()),
            "sm_90a",
        ),
        &[],
    );
    assert_eq!(verdicts(folder.path())[0], "native native");
    build(folder.path(), &lists("sm_80", "sm_90a"), &[]);
    assert_eq!(verdicts(folder.path())[0], "native fails");
}
