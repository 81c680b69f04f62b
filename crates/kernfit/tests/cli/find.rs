//! `find` with the catalogue alone, and the commands with which `check`'s fixes end.
//!
//! The expected releases are those of PyTorch's release notes: 2.8 dropped Pascal from the default
//! build, 2.7 brought Blackwell with CUDA 12.8, and 2.0.1 was the last default build with CUDA 11.

use serde_json::Value;

use crate::{
    making::{Members, SAMPLE, Scratch, below, check, distribution, sha256, zip},
    support::{each, json, kernfit},
};

fn find(arguments: &str) -> (i32, Value) {
    let python = ["--python", "3.11"]
        .into_iter()
        .filter(|_| !arguments.contains("--python"));
    let platform = ["--platform", "linux"]
        .into_iter()
        .filter(|_| !arguments.contains("--platform"));
    json(
        ["find", "--offline"]
            .into_iter()
            .chain(arguments.split(' '))
            .chain(python)
            .chain(platform),
    )
}

fn install(arguments: &str) -> String {
    let (status, report) = find(arguments);
    assert_eq!(status, 0, "{report}");
    report["install"].as_str().unwrap().to_owned()
}

#[test]
fn the_newest_set_for_an_old_gpu_or_driver_moves_together() {
    assert_eq!(
        install("torch torchvision --gpu P100 --driver 550"),
        "pip install torch==2.7.1 torchvision==0.22.1"
    );
    assert_eq!(
        install("torchaudio --gpu A100 --driver 470"),
        "pip install torchaudio==2.0.2 torch==2.0.1"
    );
    assert_eq!(
        install("Torch<=2.9 --gpu P100,H100"),
        "pip install torch==2.7.1"
    );
    let (_, report) = find("torch<=2.8 --gpu P100");
    assert_eq!(each(&report["pins"], "basis"), ["catalogue"]);
    assert_eq!(each(&report["passed_over"], "version"), ["2.8.0"]);
    assert_eq!(
        each(&report["passed_over"], "reason"),
        ["has no kernels for P100"]
    );
    assert!(
        report["alternatives"][0]["install"]
            .as_str()
            .unwrap()
            .contains("torch==2.8.0+cu126")
    );
}

#[test]
fn a_vendors_index_answers_where_the_configured_one_cannot() {
    let (status, report) = find("torch<2.8 torchvision torchaudio --gpu 5090");
    assert_eq!(
        (status, each(&report["pins"], "version")),
        (0, vec!["2.7.1+cu128", "0.22.1+cu128", "2.7.1+cu128"])
    );
    assert_eq!(each(&report["pins"], "basis"), ["declared"; 3]);
    assert_eq!(each(&report["findings"], "rule"), ["declared-build"]);
    for (arguments, build) in [
        ("--gpu MI300X", "2.9.1+rocm6.4"),
        ("--gpu B580", "2.9.1+xpu"),
        ("--gpu 4090 --driver 560 --platform windows", "2.9.1+cu128"),
    ] {
        let label = build.split('+').nth(1).unwrap();
        let command = install(&format!("torch<2.10 {arguments}"));
        assert!(
            command.starts_with(&format!("pip install torch=={build} --index-url https://"))
                && command.ends_with(label),
            "{command}"
        );
    }
}

#[test]
fn with_no_answer_it_names_the_least_change() {
    for (arguments, change) in [
        ("torch<2.7 --gpu 5090", "Allow torch 2.7.0"),
        (
            "xformers==0.0.30 --gpu A100 --driver 470",
            "Install driver 525",
        ),
        ("torch<2.2 --gpu A100 --python 3.13", "Use Python 3.11"),
    ] {
        let (status, report) = find(arguments);
        assert_eq!(
            (status, &report["pins"], &report["install"]),
            (1, &Value::from([0; 0]), &Value::Null),
            "{arguments}"
        );
        assert!(
            report["findings"][0].to_string().contains(change),
            "{arguments}: {}",
            report["findings"]
        );
    }
    assert!(
        find("torch<2.7 --gpu 5090")
            .1
            .to_string()
            .contains("12.0 in TORCH_CUDA_ARCH_LIST")
    );
    assert_eq!(find("torch=2 --gpu 5090").0, 2);
}

#[test]
fn the_command_comes_first_and_files_can_be_emitted() {
    let run = |more: &str| {
        kernfit(
            format!("find torch --gpu P100 --offline --python 3.11 --platform linux{more}")
                .split(' '),
        )
        .stdout
    };
    assert!(run("").starts_with("pip install torch==2.7.1\n"));
    assert_eq!(run(" --emit requirements"), "torch==2.7.1\n");
    // These are the pins in that release's own metadata.
    assert!(run(" --emit constraints").contains("\nnvidia-cudnn-cu12==9.5.1.17\n"));
}

fn torch(version: &str) -> Members {
    let files = [
        ("torch/lib/libtorch_cuda.so", "@cuda/libops.so"),
        ("torch/lib/libc10.so", "@links/c10.so"),
    ];
    distribution("torch", version, "", &files)
}

