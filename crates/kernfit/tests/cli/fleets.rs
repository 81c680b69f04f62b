//! GPUs that are found and not named. The trees and outputs are written to the vendors' documented forms.

use std::fs;

use serde_json::Value;

use crate::{
    making::{SAMPLE, Scratch, check, findings, fixture, members},
    support::{command, each, json, kernfit, repository, run},
};

#[test]
fn each_tools_output_is_a_fleet_however_it_was_saved() {
    let scratch = Scratch::new();
    for (file, expected) in [
        ("nvidia-smi.csv", "sm_90 570.133.20, sm_75 535.104.05"),
        ("nvidia-smi.txt", "sm_80 550.54.15, sm_89 550.54.15"),
        ("rocminfo.txt", "gfx942:sramecc+:xnack- null"),
        ("amd-smi.json", "gfx1100 null, gfx90a null"),
        ("sycl-ls.txt", "20.1.0 null, 12.60.7 null"),
        (
            "nodes.json",
            "sm_80 550.54, sm_100 null, gfx942 null, 12.55.8 null",
        ),
    ] {
        let text = fs::read_to_string(repository().join("tests/fleets").join(file)).unwrap();
        let on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<_> = on_windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in [text.into_bytes(), on_windows.into_bytes(), wide] {
            let gpus = &json(["gpus", "--gpus-from", &scratch.file(file, bytes)]).1["gpus"];
            let pairs = each(gpus, "architecture")
                .into_iter()
                .zip(each(gpus, "driver"));
            let found: Vec<_> = pairs
                .map(|(target, driver)| format!("{target} {driver}"))
                .collect();
            assert_eq!(found.join(", "), expected);
        }
    }
}

#[test]
fn a_list_needs_no_heading_and_a_bad_line_is_named() {
    let scratch = Scratch::new();
    for text in [
        "NVIDIA L4, 550.54.15\nA100, 550.54.15\n",
        "GPU 0: NVIDIA L4 (UUID: GPU-1)\n8.0\n",
        "# ours\nl4; a100\n",
    ] {
        let (_, report) = json(["gpus", "--gpus-from", &scratch.file("list", text)]);
        assert_eq!(
            each(&report["gpus"], "architecture"),
            ["sm_89", "sm_80"],
            "{text}"
        );
    }
    let run = kernfit(["gpus", "--gpus-from", &scratch.file("list", "L4\nH1000\n")]);
    assert!(
        run.status == 2 && run.stderr.contains("list: line 2: unknown GPU `H1000`"),
        "{}",
        run.stderr
    );
}

/// Each GPU's architecture, with its `field` where it has one.
fn read(text: &str, field: &str) -> String {
    let scratch = Scratch::new();
    let run = kernfit([
        "gpus",
        "--format",
        "json",
        "--gpus-from",
        &scratch.file("fleet", text),
    ]);
    assert_eq!(run.status, 0, "{text}: {}{}", run.stderr, run.stdout);
    let gpus = &run.json()["gpus"];
    let pairs = each(gpus, "architecture")
        .into_iter()
        .zip(each(gpus, field));
    let found: Vec<_> = pairs
        .map(|(target, value)| format!("{target} {value}"))
        .collect();
    found.join(", ").replace(" null", "")
}

#[test]
fn every_format_may_follow_every_other() {
    let files = [
        "nvidia-smi.txt",
        "nvidia-smi.csv",
        "rocminfo.txt",
        "amd-smi.json",
        "sycl-ls.txt",
    ];
    let saved =
        files.map(|file| fs::read_to_string(repository().join("tests/fleets").join(file)).unwrap());
    let typed = [
        "B200, 580.65.06\n",
        "Agent 1\n  Name: gfx1030\n",
        "| L4 | 570 |\n",
        "node-1: A10G, 535.104.05\n",
    ]
    .map(str::to_owned);
    let alone: Vec<_> = saved
        .iter()
        .chain(&typed)
        .map(|text| (text, read(text, "driver")))
        .collect();
    for (first, first_gpus) in &alone {
        for (second, second_gpus) in alone.iter().filter(|(second, _)| second != first) {
            assert_eq!(
                read(&format!("{first}{second}"), "driver"),
                format!("{first_gpus}, {second_gpus}")
            );
        }
    }
}

