use std::fs;

use serde_json::json;

use crate::{
    making::{Members, Scratch, below, check, distribution, findings, members, packages},
    support::{command, each, json, run},
};

const SITE: &str = "lib/python3.12/site-packages";

/// A framework for Turing to Hopper, and a vendor's library that it depends on, for Hopper and later.
pub fn framework() -> Members {
    let requires = "Requires-Dist: nvidia-sparse==1; sys_platform == 'linux'\n";
    let framework = distribution(
        "framework",
        "2.0",
        requires,
        &[("framework/lib.so", "@cuda/libops.so")],
    );
    let vendors = distribution(
        "nvidia-sparse",
        "1",
        "",
        &[("nvidia/lib.so", "@cuda/libsuffixed.so")],
    );
    let plain = distribution(
        "plain",
        "1",
        "",
        &[("plain/__init__.py", "raise SystemExit")],
    );
    below(SITE, [framework, vendors, plain].concat())
}

fn with(name: &str, version: &str, files: &[(&str, &str)]) -> Members {
    [
        framework(),
        below(SITE, distribution(name, version, "", files)),
    ]
    .concat()
}

#[test]
fn the_package_at_fault_comes_first() {
    let scratch = Scratch::new();
    let venv = scratch.folder(
        "venv",
        &with("search", "1", &[("search/lib.o", "@cuda/zstd.o")]),
    );
    for path in [venv.clone(), format!("{venv}/{SITE}")] {
        let (status, report) = check(&path, "--gpu H100");
        assert_eq!(
            packages(&report),
            ["search fails", "framework native", "nvidia-sparse native"]
        );
        assert_eq!(
            (status, each(&report["findings"], "package")),
            (1, vec!["search"])
        );
    }
    let active = run(command()
        .args(["check", "--gpu", "H100"])
        .env("VIRTUAL_ENV", &venv));
    assert!(
        active
            .stdout
            .replace("\n ", "")
            .contains("because of search"),
        "{}",
        active.stdout
    );
}

#[test]
fn a_dependency_that_the_program_can_do_without_is_a_note() {
    let scratch = Scratch::new();
    let (status, report) = check(&scratch.folder("venv", &framework()), "--gpu A100");
    assert_eq!(
        packages(&report),
        ["nvidia-sparse fails", "framework native"]
    );
    assert_eq!(each(&report["results"], "verdict"), ["native"]);
    assert_eq!(
        (status, findings(&report)),
        (0, vec!["note no-code-for-gpu".to_owned()])
    );
}

#[test]
fn another_vendors_package_is_a_note() {
    let scratch = Scratch::new();
    let venv = scratch.folder(
        "venv",
        &with("other", "1", &[("other/lib.so", "@hip/libops.so")]),
    );
    let (status, report) = check(&venv, "--gpu H100");
    assert_eq!(
        (status, findings(&report)),
        (0, vec!["note wrong-vendor".to_owned()])
    );
    assert_eq!(check(&venv, "--gpu pvc").0, 1);
}

#[test]
fn a_cpu_only_torch_is_called_that() {
    let scratch = Scratch::new();
    let files = [("torch/lib/libtorch_cpu.so", "without GPU code")];
    let alone = scratch.folder(
        "alone",
        &below(SITE, distribution("torch", "2.9.0", "", &files)),
    );
    let (status, report) = check(&alone, "--gpu H100");
    assert_eq!(
        (status, each(&report["results"], "verdict")),
        (1, vec!["no-gpu-code"])
    );
    assert_eq!(
        each(&report["findings"], "message"),
        ["torch 2.9.0 is a CPU-only build."]
    );

    let (_, report) = check(
        &scratch.folder("mixed", &with("torch", "2.9.0+cpu", &[])),
        "--gpu H100",
    );
    assert_eq!(each(&report["results"], "verdict"), ["partial"]);
    assert_eq!(findings(&report), ["warning cpu-only-build"]);
}

