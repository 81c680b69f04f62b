//! Units as a saved inventory has them, with equal ones counted together.

use std::{collections::BTreeMap, sync::Arc};

use kernfit_target::{Batch, Image, Kind, Needs, Origin, Placement, Target, Unit, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Units that no rule can tell apart.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnitGroup {
    /// How many they are.
    pub count: usize,
    /// How they get to the GPU.
    pub placement: Placement,
    /// Whether they were seen to hold kernels.
    pub has_kernels: bool,
    /// The CUDA release that made them, or the major ROCm release that their file is linked to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toolkit: Option<Version>,
    /// What they were before they were slimmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// What they share with the units that they were compiled with. It is read back only where they
    /// have no `kernel_names` to work it out from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Arc<Batch>>,
    /// The code that each has, by target.
    pub images: Vec<ImageGroup>,
    /// The names of a few of their kernels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Arc<str>>,
    /// The beginnings of one unit's mangled kernel names, parted by spaces, with how many units have just those.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kernel_names: BTreeMap<Arc<str>, usize>,
}

/// The code for one target in all units of a group.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ImageGroup {
    /// The form of the code.
    pub kind: Kind,
    /// What it is compiled for.
    pub target: Target,
    /// In all units of the group.
    pub bytes: u64,
    /// What its encoding asks of the driver or runtime.
    #[serde(flatten)]
    pub needs: Needs,
    /// Whether the image lies elsewhere: in a kpack archive, or among other SYCL images.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub borrowed: bool,
}

impl UnitGroup {
    /// That of `unit`, with its samples as they are.
    pub fn of(unit: &Unit) -> Self {
        let image = |(position, image): (usize, &Image)| ImageGroup {
            kind: image.kind,
            target: image.target.clone(),
            bytes: image.bytes,
            needs: image.needs,
            borrowed: position >= unit.images.len(),
        };
        let images = unit.candidates().enumerate().map(image).collect();
        Self {
            count: unit.count,
            placement: unit.placement,
            has_kernels: unit.has_kernels,
            toolkit: unit.toolkit,
            origin: unit.origin,
            batch: unit.batch.clone(),
            images,
            samples: unit.samples.clone(),
            kernel_names: unit.names.iter().cloned().collect(),
        }
    }

    pub(crate) fn unit(&self) -> Unit {
        // That PTX serves another unit than its own is the judge's opinion.
        let images = |borrowed: bool| {
            let all = self
                .images
                .iter()
                .filter(|image| image.borrowed == borrowed);
            let facts = all.filter(|image| !borrowed || image.kind != Kind::Ptx);
            let image = |image: &ImageGroup| Image {
                needs: image.needs,
                ..Image::new(image.kind, image.target.clone(), image.bytes)
            };
            facts.map(image).collect()
        };
        Unit {
            placement: self.placement,
            count: self.count,
            borrowed: images(true),
            samples: self.samples.clone(),
            names: self.kernel_names.clone().into_iter().collect(),
            has_kernels: self.has_kernels,
            toolkit: self.toolkit,
            origin: self.origin,
            batch: self.batch.clone().filter(|_| self.kernel_names.is_empty()),
            ..Unit::new(images(false))
        }
    }
}
