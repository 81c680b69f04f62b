//! `check --pasted`. The texts are written for these tests, in the forms that the tools print.

use serde_json::Value;

use crate::{
    making::{Scratch, findings},
    support::{each, json},
};

const COLLECT_ENV: &str = "\
My training stops with `RuntimeError: CUDA error: no kernel image is available
for execution on the device`.

> PyTorch version: 2.5.1+cu124
> OS: Ubuntu 24.04 LTS (x86_64)
> Python version: 3.12.3 (main) [GCC 13.2.0] (64-bit runtime)
> GPU models and configuration:
> GPU 0: NVIDIA GeForce RTX 5080
> GPU 1: NVIDIA GeForce RTX 5080
>
> Nvidia driver version: 572.16
> [pip3] numpy==2.1.3
> [pip3] torch==2.5.1
> [pip3] torchvision==0.20.1
";

const SMI: &str = "\
| NVIDIA-SMI 535.104.05             Driver Version: 535.104.05   CUDA Version: 12.2     |
|=========================================+======================+======================|
|   0  Tesla T4                       Off | 00000000:00:04.0 Off |                    0 |
";

fn pasted(text: &str, flags: &str) -> (i32, Value) {
    let scratch = Scratch::new();
    let file = scratch.file("report.txt", text);
    json(
        ["check", "--offline", "--pasted", &file]
            .into_iter()
            .chain(flags.split_whitespace()),
    )
}

fn message(report: &Value, rule: &str) -> String {
    let mut all = report["findings"].as_array().unwrap().iter();
    all.find(|finding| finding["rule"] == rule)
        .unwrap_or_else(|| panic!("{report}"))["message"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn it_says_what_it_read_and_explains_the_error_first() {
    for text in [
        COLLECT_ENV.to_owned(),
        format!("\u{feff}{}", COLLECT_ENV.replace('\n', "\r\n")),
    ] {
        let (status, report) = pasted(&text, "");
        assert_eq!(
            (status, each(&report["results"], "verdict")),
            (1, vec!["fails"])
        );
        assert_eq!(
            message(&report, "pasted-text"),
            "From the pasted text kernfit read: NVIDIA GeForce RTX 5080; driver 572.16; Python 3.12 on linux; torch 2.5.1 and torchvision 0.20.1."
        );
        let first = &report["findings"][0];
        assert!(
            first["message"]
                .as_str()
                .unwrap()
                .starts_with("This explains the pasted error \"no kernel image")
        );
        // 2.8.0 is the first release whose default build has CUDA 12.8, and so sm_120.
        assert_eq!(
            first["command"],
            "pip install torch==2.8.0 torchvision==0.23.0"
        );
    }
}

#[test]
fn the_error_decides_which_of_two_faults_comes_first() {
    let list = format!(
        "{SMI}Package      Version\n------------ -------\ntorch        2.11.0\ntorchaudio   2.5.1\n"
    );
    let first =
        |error: &str| pasted(&format!("{list}{error}"), "").1["findings"][0]["rule"].clone();
    assert_eq!(
        first("OSError: libtorchaudio.so: undefined symbol: _ZN2at4_ops"),
        "requirement-conflict"
    );
    assert_eq!(
        first("The NVIDIA driver on your system is too old (found version 12020)."),
        "driver-too-old"
    );
}

#[test]
fn other_builds_are_taken_as_declared_and_never_guessed() {
    let verdict = |list: &str| pasted(&format!("{SMI}{list}\n"), "");
    assert_eq!(verdict("torch==2.3.1+cu118").0, 0);
    assert_eq!(
        findings(&verdict("torch==2.3.1+cpu").1)[0],
        "error no-gpu-code"
    );
    assert_eq!(
        findings(&verdict("torch==2.9.1+rocm6.4").1)[0],
        "error wrong-vendor"
    );
    assert_eq!(
        verdict("pytorch   2.4.0   py3.11_cuda11.8_cudnn9.1.0_0   pytorch").0,
        0
    );
    assert_eq!(
        verdict("pytorch   2.4.0   cuda120_py311h1234_300   conda-forge").0,
        2
    );
    assert_eq!(verdict("torch==2.6.0a0+df5bbc0").0, 2);
}

#[test]
fn an_error_that_nothing_explains_is_no_pass() {
    let (status, report) = pasted(
        &format!("{SMI}torch==2.5.1\nCUDA error: no kernel image is available\n"),
        "",
    );
    assert_eq!((status, &report["verdict"]), (3, &Value::from("unknown")));
    assert!(message(&report, "pasted-error-unexplained").contains("no kernel image"));
    assert_eq!(pasted("torch==2.5.1\n", "").1["error"]["kind"], "gpu");
    assert_eq!(pasted("torch==2.5.1\n", "--gpu T4").0, 0);
}

#[test]
fn a_list_that_the_reporter_typed_is_read() {
    let text = "- **GPU**: RTX 3090, 24 GB\n* Driver: 570.86.10\n- PyTorch: `2.11.0`\n";
    let (status, report) = pasted(text, "");
    assert_eq!(status, 1);
    assert!(message(&report, "driver-too-old").contains("570.86.10"));
    // It pins its libraries through cuda-toolkit, and 2.10 was the last default build with CUDA 12.
    // These four have the same files as their twins for CUDA 12.
    assert_eq!(
        report["findings"][0]["command"],
        "pip uninstall -y nvidia-cudnn-cu13 nvidia-cusparselt-cu13 nvidia-nccl-cu13 nvidia-nvshmem-cu13 && pip install torch==2.10.0"
    );
}

/// torchvision's table of releases pairs 0.20 with torch 2.5.
#[test]
fn a_framework_that_works_stays_and_its_extension_moves() {
    let (_, report) = pasted("GPU: NVIDIA H100\ntorch==2.5.1\ntorchvision==0.22.1\n", "");
    assert_eq!(
        report["findings"][0]["command"],
        "pip install torchvision==0.20.1"
    );
}

#[test]
fn a_framework_that_finds_no_gpu_is_no_pass() {
    let text = format!("{SMI}PyTorch version   : 2.4.0+cu121\nIs CUDA available : False\n");
    let (status, report) = pasted(&text, "");
    assert_eq!((status, &report["verdict"]), (3, &"unknown".into()));
}
