//! What lies between a program and its machine's GPU: the evidence, and the one step that mends it.

use kernfit_report::{Finding, words};
use kernfit_target::{
    Vendor,
    fault::{Access, Fault, Shadow},
};

use super::subject::Words;

/// The finding for a card whose model cannot be told, or that is judged with no package.
pub fn fault_finding(vendor: Vendor, name: Option<&str>, fault: &Fault) -> Finding {
    let gpu = name.map_or(format!("the {vendor} GPU"), str::to_owned);
    let (message, fix) = sentences(vendor, &gpu, fault);
    Finding::new(kernfit_judge::rule_of(fault), message, fix)
}

pub(super) fn words(vendor: Vendor, gpu: &str, fault: &Fault) -> Words {
    let (message, fix) = sentences(vendor, gpu, fault);
    Words::new(message, fix)
}

fn sentences(vendor: Vendor, gpu: &str, fault: &Fault) -> (String, String) {
    let own_driver = match vendor {
        Vendor::Nvidia => "NVIDIA's driver",
        Vendor::Amd => "the amdgpu driver",
        Vendor::Intel => "the i915 or xe driver",
    };
    let (evidence, fix) = match fault {
        Fault::NoDriver { is_installed: true } => (
            "the driver's libraries are installed, and its kernel module is not loaded".to_owned(),
            "Run `sudo modprobe nvidia`. If the module is not found, install the headers of the running kernel and the driver again. If its key is rejected, enrol that for Secure Boot.".to_owned(),
        ),
        Fault::NoDriver { .. } => (
            "it is on the PCI bus, and no kernel driver has it".to_owned(),
            match vendor {
                Vendor::Nvidia => "Install your distribution's package of NVIDIA's driver, and restart.".to_owned(),
                _ => format!("Load {own_driver} with modprobe. If that has no effect, take `nomodeset` and any blacklist of it out of the kernel's command line and /etc/modprobe.d, or install a kernel that knows this GPU."),
            },
        ),
        Fault::OtherDriver(other) if other.contains("vfio") || other == "pci-stub" => (
            format!("the kernel has set it aside for a virtual machine, with {other}"),
            format!("Run the program in that machine, or take the card's id out of the settings of {other} and restart."),
        ),
        Fault::OtherDriver(other) => (
            format!("the kernel drives it with {other}, which offers no {}", vendor.platform()),
            format!("Install {own_driver}, put `blacklist {other}` into a file in /etc/modprobe.d, and restart."),
        ),
        Fault::WrongModule { is_open: false } => (
            "the loaded kernel module is the closed kind, and GPUs from Blackwell on need the open one".to_owned(),
            "Install the open kind of the same driver, whose package has `open` in its name, and restart.".to_owned(),
        ),
        Fault::WrongModule { is_open: true } => (
            "the loaded kernel module is the open kind, which drives no GPU before Turing".to_owned(),
            "Install the closed kind of a driver that supports this GPU, and restart.".to_owned(),
        ),
        Fault::Mismatch(versions) => (
            match versions {
                Some((module, library)) => format!("the loaded kernel module is of driver {module}, and the library is of {library}"),
                None => "the loaded kernel module and the driver's libraries differ in version".to_owned(),
            },
            "Restart the machine, which loads the module of the driver that is installed now.".to_owned(),
        ),
        Fault::NotInContainer => (
            "the machine has it, and this container was started without its device nodes".to_owned(),
            match vendor {
                Vendor::Nvidia => "Start the container with `--gpus all`, which needs NVIDIA's container toolkit on the machine. In Kubernetes, ask for `nvidia.com/gpu`; with Apptainer, add `--nv`.",
                Vendor::Amd => "Start the container with `--device /dev/kfd --device /dev/dri`. In Kubernetes, ask for `amd.com/gpu`.",
                Vendor::Intel => "Start the container with `--device /dev/dri`.",
            }
            .to_owned(),
        ),
        Fault::Node { path, access, in_container } => node(path, access, *in_container),
        Fault::NoLibrary { in_container } => (
            "the kernel's driver works, and the loader finds no libcuda.so.1".to_owned(),
            match in_container {
                true => "Start the container with `-e NVIDIA_DRIVER_CAPABILITIES=compute,utility`. Where the driver is mounted at /usr/local/nvidia, put its lib64 on LD_LIBRARY_PATH.",
                false => "Install the driver's library for computing: libnvidia-compute on Ubuntu, libcuda1 on Debian, nvidia-driver-cuda on Fedora.",
            }
            .to_owned(),
        ),
        Fault::Hidden(setting) => (
            format!("{setting} hides every {vendor} GPU"),
            format!("Unset {}. In a batch job, ask the scheduler for a GPU.", setting.split('=').next().unwrap_or_default()),
        ),
        Fault::Silent(cause) => (cause.clone(), "See what `sudo dmesg` says of the driver. A restart cures a GPU that has stopped answering.".to_owned()),
        Fault::Shadowed(path, shadow) => return shadowed(gpu, path, shadow),
    };
    (format!("No program here can use {gpu}: {evidence}."), fix)
}