#[test]
fn lists_are_read_as_people_have_them() {
    for (text, expected) in [
        ("8.0;9.0;10.0", "sm_80, sm_90, sm_100"),
        ("8.0 9.0", "sm_80, sm_90"),
        ("80,90", "sm_80, sm_90"),
        ("A100, 8.0, 9.0", "sm_80, sm_80, sm_90"),
        ("name,driver\nH100,470.82.01", "sm_90 470.82.01"),
        ("Driver;GPU;Rack\n572,16;RTX 4090;rack #3", "sm_89 572.16"),
        ("name,drv\nH100,470.82.01", "sm_90 470.82.01"),
        (
            "NAME    GPU        DRIVER\nnode-1  Tesla T4   R535",
            "sm_75 535",
        ),
        ("gpu,cuda version\nH100,12.4", "sm_90 for CUDA 12.4"),
        ("gpu,rocm\nMI300X,7.0", "gfx942 ROCm 7.0"),
        ("H100,570", "sm_90 570"),
        ("570.133.20\tH100", "sm_90 570.133.20"),
        ("RTX 4090 572.16", "sm_89 572.16"),
        ("RX 570", "gfx803"),
        (
            "NVIDIA H100 80GB HBM3, 350.25, 570.133.20",
            "sm_90 570.133.20",
        ),
        (
            "0, NVIDIA L4, GPU-0a-1b, 00000000:07:00.0, 23034 MiB, 8.9, [N/A]",
            "sm_89",
        ),
        ("NVIDIA Future X1, 12.0, 615.71.09", "sm_120 615.71.09"),
        ("H100 # training, mostly", "sm_90"),
        (
            "      8 NVIDIA H100, 570.133.20\n     80 Tesla T4",
            "sm_90 570.133.20, sm_75",
        ),
        ("8x H100\nA100 x4\n- 1080 Ti", "sm_90, sm_80, sm_61"),
        (
            "me@box:~$ pdsh nvidia-smi -L\nn1: GPU 0: Tesla T4 (UUID: GPU-1)",
            "sm_75",
        ),
        ("  Name: gfx90a\n  Name: gfx1100", "gfx90a, gfx1100"),
        (
            "[opencl:gpu:2] Intel(R) OpenCL HD Graphics, Intel(R) UHD Graphics 770 3.0 [22.43]",
            "12.2.0",
        ),
        (
            "| NVIDIA-SMI 610.57.01  KMD Version: 610.88  CUDA UMD Version: 13.3 |\n|  0  NVIDIA RTX A4000  WDDM  |",
            "sm_86 610.88",
        ),
    ] {
        assert_eq!(read(text, "driver"), expected, "{text}");
    }
}

