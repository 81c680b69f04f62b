use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::{
    support::{each, json, kernfit, repository, run},
    tools::{cuda12, cuda13, llvm, output},
};

fn example() -> PathBuf {
    repository().join("examples/cmake")
}

fn configure(source: &Path, build: &Path, definitions: &[String]) -> Command {
    let mut configure = Command::new("cmake");
    configure.args([
        "-GNinja",
        concat!("-DKERNFIT=", env!("CARGO_BIN_EXE_kernfit")),
    ]);
    configure.arg("-S").arg(source).arg("-B").arg(build);
    configure.args(definitions);
    configure
}

/// Builds the example, and gives each library with its targets.
fn build_example(source: &Path, build: &Path, definitions: &[String]) -> Vec<String> {
    output(&mut configure(source, build, definitions));
    output(Command::new("cmake").arg("--build").arg(build));
    let (_, report) = json([Path::new("inspect"), &build.join("lib")]);
    let library = |file: &serde_json::Value| {
        format!(
            "{} {}",
            file["name"].as_str().unwrap(),
            each(&file["code"], "target").join(" ")
        )
    };
    report["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(library)
        .collect()
}

fn check_example(build: &Path, vendor: &str) -> Vec<String> {
    let libraries = build.join("lib");
    let (_, report) = json([
        "check",
        libraries.to_str().unwrap(),
        "--config",
        "examples/cmake/kernfit.toml",
        "--vendor",
        vendor,
    ]);
    each(&report["findings"], "rule")
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn nvcc_builds_exactly_the_planned_targets() {
    let build = TempDir::new().unwrap();
    let definitions = [
        format!("-DCMAKE_CUDA_COMPILER={}", cuda12("nvcc").display()),
        "-DCMAKE_CUDA_HOST_COMPILER=/usr/bin/g++".to_owned(),
    ];
    assert_eq!(
        build_example(&example(), build.path(), &definitions),
        ["libattention.so sm_90a", "libgeneral.so sm_75 sm_89 sm_90"]
    );
    assert_eq!(
        check_example(build.path(), "nvidia"),
        ["component-skips-gpu"; 2]
    );
}

/// The little of a ROCm installation that CMake and clang ask for.
fn hip_definitions(root: &Path) -> Vec<String> {
    for folder in ["lib/cmake/hip-lang", "include/hip"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    let config = "if(NOT TARGET hip-lang::device)\nadd_library(hip-lang::device INTERFACE IMPORTED)\nendif()\nset(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)\n";
    fs::write(
        root.join("lib/cmake/hip-lang/hip-lang-config.cmake"),
        config,
    )
    .unwrap();
    fs::copy(
        repository().join("tests/fixtures/src/runtime.h"),
        root.join("include/hip/hip_runtime.h"),
    )
    .unwrap();
    let root = root.display();
    vec![
        "-DGPU_LANGUAGE=HIP".to_owned(),
        "-DCMAKE_HIP_COMPILER_FORCED=ON".to_owned(),
        format!("-DCMAKE_HIP_COMPILER={}", llvm("clang++").display()),
        format!("-DCMAKE_HIP_COMPILER_ROCM_ROOT={root}"),
        format!(
            "-DCMAKE_HIP_FLAGS=-nogpulib -nogpuinc -no-hip-rt -fhip-new-launch-api -I{root}/include"
        ),
    ]
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn clang_builds_exactly_the_planned_targets() {
    let (rocm, scratch) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let hip = hip_definitions(rocm.path());
    let with = |list: &str| [&hip[..], &[format!("-DGPU_LIST={list}")]].concat();
    let folder = |name: &str| scratch.path().join(name);
    assert_eq!(
        build_example(&example(), &folder("fleet"), &with("")),
        ["libattention.so gfx942", "libgeneral.so gfx942 gfx1100"]
    );
    assert_eq!(
        check_example(&folder("fleet"), "amd"),
        ["component-skips-gpu"]
    );

    let mut uncovered = configure(&example(), &folder("uncovered"), &with("gfx1250"));
    let refusal = run(&mut uncovered);
    assert_ne!(refusal.status, 0);
    assert!(refusal.stderr.contains("no kernels for MI300X"));

    // Without a fleet, any list may be built.
    let source = folder("source");
    output(Command::new("cp").arg("-r").arg(example()).arg(&source));
    let config = fs::read_to_string(source.join("kernfit.toml")).unwrap();
    let components = &config[config.find("[component").unwrap()..];
    fs::write(source.join("kernfit.toml"), components).unwrap();
    assert_eq!(
        build_example(
            &source,
            &folder("mixed"),
            &with("gfx942:xnack+;gfx1010;gfx1100")
        ),
        [
            "libattention.so gfx942:xnack+",
            "libgeneral.so gfx942:xnack+ gfx1010 gfx1100"
        ]
    );
    assert_eq!(
        build_example(&source, &folder("off"), &with("gfx1250")),
        ["libgeneral.so gfx1250"]
    );
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn emitted_flags_give_what_cuobjdump_lists() {
    let scratch = TempDir::new().unwrap();
    let fatbin = scratch.path().join("a.fatbin");
    let list = "sm_80 compute_80 sm_90a sm_100f compute_120";
    let flags = kernfit(["plan", "--targets", list, "--emit", "nvcc"]).stdout;
    let mut nvcc = Command::new(cuda13("nvcc"));
    nvcc.args(flags.split_whitespace())
        .arg("-fatbin")
        .arg("-o")
        .arg(&fatbin);
    output(nvcc.arg(example().join("general.cu")));
    let dump = output(Command::new(cuda13("cuobjdump")).arg("-all").arg(&fatbin));
    let listed = dump.split("Fatbin ").skip(1).map(|entry| {
        let arch = entry
            .lines()
            .find_map(|line| line.strip_prefix("arch = sm_"))
            .unwrap();
        format!(
            "{}_{arch}",
            if entry.starts_with("ptx") {
                "compute"
            } else {
                "sm"
            }
        )
    });
    assert_eq!(
        listed.collect::<BTreeSet<_>>(),
        list.split(' ').map(str::to_owned).collect()
    );
}

/// Each instruction of the table is accepted for its target, and refused for the one before.
#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn what_an_older_target_gives_up_is_what_ptxas_refuses() {
    let table =
        fs::read_to_string(repository().join("crates/kernfit-plan/data/abilities.tsv")).unwrap();
    let targets = [
        "sm_53", "sm_60", "sm_61", "sm_62", "sm_70", "sm_72", "sm_75", "sm_80", "sm_87", "sm_89",
        "sm_90", "sm_100",
    ];
    let folder = TempDir::new().unwrap();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split('\t').collect())
        .collect();
    for row in rows.iter().filter(|row| row[4] == "ptxas") {
        let accepts = |target: &str| {
            let registers = ".reg .b32 r<8>; .reg .f32 f<4>; .reg .f64 d<2>; .reg .b64 a<3>;";
            let ptx = format!(
                ".version 8.8\n.target {target}\n.address_size 64\n.entry k() {{ {registers} {} ret; }}",
                row[3]
            );
            fs::write(folder.path().join("k.ptx"), ptx).unwrap();
            let mut ptxas = Command::new(cuda12("ptxas"));
            ptxas
                .current_dir(folder.path())
                .args(["-arch", target, "k.ptx"])
                .output()
                .unwrap()
                .status
                .success()
        };
        let position = targets.iter().position(|target| *target == row[0]).unwrap();
        assert!(
            accepts(row[0]) && !accepts(targets[position - 1]),
            "{row:?}"
        );
    }
}