fn extension(name: &str, version: &str, requires: &str) -> Members {
    distribution(
        name,
        version,
        &format!("Requires-Dist: {requires}\n"),
        &[(&format!("{name}/_C.so"), "@links/extension.so")],
    )
}

/// The command of the first finding, with `ENV` for the environment's folder.
fn command_for(packages: &[Members], settings: &str, flags: &str) -> String {
    let scratch = Scratch::new();
    let venv = scratch.folder(
        "venv",
        &below("lib/python3.11/site-packages", packages.concat()),
    );
    scratch.file("venv/pyvenv.cfg", settings);
    let (_, report) = check(&venv, flags);
    let finding = &report["findings"][0];
    let command = finding["command"]
        .as_str()
        .unwrap_or_else(|| panic!("{finding}"));
    assert!(finding["fix"].as_str().unwrap().ends_with(command));
    command
        .replace(&kernfit_report::shell::quoted(&venv), "ENV")
        .replace(&venv, "ENV")
}

#[cfg(unix)]
#[test]
fn a_fix_is_one_command_for_the_environments_own_installer() {
    let pair = [
        torch("2.9.0"),
        extension("torchvision", "0.24.0", "torch==2.9.0"),
    ];
    assert_eq!(
        command_for(&pair, "uv = 0.9\n", "--gpu P100"),
        "uv pip install --python ENV torch==2.7.1 torchvision==0.22.1"
    );
    assert_eq!(
        command_for(&pair, "home = /usr\n", "--gpu P100"),
        "ENV/bin/python -m pip install torch==2.7.1 torchvision==0.22.1"
    );

    // What is tied to a package outside the catalogue cannot be worked out without the index.
    let unknown = [torch("2.9.0"), extension("ops", "1", "torch==2.9.0")];
    assert_eq!(
        command_for(&unknown, "uv = 0.9\n", "--gpu P100 --driver 550"),
        "kernfit fix ENV --gpu P100 --driver 550"
    );
    assert_eq!(
        check(SAMPLE, "--gpu B200").1["findings"][0]["command"],
        "kernfit find sample-ops --gpu B200"
    );
}

/// The index has only an empty wheel of mslk, where xformers keeps its attention kernels since 0.0.36.
#[test]
fn a_release_whose_kernels_are_in_a_placeholder_is_passed_over() {
    let command = install("xformers<=0.0.36 --gpu H100 --driver 570");
    assert!(command.contains("xformers==0.0.35"), "{command}");
}

/// CuPy's installation guide has one package for each major release of CUDA.
#[test]
fn a_package_that_is_named_after_its_cuda_gives_way_to_its_twin() {
    let (status, report) = find("cupy-cuda13x --gpu A10 --driver 535");
    assert_eq!(status, 1);
    assert!(
        each(&report["findings"], "fix")[0].contains("cupy-cuda12x"),
        "{report}"
    );

    let scratch = Scratch::new();
    let pasted = scratch.file("list.txt", "cupy-cuda13x 14.2.0\n");
    let (_, report) = json([
        "check",
        "--offline",
        "--pasted",
        &pasted,
        "--gpu",
        "A10",
        "--driver",
        "535",
    ]);
    let command = report["findings"][0]["command"].as_str().unwrap();
    // On Windows each step has a line of its own.
    let command = command.replace('\n', " && ");
    assert!(
        command.starts_with("pip uninstall -y cupy-cuda13x && pip install cupy-cuda12x=="),
        "{command}"
    );
}

#[test]
fn the_cause_for_an_old_driver_is_the_frameworks_and_not_a_librarys_ptx() {
    let (_, report) = check("examples/environment.json", "--gpu T4 --driver 470");
    assert_eq!(report["findings"][0]["rule"], "driver-too-old");
    assert_eq!(report["findings"][0]["package"], "torch");
}

/// torch 2.8.0 is the last release with a wheel for Python 3.9.
#[test]
fn a_fix_is_for_the_python_that_was_named() {
    let scratch = Scratch::new();
    let (name, wheel) = (
        "torch-2.4.0-py3-none-any.whl",
        zip(&distribution(
            "torch",
            "2.4.0",
            "",
            &[("torch/lib/libtorch_cuda.so", "@hip/libops.so")],
        )),
    );
    let lock = format!(
        "lock-version = '1.0'\n[[packages]]\nname = 'torch'\nversion = '2.4.0'\nwheels = [{{path = '{name}', hashes = {{sha256 = '{}'}}}}]\n",
        sha256(&wheel)
    );
    let (wheel, lock) = (scratch.file(name, wheel), scratch.file("pylock.toml", lock));
    for input in [vec![&*wheel], vec!["-r", &lock]] {
        let flags = "--python 3.9 --platform linux --gpu 5090 --driver 570".split(' ');
        let (_, report) = json(["check"].into_iter().chain(input).chain(flags));
        assert_eq!(
            report["findings"][0]["command"], "pip install torch==2.8.0",
            "{report}"
        );
    }
}
