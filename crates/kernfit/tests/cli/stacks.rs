//! What the main code needs: libraries, symbols, other packages and compilers.

use serde_json::{Value, json};

use crate::{
    making::{
        Members, Scratch, below, check, distribution, findings, fixture_bytes, members, tar, zip,
    },
    support::{each, json},
};

pub const SITE: &str = "lib/python3.12/site-packages";

const LOADS_LIBRARIES: &str = "ctypes.CDLL(path)\n";

fn package(name: &str, version: &str, path: &str, fixture: &str) -> Members {
    distribution(name, version, "", &[(path, &format!("@links/{fixture}"))])
}

pub fn ops(fixture: &str) -> Members {
    package("ops", "1", "ops/lib.so", fixture)
}

fn cudnn(version: &str, fixture: &str) -> Members {
    package(
        "nvidia-cudnn-cu12",
        version,
        &format!("nvidia/cudnn/lib/libcudnn.so.{}", &version[..1]),
        fixture,
    )
}

fn cublas() -> Members {
    package(
        "nvidia-cublas-cu12",
        "12.4",
        "nvidia/cublas/lib/libcublas.so.12",
        "cublas12.so",
    )
}

fn torch(version: &str, c10: &str) -> Members {
    let files = [
        ("torch/lib/libtorch_cuda.so", "@cuda/libops.so"),
        ("torch/lib/libc10.so", &format!("@links/{c10}")),
    ];
    distribution("torch", version, "", &files)
}

fn extension(requires: &str) -> Members {
    distribution(
        "vision",
        "1",
        &format!("Requires-Dist: {requires}\n"),
        &[("vision/_C.so", "@links/extension.so")],
    )
}

/// Checks an environment of `packages`, and also its saved inventory, which must give the same.
fn environment(packages: &[Members], flags: &str) -> (i32, Value) {
    let scratch = Scratch::new();
    let venv = scratch.folder("venv", &below(SITE, packages.concat()));
    let (status, report) = check(&venv, flags);
    let saved = scratch.file("saved.json", json(["inspect", &venv]).1.to_string());
    assert_eq!(check(&saved, flags).1["findings"], report["findings"]);
    (status, report)
}

pub fn image(scratch: &Scratch, files: &Members, architecture: &str, variables: &[&str]) -> String {
    let configuration =
        json!({"os": "linux", "architecture": architecture, "config": {"Env": variables}});
    let manifest = json!([{"Config": "c.json", "Layers": ["layer.tar"]}]);
    let mut layout = members(&[
        ("c.json", &configuration.to_string()),
        ("manifest.json", &manifest.to_string()),
    ]);
    layout.push(("layer.tar".to_owned(), tar(files)));
    scratch.file("image.tar", tar(&layout))
}

pub fn outcome((status, report): (i32, Value)) -> String {
    format!(
        "{status} {} {}",
        each(&report["results"], "verdict")[0],
        findings(&report).join(", ")
    )
    .trim()
    .to_owned()
}

pub fn first(report: &Value, field: &str) -> String {
    report["findings"][0][field].to_string()
}

#[test]
fn how_sure_a_missing_library_is_depends_on_the_input() {
    let scratch = Scratch::new();
    let needing = ops("links_cublas12.so");
    let wheel = scratch.file("ops-1-py3-none-any.whl", zip(&needing));
    assert_eq!(
        outcome(check(&wheel, "--gpu A100")),
        "0 native note library-needed"
    );
    assert_eq!(
        outcome(check(&wheel, "--gpu A100 --cuda 12.4")),
        "0 native note library-needed"
    );
    assert_eq!(
        outcome(check(&wheel, "--gpu A100 --cuda 11.8")),
        "1 fails error library-missing"
    );

    let (status, report) = environment(std::slice::from_ref(&needing), "--gpu A100");
    assert_eq!(report["results"][0]["depends_on"], json!(["cuBLAS 12"]));
    assert!(first(&report, "fix").contains("pip install nvidia-cublas-cu12"));
    assert_eq!(
        outcome((status, report)),
        "0 native warning library-missing"
    );

    let image = image(&scratch, &below(SITE, needing), "amd64", &[]);
    assert_eq!(
        outcome(check(&image, "--gpu A100")),
        "1 fails error library-missing"
    );
}

