//! The expected verdicts follow from the flags in `fixtures/make` and the vendors' rules.

use crate::{
    making::{SAMPLE, Scratch, check, findings, fixture},
    support::{each, json, kernfit},
};

#[test]
fn each_file_gets_its_verdict_rule_and_exit_status() {
    for (file, flags, verdict, rules, status) in [
        ("cuda/libops.so", "--gpu H100", "native", "", 0),
        ("cuda/libops.so", "--gpu L4", "native", "", 0),
        // Only the unit without kernels has sm_70.
        (
            "cuda/libops.so",
            "--gpu V100",
            "fails",
            "error no-code-for-gpu",
            1,
        ),
        (
            "cuda/libops.so",
            "--gpu B200",
            "fails",
            "error no-code-for-gpu",
            1,
        ),
        (
            "cuda/libops.so",
            "--gpu H100 --driver 520",
            "fails",
            "error driver-too-old",
            1,
        ),
        (
            "cuda/libops.so",
            "--gpu sm_88",
            "unknown",
            "warning unknown-compatibility",
            3,
        ),
        (
            "cuda/libops.so",
            "--gpu sm_130",
            "unknown",
            "warning unknown-compatibility",
            3,
        ),
        (
            "cuda/libops.so",
            "--gpu MI300X",
            "fails",
            "error wrong-vendor",
            1,
        ),
        (
            "cuda/libops.so",
            "--gpu H100 --kernel attention",
            "native",
            "",
            0,
        ),
        (
            "cuda/libops.so",
            "--gpu A100 --kernel attention",
            "fails",
            "error no-code-for-gpu",
            1,
        ),
        (
            "cuda/libops.so",
            "--gpu A100 --kernel attention --kernel fill",
            "partial",
            "warning partial-coverage",
            0,
        ),
        (
            "cuda/libops.so",
            "--gpu A100 --kernel fill --kernel gemm",
            "unknown",
            "warning unknown-compatibility",
            3,
        ),
        (
            "cuda/libops.so",
            "--gpu A100 --kernel gemm",
            "unknown",
            "warning unknown-compatibility",
            3,
        ),
        (
            "cuda/libptx.so",
            "--gpu H100 --driver 575",
            "jit",
            "warning jit-only",
            0,
        ),
        (
            "cuda/libptx.so",
            "--gpu H100 --strict",
            "jit",
            "error jit-only",
            1,
        ),
        (
            "cuda/libptx.so",
            "--gpu H100 --driver 570",
            "fails",
            "error ptx-too-new",
            1,
        ),
        (
            "cuda/libuneven.so",
            "--gpu V100",
            "fails",
            "error no-code-for-gpu",
            1,
        ),
        (
            "cuda/libuneven.so",
            "--gpu H100",
            "partial",
            "warning partial-coverage, warning jit-only",
            0,
        ),
        ("cuda/librdc.so", "--gpu H100", "jit", "warning jit-only", 0),
        (
            "cuda/zstd.o",
            "--gpu A100 --driver 545",
            "fails",
            "error driver-too-old",
            1,
        ),
        ("cuda/libsuffixed.so", "--gpu B300", "native", "", 0),
        (
            "cuda/libsuffixed.so",
            "--gpu sm_121",
            "fails",
            "error no-code-for-gpu",
            1,
        ),
        (
            "cuda/libconcat.so",
            "--gpu H100 --driver 580",
            "unknown",
            "warning unknown-compatibility",
            3,
        ),
        (
            "cuda/libembedded.so",
            "--gpu H100",
            "jit",
            "warning jit-only",
            0,
        ),
        ("cuda/abi8.cubin", "--gpu H100", "native", "", 0),
        ("hip/libops.so", "--gpu gfx906", "native", "", 0),
        (
            "hip/libops.so",
            "--gpu gfx906:xnack+",
            "fails",
            "error no-code-for-gpu",
            1,
        ),
        (
            "hip/libcompressed2.so",
            "--gpu MI250X",
            "fails",
            "error no-code-for-gpu",
            1,
        ),
        (
            "hip/libcompressed3.so",
            "--gpu gfx1151 --rocm 7.1",
            "native",
            "",
            0,
        ),
        (
            "hip/libcompressed3.so",
            "--gpu gfx1151 --rocm 6.3",
            "fails",
            "error driver-too-old",
            1,
        ),
        (
            "hip/libspirv.so",
            "--gpu gfx1100",
            "jit",
            "warning jit-only",
            0,
        ),
        ("sycl/libaot.so", "--gpu dg1", "native", "", 0),
        ("sycl/libaot.so", "--gpu B580", "jit", "warning jit-only", 0),
    ] {
        let (exit, report) = check(&fixture(file), flags);
        let found = (
            each(&report["results"], "verdict"),
            findings(&report).join(", "),
            exit,
        );
        assert_eq!(
            found,
            (vec![verdict], rules.to_owned(), status),
            "{file} {flags}"
        );
    }
}

