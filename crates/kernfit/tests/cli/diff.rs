use serde_json::{Value, json};

use crate::{
    making::{Scratch, findings, fixture},
    support::{each, json, kernfit},
};

fn diff(old: &str, new: &str, flags: &str) -> (i32, Value) {
    json(
        ["diff", old, new]
            .into_iter()
            .chain(flags.split_whitespace()),
    )
}

#[test]
fn lost_and_gained_gpus_are_found_among_all_that_are_known() {
    let scratch = Scratch::new();
    let (old, new) = (fixture("cuda/libops.so"), fixture("cuda/libsuffixed.so"));
    let saved = scratch.file(
        "old.json",
        kernfit(["inspect", &old, "--format", "json"]).stdout,
    );
    for old in [&old, &saved] {
        let (status, report) = diff(old, &new, "");
        assert_eq!(
            report["lost_gpus"],
            json!(["sm_75", "sm_80", "sm_86", "sm_89"])
        );
        assert_eq!(
            report["gained_gpus"],
            json!(["sm_100", "sm_103", "sm_107", "sm_120"])
        );
        assert_eq!(status, 1);
    }
    let (status, report) = diff(&old, &old, "");
    assert_eq!((status, findings(&report).len()), (0, 0));
}

#[test]
fn a_fleet_narrows_the_question() {
    let old = fixture("cuda/libops.so");
    for (new, flags, expected, status) in [
        (
            "cuda/libsuffixed.so",
            "--gpu H100",
            "warning floor-raised",
            0,
        ),
        (
            "cuda/libsuffixed.so",
            "--gpu H100 --driver 570",
            "error gpu-lost",
            1,
        ),
        (
            "cuda/libptx.so",
            "--gpu H100",
            "warning native-to-jit, warning floor-raised",
            0,
        ),
        ("cuda/libuneven.so", "--gpu H100", "error gpu-lost", 1),
        (
            "cuda/libconcat.so",
            "--gpu H100 --driver 580",
            "warning unknown-compatibility",
            3,
        ),
        ("cuda/missing.so", "--gpu H100", "error unreadable-input", 2),
    ] {
        let (exit, report) = diff(&old, &fixture(new), flags);
        assert_eq!(
            (findings(&report).join(", "), exit),
            (expected.to_owned(), status),
            "{new} {flags}"
        );
    }
}

#[test]
fn files_are_paired_across_versions_and_hashes() {
    let scratch = Scratch::new();
    let old = scratch.wheel(
        "1",
        &[
            ("ops.libs/libops-0a1b2c3d.so.1.2", "@cuda/libops.so"),
            ("ops/libpart.so", "@cuda/librdc.so"),
        ],
    );
    let new = scratch.wheel(
        "2",
        &[
            ("ops.libs/libops-ffee9988.so.2.0", "@cuda/libops.so"),
            ("ops/libpart.so", "@cuda/libsuffixed.so"),
        ],
    );
    let (_, report) = diff(&old, &new, "--gpu A100");
    assert_eq!(
        each(&report["files"], "before"),
        ["ops.libs/libops-0a1b2c3d.so.1.2", "ops/libpart.so"]
    );
    assert_eq!(
        each(&report["files"], "after"),
        ["ops.libs/libops-ffee9988.so.2.0", "ops/libpart.so"]
    );
    assert_eq!(
        report["files"][0]["bytes_before"],
        report["files"][0]["bytes_after"]
    );
}

/// `fused_attention` goes from sm_70 and sm_80 to sm_90a, while the other kernels keep the A100.
#[test]
fn a_kernel_can_lose_a_gpu_that_the_library_keeps() {
    let (old, new) = (fixture("cuda/libuneven.so"), fixture("cuda/libops.so"));
    assert!(findings(&diff(&old, &new, "--gpu A100").1).is_empty());
    let (_, report) = diff(&old, &new, "--gpu A100 --kernels");
    assert_eq!(findings(&report), ["warning kernel-lost-gpu"]);
    assert_eq!(
        each(&report["kernels"]["lost"], "name"),
        ["fused_attention(float*)"]
    );
}

#[test]
fn a_specialised_file_can_lose_a_gpu_that_the_package_keeps() {
    let scratch = Scratch::new();
    let [old, new] =
        [("1", "@cuda/librdc.so"), ("2", "@cuda/libaarch64.so")].map(|(version, part)| {
            scratch.wheel(
                version,
                &[("ops/lib.so", "@cuda/libops.so"), ("ops/part.so", part)],
            )
        });
    assert_eq!(
        findings(&diff(&old, &new, "--gpu A100").1),
        ["warning file-lost-gpu"]
    );
}

#[test]
fn code_that_is_gone_never_passes_in_silence() {
    let scratch = Scratch::new();
    let core = ("ops/lib.so", "@cuda/libops.so");
    let old = scratch.wheel("1", &[core, ("ops/part.so", "@cuda/librdc.so")]);
    let (_, report) = diff(&old, &scratch.wheel("2", &[core]), "--gpu A100");
    assert_eq!(findings(&report), ["warning file-lost-gpu"]);
    // Whether the old one ran on sm_88 is not known.
    assert_eq!(diff(&old, &scratch.wheel("3", &[]), "--gpu sm_88").0, 1);
    assert_eq!(
        diff(&old, &fixture("cuda/libsuffixed.so"), "--gpu sm_88").0,
        3
    );
}