#[test]
fn what_is_ambiguous_is_an_error_at_its_line() {
    let scratch = Scratch::new();
    for text in [
        "H100, 450.25, 572.16",
        "H100, 350.25",
        "H100, A100, 570",
        "H100, 12.4",
        "A100, 80",
        "H100, 8.0",
        "MI300X, 7.0",
        "MI300X, 6.4.1",
        "570.133.20",
        "Quadro 9000",
        "{\"cuda\": 12}",
        "{\"items\": [",
        "| NVIDIA-SMI 550.54.15   Driver Version: 550.54.15 |",
    ] {
        let run = kernfit([
            "gpus",
            "--gpus-from",
            &scratch.file("list", format!("L4\n{text}")),
        ]);
        assert!(
            run.status == 2 && run.stderr.contains("list: line 2: "),
            "{text}: {}",
            run.stderr
        );
    }
    let run = kernfit(["check", SAMPLE, "--gpu", "H100,570"]);
    assert!(
        run.status == 2 && run.stderr.contains("--driver 570"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_node_is_known_by_its_instance_type_and_its_cpu() {
    let nodes = r#"{"items": [
        {"metadata": {"labels": {"node.kubernetes.io/instance-type": "g5g.xlarge"}}},
        {"metadata": {"labels": {"node.kubernetes.io/instance-type": "m5.large"}}},
        {"metadata": {"labels": {"nvidia.com/gpu.product": "NVIDIA-A10-24Q", "kubernetes.io/arch": "amd64"}}},
        {"metadata": {"labels": {"nvidia.com/gpu.product": "NVIDIA-A10-24Q"}}, "status": {"nodeInfo": {"architecture": "arm64"}}}
    ]}"#;
    assert_eq!(
        read(nodes, "processor"),
        "sm_75 aarch64, sm_86 x86_64, sm_86 aarch64"
    );
}

/// NVIDIA's release notes pair CUDA 12.4 with driver 550.
#[test]
fn the_corner_of_nvidia_smi_names_a_driver() {
    let status = |flags: &[&str]| {
        kernfit(
            ["plan", "--targets", "compute_80", "--gpu", "H100"]
                .iter()
                .chain(flags),
        )
    };
    for driver in [["--driver-cuda", "12.4"], ["--driver", "CUDA 12.4"]] {
        assert_eq!(status(&[driver, ["--toolkit", "12.4"]].concat()).status, 0);
        assert_eq!(status(&[driver, ["--toolkit", "12.5"]].concat()).status, 1);
    }
    assert!(
        status(&["--driver", "12.4"])
            .stderr
            .contains("--driver-cuda 12.4")
    );
}

#[test]
fn a_gpu_that_cannot_be_read_is_not_dropped_in_silence() {
    let scratch = Scratch::new();
    for text in [
        "[level_zero:gpu][level_zero:0] Level-Zero, Arc B580 20.1.0 [1.6]\n[level_zero:gpu][level_zero:1] cut sho",
        r#"{"metadata": {"labels": {"amd.com/gpu.device-id": "74a1"}}, "status": {"capacity": {"nvidia.com/gpu": "1"}}}"#,
        "Agent 1\n Name: gfx942\nAgent 2\n Name:\n Device Type: GPU",
    ] {
        let (status, report) = json(["gpus", "--gpus-from", &scratch.file("saved", text)]);
        assert_eq!(
            (status, each(&report["gpus"], "name").len()),
            (3, 1),
            "{text}"
        );
    }
}

#[test]
fn a_cluster_learns_which_nodes_can_take_it() {
    let (_, report) = check(SAMPLE, "--gpus-from tests/fleets/nodes.json");
    assert_eq!(
        each(&report["results"], "verdict"),
        ["native", "fails", "native", "jit"]
    );
    assert_eq!(
        report["results"][1]["hosts"],
        serde_json::json!(["cloud-1", "cloud-2"])
    );
    assert!(
        report["findings"]
            .to_string()
            .contains("which GPU is in bare-1")
    );
}

fn with(variables: &[(&str, &str)], arguments: &[&str]) -> Value {
    let mut command = command();
    command
        .env_remove("CUDA_VISIBLE_DEVICES")
        .envs(variables.iter().copied());
    run(command.args(arguments).args(["--format", "json"])).json()
}

/// An MI210, an RX 6700 XT, an Arc A770, and Meteor Lake's integrated GPU.
pub fn sysfs(scratch: &Scratch) -> String {
    let node = |number| format!("class/kfd/kfd/topology/nodes/{number}/properties");
    let files = [
        (
            node(0),
            "cpu_cores_count 64\nsimd_count 0\ngfx_target_version 0\n",
        ),
        (
            node(2),
            "simd_count 416\ngfx_target_version 90010\ndevice_id 29711\ncapability 746365568\nunique_id 255\n",
        ),
        (
            node(10),
            "simd_count 80\ngfx_target_version 100301\ndevice_id 29663\ncapability 675521152\n",
        ),
    ];
    let mut files = members(&files.each_ref().map(|(path, text)| (path.as_str(), *text)));
    for (address, class, device) in [
        ("00:02.0", "0x030000", "0x7d55"),
        ("00:14.0", "0x0c0330", "0x7e7d"),
        ("03:00.0", "0x030000", "0x56a0"),
    ] {
        let attributes = members(&[("class", class), ("vendor", "0x8086\n"), ("device", device)]);
        files.extend(crate::making::below(
            &format!("bus/pci/devices/0000:{address}"),
            attributes,
        ));
    }
    scratch.folder("sys", &files)
}

fn architectures(report: &Value, vendor: &str) -> String {
    let gpus = report["gpus"].as_array().unwrap().iter();
    let own = gpus.filter(|gpu| gpu["vendor"] == vendor);
    own.map(|gpu| gpu["architecture"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn amd_and_intel_gpus_come_from_sysfs_as_the_variables_show_them() {
    let scratch = Scratch::new();
    let sysfs = sysfs(&scratch);
    for (variable, value, vendor, expected) in [
        ("NONE", "", "amd", "gfx90a:sramecc+ gfx1031"),
        ("HSA_XNACK", "1", "amd", "gfx90a:sramecc+:xnack+ gfx1031"),
        ("HIP_VISIBLE_DEVICES", "1", "amd", "gfx1031"),
        (
            "ROCR_VISIBLE_DEVICES",
            "GPU-00000000000000ff",
            "amd",
            "gfx90a:sramecc+",
        ),
        (
            "HSA_OVERRIDE_GFX_VERSION",
            "10.3.0",
            "amd",
            "gfx1030 gfx1030",
        ),
        (
            "HSA_OVERRIDE_GFX_VERSION_10",
            "10.3.0",
            "amd",
            "gfx90a:sramecc+ gfx1030",
        ),
        ("NONE", "", "intel", "12.55.8 12.71.4"),
        ("ZE_AFFINITY_MASK", "0", "intel", "12.55.8"),
    ] {
        let report = with(
            &[("KERNFIT_SYSFS", &sysfs), (variable, value)],
            &["gpus", "--local"],
        );
        assert_eq!(architectures(&report, vendor), expected, "{variable}");
    }
    let report = with(
        &[("KERNFIT_SYSFS", &sysfs)],
        &["check", &fixture("hip/libops.so")],
    );
    assert_eq!(each(&report["results"], "verdict"), ["native", "fails"]);
    assert_eq!(
        findings(&report),
        ["error no-code-for-gpu", "note gpu-skipped"]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn nvidia_gpus_and_their_driver_come_from_nvml() {
    let scratch = Scratch::new();
    let folder = crate::drivers::stand_in_nvml(&scratch);
    let local = |variables: &[(&str, &str)]| {
        with(
            &[&[("LD_LIBRARY_PATH", folder.as_str())], variables].concat(),
            &["gpus", "--local"],
        )
    };
    let (visible, by_address) = ("CUDA_VISIBLE_DEVICES", ("CUDA_DEVICE_ORDER", "PCI_BUS_ID"));
    assert_eq!(each(&local(&[])["gpus"], "driver"), ["570.86.15"; 2]);
    for (variables, expected) in [
        (&[(visible, "GPU-bbbb")][..], "sm_100"),
        (&[(visible, "1,7,0"), by_address], "sm_100"),
        // CUDA's own order is not known, so none is left out.
        (&[(visible, "1")], "sm_75 sm_100"),
        (&[(visible, "")], ""),
    ] {
        assert_eq!(architectures(&local(variables), "nvidia"), expected);
    }
    // NVML's statuses for a card that is not permitted, and for one that is lost.
    for status in ["4", "15"] {
        let report = local(&[("NVML_FIRST_GPU", status), (visible, "1"), by_address]);
        assert_eq!(architectures(&report, "nvidia"), "sm_100");
        assert!(report["findings"].to_string().contains("GPU 0 is left out"));
    }
    assert!(
        local(&[("NVML_STATUS", "18")])["findings"]
            .to_string()
            .contains("differ in version")
    );
}

#[test]
fn with_no_gpu_it_says_how_to_name_one() {
    let run = kernfit(["check", SAMPLE]);
    assert!(
        run.status == 2 && run.stderr.contains("--gpu H100"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_spreadsheet_is_read_below_its_title_and_by_all_of_its_heading() {
    for heading in [
        "Our machines\nExported: 2025-03-01\n\nhost,gpu,count,driver",
        "H100 cluster,,,\nhost,gpu,count,driver",
        "Inventory 2025,,,\n,,,\nHost name,GPU(s),Count,Drivers",
        "Machine,GPU,,Driver\n,Model,Count,Version",
        "Host,GPU,GPU,Driver\nName,Name,Count,",
        "Host,GPU,Count,Driver\n,(model),,(version)",
        "Hardware,,,Software\nhost,gpu,count,driver",
        "Host,\"GPU\nmodel\",Count,\"NVIDIA driver\r\nversion\"",
    ] {
        let text = format!("{heading}\nn1,H100,8,535\nn2,T4,128,470\n");
        assert_eq!(read(&text, "driver"), "sm_90 535, sm_75 470", "{text}");
    }
    for (text, expected) in [
        (
            "gpu,gpu,driver\nH100,T4,535\nL4,,550",
            "sm_90 535, sm_75 535, sm_89 550",
        ),
        (
            "host,GPU 1,GPU 2\nn1,H100,T4\nn2,L4,none",
            "sm_90, sm_75, sm_89",
        ),
        ("host,gpu,count\nn1,8x H100,8\nTotal,,8", "sm_90"),
        ("model,gpu\nPowerEdge R760,L4", "sm_89"),
        ("gpu,cuda cores,driver date\nH100,16896,2025-03-01", "sm_90"),
    ] {
        assert_eq!(read(text, "driver"), expected, "{text}");
    }
}

#[test]
fn a_column_or_a_line_that_may_matter_and_is_not_read_is_named() {
    let scratch = Scratch::new();
    for (text, named) in [
        ("gpu,planned driver\nH100,535", "column `planned driver`"),
        (
            "gpu,driver,old driver\nH100,570.133.20,535.104.05",
            "column `old driver`",
        ),
        (
            "gpu,driver,gpu,driver\nH100,570,T4,470",
            "column `driver` has 470",
        ),
        ("gpu,max cuda\nH100,12.2", "column `max cuda`"),
        ("gpu,gpu2\nH100,H1000", "column `gpu2`"),
        ("gpu,model\nH100,T4", "column `model`"),
        ("gpu,gpu2,compute_cap\nNVIDIA H100,Tesla T4,9.0", "`gpu2`"),
        ("host,gpu\ngpu1,H1000\nn2,T4", "line 2: "),
        ("host,gpu\nalpha,Future\nn2,T4", "line 2: "),
        ("H1000\nname,driver\nT4,535", "line 1: "),
        ("Driver: 535\nhost,gpu\nn1,T4", "line 1: "),
        (
            "No devices were found\nname, driver_version\nTesla T4, 535.104.05",
            "line 1: ",
        ),
        ("host,hardware,driver\nn1,T4,535", "no column of GPUs"),
        ("Future\nT4", "line 1: "),
        ("T4\nFuture", "line 2: "),
    ] {
        let run = kernfit(["gpus", "--gpus-from", &scratch.file("fleet", text)]);
        let message = run.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            run.status == 2 && message.contains(named),
            "{text}: {message}"
        );
    }
}
