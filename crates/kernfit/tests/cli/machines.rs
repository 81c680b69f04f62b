//! What the main code needs of the machine: its driver, its toolkit, its processor and its own libraries.

use crate::{
    making::{Scratch, below, check, findings, members},
    stacks::{SITE, first, image, ops, outcome},
    support::{command, each, json, kernfit, run},
};

/// The library is a CUDA 12 build, which needs driver 525. NVIDIA documents forward compatibility
/// for data-centre GPUs only. Which `libcuda` is taken follows the container toolkit's `cudacompat` and `ldconfig` hooks.
#[test]
fn an_image_is_held_against_the_node() {
    let scratch = Scratch::new();
    let plain = members(&[("opt/lib.so", "@cuda/libops.so")]);
    let with = |files: &[(&str, &str)]| [plain.clone(), members(files)].concat();
    let library = "@links/driver_compat.so";
    let compat = with(&[("usr/local/cuda/compat/libcuda.so.575.57.08", library)]);
    let elsewhere = ("opt/compat/libcuda.so.575.57.08", library);
    let unused = with(&[elsewhere]);
    let configured = with(&[elsewhere, ("etc/ld.so.conf", "/opt/compat\n")]);
    let configured_last = with(&[
        elsewhere,
        ("etc/ld.so.conf", "/usr/lib/x86_64-linux-gnu\n/opt/compat\n"),
    ]);
    let stub = with(&[("opt/stubs/libcuda.so.1", "@links/driver_stub.so")]);
    let stub_for_linking = with(&[("opt/stubs/libcuda.so", "@links/driver_stub.so")]);
    let (needs_12_8, with_stubs) = (
        &["NVIDIA_REQUIRE_CUDA=cuda>=12.8"][..],
        &["LD_LIBRARY_PATH=/opt/stubs"][..],
    );
    let shadowed = "1 fails error driver-shadowed";
    for (files, variables, flags, expected) in [
        (
            &plain,
            needs_12_8,
            "--gpu A100 --driver 550.144.03",
            "3 unknown warning image-requirement-unmet",
        ),
        (
            &plain,
            needs_12_8,
            "--gpu A100 --driver 550 --container-mode legacy",
            "1 fails error image-requirement-unmet",
        ),
        (
            &plain,
            needs_12_8,
            "--gpu A100 --driver 550 --container-mode cdi",
            "0 native",
        ),
        (
            &plain,
            &["NVIDIA_REQUIRE_CUDA=", "CUDA_VERSION=12.8.1"],
            "--gpu A100 --driver 550",
            "3 unknown warning image-requirement-unmet",
        ),
        (
            &plain,
            &["NVIDIA_REQUIRE_CUDA=cuda>=12.8"],
            "--gpu A100 --driver-cuda 12.8",
            "0 native",
        ),
        (
            &plain,
            &[
                "NVIDIA_REQUIRE_CUDA=cuda>=12.8",
                "NVIDIA_DISABLE_REQUIRE=true",
            ],
            "--gpu A100 --driver 550",
            "0 native",
        ),
        (
            &plain,
            &[],
            "--gpu A100 --driver 470",
            "1 fails error driver-too-old",
        ),
        (
            &compat,
            &[],
            "--gpu A100 --driver 535",
            "0 native note forward-compatibility",
        ),
        (
            &compat,
            &[],
            "--gpu A100 --driver 470",
            "1 fails error driver-too-old",
        ),
        (&compat, &[], "--gpu A100 --driver 580", "0 native"),
        (&compat, &[], "--gpu rtx3090 --driver 535", shadowed),
        (&unused, &[], "--gpu rtx3090 --driver 535", "0 native"),
        (&configured, &[], "--gpu A100 --driver 580", shadowed),
        (&configured, &[], "--gpu A100 --driver 545", shadowed),
        (&configured_last, &[], "--gpu A100 --driver 580", "0 native"),
        (&stub, with_stubs, "--gpu A100", shadowed),
        (&stub_for_linking, with_stubs, "--gpu A100", "0 native"),
        (&plain, &[], "--gpu GH200", "1 fails error wrong-host"),
    ] {
        assert_eq!(
            outcome(check(&image(&scratch, files, "amd64", variables), flags)),
            expected,
            "{variables:?} {flags}"
        );
    }
    let with_a_secret = image(&scratch, &plain, "amd64", &["TOKEN=hunter2"]);
    assert!(
        !json(["inspect", &with_a_secret])
            .1
            .to_string()
            .contains("hunter2")
    );
}

#[test]
fn a_stated_version_is_never_silently_without_effect() {
    let library = "tests/fixtures/cuda/libsuffixed.so";
    let (status, report) = check(library, "--gpu H100 --cuda 12.4");
    assert!(first(&report, "fix").contains("--driver-cuda 12.4"));
    assert_eq!(outcome((status, report)), "0 native warning runtime-unused");
    assert_eq!(
        outcome(check(library, "--gpu H100 --driver-cuda 12.4")),
        "1 fails error driver-too-old"
    );
    assert_eq!(
        outcome(check(library, "--gpu H100 --rocm 6.4")),
        "0 native note runtime-unused"
    );
    assert!(
        kernfit(["check", library, "--gpu", "H100"])
            .stdout
            .contains("Not checked: the driver")
    );
}

/// R580 is the last branch for Volta.
#[test]
fn a_driver_may_be_too_new_for_the_gpu() {
    let plan = |driver| {
        outcome(json([
            "plan",
            "--targets",
            "sm_70",
            "--gpu",
            "V100",
            "--driver",
            driver,
        ]))
    };
    assert_eq!(
        [plan("580"), plan("595")],
        ["0 native", "1 fails error driver-dropped-gpu"]
    );
}

/// ptxas refuses text for sm_90a on any other GPU, whatever its container says.
#[test]
fn the_text_of_ptx_outranks_its_header() {
    let (_, report) = check("tests/fixtures/links/mislabelled.fatbin", "--gpu H100,B200");
    assert_eq!(each(&report["results"], "verdict"), ["jit", "fails"]);
}

/// hipBLAS 2 is ROCm 6's, and 3 is ROCm 7's.
#[cfg(unix)]
#[test]
fn on_this_machine_its_own_libraries_count() {
    let scratch = Scratch::new();
    let venv = scratch.folder("venv", &below(SITE, ops("links_hipblas2.so")));
    let sysfs = crate::fleets::sysfs(&scratch);
    let here = |library: &str| {
        let folder = scratch.folder(library, &members(&[("libhipblas.so.2", library)]));
        let mut check = command();
        check.args(["check", &venv, "--vendor", "amd", "--format", "json"]);
        check.envs([("KERNFIT_SYSFS", &*sysfs), ("HIP_VISIBLE_DEVICES", "0")]);
        check.env_remove("CUDA_VISIBLE_DEVICES").env(
            "LD_LIBRARY_PATH",
            if library.is_empty() { "" } else { &folder },
        );
        let report = run(&mut check).json();
        findings(&report)
            .into_iter()
            .filter(|finding| !finding.starts_with("note"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    assert_eq!(here("@links/hipblas2.so"), "");
    assert_eq!(here("@links/cublas12.so"), "error symbol-missing");
    assert_eq!(here(""), "error library-missing");
    assert_eq!(
        outcome(check(&venv, "--gpu MI210 --rocm 6.4")),
        "0 native warning library-missing"
    );
    assert_eq!(
        outcome(check(&venv, "--gpu MI210 --rocm 7.0")),
        "1 fails error library-missing"
    );
}
