//! The rules about `libcuda`, on NVIDIA's real compat library and stub.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::{
    making::{Scratch, findings},
    support::{command, run},
    tools::{output, root},
};

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn the_real_stub_and_compat_library_are_told_from_their_bytes() {
    let scratch = Scratch::new();
    for (name, text) in [
        ("vendor", "0x10de"),
        ("device", "0x20b0"),
        ("class", "0x030200"),
    ] {
        scratch.file(&format!("sys/bus/pci/devices/0000:01:00.0/{name}"), text);
    }
    symlink(
        "nvidia",
        scratch.path("sys/bus/pci/devices/0000:01:00.0/driver"),
    )
    .unwrap();
    let stub = fs::read(root().join("cu129/targets/x86_64-linux/lib/stubs/libcuda.so")).unwrap();
    let stub = scratch.file("elsewhere/libcuda.so.1", stub);
    let initialise = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cuInit(0))";
    assert_eq!(
        output(Command::new("python3").args(["-c", initialise, &stub])),
        "34\n"
    );
    let compat = root().join("compat/cuda-compat").display().to_string();
    // `readelf -p .note.cuda.fwd_compatibility` lists 535, 550, 560, 565, 570 and 575.
    for (folder, module, is_shadowed) in [
        (&scratch.path("elsewhere"), "570.86.15", true),
        (&compat, "570.86.15", false),
        (&compat, "535.216.03", false),
        (&compat, "545.29.06", true),
        (&compat, "580.95.05", true),
    ] {
        scratch.file("sys/module/nvidia/version", module);
        let mut check = command();
        check.current_dir(scratch.path(""));
        check
            .env_remove("CUDA_VISIBLE_DEVICES")
            .env("KERNFIT_SYSFS", scratch.path("sys"))
            .env("LD_LIBRARY_PATH", folder);
        let report = run(check.args(["check", "--format", "json"])).json();
        assert_eq!(
            findings(&report),
            &["error driver-shadowed"][..usize::from(is_shadowed)],
            "{module}: {report}"
        );
    }
}
