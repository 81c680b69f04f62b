//! Which CUDA code runs on which NVIDIA GPU.

use crate::{
    Fit,
    jetson::{ORIN, Releases},
    nvidia::{Arch, Capability, THOR, THOR_BEFORE_13},
};

/// Toolkits build it, but no product or binary rule for it is published.
const UNDOCUMENTED: Capability = Capability(88);

/// How machine code for `arch` serves `gpu`.
pub(crate) fn of_machine_code(arch: Arch, gpu: Capability, releases: Releases) -> Fit {
    let code = arch.capability;
    if code == gpu {
        return Fit::Native;
    }
    if gpu.architecture().is_none() {
        return Fit::Unsure;
    }
    if !arch.admits(gpu, false) {
        return Fit::No;
    }
    if gpu == ORIN {
        return releases.server_code_on_orin();
    }
    if code == THOR_BEFORE_13 && releases.is_before_cuda_13() {
        return Fit::Native;
    }
    let outside_the_rule = |side: Capability| side.is_tegra() || side == UNDOCUMENTED;
    if outside_the_rule(gpu) || outside_the_rule(code) {
        Fit::Unsure
    } else {
        Fit::Native
    }
}

/// How PTX for `arch` serves `gpu`.
pub(crate) fn of_ptx(arch: Arch, gpu: Capability, releases: Releases) -> Fit {
    let gpu = if gpu == THOR && arch.capability == THOR_BEFORE_13 && releases.is_before_cuda_13() {
        THOR_BEFORE_13
    } else {
        gpu
    };
    let involves_old_thor = (arch.capability == THOR_BEFORE_13) != (gpu == THOR_BEFORE_13);
    if arch.capability == gpu {
        Fit::Jit
    } else if gpu.architecture().is_none() {
        Fit::Unsure
    } else if !arch.admits(gpu, true) {
        Fit::No
    } else if involves_old_thor && arch.capability > Capability(100) {
        // No single toolkit knows both names, so no vendor tool can confirm the pairing.
        Fit::Unsure
    } else {
        Fit::Jit
    }
}