#[test]
fn a_library_is_found_by_a_search_path_or_a_loader() {
    assert_eq!(
        outcome(environment(
            &[ops("links_cudnn9.so"), cudnn("9.1", "cudnn9.so")],
            "--gpu A100"
        )),
        "0 native"
    );
    let (status, report) = environment(&[ops("links_cublas12.so"), cublas()], "--gpu A100");
    let fix = first(&report, "fix").replace('\\', "/");
    assert!(
        fix.contains("export LD_LIBRARY_PATH=") && fix.contains("nvidia/cublas/lib"),
        "{fix}"
    );
    assert_eq!(outcome((status, report)), "1 fails error library-missing");
    for (source, expected) in [
        ("", "1 fails error library-missing"),
        (LOADS_LIBRARIES, "0 native"),
    ] {
        let files = [
            ("ops/lib.so", "@links/links_cublas12.so"),
            ("ops/__init__.py", source),
        ];
        let requiring = distribution("ops", "1", "Requires-Dist: nvidia-cublas-cu12\n", &files);
        assert_eq!(
            outcome(environment(&[requiring, cublas()], "--gpu A100")),
            expected
        );
    }

    let scratch = Scratch::new();
    let system = members(&[
        ("etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\r\n"),
        (
            "etc/ld.so.conf.d/cuda.conf",
            "# CUDA\n/usr/local/cuda/lib64\n",
        ),
        ("usr/local/cuda/lib64/libcublas.so.12", "@links/cublas12.so"),
    ]);
    let files = [system, below(SITE, ops("links_cublas12.so"))].concat();
    assert_eq!(
        outcome(check(&image(&scratch, &files, "amd64", &[]), "--gpu A100")),
        "0 native"
    );
}

#[test]
fn another_major_version_is_an_error() {
    for (user, installed, source) in [
        (
            "opens_cudnn8.so",
            cudnn("9.1", "cudnn9.so"),
            "nvidia-cudnn-cu12==8.*, or conda's cudnn=8.*",
        ),
        (
            "links_cudnn9.so",
            cudnn("8.9", "cudnn8.so"),
            "nvidia-cudnn-cu12==9.*",
        ),
    ] {
        let (status, report) = environment(&[ops(user), installed], "--gpu A100");
        assert!(first(&report, "details").contains(source), "{report}");
        assert!(first(&report, "message").contains("nvidia-cudnn-cu12"));
        assert_eq!(outcome((status, report)), "1 fails error library-missing");
    }
}

#[test]
fn a_plug_in_that_lacks_a_library_is_a_note() {
    let files = [
        ("ops/lib.so", "@cuda/libops.so"),
        ("ops/compiling.so", "@links/compiles.so"),
    ];
    assert_eq!(
        outcome(environment(
            &[distribution("ops", "1", "", &files)],
            "--gpu A100"
        )),
        "0 native note library-needed"
    );
}

#[test]
fn a_missing_symbol_names_both_packages() {
    let (status, report) = environment(
        &[ops("links_cudnn9.so"), cudnn("9.0", "cudnn9_early.so")],
        "--gpu A100",
    );
    assert!(
        first(&report, "message").contains("of ops 1")
            && first(&report, "message").contains("of nvidia-cudnn-cu12 9.0")
    );
    assert_eq!(
        report["findings"][0]["details"],
        json!(["missing: cudnnGraph"])
    );
    assert_eq!(outcome((status, report)), "1 fails error symbol-missing");

    assert_eq!(
        outcome(environment(
            &[torch("2.6.0", "c10.so"), extension("torch")],
            "--gpu A100"
        )),
        "0 native"
    );
    assert_eq!(
        outcome(environment(
            &[torch("2.5.0", "c10_early.so"), extension("torch")],
            "--gpu A100"
        )),
        "1 fails error symbol-missing"
    );

    let scratch = Scratch::new();
    let save = |name: &str, package: Members| {
        let wheel = scratch.file(&format!("{name}-1-py3-none-any.whl"), zip(&package));
        scratch.file(
            &format!("{name}.json"),
            json(["inspect", &wheel]).1.to_string(),
        )
    };
    let (framework, user) = (
        save("torch", torch("2.5.0", "c10_early.so")),
        save("vision", extension("torch")),
    );
    assert_eq!(
        outcome(check(&framework, &format!("{user} --gpu A100"))),
        "1 fails error symbol-missing"
    );
}

