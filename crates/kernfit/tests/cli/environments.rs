use std::fs;

use serde_json::json;

use crate::{
    damage::image,
    making::{Members, Scratch, below, check, distribution, findings, members, packages, tar},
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
        &[("nvidia/libcusparseLt.so.0", "@cuda/libsuffixed.so")],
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

/// The status for an H100 of an environment: on disk, in a tar archive and in an image.
fn statuses(environment: &Members) -> [i32; 3] {
    let scratch = Scratch::new();
    let layer = tar(&below("opt/venv", environment.clone()));
    let paths = [
        scratch.folder("venv", environment),
        scratch.file("venv.tar", tar(environment)),
        scratch.file("image.tar", tar(&image(&[layer]))),
    ];
    paths.map(|path| check(&path, "--gpu H100").0)
}

/// The names are those of pip's `AdjacentTempDirectory`.
#[test]
fn what_pip_set_aside_and_did_not_delete_does_not_count() {
    let record = "framework/lib.so,,\nframework/libgone.so,,\n";
    for (path, content, expected) in [
        ("~ramework/lib.so", "@cuda/zstd.o", 0),
        ("~-amework/libcut.so", "\x7fELF", 0),
        ("nvidia/~parse/lib/lib.so", "@cuda/zstd.o", 0),
        ("~ramework-1.0.dist-info/RECORD", record, 0),
        ("other~1/lib.so", "@cuda/zstd.o", 1),
    ] {
        let site = [framework(), below(SITE, members(&[(path, content)]))].concat();
        assert_eq!(statuses(&site), [expected; 3], "{path}");
        let scratch = Scratch::new();
        let project = scratch.folder("project", &below("~work", site));
        for path in [format!("{project}/~work/{SITE}"), project] {
            let (status, report) = check(&path, "--gpu H100");
            assert!(
                status == expected && packages(&report).contains(&"framework native".to_owned())
            );
        }
    }
}

fn with_former_python(lib: &str, marks: &[(&str, &str)]) -> Members {
    let former = distribution("search", "1", "", &[("search/lib.so", "@cuda/zstd.o")]);
    let former = below(&format!("{lib}/python3.10/site-packages"), former);
    [framework(), former, members(marks)].concat()
}

#[test]
fn the_packages_of_a_former_python_do_not_count() {
    let venv = ("pyvenv.cfg", "home = /usr/bin\nversion = 3.12.1\n");
    let conda = ("conda-meta/python-3.12.1-0.json", r#"{"name": "python"}"#);
    for (lib, marks, expected) in [
        ("lib", &[venv][..], 0),
        ("lib64", &[venv, ("bin/python", "a copy")], 0),
        ("lib", &[("pyvenv.cfg", "version_info = 3.12\n")], 0),
        ("lib", &[conda, ("bin/python3.12", "a program")], 0),
        ("lib", &[venv, ("bin/python3.10", "a copy")], 1),
        ("lib", &[("pyvenv.cfg", "version = 3.10.13\n")], 1),
        ("lib", &[("pyvenv.cfg", "home = /usr/bin\n")], 1),
        ("lib", &[], 1),
    ] {
        let environment = with_former_python(lib, marks);
        assert_eq!(statuses(&environment), [expected; 3], "{marks:?}");
    }
}

/// `python3.12 -m venv` over a venv of 3.10 states 3.12 and keeps the links, so 3.10 still runs.
#[cfg(unix)]
#[test]
fn an_environments_python_is_the_one_that_its_links_lead_to() {
    for (stated, real, expected) in [("3.12.1", "3.10", 1), ("3.10.13", "3.12", 0)] {
        let (scratch, settings) = (Scratch::new(), format!("version = {stated}\n"));
        let marks = [("pyvenv.cfg", &*settings), ("bin/activate", "")];
        let venv = scratch.folder("venv", &with_former_python("lib", &marks));
        let python = scratch.file(&format!("base/bin/python{real}"), "a program");
        for name in ["python", "python3.10", "python3.12"] {
            std::os::unix::fs::symlink(&python, format!("{venv}/bin/{name}")).unwrap();
        }
        assert_eq!(check(&venv, "--gpu H100").0, expected, "{real}");
    }
}