#[test]
fn the_installed_runtime_chooses_among_alternatives() {
    let scratch = Scratch::new();
    let files = [
        ("q/lib_cuda129.so", "@cuda/libops.so"),
        ("q/lib_cuda130.so", "@cuda/libsuffixed.so"),
    ];
    for (library, version, verdict) in [
        ("libcudart.so.12", "12.9.79", "fails"),
        ("libcudart.so.13", "13.0.88", "native"),
    ] {
        let runtime = distribution("nvidia-cuda-runtime", version, "", &[(library, "")]);
        let venv = scratch.folder(
            version,
            &below(SITE, [distribution("q", "1", "", &files), runtime].concat()),
        );
        assert_eq!(
            packages(&check(&venv, "--gpu B200").1),
            [format!("q {verdict}")]
        );
    }
}

#[cfg(unix)]
#[test]
fn conda_owns_files_by_its_records_and_links_count_once() {
    let scratch = Scratch::new();
    let record =
        json!({"name": "libops", "version": "3", "files": ["lib/libops.so", "lib/libops.so.3"]})
            .to_string();
    let files = [
        ("conda-meta/libops-3-0.json", record.as_str()),
        ("lib/libops.so.3", "@cuda/libops.so"),
        ("envs/other/lib/libold.so", "@cuda/librdc.so"),
    ];
    let prefix = scratch.folder("conda", &members(&files));
    let path = |name| format!("{prefix}/{name}");
    std::os::unix::fs::symlink("libops.so.3", path("lib/libops.so")).unwrap();
    std::os::unix::fs::symlink("..", path("lib/loop")).unwrap();
    fs::hard_link(path("lib/libops.so.3"), path("lib/a-copy.so")).unwrap();
    assert_eq!(
        each(&json(["inspect", &prefix]).1["files"], "name"),
        ["lib/libops.so.3"]
    );
    assert_eq!(packages(&check(&prefix, "--gpu H100").1), ["libops native"]);
}

/// CUDA 12.8 is the first to build for Blackwell, and 13.0 dropped Volta.
#[test]
fn a_run_time_compiler_must_know_the_gpu() {
    let scratch = Scratch::new();
    for (release, gpu, expected) in [
        ("12.6", "B200", Some("compiler-too-old")),
        ("12.8", "B200", None),
        ("13.0", "V100", Some("compiler-dropped-gpu")),
    ] {
        let mut files = with(
            "nvidia-nvrtc",
            release,
            &[("nvidia/libnvrtc.so.12", "@cuda/libops.so")],
        );
        let (_, library) = files
            .iter_mut()
            .find(|(path, _)| path.contains("libnvrtc"))
            .unwrap();
        let banner =
            format!("Cuda compilation tools, release {release}, V{release}.100 and more text\0");
        library.extend(banner.as_bytes());
        let report = check(&scratch.folder(release, &files), &format!("--gpu {gpu}")).1;
        let rules = each(&report["findings"], "rule");
        assert_eq!(
            rules.into_iter().find(|rule| rule.starts_with("compiler")),
            expected
        );
    }
}

/// The names are those that rocBLAS's `tensile_host.cpp` opens.
#[test]
fn rocblas_needs_a_tensile_library_for_the_gpu() {
    let scratch = Scratch::new();
    let missing = "error side-files-missing";
    for (library, file, gpu, expected) in [
        ("libops.so", "TensileLibrary_lazy_gfx942.dat", "MI300X", ""),
        ("libops.so", "TensileLibrary_gfx942.yaml", "MI300X", ""),
        ("libops.so", "TensileLibrary.dat", "MI300X", ""),
        (
            "libcompressed3.so",
            "TensileLibrary_lazy_gfx11-generic.dat",
            "gfx1101",
            "",
        ),
        (
            "libops.so",
            "TensileLibrary_lazy_gfx942.dat",
            "gfx1030",
            missing,
        ),
        (
            "libops.so",
            "TensileLibrary_Type_SS_fallback_gfx1030.hsaco",
            "gfx1030",
            missing,
        ),
        ("libops.so", "../no-folder-at-all", "MI300X", missing),
        (
            "libops.so",
            "TensileLibrary_lazy_gfx942.dat",
            "gfx1100",
            "error no-code-for-gpu",
        ),
    ] {
        let (library, side_file) = (
            format!("@hip/{library}"),
            format!("lib/rocblas/library/{file}"),
        );
        let wheel = scratch.wheel("1", &[("lib/librocblas.so", &library), (&side_file, "")]);
        let (status, report) = check(&wheel, &format!("--gpu {gpu}"));
        assert_eq!(
            (findings(&report).join(", ").as_str(), status),
            (expected, i32::from(!expected.is_empty())),
            "{file} {gpu}"
        );
    }
}

