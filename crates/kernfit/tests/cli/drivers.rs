//! The machine under the packages, as written trees of `/sys`, `/proc` and `/dev`.
//!
//! `/proc/driver/nvidia/version` has the form of `nv_procfs_read_version` and `NV_RM_VERSION` in NVIDIA's kernel module, the
//! nodes are those of nvidia-modprobe, and the rest follows the kernel's `sysfs-bus-pci` and amdkfd's `kfd_topology.c`.
#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use serde_json::{Value, json};

use crate::{
    making::{Scratch, below, findings, fixture, fixture_bytes},
    stacks::{SITE, first, ops},
    support::{command, each, repository, run},
};

const T4: (&str, &str) = ("0x10de", "0x1eb8");
const GTX_1080_TI: (&str, &str) = ("0x10de", "0x1b06");
const RTX_5090: (&str, &str) = ("0x10de", "0x2b85");
const MI210: (&str, &str) = ("0x1002", "0x740f");
const ARC_A770: (&str, &str) = ("0x8086", "0x56a0");
/// The version that the stand-in for NVML gives.
const DRIVER: &str = "570.86.15";

/// Builds `tests/fleets/nvml.rs`, and gives its folder.
pub fn stand_in_nvml(scratch: &Scratch) -> String {
    let mut rustc = Command::new("rustc");
    rustc.args([
        "--edition=2021",
        "--crate-type=cdylib",
        "-o",
        &scratch.path("libnvidia-ml.so.1"),
    ]);
    assert!(
        rustc
            .arg(repository().join("tests/fleets/nvml.rs"))
            .status()
            .unwrap()
            .success()
    );
    scratch.path("")
}

struct Tree {
    root: Scratch,
    variables: Vec<(String, String)>,
}

impl Tree {
    fn new() -> Self {
        Self {
            root: Scratch::new(),
            variables: Vec::new(),
        }
        .file("dev/null", "")
    }

    fn file(self, path: &str, text: &str) -> Self {
        self.root.file(
            path,
            text.strip_prefix('@').map_or(text.into(), fixture_bytes),
        );
        self
    }

    fn without(self, path: &str) -> Self {
        fs::remove_file(self.root.path(path)).unwrap();
        self
    }

    fn link(self, path: &str, target: &str) -> Self {
        let _ = fs::remove_file(self.root.path(path));
        symlink(target, self.root.path(path)).unwrap();
        self
    }

    fn set(mut self, name: &str, value: &str) -> Self {
        let value = value.replace("ROOT/", &self.root.path(""));
        self.variables.push((name.to_owned(), value));
        self
    }

    fn card(self, slot: u32, (vendor, device): (&str, &str), driver: &str) -> Self {
        let at = |name: &str| format!("sys/bus/pci/devices/0000:{slot:02x}:00.0/{name}");
        let tree = self
            .file(&at("vendor"), vendor)
            .file(&at("device"), device)
            .file(&at("class"), "0x030200\n");
        let tree = tree.file(&at(&format!("drm/renderD{}/dev", 127 + slot)), "");
        match driver {
            "" => tree,
            _ => tree.link(&at("driver"), &format!("../../../bus/pci/drivers/{driver}")),
        }
    }

    fn module(self, kind: &str) -> Self {
        let banner = format!(
            "NVRM version: NVIDIA UNIX {kind}  {DRIVER}  Release Build\nGCC version:  gcc version 12.2.0\n"
        );
        self.file("proc/driver/nvidia/version", &banner)
    }

    fn libcuda(self, folder: &str, version: &str, content: &str) -> Self {
        let name = format!("libcuda.so.{version}");
        self.file(&format!("{folder}/{name}"), content)
            .link(&format!("{folder}/libcuda.so.1"), &name)
    }

    /// A desktop whose driver works.
    fn with(card: (&str, &str)) -> Self {
        let tree = Self::new()
            .card(1, card, "nvidia")
            .module("Open Kernel Module for x86_64");
        let tree = ["nvidiactl", "nvidia0", "nvidia-uvm"]
            .iter()
            .fold(tree, |tree, node| tree.file(&format!("dev/{node}"), ""));
        tree.libcuda("usr/lib64", DRIVER, "@links/c10.so")
    }

    fn with_amd() -> Self {
        let properties = "simd_count 416\ngfx_target_version 90010\ndevice_id 29711\n";
        let tree = Self::new()
            .card(1, MI210, "amdgpu")
            .file("sys/class/kfd/kfd/topology/nodes/1/properties", properties);
        tree.file("dev/kfd", "").file("dev/dri/renderD128", "")
    }

