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
        3
    );
    assert_eq!(verdict("torch==2.6.0a0+df5bbc0").0, 3);
}

#[test]
fn an_error_that_nothing_explains_is_no_pass() {
    let (status, report) = pasted(
        &format!("{SMI}torch==2.5.1\nCUDA error: no kernel image is available\n"),
        "",
    );
    assert_eq!((status, &report["verdict"]), (3, &Value::from("unknown")));
    assert!(message(&report, "pasted-error-unexplained").contains("no kernel image"));
    assert_eq!(
        [pasted("torch==2.5.1\n", "").0, pasted("Hello", "").0],
        [3; 2]
    );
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
    let command = report["findings"][0]["command"].as_str().unwrap();
    assert_eq!(
        command.replace('\n', " && "),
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

#[test]
fn logs_forms_and_typed_lines_are_read() {
    for (text, expected) in [
        (
            "GPU: A100\nDriver: 535\ntorch: 2.5.1",
            "A100; driver 535; torch 2.5.1",
        ),
        ("GPU: 8x NVIDIA H100\nPyTorch: 2.5.1", "H100; torch 2.5.1"),
        (
            "GPU: RTX 3090, GTX 1080 Ti\ntorch==2.5.1",
            "RTX 3090; GTX 1080 Ti; torch 2.5.1",
        ),
        (
            "GPU: T4\n - torch==2.7.1\n + torch==2.8.0",
            "T4; torch 2.8.0",
        ),
        (
            "GPU: T4\ntorch @ https://files.example/torch-2.5.1%2Bcu118-cp311-cp311-linux_x86_64.whl",
            "T4; torch 2.5.1+cu118",
        ),
        (
            "2026-03-01T10:00:00.1Z \x1b[32mGPU: T4\x1b[0m\n2026-03-01T10:00:01.2Z torch==2.5.1",
            "T4; torch 2.5.1",
        ),
        (
            "- **OS:** nt\n- **Python Version:** 3.12.7\n- **PyTorch Version:** 2.5.1+cu124\n- **Name:** cuda:0 NVIDIA GeForce GTX 1070 : cudaMallocAsync",
            "NVIDIA GeForce GTX 1070; Python 3.12 on windows; torch 2.5.1+cu124",
        ),
        (
            "OS: Windows 11, WSL2\nPython: 3.11\nGPU: T4\ntorch==2.5.1",
            "T4; Python 3.11 on linux; torch 2.5.1",
        ),
        (
            "### TensorFlow version\n\n2.20.0\n\n### GPU model and memory\n\nRTX 3060 12GB\n",
            "RTX 3060 12GB; tensorflow 2.20.0",
        ),
        (
            "GPU 0,1: NVIDIA H100\nCUDA Driver Version: 570.86.10\nPyTorch: 2.5.1",
            "NVIDIA H100; driver 570.86.10; torch 2.5.1",
        ),
        (
            "  Device 0: NVIDIA GeForce RTX 3090, compute capability 8.6, VMM: yes\nCUDA error",
            "NVIDIA GeForce RTX 3090",
        ),
        (
            "msg=\"inference compute\" library=cuda compute=6.1 driver=12.4 name=\"Tesla P40\"\nerror",
            "Tesla P40; driver for CUDA 12.4",
        ),
        ("It fails on my 4090.\ntorch==2.5.1", "4090; torch 2.5.1"),
    ] {
        let said = message(&pasted(text, "").1, "pasted-text");
        assert_eq!(
            said,
            format!("From the pasted text kernfit read: {expected}."),
            "{text}"
        );
    }
}

/// The very mistake of pytorch #35949.
#[test]
fn a_radeon_with_a_cuda_capability_is_amds() {
    let text =
        "Found GPU0 AMD Radeon RX 7900 XTX which is of cuda capability 11.0.\ntorch==2.9.1+rocm6.4";
    assert_eq!(
        each(&pasted(text, "").1["results"], "architecture"),
        ["gfx1100"]
    );
}

#[test]
fn two_readings_are_a_question_that_a_flag_answers() {
    for (text, flags) in [
        (
            "GPU: T4\nDriver: 535.104.05\nDriver: 570.86.10\ntorch==2.5.1",
            "--driver 570",
        ),
        ("Either an A100 or a V100.\ntorch==2.5.1", "--gpu V100"),
    ] {
        let (status, report) = pasted(text, "");
        assert!(
            status == 3 && findings(&report).contains(&"warning pasted-two-ways".to_owned()),
            "{report}"
        );
        assert_eq!(pasted(text, flags).0, 0, "{text}");
    }
    let (status, report) = pasted(
        "GPU: T4\ntorch==2.5.1\ntorch==2.8.0\ntorchvision==0.20.1",
        "",
    );
    assert!(status == 3 && message(&report, "pasted-two-ways").contains("2.5.1 and 2.8.0"));
}

#[test]
fn a_message_that_settles_its_cause_needs_neither_a_gpu_nor_packages() {
    for (error, expected) in [
        (
            "Failed to initialize NVML: Driver/library version mismatch",
            "error driver-unusable",
        ),
        (
            "Error 802: system not yet initialized",
            "error driver-unusable",
        ),
        (
            "Error 803: system has unsupported display driver / cuda driver combination",
            "error driver-shadowed",
        ),
        (
            "libc.so.6: version `GLIBC_2.32' not found",
            "error library-too-old",
        ),
        (
            "libstdc++.so.6: version 'CXXABI_1.3.15' not found",
            "error library-too-old",
        ),
    ] {
        for rest in ["", "GPU: T4\ntorch==2.5.1"] {
            let (status, report) = pasted(&format!("{error}\n{rest}"), "");
            assert_eq!(
                (status, &*findings(&report)[0], &report["verdict"]),
                (1, expected, &"fails".into())
            );
        }
    }
}

#[test]
fn an_import_error_needs_no_gpu_and_an_unknown_one_never_passes() {
    let mismatched =
        "torch==2.5.1\ntorchvision==0.22.1\nRuntimeError: operator torchvision::nms does not exist";
    let (status, report) = pasted(mismatched, "");
    assert_eq!(
        (status, &report["findings"][0]["command"]),
        (1, &"pip install torchvision==0.20.1".into())
    );
    assert!(!report.to_string().contains("A100"), "{report}");
    assert_eq!(
        pasted("GPU: T4\ntorch==2.5.1\nKeyError: 'lm_head'", "").0,
        3
    );
    assert_eq!(
        pasted(
            "GPU: T4\ntorch==2.5.1\ntorchvision==0.22.1",
            "--skip torchvision"
        )
        .0,
        0
    );
    assert_eq!(
        pasted(
            "GPU: T4\ntorch==2.5.1\ntorchvision==0.22.1",
            "--package torch"
        )
        .0,
        0
    );
}