#[test]
fn windows_imports_and_delay_imports_are_followed() {
    let with = |blas| {
        distribution(
            "ops",
            "1",
            "",
            &[
                ("ops/ops.dll", "@links/user.dll"),
                ("ops/cublas64_12.dll", blas),
            ],
        )
    };
    let (_, report) = environment(&[with("@links/cublas12.dll")], "--gpu A10");
    assert_eq!(report["results"][0]["depends_on"], json!(["cuDNN 9"]));
    let (_, report) = environment(&[with("@links/cublas12_early.dll")], "--gpu A10");
    assert_eq!(
        (&*findings(&report)[0], first(&report, "details")),
        (
            "error symbol-missing",
            r#"["missing: cublasCreate"]"#.to_owned()
        )
    );
}

#[test]
fn a_requirement_that_rules_out_the_framework_is_the_root_cause() {
    let early = || torch("2.5.1+cu124", "c10_early.so");
    let (status, report) = environment(&[early(), extension("torch (==2.6.0)")], "--gpu A100");
    assert_eq!(report["findings"][1]["follows"], "requirement-conflict");
    assert_eq!(
        outcome((status, report)),
        "1 fails error requirement-conflict, error symbol-missing"
    );
    for (version, requires, expected) in [
        ("2.6.0+cu124", "torch==2.6.0", "0 native"),
        ("2.6.0a0+df5bbc0", "torch>=2.6", "0 native"),
        ("2.6.0", "torch<2; extra == 'old'", "0 native"),
        (
            "2.6.1",
            "torch==2.6.0",
            "0 native warning requirement-conflict",
        ),
        (
            "2.6.1",
            "torch>=2.3,<2.6",
            "0 native warning requirement-conflict",
        ),
    ] {
        assert_eq!(
            outcome(environment(
                &[torch(version, "c10.so"), extension(requires)],
                "--gpu A100"
            )),
            expected,
            "{requires}"
        );
    }
}

#[test]
fn a_cpu_only_framework_fails_its_gpu_extensions() {
    let cpu = distribution(
        "torch",
        "2.6.0+cpu",
        "",
        &[("torch/lib/libc10.so", "@links/c10.so")],
    );
    assert_eq!(
        outcome(environment(&[cpu, extension("torch")], "--gpu A100")),
        "1 fails error cpu-only-build"
    );
}

#[test]
fn the_gpu_build_must_not_be_overwritten() {
    let [gpu_build, cpu_build] = ["links/cudnn9.so", "links/c10_early.so"].map(fixture_bytes);
    assert_ne!(gpu_build.len(), cpu_build.len());
    let installed = |binding: &Vec<u8>| {
        let gpu_record = format!("rt/provider.so,,\nrt/binding.so,,{}\n", gpu_build.len());
        let cpu_record = format!("rt/binding.so,,{}\n", cpu_build.len());
        let mut files = members(&[
            ("rt_gpu-1.dist-info/RECORD", &gpu_record),
            ("rt-1.dist-info/RECORD", &cpu_record),
            ("rt/provider.so", "@cuda/libops.so"),
        ]);
        files.push(("rt/binding.so".to_owned(), binding.clone()));
        outcome(environment(&[files], "--gpu A100"))
    };
    assert_eq!(installed(&cpu_build), "1 fails error files-overwritten");
    assert_eq!(installed(&gpu_build), "0 native");
}

#[cfg(unix)]
#[test]
fn an_editable_install_is_followed() {
    let scratch = Scratch::new();
    let sources = members(&[
        ("ops/__init__.py", ""),
        ("ops/lib.so", "@cuda/libops.so"),
        ("build/old.so", "@cuda/libsuffixed.so"),
    ]);
    let project = scratch.folder("project", &sources);
    let finder = format!("MAPPING: dict[str, str] = {{'ops': '{project}/ops'}}\n");
    for pointer in [
        ("__editable__.ops-1.pth", &project),
        ("__editable___ops_1_finder.py", &finder),
    ] {
        let editable = distribution("ops", "1", "", &[(pointer.0, pointer.1)]);
        let (_, report) = environment(&[editable], "--gpu A100,B200");
        assert_eq!(each(&report["results"], "verdict"), ["native", "fails"]);
        assert_eq!(each(&report["results"][0]["packages"], "name"), ["ops"]);
    }
}

