//! An image whose layers have been read, and held against their digests.

use std::{collections::BTreeMap, path::Path};

use kernfit_archive::image::{Manifest, overlay};
use kernfit_model::Inventory;
use rayon::prelude::*;

use super::{
    layer::{Extent, Kind, Layer, watched},
    origin::{Origin, Parts},
};
use crate::{
    admission,
    error::{Result, unreadable, well_formed},
    options::Options,
};

pub(crate) struct Opened {
    pub inventory: Inventory,
    pub(super) manifest: Manifest,
    /// Lowest first.
    pub(super) layers: Vec<Layer>,
    /// The files that a container sees, by name. Hard links have the same place.
    pub(super) files: BTreeMap<String, Option<Place>>,
}

/// Where a file's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// Of a layer that the image has twice, the first position.
    pub layer: usize,
    pub extent: Extent,
}

impl Opened {
    /// Reports call the image `shown`.
    pub fn open(
        input: &Path,
        origin: Origin,
        shown: &str,
        scratch: &Path,
        options: &Options,
    ) -> Result<Self> {
        let Parts {
            chosen,
            offered,
            blobs,
        } = origin.open(input, scratch, options)?;
        let scan = || {
            let open =
                |position: usize| (watched(&blobs[position], options), blobs[position].size());
            let image =
                kernfit_scan::scan_image(shown, &chosen, &offered, open, &options.scanning());
            kernfit_model::combine(vec![image])
        };
        let read = |(position, blob)| {
            let layer = Layer::read(blob, options).map_err(unreadable);
            let intact = |layer| ensure_intact(&layer, position, &chosen).map(|()| layer);
            (layer.and_then(intact)).map_err(|error| error.within(&chosen.layers[position]))
        };
        let list = || blobs.par_iter().enumerate().map(read).collect::<Vec<_>>();
        let (mut inventory, layers) = rayon::join(scan, list);
        let layers = layers.into_iter().collect::<Result<Vec<_>>>()?;
        let files = visible_files(&layers);
        admission::excuse_missing_libraries(&mut inventory, |problem| {
            let name = problem.member.as_ref();
            name.is_some_and(|name| !matches!(files.get(name), Some(Some(_))))
        });
        // A repeated layer counts each time, as it does in the manifest.
        for input in &mut inventory.inputs {
            input.bytes = layers.iter().map(|layer| layer.stored.size).sum();
        }
        Ok(Self {
            inventory,
            manifest: chosen,
            layers,
            files,
        })
    }
}

/// The output gets new digests, which would vouch for a damaged input.
fn ensure_intact(layer: &Layer, position: usize, manifest: &Manifest) -> Result<()> {
    let path = &manifest.layers[position];
    let by_path = path.starts_with("blobs/sha256/") && manifest.text.is_some();
    let stated = manifest.unpacked_digests.get(position);
    let stated = stated.filter(|digest| digest.starts_with("sha256:"));
    well_formed(
        (!by_path || *path == layer.stored.path())
            && stated.is_none_or(|digest| *digest == layer.unpacked.digest),
        "this layer does not have the digest that the image states for it",
    )
}

/// The position under which [`Place`] knows the layer at `position`.
pub(super) fn first_position(layers: &[Layer], position: usize) -> usize {
    let is_same = |layer: &Layer| layer.stored == layers[position].stored;
    layers.iter().position(is_same).unwrap_or(position)
}

/// What is not a regular file has no place.
fn visible_files(layers: &[Layer]) -> BTreeMap<String, Option<Place>> {
    let mut files = BTreeMap::new();
    for (position, layer) in layers.iter().enumerate() {
        let (mut own, mut folders) = (BTreeMap::new(), Vec::new());
        let position = first_position(layers, position);
        for member in &layer.members {
            let place = match &member.kind {
                Kind::File(extent) => Some(Place {
                    layer: position,
                    extent: *extent,
                }),
                Kind::HardLink(target) => own.get(target).or(files.get(target)).copied().flatten(),
                Kind::Other => None,
                Kind::Folder => {
                    folders.push(member.name.clone());
                    continue;
                }
            };
            own.insert(member.name.clone(), place);
        }
        overlay(&mut files, own, &folders);
    }
    files
}