/// The floors are those of NVIDIA's release notes and of AMD's runtime.
#[test]
fn the_lowest_driver_comes_with_its_reason() {
    for (file, gpu, floor, reason) in [
        ("cuda/libops.so", "A100", "525", "a CUDA 12 build"),
        ("cuda/zstd.o", "A100", "550", "zstd-compressed code"),
        ("cuda/libptx.so", "H100", "575", "PTX 8.8"),
        ("cuda/libsuffixed.so", "H100", "580", "a CUDA 13 build"),
        ("hip/libops.so", "MI300X", "6.4", "code object v6"),
        (
            "hip/libcompressed2.so",
            "gfx1100",
            "6.2",
            "compressed bundle v2",
        ),
        (
            "hip/libcompressed3.so",
            "MI300X",
            "7.1",
            "compressed bundle v3",
        ),
    ] {
        let results = &check(&fixture(file), &format!("--gpu {gpu}")).1["results"];
        assert_eq!(
            [
                each(results, "min_driver"),
                each(results, "min_driver_reason")
            ],
            [[floor], [reason]]
        );
    }
}

#[test]
fn the_fix_is_in_the_builds_own_spelling() {
    let scratch = Scratch::new();
    let files = [("ext/_C.so", "@cuda/libops.so")];
    let extension = crate::making::distribution("ext", "1", "Requires-Dist: torch>=2\n", &files);
    let extension = scratch.file("ext.whl", crate::making::zip(&extension));
    for (path, gpu, part) in [
        (extension, "B200", "10.0 in TORCH_CUDA_ARCH_LIST"),
        (
            fixture("cuda/libops.so"),
            "B200",
            "100-real in CMAKE_CUDA_ARCHITECTURES",
        ),
        (
            fixture("cuda/libsuffixed.so"),
            "V100",
            "takes a CUDA 12 build",
        ),
        (
            fixture("hip/libops.so"),
            "gfx1031",
            "HSA_OVERRIDE_GFX_VERSION=10.3.0",
        ),
        (fixture("hip/libops.so"), "gfx906:xnack+", "HSA_XNACK=0"),
    ] {
        let report = check(&path, &format!("--gpu {gpu}")).1;
        let fix = each(&report["findings"], "fix")[0];
        assert!(fix.contains(part), "{fix}");
    }
    // There is no gfx1100 code for it to pass for.
    assert!(
        !check(&fixture("hip/libops.so"), "--gpu gfx1101")
            .1
            .to_string()
            .contains("HSA_OVERRIDE")
    );
}

#[test]
fn no_other_vendors_gpu_hears_of_compute_capability() {
    for path in [
        SAMPLE,
        &fixture("cuda/libops.so"),
        &fixture("hip/libops.so"),
    ] {
        let run = kernfit([
            "check",
            path,
            "--all",
            "--gpu",
            "gfx803,gfx900,gfx906,gfx1100,pvc",
        ]);
        assert!(run.stdout.contains("gfx803"));
        assert!(
            !run.stdout.contains("capability") && !run.stdout.contains("sm_"),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn alternatives_are_chosen_by_the_runtime_or_else_by_merit() {
    let scratch = Scratch::new();
    let wheel = scratch.wheel(
        "1",
        &[
            ("ops/lib_cuda129.so", "@cuda/libops.so"),
            ("ops/lib_cuda130.so", "@cuda/libsuffixed.so"),
        ],
    );
    for (flags, verdict, chosen) in [
        ("--gpu B200", "native", "ops/lib_cuda130.so"),
        ("--gpu T4", "native", "ops/lib_cuda129.so"),
        ("--gpu B200 --cuda 12.9", "fails", "ops/lib_cuda129.so"),
        ("--gpu T4 --cuda 11.8", "unknown", "ops/lib_cuda129.so"),
    ] {
        let result = &check(&wheel, flags).1["results"][0];
        assert_eq!(
            [
                &result["verdict"],
                &result["packages"][0]["chosen_files"][0]
            ],
            [verdict, chosen],
            "{flags}"
        );
    }
}

#[test]
fn a_kernel_counts_only_in_the_file_that_the_runtime_loads() {
    let scratch = Scratch::new();
    let files = [
        ("ops/lib_cuda126.so", "@cuda/libptx.so"),
        ("ops/lib_cuda129.so", "@cuda/libops.so"),
    ];
    let wheel = scratch.wheel("1", &files);
    for (cuda, status) in [("12.9", 0), ("12.6", 3)] {
        assert_eq!(
            check(
                &wheel,
                &format!("--gpu H100 --kernel attention --cuda {cuda}")
            )
            .0,
            status
        );
    }
}

#[test]
fn a_specialised_file_is_counted_but_does_not_lower_the_verdict() {
    let scratch = Scratch::new();
    let wheel = scratch.wheel(
        "1",
        &[
            ("ops/libwide.so", "@cuda/libops.so"),
            ("ops/libnarrow.so", "@cuda/libaarch64.so"),
        ],
    );
    let (status, report) = check(&wheel, "--gpu T4");
    assert_eq!(
        (status, findings(&report)),
        (0, vec!["note specialised-uncovered".to_owned()])
    );
    let uncovered = &report["results"][0]["packages"][0]["uncovered"];
    assert_eq!(
        each(uncovered, "file"),
        ["ops/libnarrow.so", "ops/libwide.so"]
    );
    assert_eq!(uncovered[1]["kernels"][0], "fused_attention");
}

#[test]
fn results_are_in_the_order_given() {
    let (status, report) = json([
        "check", SAMPLE, "--gpu", "rtx 5090", "--gpu", "mi300x", "--gpu", "Arc B580",
    ]);
    assert_eq!(
        each(&report["results"], "gpu"),
        ["rtx 5090", "mi300x", "Arc B580"]
    );
    assert_eq!(
        each(&report["results"], "verdict"),
        ["fails", "native", "jit"]
    );
    assert_eq!(status, 1);
}