/// PyTorch falls back from hipBLASLt and AOTriton, and MIOpen searches by itself.
#[test]
fn other_side_files_only_warn() {
    let scratch = Scratch::new();
    let wheel = scratch.wheel(
        "1",
        &[
            ("lib/libops.so", "@hip/libops.so"),
            ("lib/hipblaslt/library/TensileLibrary_lazy_gfx942.dat", ""),
            ("lib/aotriton.images/amd-gfx94x/flash/a.aks2", ""),
            ("share/miopen/db/gfx942130.db.txt", ""),
        ],
    );
    assert_eq!(
        findings(&check(&wheel, "--gpu MI300X").1),
        ["note side-files-missing"]
    );
    let (status, report) = check(&wheel, "--gpu gfx1030");
    assert_eq!(
        (status, each(&report["results"], "verdict")),
        (0, vec!["native"])
    );
    assert_eq!(findings(&report), ["warning side-files-missing"; 3]);
}

#[test]
fn a_split_library_runs_where_it_has_a_kpack_archive() {
    let scratch = Scratch::new();
    let table = json!({"toc": {"lib/libsplit.so#0": {"gfx942": {"type": "hsaco", "ordinal": 0, "original_size": 64}}}});
    let mut archive = [&b"KPAK\x01\0\0\0"[..], &128u64.to_le_bytes(), &[0; 112]].concat();
    archive.extend(rmp_serde::to_vec(&table).unwrap());
    let mut device = distribution(
        "ops-device-gfx942",
        "1",
        "",
        &[(".kpack/ops_gfx942.kpack", "")],
    );
    device[0].1 = archive;
    let device = scratch.file("device.whl", crate::making::zip(&device));
    let host = scratch.wheel("1", &[("lib/libsplit.so", "@hip/libsplit.so")]);

    let (status, report) = check(&host, &format!("{device} --gpu MI300X,gfx1100"));
    assert_eq!(
        (status, each(&report["results"], "verdict")),
        (1, vec!["native", "fails"])
    );
    assert_eq!(
        report["findings"][0]["details"][0],
        "libsplit.so looks in .kpack/ops_gfx1100.kpack"
    );
    assert_eq!(
        findings(&check(&host, "--gpu MI300X").1),
        ["error side-files-missing"]
    );
}

/// As conda-forge lays out pytorch 2.10: the distribution's libraries are links to libtorch's.
#[cfg(unix)]
#[test]
fn a_distribution_whose_gpu_library_conda_owns_is_no_cpu_build() {
    let scratch = Scratch::new();
    let libraries = ["libtorch_cpu.so", "libtorch_cuda.so"];
    let owned = libraries.map(|name| format!("lib/{name}"));
    let record = json!({"name": "libtorch", "version": "2.10.0", "files": owned}).to_string();
    let listed = libraries
        .map(|name| format!("torch/lib/{name},,\n"))
        .concat();
    let files = [
        ("conda-meta/libtorch-2.10.0-0.json", record.as_str()),
        ("lib/libtorch_cpu.so", "@links/c10.so"),
        ("lib/libtorch_cuda.so", "@cuda/libops.so"),
        ("lib/python3.13/site-packages/torch/lib/note", ""),
        (
            "lib/python3.13/site-packages/torch-2.10.0.dist-info/METADATA",
            "Name: torch\nVersion: 2.10.0\n",
        ),
        (
            "lib/python3.13/site-packages/torch-2.10.0.dist-info/RECORD",
            listed.as_str(),
        ),
    ];
    let prefix = scratch.folder("conda", &members(&files));
    for name in libraries {
        let link = format!("{prefix}/lib/python3.13/site-packages/torch/lib/{name}");
        std::os::unix::fs::symlink(format!("../../../../{name}"), link).unwrap();
    }
    let (_, report) = check(&prefix, "--gpu H100");
    assert_eq!(report["verdict"], "native", "{report}");
    assert!(!report.to_string().contains("cpu-only-build"), "{report}");
}
