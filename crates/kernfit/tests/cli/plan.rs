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
        report["expected"].as_array().unwrap()[..3],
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

fn emitted(flags: &str) -> (i32, String, String) {
    let run = kernfit(["plan"].into_iter().chain(flags.split(' ')));
    (run.status, run.stdout.trim().to_owned(), run.stderr)
}

/// The lists are `nvcc --list-gpu-code` of that release, without the GPUs that only need an older target.
#[test]
fn a_public_project_needs_no_fleet() {
    for (flags, list) in [
        ("--gpu current --toolkit 12.9", "7.5;8.0;9.0;10.0;12.0"),
        ("--gpu current --toolkit 12.4", "7.5;8.0;9.0+PTX"),
        (
            "--gpu all --toolkit 12.1 --prefer speed",
            "5.0;5.2;5.3;6.0;6.1;6.2;7.0;7.2;7.5;8.0;8.6;8.7;8.9;9.0",
        ),
        (
            "--gpu current --toolkit 12.9 --torch 2.6",
            "7.5;8.0;9.0;10.0+PTX",
        ),
    ] {
        let (status, output, errors) = emitted(&format!("{flags} --emit torch"));
        assert_eq!((status, output.as_str()), (0, list), "{flags}: {errors}");
    }
    let amd = emitted("--gpu current --vendor amd --emit torch").1;
    assert!(
        amd.contains("gfx942;gfx950") && !amd.contains("gfx906"),
        "{amd}"
    );
}

#[test]
fn a_gpu_that_an_older_target_serves_is_told_what_it_gives_up() {
    let report = json(["plan", "--gpu", "V100,T4,H100"]).1;
    assert_eq!(each(&report["forgone"], "gpu"), ["T4"]);
    assert!(
        each(&report["findings"], "message")[0].contains("INT8 tensor core"),
        "{report}"
    );
    assert!(findings(&json(["plan", "--gpu", "V100,T4", "--prefer", "speed"]).1).is_empty());
    let (_, list, errors) = emitted("--gpu gfx942,gfx950 --emit cmake");
    assert!(
        list == "gfx9-4-generic" && errors.contains("FP8"),
        "{list} {errors}"
    );
}

/// What each release accepts is `supported_arches` in its `torch/utils/cpp_extension.py`.
#[test]
fn pytorch_gets_only_what_it_accepts() {
    for (flags, is_accepted) in [
        ("10.0f", false),
        ("8.8", false),
        ("10.1 --toolkit 12.8", false),
        ("10.1 --toolkit 12.8 --torch 2.8.0", true),
        ("12.0 --torch 2.6", false),
        ("12.0 --torch 2.10", true),
        ("10.0f --dialect torch-cmake", true),
    ] {
        let (status, list, errors) = emitted(&format!("--targets {flags} --emit torch"));
        assert_eq!(
            (status == 0, !list.is_empty()),
            (is_accepted, is_accepted),
            "{flags}: {errors}"
        );
    }
    assert_eq!(
        emitted("--targets 10.1 --toolkit 12.8 --dialect torch").0,
        1
    );
    assert_eq!(
        emitted("--gpu gfx942,gfx950 --emit torch").1,
        "gfx942;gfx950"
    );
    assert!(
        emitted("--gpu gfx942,gfx950")
            .1
            .contains("PYTORCH_ROCM_ARCH=\"gfx942;gfx950\"")
    );
    let exports = emitted("--targets 10.0f --emit env").1;
    assert!(
        exports.contains("CUDAARCHS='100f-real'") && !exports.contains("export TORCH"),
        "{exports}"
    );
}

#[test]
fn each_toolkit_may_have_its_own_list() {
    let scratch = Scratch::new();
    let wheel = |old: &str| {
        scratch.wheel(
            "1",
            &[
                ("ops/libops_cuda128.so", old),
                ("ops/libops_cuda130.so", "@cuda/libsuffixed.so"),
            ],
        )
    };
    let config = scratch.path("kernfit.toml");
    assert_eq!(
        kernfit(["init", &wheel("@cuda/libops.so"), "-o", &config]).status,
        0
    );
    let flags = format!("--config {config}");
    assert_eq!(
        findings(&check(&wheel("@cuda/libops.so"), &flags).1),
        [""; 0]
    );
    assert_eq!(
        findings(&check(&wheel("@cuda/libptx.so"), &flags).1)[0],
        "error target-missing"
    );

    fs::write(
        &config,
        "[build.targets_for]\n\"cuda11.8 12.6\" = \"sm_60\"\n\"cuda13.0\" = \"sm_120\"\n",
    )
    .unwrap();
    let plan = |toolkit| json(["plan", "--config", &config, "--toolkit", toolkit]);
    assert_eq!(
        [&plan("12.6").1["targets"][0], &plan("13.0").1["targets"][0]],
        ["sm_60", "sm_120"]
    );
    assert_eq!(plan("12.8").0, 2);
}