fn node(path: &str, access: &Access, in_container: bool) -> (String, String) {
    let is_nvidias = path.contains("nvidia");
    match access {
        Access::Missing | Access::Open => (
            format!("the device node {path} is missing"),
            match (is_nvidias, in_container) {
                (true, true) => "Run `sudo nvidia-modprobe -u -c 0` on the machine, and start the container again.",
                (true, false) => "Run `sudo nvidia-modprobe -u -c 0`, which makes the nodes. Install that program if it is missing.",
                (false, _) => "See what `sudo dmesg` says of the driver, which makes that node when it starts.",
            }
            .to_owned(),
        ),
        Access::Denied(group) => (
            format!("this user may not open {path}, which belongs to group {group}"),
            match (in_container, group) {
                (_, 0) => format!("Have an administrator give {path} a group of users, such as `render` or `video`, and join that."),
                (true, _) => format!("Start the container with `--group-add {group}`."),
                (false, _) => format!("Run `sudo usermod -a -G {group} $USER`, and log in again."),
            },
        ),
        Access::Forbidden => (
            format!("{path} is there, and this process's cgroup forbids it"),
            match in_container {
                true => "Start the container again. If it lost the GPU while it ran, a reload of systemd did that; giving it the GPU through CDI or `--device` prevents it.",
                false => "Ask the scheduler for a GPU, such as with `--gpus 1` in Slurm.",
            }
            .to_owned(),
        ),
        Access::Failing(cause) => (
            format!("opening {path} fails with \"{cause}\""),
            match path.ends_with("uvm") {
                true => "Run `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm`, or restart.",
                false => "See what `sudo dmesg` says of the driver, and restart.",
            }
            .to_owned(),
        ),
    }
}

fn shadowed(gpu: &str, path: &str, shadow: &Shadow) -> (String, String) {
    let folder = kernfit_archive::split(path).0;
    let leave_out =
        format!("{folder} out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, and run ldconfig.");
    let (what, fix) = match shadow {
        Shadow::Stub => (
            "the toolkit's stub, which is only for linking, so CUDA fails with error 34".to_owned(),
            format!("Remove the link libcuda.so.1 that leads to it. Or else take {leave_out}"),
        ),
        Shadow::Older(own) => (
            format!(
                "of driver {own}, which is older than the kernel's, so CUDA fails with error 803"
            ),
            format!("Take {leave_out}"),
        ),
        Shadow::OtherBranch(own, branches) if branches.is_empty() => (
            format!("of driver {own}, and the kernel's is another, so CUDA fails with error 803"),
            "Remove that file, or the package that brought it, and run ldconfig.".to_owned(),
        ),
        Shadow::OtherBranch(own, branches) => (
            format!(
                "of driver {own}, and works only above the branches {}, so CUDA fails with error 803",
                words::list(branches)
            ),
            format!("Install a driver of one of those branches. Or else take {leave_out}"),
        ),
        Shadow::OnGeForce(own) => (
            format!(
                "the compat library of driver {own}, which does not work on a GeForce, so CUDA fails with error 804"
            ),
            format!(
                "Install driver {} or later, or remove {folder} and run ldconfig.",
                own.version().major
            ),
        ),
        Shadow::UnderWsl => (
            "that of a driver for Linux, and under WSL only the one from Windows works".to_owned(),
            "Remove the packages of NVIDIA's driver from this Linux. The toolkit may stay."
                .to_owned(),
        ),
    };
    (
        format!("Programs would load {path} for {gpu}. That file is {what}."),
        fix,
    )
}
