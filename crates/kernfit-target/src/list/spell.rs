//! Writing targets as each build system wants them. Every function takes only its own vendor's.
//!
//! Targets that were parsed hold letters, digits and `_.:+-` alone, so none needs escaping.

use crate::{Target, Vendor, nvidia::Arch};

/// A target that a build system's variable cannot ask for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{variable} has no way to ask for {target} alone; add {instead}, or use nvcc's flags")]
pub struct Unspellable {
    variable: &'static str,
    target: Target,
    instead: Target,
}

fn of(targets: &[Target], vendor: Vendor) -> impl Iterator<Item = &Target> {
    targets
        .iter()
        .filter(move |target| target.vendor() == Some(vendor))
}

fn joined(words: impl Iterator<Item = String>, separator: &str) -> String {
    words.collect::<Vec<_>>().join(separator)
}

/// The forms of code that a list has for one CUDA architecture.
#[derive(Clone, Copy, PartialEq)]
struct Forms {
    arch: Arch,
    machine_code: bool,
    ptx: bool,
}

/// Each CUDA architecture once.
fn cuda_forms(
    targets: &[Target],
    variable: &'static str,
    takes_ptx_alone: bool,
) -> Result<Vec<Forms>, Unspellable> {
    let mut forms = Vec::new();
    for (target, arch) in targets
        .iter()
        .filter_map(|target| Some((target, target.cuda_arch()?)))
    {
        let code = targets.contains(&Target::Sm(arch));
        if matches!(target, Target::Lto(_)) || !(code || takes_ptx_alone) {
            return Err(Unspellable {
                variable,
                target: target.clone(),
                instead: Target::Sm(arch),
            });
        }
        let form = Forms {
            arch,
            machine_code: code,
            ptx: targets.contains(&Target::Compute(arch)),
        };
        if !forms.contains(&form) {
            forms.push(form);
        }
    }
    Ok(forms)
}

fn intel_devices(targets: &[Target]) -> String {
    let names = targets.iter().filter_map(|target| match target {
        Target::Intel(ip) => Some(ip.device_name()),
        _ => None,
    });
    joined(names, ",")
}

/// The variable from which PyTorch and its extensions take `vendor`'s targets.
pub fn torch_variable(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Nvidia => "TORCH_CUDA_ARCH_LIST",
        Vendor::Amd => "PYTORCH_ROCM_ARCH",
        Vendor::Intel => "TORCH_XPU_ARCH_LIST",
    }
}

/// The variable from which CMake takes `vendor`'s targets. It has none for SYCL.
pub fn cmake_variable(vendor: Vendor) -> Option<&'static str> {
    match vendor {
        Vendor::Nvidia => Some("CMAKE_CUDA_ARCHITECTURES"),
        Vendor::Amd => Some("CMAKE_HIP_ARCHITECTURES"),
        Vendor::Intel => None,
    }
}

/// `8.0;9.0+PTX`, `gfx90a;gfx942` or `pvc,bmg-g21`.
pub fn torch(targets: &[Target], vendor: Vendor) -> Result<String, Unspellable> {
    if vendor != Vendor::Nvidia {
        return cmake(targets, vendor);
    }
    let forms = cuda_forms(targets, torch_variable(vendor), false)?;
    let word = |Forms { arch, ptx, .. }| arch.dotted() + if ptx { "+PTX" } else { "" };
    Ok(joined(forms.into_iter().map(word), ";"))
}

/// `80-real;90`, `gfx90a;gfx942` or `pvc,bmg-g21`.
pub fn cmake(targets: &[Target], vendor: Vendor) -> Result<String, Unspellable> {
    let word = |Forms {
                    arch,
                    machine_code,
                    ptx,
                }| match (machine_code, ptx) {
        (true, true) => arch.to_string(),
        (true, false) => format!("{arch}-real"),
        _ => format!("{arch}-virtual"),
    };
    Ok(match vendor {
        Vendor::Nvidia => {
            let forms = cuda_forms(targets, "CMAKE_CUDA_ARCHITECTURES", true)?;
            joined(forms.into_iter().map(word), ";")
        }
        Vendor::Amd => joined(of(targets, vendor).map(Target::to_string), ";"),
        Vendor::Intel => intel_devices(targets),
    })
}

/// The flags of nvcc, hipcc or icpx.
pub fn flags(targets: &[Target], vendor: Vendor) -> String {
    let gencode = |target: &Target| {
        let arch = target.cuda_arch()?;
        Some(format!("-gencode=arch=compute_{arch},code={target}"))
    };
    match vendor {
        Vendor::Nvidia => joined(targets.iter().filter_map(gencode), " "),
        Vendor::Amd => joined(
            of(targets, vendor).map(|target| format!("--offload-arch={target}")),
            " ",
        ),
        Vendor::Intel => {
            let has_spirv = of(targets, vendor).any(|target| !matches!(target, Target::Intel(_)));
            let spirv = if has_spirv { ",spir64" } else { "" };
            match intel_devices(targets).as_str() {
                "" if has_spirv => "-fsycl-targets=spir64".to_owned(),
                "" => String::new(),
                devices => format!(
                    "-fsycl-targets=spir64_gen{spirv} -Xsycl-target-backend=spir64_gen \"-device {devices}\""
                ),
            }
        }
    }
}

/// The vendors that `targets` has any of.
pub fn vendors(targets: &[Target]) -> Vec<Vendor> {
    let has_some = |vendor: &Vendor| of(targets, *vendor).next().is_some();
    Vendor::ALL.into_iter().filter(has_some).collect()
}