    fn run(&self, arguments: &[&str]) -> (i32, Value) {
        let mut command = command();
        // The written machine has no Python.
        command
            .env_remove("PATH")
            .env_remove("CUDA_VISIBLE_DEVICES")
            .env("KERNFIT_SYSFS", self.root.path("sys"));
        command.current_dir(self.root.path(""));
        let run = run(command
            .envs(self.variables.clone())
            .args(arguments)
            .args(["--format", "json"]));
        (run.status, run.json())
    }
}

#[test]
fn each_fault_has_its_evidence_and_its_step_here_and_on_another_machine() {
    let scratch = Scratch::new();
    let nvml = stand_in_nvml(&scratch);
    let listed = |card| Tree::with(card).set("LD_LIBRARY_PATH", &nvml);
    let before =
        |folder: &str| Tree::with(T4).set("LD_LIBRARY_PATH", &format!("ROOT/{folder}:{nvml}"));
    let contained = |tree: Tree| tree.file(".dockerenv", "");
    let (unusable, shadowed) = ("driver-unusable", "driver-shadowed");
    for (tree, rule, evidence, step) in [
        (
            Tree::new().card(1, T4, ""),
            unusable,
            "no kernel driver has it",
            "Install your distribution's",
        ),
        (
            Tree::new().card(1, ("0x10de", "0xfff0"), ""),
            unusable,
            "the NVIDIA GPU",
            "Install",
        ),
        (
            Tree::new()
                .card(1, T4, "")
                .set("LD_LIBRARY_PATH", &nvml)
                .set("NVML_STATUS", "9"),
            unusable,
            "module is not loaded",
            "modprobe nvidia",
        ),
        (
            Tree::new().card(1, T4, "nouveau"),
            unusable,
            "with nouveau",
            "blacklist nouveau",
        ),
        (
            Tree::new().card(1, T4, "vfio-pci"),
            unusable,
            "virtual machine",
            "vfio-pci",
        ),
        (
            Tree::with(T4).libcuda("usr/lib64", "580.95.05", "@links/c10.so"),
            unusable,
            "570.86.15, and the library is of 580.95.05",
            "Restart",
        ),
        (
            listed(T4).set("NVML_STATUS", "18"),
            unusable,
            "differ in version",
            "Restart",
        ),
        (
            Tree::with(RTX_5090).module("x86_64 Kernel Module"),
            unusable,
            "closed kind",
            "open kind",
        ),
        (
            Tree::with(GTX_1080_TI),
            unusable,
            "before Turing",
            "closed kind",
        ),
        (
            Tree::with(T4).without("dev/nvidiactl"),
            unusable,
            "/dev/nvidiactl is missing",
            "nvidia-modprobe",
        ),
        (
            listed(T4).without("dev/nvidia-uvm"),
            unusable,
            "/dev/nvidia-uvm is missing",
            "nvidia-modprobe",
        ),
        (
            contained(Tree::new().card(1, T4, "nvidia")),
            unusable,
            "container",
            "--gpus all",
        ),
        (
            contained(listed(T4).without("usr/lib64/libcuda.so.1")),
            unusable,
            "no libcuda.so.1",
            "NVIDIA_DRIVER_CAPABILITIES",
        ),
        (
            listed(T4).set("CUDA_VISIBLE_DEVICES", "-1"),
            unusable,
            "CUDA_VISIBLE_DEVICES=-1 hides",
            "Unset",
        ),
        (
            before("stubs").file("stubs/libcuda.so.1", "@links/driver_stub.so"),
            shadowed,
            "stub",
            "stubs out of",
        ),
        (
            before("compat").libcuda("compat", "560.35.05", "@links/driver_compat.so"),
            shadowed,
            "803",
            "compat out of",
        ),
        (
            Tree::new()
                .file("dev/dxg", "")
                .libcuda("usr/lib64", DRIVER, "@links/c10.so"),
            shadowed,
            "WSL",
            "Remove",
        ),
        (
            Tree::new().card(1, MI210, ""),
            unusable,
            "no kernel driver",
            "amdgpu",
        ),
        (
            contained(Tree::with_amd().without("dev/kfd")),
            unusable,
            "container",
            "--device /dev/kfd",
        ),
        (
            Tree::with_amd().set("HIP_VISIBLE_DEVICES", "3"),
            unusable,
            "HIP_VISIBLE_DEVICES=3",
            "Unset",
        ),
        (
            contained(Tree::new().card(1, ARC_A770, "xe")),
            unusable,
            "container",
            "--device /dev/dri",
        ),
    ] {
        let (status, report) = tree.run(&["check"]);
        assert_eq!(
            (status, &*findings(&report)[0]),
            (1, &*format!("error {rule}")),
            "{evidence}: {report}"
        );
        assert!(
            first(&report, "message").contains(evidence) && first(&report, "fix").contains(step),
            "{report}"
        );
        let saved = scratch.file("host.json", tree.run(&["gpus"]).1.to_string());
        let elsewhere = Tree::new().run(&["check", "--gpus-from", &saved]).1;
        assert_eq!(first(&elsewhere, "message"), first(&report, "message"));
    }
}