/// Driver 510 came with CUDA 11.6, and 520 with 11.8, which is the first to know the H100.
#[test]
fn a_package_that_compiles_needs_a_compiler_for_the_gpu_and_the_driver() {
    let stack = [
        distribution(
            "ops",
            "1",
            "Requires-Dist: cudatoolkit\n",
            &[
                ("ops/lib.so", "@links/compiles.so"),
                ("ops/__init__.py", LOADS_LIBRARIES),
            ],
        ),
        package(
            "cudatoolkit",
            "11.8",
            "toolkit/libnvrtc.so.11.2",
            "nvrtc11.so",
        ),
    ];
    for (flags, expected) in [
        ("--gpu T4 --driver 520", "0 jit note compiled-at-run-time"),
        (
            "--gpu T4 --driver 510.47.03",
            "1 fails error compiler-too-new, note compiled-at-run-time",
        ),
        (
            "--gpu B200",
            "1 fails error compiler-too-old, note compiled-at-run-time",
        ),
        ("--gpu MI300X", "1 fails error wrong-vendor"),
    ] {
        assert_eq!(outcome(environment(&stack, flags)), expected, "{flags}");
    }
}

/// vLLM 0.36 requires NVIDIA's nccl4py, which requires kernels that are not built for every GPU.
#[test]
fn neither_its_author_nor_its_name_hides_a_packages_failure() {
    for (name, metadata) in [
        ("helper", "Author: NVIDIA Corporation\n"),
        ("hippo", ""),
        ("nvidia-helper", ""),
    ] {
        let requires = format!("Requires-Dist: {name}\n");
        let packages = [
            distribution("ops", "1", &requires, &[("ops/lib.so", "@cuda/libops.so")]),
            distribution(
                name,
                "1",
                metadata,
                &[("helper/lib.so", "@cuda/libsuffixed.so")],
            ),
        ];
        assert_eq!(environment(&packages, "--gpu A100").0, 1, "{name}");
    }
}

#[test]
fn a_package_whose_kernels_are_in_another_needs_a_real_build_of_that() {
    let with = |provider: Members| {
        let front = distribution("xformers", "0.0.36", "", &[("xformers/__init__.py", "")]);
        let packages = [torch("2.10.0", "c10.so"), front, provider];
        outcome(environment(&packages, "--gpu A100"))
    };
    assert_eq!(
        with(distribution("mslk", "0.0.0", "", &[])),
        "0 partial warning library-missing"
    );
    let real = distribution("mslk", "1.0", "", &[("mslk/mslk.so", "@cuda/libops.so")]);
    assert_eq!(with(real), "0 native");
}

/// `readelf -V` lists this one version for the file.
#[test]
fn the_symbol_versions_of_the_c_library_are_among_the_facts() {
    let (_, listing) = json(["inspect", "tests/fixtures/cuda/libops.so"]);
    let needed = &listing["packages"][0]["binaries"][0]["versions_needed"];
    assert_eq!(*needed, json!({"libc.so.6": ["GLIBC_2.2.5"]}));
}

/// Google's crane names the configuration by its digest alone.
#[test]
fn an_images_configuration_may_be_named_by_its_digest() {
    let configuration = json!({"os": "linux", "architecture": "amd64"}).to_string();
    let name = format!("sha256:{}", crate::making::sha256(configuration.as_bytes()));
    let manifest = json!([{"Config": name, "Layers": ["layer.tar"]}]).to_string();
    let mut layout = members(&[(&name, &configuration), ("manifest.json", &manifest)]);
    let layer = tar(&members(&[("opt/libops.so", "@cuda/libops.so")]));
    layout.push(("layer.tar".to_owned(), layer));
    let (status, listing) = json(["inspect", &Scratch::new().file("image.tar", tar(&layout))]);
    assert_eq!(
        (status, &listing["inputs"][0]["kind"]),
        (0, &json!("image"))
    );
}
