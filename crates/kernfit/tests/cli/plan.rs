use std::fs;

use serde_json::json;

use crate::{
    making::{SAMPLE, Scratch, check, findings},
    support::{command, each, json, kernfit, repository, run},
};

#[test]
fn each_target_says_which_gpus_it_is_there_for() {
    let (status, report) = json(["plan", "--gpu", "A100,RTX 4090,H100"]);
    assert_eq!(
        (status, &report["targets"]),
        (0, &json!(["sm_80", "sm_90"]))
    );
    assert_eq!(report["purposes"][0]["gpus"], json!(["A100", "RTX 4090"]));
}

/// The cases in which PyTorch's own check is known to be wrong, and some in which it is right.
#[test]
fn a_list_gets_verdicts_before_it_is_built() {
    for (targets, gpu, toolkit, verdict) in [
        ("sm_80", "8.6", "12.9", "native"),
        ("sm_86", "8.0", "12.9", "fails"),
        ("sm_80 compute_80", "9.0", "12.9", "jit"),
        ("sm_90 compute_90", "12.0", "12.9", "jit"),
        ("compute_80", "8.6", "12.9", "jit"),
        ("sm_80 sm_120", "12.1", "12.9", "native"),
        ("sm_80 sm_90a sm_100a", "10.3", "12.9", "fails"),
        ("sm_120a", "12.1", "12.9", "fails"),
        ("sm_80 sm_100f", "10.3", "12.9", "native"),
        ("sm_75 sm_90", "8.6", "12.9", "fails"),
        ("sm_80 sm_90", "8.7", "12.8", "fails"),
        ("sm_80 sm_90", "8.7", "13.2", "native"),
        ("gfx942", "gfx90a", "rocm7.0", "fails"),
        ("gfx906", "gfx906", "rocm6.4", "native"),
        ("sm_70", "7.0", "13.0", "fails"),
    ] {
        let (_, report) = json([
            "plan",
            "--targets",
            targets,
            "--gpu",
            gpu,
            "--toolkit",
            toolkit,
        ]);
        assert_eq!(
            each(&report["results"], "verdict"),
            [verdict],
            "{targets} on {gpu}"
        );
    }
}

#[test]
fn a_list_is_emitted_only_if_it_is_right() {
    let emit = |targets, form| {
        kernfit([
            "plan",
            "--targets",
            targets,
            "--emit",
            form,
            "--toolkit",
            "13.0",
        ])
    };
    assert_eq!(emit("9.0a 8.0+PTX", "torch").stdout, "9.0a;8.0+PTX\n");
    assert_eq!(emit("9.0a 8.0+PTX", "cmake").stdout, "90a-real;80\n");
    assert_eq!(
        emit("8.0 gfx90a:xnack+", "hipcc").stdout,
        "--offload-arch=gfx90a:xnack+\n"
    );
    for (targets, status, cause) in [
        ("7.0", 1, "target-dropped"),
        ("", 1, "empty"),
        ("8.0 gfx942", 2, "--vendor"),
        ("compute_80", 2, "alone"),
    ] {
        let run = emit(targets, "torch");
        assert_eq!((run.status, run.stdout.as_str()), (status, ""), "{targets}");
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn init_writes_a_file_that_the_build_passes_and_keeps_one_that_exists() {
    let scratch = Scratch::new();
    let init = || {
        run(command()
            .current_dir(scratch.path(""))
            .arg("init")
            .arg(repository().join(SAMPLE)))
    };
    assert_eq!(init().status, 0);
    let path = scratch.path("kernfit.toml");
    let (status, report) = check(SAMPLE, &format!("--config {path}"));
    assert_eq!((status, findings(&report).len()), (0, 0), "{report}");
    assert_eq!(
        each(&report["results"], "architecture")[..3],
        ["sm_75", "sm_80", "sm_90"]
    );

    fs::write(&path, "# mine").unwrap();
    assert_eq!(init().status, 2);
    assert_eq!(fs::read_to_string(&path).unwrap(), "# mine");
}

#[test]
fn the_configuration_is_found_from_a_folder_below_it() {
    let scratch = Scratch::new();
    scratch.file(
        "pyproject.toml",
        "[tool.kernfit.fleet.a]\ngpu = 'L4'\n[tool.kernfit.component.fa3]\nsupports = '9.0a'",
    );
    scratch.file("src/a.cu", "");
    let report = run(command()
        .current_dir(scratch.path("src"))
        .args(["plan", "--format", "json"]))
    .json();
    assert_eq!(report["targets"], json!(["sm_89"]));
    assert_eq!(report["components"][0]["enabled"], false);
    assert_eq!(findings(&report), ["note component-off"]);
}
