//! How a GPU gets code from a unit. `check`, `plan`, `diff` and `slim` all ask [`route`].

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Device, Fit, Floor, Image, Kind, Target, Unit, Version, cuda_fit, floor::floors,
    jetson::Releases,
};

/// How code of this kind and target suits `device`. `toolkit` is the CUDA release that made the code,
/// which matters on Jetson.
pub fn fit(kind: Kind, target: &Target, device: &Device, toolkit: Option<Version>) -> Fit {
    if kind.is_link_input() || target.vendor() != Some(device.vendor()) {
        return Fit::No;
    }
    let releases = Releases {
        jetpack: device.jetson_cuda(),
        toolkit,
    };
    match (kind, target, device) {
        (Kind::Sass, Target::Sm(arch), Device::Nvidia { capability, .. }) => {
            cuda_fit::of_machine_code(*arch, *capability, releases)
        }
        (Kind::Ptx, Target::Compute(arch), Device::Nvidia { capability, .. }) => {
            cuda_fit::of_ptx(*arch, *capability, releases)
        }
        // Tile IR and future kinds: nothing says that they serve an older GPU than they name.
        (_, Target::Sm(arch) | Target::Compute(arch), Device::Nvidia { capability, .. })
            if arch.capability > *capability =>
        {
            Fit::No
        }
        (Kind::Hsaco, Target::Gfx(code), Device::Amd { id, .. }) => code.fit(id),
        (Kind::Zebin, Target::Intel(code), Device::Intel { ip }) => code.fit(*ip),
        (Kind::Spirv, ..) if device.is_known() => Fit::Jit,
        _ => Fit::Unsure,
    }
}

/// How a GPU gets code from a unit. The best sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    /// It loads machine code.
    Native,
    /// It compiles PTX or SPIR-V at first use.
    Jit,
    /// There may be a way, but the rules are not established.
    Unknown,
    /// There is code, but the driver or ROCm is too old for it.
    Blocked,
    /// There is no code for it.
    None,
}

impl Route {
    /// Whether the GPU is sure to get code.
    pub fn exists(self) -> bool {
        matches!(self, Self::Native | Self::Jit)
    }
}

/// What the loader would do with a unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The best way to get code.
    pub route: Route,
    /// Positions in [`Unit::candidates`] of the images that it would choose from. NVIDIA
    /// documents no order among the plain, `f` and `a` code of one capability, so those are tied.
    pub images: Vec<usize>,
    /// The floor that blocks the route or leaves it unknown; for a route that exists, its highest.
    pub floor: Option<Floor>,
}

/// Among images that fit equally well, loaders prefer the more specific.
fn specificity(target: &Target) -> u32 {
    match target {
        Target::Gfx(id) => u32::from(!id.is_generic()),
        _ => target.cuda_arch().map_or(0, |arch| arch.capability.0),
    }
}

fn route_of_image(image: &Image, unit: &Unit, device: &Device) -> (Route, Option<Floor>) {
    let route = match fit(image.kind, &image.target, device, unit.toolkit) {
        Fit::Native => Route::Native,
        Fit::Jit => Route::Jit,
        Fit::Unsure => Route::Unknown,
        Fit::No => return (Route::None, None),
    };
    let floors = floors(image, unit, device);
    let highest_with = |answer| {
        let stated = device.loader_version()?;
        floors
            .iter()
            .filter(|floor| floor.is_met_by(stated) == answer)
            .max()
            .copied()
    };
    if let Some(floor) = highest_with(Some(false)) {
        (Route::Blocked, Some(floor))
    } else if route == Route::Unknown {
        (route, None)
    } else if let Some(floor) = highest_with(None) {
        (Route::Unknown, Some(floor))
    } else {
        (route, floors.iter().max().copied())
    }
}

/// What the loader of `device` would take from `unit`.
pub fn route(unit: &Unit, device: &Device) -> Choice {
    let mut choice = Choice {
        route: Route::None,
        images: Vec::new(),
        floor: None,
    };
    let mut best = None;
    for (position, image) in unit.candidates().enumerate() {
        let (route, floor) = route_of_image(image, unit, device);
        if route == Route::None {
            continue;
        }
        // Of blocked images, the one that the smallest upgrade would free is the one to name.
        let upgrade = floor
            .filter(|_| route == Route::Blocked)
            .map(|floor| floor.version);
        let rank = (
            route,
            upgrade,
            std::cmp::Reverse(specificity(&image.target)),
        );
        if best.is_none_or(|best| rank < best) {
            best = Some(rank);
            choice = Choice {
                route,
                images: vec![position],
                floor,
            };
        } else if best == Some(rank) {
            choice.images.push(position);
            choice.floor = choice.floor.max(floor);
        }
    }
    choice
}
