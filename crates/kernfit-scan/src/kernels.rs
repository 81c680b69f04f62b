//! A file's kernels, each with the images that hold it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kernfit_model::{KernelRecord, Kernels, Shape};
use kernfit_target::{Image, Unit};

/// `unit` with only the images at `positions`, and those that could not be read.
fn narrowed(unit: &Unit, positions: &[usize]) -> Unit {
    let kept = unit
        .images
        .iter()
        .enumerate()
        .filter(|(position, image)| image.kernels.is_none() || positions.contains(position));
    let images = kept.map(|(_, image)| Image {
        needs: image.needs,
        ..Image::new(image.kind, image.target.clone(), 0)
    });
    Unit {
        placement: unit.placement,
        borrowed: unit.borrowed.clone(),
        has_kernels: true,
        toolkit: unit.toolkit,
        origin: unit.origin,
        ..Unit::new(images.collect())
    }
}

pub(crate) fn of(units: &[Unit]) -> Kernels {
    let mut records: HashMap<&Arc<str>, KernelRecord> = HashMap::new();
    let mut shapes = Vec::new();
    let mut known_shapes = HashMap::new();
    for unit in units {
        let mut holders: HashMap<&Arc<str>, Vec<usize>> = HashMap::new();
        for (position, image) in unit.images.iter().enumerate() {
            let all: u128 = image
                .kernels
                .iter()
                .flatten()
                .map(|kernel| u128::from(kernel.bytes))
                .sum();
            for kernel in image.kernels.iter().flatten() {
                let record = records.entry(&kernel.mangled).or_default();
                record.bytes = record.bytes.saturating_add(kernel.bytes);
                record.stored_bytes += (u128::from(image.bytes) * u128::from(kernel.bytes))
                    .checked_div(all)
                    .unwrap_or(0) as u64;
                holders.entry(&kernel.mangled).or_default().push(position);
            }
        }
        let mut by_images: BTreeMap<Vec<usize>, Vec<&Arc<str>>> = BTreeMap::new();
        holders
            .into_iter()
            .for_each(|(name, positions)| by_images.entry(positions).or_default().push(name));
        for (positions, names) in by_images {
            let narrow = narrowed(unit, &positions);
            let index = *known_shapes.entry(Shape::of(&narrow)).or_insert_with(|| {
                shapes.push(narrow);
                shapes.len() - 1
            });
            for name in names {
                let record = records.entry(name).or_default();
                record.copies += 1;
                if !record.shapes.contains(&index) {
                    record.shapes.push(index);
                }
            }
        }
    }
    let mut records: Vec<_> = records
        .into_iter()
        .map(|(name, record)| KernelRecord {
            mangled: Arc::clone(name),
            ..record
        })
        .collect();
    records.sort_by(|first, second| first.mangled.cmp(&second.mangled));
    Kernels { records, shapes }
}
