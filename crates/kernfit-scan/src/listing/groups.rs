//! Units as a saved inventory has them, with equal ones counted together.

use std::{collections::HashMap, sync::Arc};

use kernfit_target::{Image, Kind, Needs, Origin, Placement, Target, Unit, Version, batch::Batch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kernels::shape;

/// Template names run to kilobytes, and a saved inventory should be small enough to commit.
const LONGEST_SAMPLE: usize = 120;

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
    /// What they share with the units that they were compiled with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Arc<Batch>>,
    /// The code that each has, by target.
    pub images: Vec<ImageGroup>,
    /// The names of a few of their kernels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<String>,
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
    pub(super) fn of(unit: &Unit) -> Self {
        let image = |(position, image): (usize, &Image)| ImageGroup {
            kind: image.kind,
            target: image.target.clone(),
            bytes: image.bytes,
            needs: image.needs,
            borrowed: position >= unit.images.len(),
        };
        let families = unit
            .samples
            .iter()
            .map(|name| kernfit_code::names::family(&kernfit_code::names::demangle(name)));
        let mut samples: Vec<_> = families
            .filter(|name| name.len() <= LONGEST_SAMPLE)
            .collect();
        samples.dedup();
        let images = unit.candidates().enumerate().map(image).collect();
        Self {
            count: 1,
            placement: unit.placement,
            has_kernels: unit.has_kernels,
            toolkit: unit.toolkit,
            origin: unit.origin,
            batch: unit.batch.clone(),
            images,
            samples,
        }
    }

    /// The first unit takes all the bytes.
    pub(super) fn units(&self) -> impl Iterator<Item = Unit> {
        (0..self.count).map(|nth| {
            let images = |borrowed| {
                let images = self
                    .images
                    .iter()
                    .filter(|image| image.borrowed == borrowed);
                let bytes = |image: &ImageGroup| if nth == 0 { image.bytes } else { 0 };
                images
                    .map(|image| Image {
                        needs: image.needs,
                        ..Image::new(image.kind, image.target.clone(), bytes(image))
                    })
                    .collect()
            };
            Unit {
                placement: self.placement,
                borrowed: images(true),
                samples: self
                    .samples
                    .iter()
                    .filter(|_| nth == 0)
                    .map(|name| name.as_str().into())
                    .collect(),
                has_kernels: self.has_kernels,
                toolkit: self.toolkit,
                origin: self.origin,
                batch: self.batch.clone(),
                ..Unit::new(images(false))
            }
        })
    }
}

pub(super) fn group(units: &[Unit]) -> Vec<UnitGroup> {
    let mut groups: Vec<UnitGroup> = Vec::new();
    let mut positions = HashMap::new();
    for unit in units {
        let position = *positions.entry(shape(unit)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => {
                group.count += 1;
                group
                    .images
                    .iter_mut()
                    .zip(&unit.images)
                    .for_each(|(sum, image)| sum.bytes = sum.bytes.saturating_add(image.bytes));
            }
            None => groups.push(UnitGroup::of(unit)),
        }
    }
    groups
}
