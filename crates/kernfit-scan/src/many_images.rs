//! Many images at once: a layer that they share is read once, and those with the same contents are kept once.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use kernfit_archive::{
    Listing, Slice, Stamp, Stream,
    image::{self, Manifest},
    layout,
};
use kernfit_model::Inventory;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::{
    cache::Key,
    layers,
    options::Options,
    packages,
    tree::{Container, Members},
    walk,
};

/// What stands for an image's name in an inventory that may be that of several.
const ANY_IMAGE: &str = "the image";

/// One image that has to be read.
pub struct Wanted {
    /// What it goes by.
    pub name: String,
    /// Its key in the cache, if it can have one.
    pub key: Option<Key>,
    /// Its own manifest.
    pub chosen: Manifest,
    /// That, and those of its other platforms.
    pub offered: Vec<Manifest>,
}

/// The distinct inventories of some images, each with the names of those that have it.
pub struct Gathering<'a> {
    options: &'a Options,
    /// By the digest of each.
    distinct: Mutex<BTreeMap<Vec<u8>, Inventory>>,
}

impl<'a> Gathering<'a> {
    /// One that has no image yet.
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            distinct: Mutex::default(),
        }
    }

    fn key_of_contents(&self, digest: &[u8]) -> Key {
        let mut key = Key::new(self.options);
        key.add(ANY_IMAGE).add(digest);
        key
    }

    fn add(
        &self,
        name: &str,
        digest: Vec<u8>,
        inventory: impl FnOnce() -> Option<Inventory>,
    ) -> Option<()> {
        let all = || self.distinct.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = !all().contains_key(&digest);
        let new = is_new
            .then(inventory)
            .map(|new| new.ok_or(()))
            .transpose()
            .ok()?;
        let mut all = all();
        let known = all.entry(digest).or_insert(new.unwrap_or_default());
        known.inputs.first_mut()?.images.push(name.to_owned());
        Some(())
    }

    /// Adds the image `name` if an earlier run has read it under `key`, and says whether it has.
    pub fn recall(&self, name: &str, key: &Key) -> bool {
        let recalled = || {
            let digest = self
                .options
                .cache
                .as_ref()?
                .load_bytes(key.clone().add(ANY_IMAGE))?;
            let key = self.key_of_contents(&digest);
            self.add(name, digest, || self.options.recall(&key))
        };
        recalled().is_some()
    }

    fn lay_each(&self, images: &[Wanted], layers: &Members) {
        images.par_iter().for_each(|image| {
            let flattened = layers::lay(layers, &image.chosen, &image.offered);
            let inventory = packages::attribute_image(ANY_IMAGE, 0, flattened, self.options);
            let contents = (
                crate::cache::encoded(&inventory).ok(),
                format!("{:?}", inventory.problems),
            );
            let digest = Sha256::new_with_prefix(contents.0.unwrap_or(image.name.clone().into()))
                .chain_update(contents.1)
                .finalize()
                .to_vec();
            if let Some((cache, key)) = self.options.cache.as_ref().zip(image.key.clone().as_mut())
            {
                let _ = cache.store_bytes(key.add(ANY_IMAGE), &digest);
            }
            let key = self.key_of_contents(&digest);
            self.add(&image.name, digest, || {
                self.options.remember(&key, &inventory);
                Some(inventory)
            });
        });
    }

    /// Adds `images`. `open` gives the bytes and the size of the layer at a position of the image at a position.
    pub fn read<R: std::io::Read>(
        &self,
        images: &[Wanted],
        open: impl Fn(usize, usize) -> (R, u64) + Sync,
    ) {
        let mut places = BTreeMap::new();
        for (image, wanted) in images.iter().enumerate() {
            for (position, layer) in wanted.chosen.layers.iter().enumerate() {
                places.entry(layer).or_insert((image, position));
            }
        }
        let read = |(path, (image, position)): (&String, _)| {
            let (reader, size) = open(image, position);
            (
                path.clone(),
                walk::layer(&mut Stream::sequential(reader), size, self.options),
            )
        };
        self.lay_each(images, &places.into_iter().par_bridge().map(read).collect());
    }

    /// In the order of their first names.
    pub fn finish(self) -> Vec<Inventory> {
        if let Err(cause) = self.options.progress.ensure_running() {
            return vec![Inventory::unreadable(ANY_IMAGE, cause)];
        }
        let distinct = self
            .distinct
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let mut all = Vec::from_iter(distinct.into_values());
        all.iter_mut()
            .flat_map(|one| &mut one.inputs)
            .for_each(|input| input.images.sort());
        all.sort_by_key(|one| one.inputs.first().map(|input| input.images.clone()));
        all
    }
}

/// The images of the layout at `path`, which is a folder or a tar archive. `None` unless it has several for the wanted platform.
pub fn scan_layout(path: &Path, options: &Options) -> Option<Vec<Inventory>> {
    let now = SystemTime::now();
    let (listing, container) = match path.is_dir() {
        true if layout::is_at(path) => (Listing::folder(path, |_| false).ok()?, Container::Folder),
        false if path.is_file() => (
            Listing::tar(&Slice::open(path).ok()?).ok()??,
            Container::Tar,
        ),
        _ => return None,
    };
    let manifests = layers::manifests(&listing);
    let chosen = Some(image::choose_each(&manifests, options.platform.as_deref()))
        .filter(|all| all.len() > 1)?;
    let whole = Stamp::of(&path.metadata().ok()?);
    let key = |image: &Manifest| {
        let mut key = Key::new(options);
        key.add(&image.configuration);
        for layer in &image.layers {
            let stored = layout::stored_as(&listing, layer);
            let position = listing
                .entries
                .iter()
                .position(|entry| entry.path == stored)?;
            let stamp = Some(listing.stamp(position).unwrap_or(&whole))
                .filter(|stamp| stamp.is_settled(now))?;
            key.add(layer)
                .add(stamp.numbers().map(u64::to_le_bytes).as_flattened());
        }
        Some(key)
    };
    let gathering = Gathering::new(options);
    let unread = |image: &&Manifest| {
        let tag = image
            .name
            .clone()
            .unwrap_or(format!("#{}", image.listed_at));
        let (name, key) = (format!("{}:{tag}", path.display()), key(image));
        let is_known = key.as_ref().is_some_and(|key| gathering.recall(&name, key));
        let offered = manifests.iter().filter(|other| other.is_listed_with(image));
        (!is_known).then(|| Wanted {
            name,
            key,
            chosen: (*image).clone(),
            offered: offered.cloned().collect(),
        })
    };
    let images: Vec<_> = chosen.par_iter().filter_map(unread).collect();
    let layers = images.iter().flat_map(|image| &image.chosen.layers);
    let needed: HashSet<_> = layers
        .flat_map(|layer| [layer, layout::stored_as(&listing, layer)])
        .collect();
    gathering.lay_each(
        &images,
        &walk::layers(container, &listing, &needed, options),
    );
    Some(gathering.finish())
}