#[test]
fn a_healthy_machine_has_no_finding() {
    let scratch = Scratch::new();
    let nvml = stand_in_nvml(&scratch);
    let listed = || Tree::with(T4).set("LD_LIBRARY_PATH", &nvml);
    let of_eight = (2..=8).fold(Tree::with(T4), |tree, slot| tree.card(slot, T4, "nvidia"));
    for (name, tree) in [
        ("desktop", listed()),
        (
            "nodes made at need",
            listed()
                .without("dev/nvidia-uvm")
                .file("usr/bin/nvidia-modprobe", ""),
        ),
        ("laptop", listed().card(2, ARC_A770, "i915")),
        (
            "one of two in a virtual machine",
            listed().card(2, T4, "vfio-pci"),
        ),
        ("container", listed().file(".dockerenv", "")),
        (
            "one of eight, without NVML",
            of_eight
                .without("dev/nvidia0")
                .file("dev/nvidia5", "")
                .file(".dockerenv", ""),
        ),
        ("MIG", listed().set("CUDA_VISIBLE_DEVICES", "MIG-1a2b")),
        (
            "a newer compat library",
            Tree::with(T4)
                .libcuda("compat", "575.57.08", "@links/driver_compat.so")
                .set("LD_LIBRARY_PATH", &format!("ROOT/compat:{nvml}")),
        ),
        (
            "WSL",
            Tree::new()
                .file("dev/dxg", "")
                .libcuda("usr/lib64", "1.1", "@links/driver_compat.so")
                .set("LD_LIBRARY_PATH", &nvml),
        ),
        ("AMD", Tree::with_amd()),
        (
            "Intel",
            Tree::new()
                .card(1, ARC_A770, "xe")
                .file("dev/dri/renderD128", ""),
        ),
    ] {
        let (status, report) = tree.run(&["check"]);
        assert_eq!(
            (status, findings(&report)),
            (0, Vec::new()),
            "{name}: {report}"
        );
    }
}

/// Root may open any node, so these are written into a saved machine.
#[test]
fn a_node_that_is_refused_names_who_refuses() {
    let scratch = Scratch::new();
    for (tree, node, access, step) in [
        (
            Tree::with_amd(),
            "/dev/kfd",
            json!({"denied": 109}),
            "usermod -a -G 109",
        ),
        (
            Tree::with_amd().file(".dockerenv", ""),
            "/dev/dri/renderD128",
            json!({"denied": 109}),
            "--group-add 109",
        ),
        (
            Tree::with(T4),
            "/dev/nvidia0",
            json!("forbidden"),
            "scheduler",
        ),
        (
            Tree::with(T4).file(".dockerenv", ""),
            "/dev/nvidiactl",
            json!("forbidden"),
            "systemd",
        ),
    ] {
        let mut saved = tree.run(&["gpus", "--local"]).1;
        saved["host"]["nodes"][node] = access;
        let report = Tree::new()
            .run(&[
                "check",
                "--gpus-from",
                &scratch.file("host.json", saved.to_string()),
            ])
            .1;
        assert!(first(&report, "fix").contains(step), "{report}");
    }
}

#[test]
fn the_packages_are_still_judged_and_a_named_gpu_is_another_machines() {
    let (tree, library) = (
        Tree::new().card(1, GTX_1080_TI, "nouveau"),
        repository()
            .join(fixture("cuda/libsuffixed.so"))
            .display()
            .to_string(),
    );
    let report = tree.run(&["check", &library]).1;
    assert_eq!(
        findings(&report)[..2],
        ["error driver-unusable", "error no-code-for-gpu"]
    );
    assert_eq!(each(&report["results"], "architecture"), ["sm_61"]);
    assert_eq!(tree.run(&["check", &library, "--gpu", "H100"]).0, 0);
}

#[test]
fn a_saved_machine_has_its_own_libraries_and_none_of_its_folders() {
    let scratch = Scratch::new();
    let venv = scratch.folder("venv", &below(SITE, ops("links_hipblas2.so")));
    for (library, expected) in [("libhipblas.so.2", 0), ("libother.so.2", 1)] {
        let tree = Tree::with_amd()
            .file(&format!("private/{library}"), "@links/hipblas2.so")
            .set("LD_LIBRARY_PATH", "ROOT/private");
        let saved = tree.run(&["gpus"]).1.to_string();
        assert!(!saved.contains(Path::new(&tree.root.path("private")).to_str().unwrap()));
        let elsewhere = Tree::new().run(&[
            "check",
            &venv,
            "--gpus-from",
            &scratch.file("host.json", saved),
        ]);
        assert_eq!(
            [tree.run(&["check", &venv]).0, elsewhere.0],
            [expected; 2],
            "{}",
            elsewhere.1
        );
    }
}
