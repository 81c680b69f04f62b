//! Which images of a unit stay.

use itertools::Itertools;
use kernfit_target::{
    Device, Fit, Gpu, Image, Kind, Route, Target, Unit, Vendor, Version, fit, route,
};

use crate::error::{Error, Result};

/// How [`mark`] begins.
pub(crate) const MARK: &str = "slim";
/// The compressed bundle that `--compress` writes: the one that the oldest ROCm reads.
pub(crate) const BUNDLE_VERSION: u16 = 2;

/// What to keep, and in which form.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The GPUs whose code stays.
    pub fleet: Vec<Gpu>,
    /// Also keep the newest PTX and amdgcnspirv, from which later GPUs compile their own code.
    pub keep_ptx: bool,
    /// Pack the kept code with zstd.
    pub compress: bool,
    /// Leave a fatbin container that serves no fleet GPU without entries, as nvprune does.
    pub empty_containers: bool,
}

impl Policy {
    /// The fleet's architectures, each once and in order.
    pub(crate) fn architectures(&self) -> Vec<Target> {
        let targets = self.devices().map(Device::own_target);
        targets
            .sorted_by_key(Target::display_order)
            .dedup()
            .collect()
    }

    pub(crate) fn devices(&self) -> impl Iterator<Item = &Device> {
        self.fleet.iter().map(|gpu| &gpu.device)
    }

    /// One flag per image of `unit`.
    pub(crate) fn select(&self, unit: &Unit) -> Vec<bool> {
        // No loader takes link inputs, so no route says which of them a later link will want.
        let undecided = |image: &Image| {
            image.kind.is_link_input()
                || image.target.vendor().is_none()
                || self.devices().any(|device| {
                    fit(image.kind, &image.target, device, unit.toolkit) == Fit::Unsure
                })
        };
        let mut keep: Vec<_> = unit.images.iter().map(undecided).collect();
        for device in self.devices() {
            // A driver that is too old for the best image today may be upgraded tomorrow.
            for device in [device, &upgraded(device)] {
                for position in route(unit, device).images {
                    if let Some(flag) = keep.get_mut(position) {
                        *flag = true;
                    }
                }
            }
        }
        let images = || unit.images.iter().enumerate();
        if self.keep_ptx {
            let portable = || images().filter(|(_, image)| is_portable(image));
            let newest = portable().map(|(_, image)| &image.target).max();
            for (position, image) in portable() {
                keep[position] |= Some(&image.target) == newest;
            }
        }
        let may_be_empty = self.empty_containers && unit.is_for(Vendor::Nvidia);
        if !keep.contains(&true)
            && !may_be_empty
            && let Some((smallest, _)) = images().min_by_key(|(_, image)| image.bytes)
        {
            keep[smallest] = true;
        }
        keep
    }

    /// Refuses to compress `unit` if a fleet GPU that loads it now would then not.
    pub(crate) fn allow_compression(&self, unit: &Unit) -> Result<()> {
        let mut packed = unit.clone();
        for image in &mut packed.images {
            image.needs.zstd = true;
            image.needs.compressed_bundle.get_or_insert(BUNDLE_VERSION);
        }
        for gpu in &self.fleet {
            let device = match (&gpu.device, unit.toolkit) {
                // A library runs only with the major ROCm release that it is linked to.
                (Device::Amd { id, rocm: None }, Some(linked)) => Device::Amd {
                    id: id.clone(),
                    rocm: Some(Version::new(linked.major, u32::MAX)),
                },
                (device, _) => device.clone(),
            };
            let after = route(&packed, &device);
            if let (Route::Blocked, Some(floor)) = (after.route, after.floor)
                && route(unit, &device).route != Route::Blocked
            {
                let name = &gpu.name;
                let (loader, has) = match &gpu.device {
                    Device::Nvidia { driver, cuda, .. } => match driver {
                        Some(driver) => ("driver", format!("the {name} has driver {driver}")),
                        None => (
                            "driver",
                            format!("the {name} has CUDA {}", cuda.unwrap_or_default()),
                        ),
                    },
                    Device::Amd {
                        rocm: Some(rocm), ..
                    } => ("ROCm", format!("the {name} has ROCm {rocm}")),
                    _ => {
                        let major = device.loader_version().unwrap_or_default().major;
                        ("ROCm", format!("it is linked to ROCm {major}"))
                    }
                };
                return Err(Error::Compression(format!(
                    "{} needs {loader} {} or later, and {has}",
                    floor.reason,
                    floor.number()
                )));
            }
        }
        Ok(())
    }
}

