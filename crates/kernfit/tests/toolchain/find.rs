//! `find` with the real uv, against indexes on the loopback address.

use std::process::Command;

use serde_json::Value;

use crate::{
    indexes::{self, Wheel, in_folder},
    making::Scratch,
    server::{Reply, Server},
    support::{each, repository, run},
    tools::{cuda12, gencodes, output},
};

type Release<'a> = (&'a str, &'a str, &'a str, &'a [(&'a str, &'a str)]);

/// Each release is a name, a version, its requirements and its files.
fn index(releases: &[Release<'_>]) -> Server {
    let wheel =
        |(name, version, requires, files): &Release<'_>| Wheel::of(name, version, requires, files);
    indexes::index(releases.iter().map(wheel).collect())
}

fn find(index: &Server, vendor: &str, arguments: &str) -> (i32, Value, String) {
    let scratch = Scratch::new();
    let mut command = in_folder(&scratch);
    scratch.file(
        ".config/pip/pip.conf",
        format!("[global]\nindex-url = {}\n", index.url("simple")),
    );
    command.env("KERNFIT_PYTORCH_INDEX", vendor);
    let flags = "--python 3.12 --platform linux --format json";
    let run = run(command
        .arg("find")
        .args(arguments.split(' '))
        .args(flags.split(' ')));
    (run.status, run.json(), run.stderr)
}

const FOR_TURING: &[(&str, &str)] = &[("ops/lib.so", "@cuda/libops.so")];
const FOR_AMPERE: &[(&str, &str)] = &[("ops/lib.so", "@cuda/libconcat.so")];

#[test]
#[ignore = "needs uv"]
fn the_last_release_for_an_old_gpu_is_found_by_bisection() {
    let versions: Vec<_> = (1..=20).map(|version| version.to_string()).collect();
    let release = |(position, version): (usize, &String)| {
        (
            "ops",
            version.clone(),
            if position < 6 { FOR_TURING } else { FOR_AMPERE },
        )
    };
    let releases: Vec<_> = versions.iter().enumerate().map(release).collect();
    let index =
        index(&Vec::from_iter(releases.iter().map(
            |(name, version, files)| (*name, &**version, "", *files),
        )));
    let (status, report, notices) = find(&index, "", "ops --gpu T4");
    assert_eq!(
        (status, &report["install"]),
        (0, &Value::from("pip install ops==6")),
        "{report}"
    );
    assert_eq!(each(&report["pins"], "basis"), ["read"]);
    assert_eq!(report["passed_over"].as_array().unwrap().len(), 14);
    assert!(
        (2..=9).contains(&notices.matches("Reading ops").count()),
        "{notices}"
    );
    assert_eq!(find(&index, "", "ops>6 --gpu T4").0, 1);
    assert_eq!(find(&index, "", "absent --gpu T4").0, 1);
}

#[test]
#[ignore = "needs uv"]
fn a_dependency_that_does_not_fit_is_held_back_and_named() {
    let index = index(&[
        (
            "ops",
            "1",
            "nvidia-cudnn-cu12",
            &[
                ("ops/lib.so", "@links/opens_cudnn8.so"),
                ("ops/__init__.py", "ctypes.CDLL(cudnn)"),
            ],
        ),
        (
            "nvidia-cudnn-cu12",
            "9.0.7",
            "",
            &[("nvidia/cudnn/lib/libcudnn.so.9", "@links/cudnn9.so")],
        ),
        (
            "nvidia-cudnn-cu12",
            "8.0.7",
            "",
            &[("nvidia/cudnn/lib/libcudnn.so.8", "@links/cudnn8.so")],
        ),
    ]);
    let (_, report, _) = find(&index, "", "ops --gpu A100");
    assert_eq!(
        report["install"], "pip install ops==1 nvidia-cudnn-cu12==8.0.7",
        "{report}"
    );
}

#[test]
#[ignore = "needs uv"]
fn a_recent_release_with_machine_code_is_preferred() {
    let scratch = Scratch::new();
    let object = scratch.path("ops.o");
    let mut nvcc = Command::new(cuda12("nvcc"));
    nvcc.args(["-ccbin", "/usr/bin/g++", "-c", "-o", &object])
        .args(gencodes("compute_75 sm_80"));
    output(nvcc.arg(repository().join("examples/cmake/general.cu")));
    let with_ptx: &[_] = &[("ops/ops.o", &*format!("@{object}"))];
    let index = index(&[("ops", "2", "", with_ptx), ("ops", "1", "", FOR_TURING)]);
    let (_, report, _) = find(&index, "", "ops --gpu T4");
    assert_eq!(report["install"], "pip install ops==1", "{report}");
    assert!(each(&report["findings"], "rule").contains(&"machine-code-preferred"));
    assert_eq!(find(&index, "", "ops==2 --gpu T4").1["verdict"], "jit");
}

#[test]
#[ignore = "needs uv"]
fn a_vendors_index_is_read_where_it_answers() {
    let cuda: &[_] = &[("torch/lib/libtorch_cuda.so", "@cuda/libops.so")];
    let rocm: &[_] = &[("torch/lib/libtorch_hip.so", "@hip/libops.so")];
    let configured = index(&[("torch", "2.9.1", "", cuda)]);
    let vendor = index(&[("torch", "2.9.1+rocm6.4", "", rocm)]);
    let (status, report, _) = find(&configured, &vendor.url("whl"), "torch --gpu MI300X");
    assert_eq!(
        (status, each(&report["pins"], "basis")),
        (0, vec!["read"]),
        "{report}"
    );
    assert_eq!(
        report["install"],
        format!(
            "pip install torch==2.9.1+rocm6.4 --index-url {}",
            vendor.url("whl/rocm6.4")
        )
    );
    // The build is declared for gfx1100, and the wheel's own bytes overrule that.
    assert_eq!(
        find(&configured, &vendor.url("whl"), "torch --gpu gfx1100").0,
        1
    );
    let refusing = Server::start(|_| Reply::new(503, ""));
    assert_eq!(
        each(
            &find(&configured, &refusing.url("whl"), "torch --gpu MI300X").1["pins"],
            "basis"
        ),
        ["declared"]
    );
}