/// What the version of a slimmed wheel and the tag of a slimmed image end with: `slim.sm90.gfx942`.
pub(crate) fn mark(architectures: &[Target]) -> String {
    let mut parts = vec![MARK.to_owned()];
    for target in architectures {
        let name = target.to_string();
        let processor = name.split(':').next().unwrap_or_default();
        parts.push(processor.replace(|sign: char| !sign.is_ascii_alphanumeric(), ""));
    }
    parts.dedup();
    parts.join(".")
}

/// Whether GPUs that do not exist yet can compile it.
fn is_portable(image: &Image) -> bool {
    matches!(image.kind, Kind::Ptx | Kind::Spirv) && !image.target.is_suffixed()
}

fn upgraded(device: &Device) -> Device {
    match device {
        Device::Nvidia { capability, .. } => Device::nvidia(*capability),
        Device::Amd { id, .. } => Device::amd(id.clone()),
        Device::Intel { .. } => device.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(targets: &str, policy: &Policy) -> String {
        let targets: Vec<_> = targets.split(' ').map(Target::from_name).collect();
        let keep = policy.select(&Unit::planned(&targets, None));
        let kept = targets.iter().zip(keep).filter(|(_, keep)| *keep);
        let names: Vec<_> = kept.map(|(target, _)| target.to_string()).collect();
        names.join(" ")
    }

    fn fleet(names: &str) -> Policy {
        Policy {
            fleet: names.split(' ').map(|name| name.parse().unwrap()).collect(),
            ..Policy::default()
        }
    }

    #[test]
    fn what_stays_is_what_the_loader_would_choose() {
        for (gpus, targets, expected) in [
            ("A10", "sm_75 sm_80 sm_90 compute_80", "sm_80"),
            ("A10", "sm_80 sm_86 sm_89", "sm_86"),
            ("H100", "sm_80 sm_90 sm_90a compute_90", "sm_90 sm_90a"),
            (
                "H100",
                "sm_80 compute_75 compute_80 compute_100",
                "compute_80",
            ),
            ("sm_103", "sm_100a sm_100f sm_120", "sm_100f"),
            ("T4 H100", "sm_75 sm_80 sm_90", "sm_75 sm_90"),
            ("H100", "sm_80 sm_90 lto_80", "sm_90 lto_80"),
            (
                "gfx1101",
                "gfx1100 gfx11-generic amdgcnspirv",
                "gfx11-generic",
            ),
            (
                "gfx90a:xnack+",
                "gfx90a:xnack+ gfx90a:xnack-",
                "gfx90a:xnack+",
            ),
        ] {
            assert_eq!(kept(targets, &fleet(gpus)), expected, "{targets} on {gpus}");
        }
    }

    #[test]
    fn keep_ptx_keeps_the_newest_that_future_gpus_can_compile() {
        let policy = Policy {
            keep_ptx: true,
            ..fleet("A100")
        };
        let targets = "sm_80 compute_80 compute_90 compute_120a";
        assert_eq!(kept(targets, &policy), "sm_80 compute_90");
    }

    #[test]
    fn only_fatbin_containers_are_emptied_and_only_on_request() {
        let emptying = Policy {
            empty_containers: true,
            ..fleet("T4")
        };
        assert_eq!(kept("sm_90 sm_100", &fleet("T4")), "sm_90");
        assert_eq!(kept("sm_90 sm_100", &emptying), "");
        assert_eq!(kept("gfx90a gfx942", &emptying), "gfx90a");
    }
}
