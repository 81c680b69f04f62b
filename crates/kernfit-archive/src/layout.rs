//! Finding the images in a folder or an archive, as OCI and `docker save` lay them out.

use std::{collections::HashMap, io, path::Path};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Entry, HEAD, Link, Listing, Stream,
    error::invalid,
    image::{self, Descriptor, Document, MAX_DOCUMENT_BYTES, Manifest, or_empty},
    normalise, read_text_file,
};

/// The annotations that may name an image, the fuller one first.
const NAMES: [&str; 2] = [
    "io.containerd.image.name",
    "org.opencontainers.image.ref.name",
];

/// Finds the small JSON files of a layout by their paths.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    config: String,
    repo_tags: Option<Vec<String>>,
    #[serde(deserialize_with = "or_empty")]
    layers: Vec<String>,
}

/// Much else is called `manifest.json` too.
fn is_dockers(manifest: &str) -> bool {
    manifest.contains("\"Layers\"")
}

/// Whether `folder` is the root of a layout.
pub fn is_at(folder: &Path) -> bool {
    let dockers = folder.join("manifest.json");
    let text = || read_text_file(&dockers, MAX_DOCUMENT_BYTES >> 20);
    folder.join("oci-layout").is_file()
        || (dockers.is_file() && text().is_ok_and(|text| is_dockers(&text)))
}

/// Whether `file` begins as an index, a manifest or a configuration does.
pub fn is_json(file: &mut Stream<'_>) -> io::Result<bool> {
    let start = file.peek(HEAD)?.trim_ascii_start();
    Ok(matches!(start, [b'{' | b'[', ..]))
}

/// The [`images`] of `listing`, of which only small files at `wanted` paths are opened.
pub fn read(listing: &Listing, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<Manifest>> {
    let is_due = |entry: &Entry| entry.size <= MAX_DOCUMENT_BYTES && wanted(&entry.path);
    let json = |_: &Entry, file: &mut Stream<'_>| {
        is_json(file)?.then(|| io::read_to_string(file)).transpose()
    };
    let mut texts = HashMap::new();
    for (index, text) in listing.read_each(is_due, json) {
        let path = listing.entries[index].path.as_str();
        let named = |error: io::Error| io::Error::other(format!("{path}: {error}"));
        let text = text.and_then(|text| text).map_err(named)?;
        texts.extend(text.map(|text| (path, text)));
    }
    images(&|path| texts.get(path).map(String::as_str))
}

/// The path that has the bytes of `layer`, since `docker save` stores a repeated layer once.
pub fn stored_as<'a>(listing: &'a Listing, layer: &'a str) -> &'a str {
    let entry = listing.entries.iter().rfind(|entry| entry.path == layer);
    match entry.and_then(|entry| entry.link.as_ref()) {
        Some(Link::Symbolic(target) | Link::Hard(target)) => target,
        _ => layer,
    }
}

/// The images of a layout; none if it is not one.
pub fn images(lookup: Lookup<'_>) -> io::Result<Vec<Manifest>> {
    let is_oci = lookup("oci-layout").is_some();
    let mut found = if is_oci { indexed(lookup)? } else { Vec::new() };
    // Docker 25 leaves the index empty for an image that is saved by its id.
    if found.is_empty() && lookup("manifest.json").is_some_and(is_dockers) {
        for image in parse::<Vec<DockerManifest>>(lookup, "manifest.json")? {
            let layers = image.layers.iter().map(|path| normalise(path)).collect();
            found.push(Manifest {
                name: image.repo_tags.into_iter().flatten().next(),
                listed_at: found.len(),
                ..configured(lookup, &normalise(&image.config), layers)?
            });
        }
    }
    if found.is_empty() && is_oci {
        return Err(invalid(
            "the image is incomplete: none of the manifests that its index.json lists is there",
        ));
    }
    Ok(found)
}

/// The images that `index.json` leads to.
fn indexed(lookup: Lookup<'_>) -> io::Result<Vec<Manifest>> {
    let read = |path: &str| {
        let text = text_of(lookup, path)?.to_owned();
        parse(lookup, path).map(|document| Document { text, ..document })
    };
    let (mut found, mut listed_at) = (Vec::new(), 0);
    let visit = |document: &Document, trail: &[Descriptor]| {
        listed_at += usize::from(trail.len() == 1);
        if let Some(config) = &document.config {
            let layers = document.layers.iter().map(path_of).collect();
            let image = configured(lookup, &path_of(config), layers)?;
            // Every tag lists its image again.
            let is_repeated = |earlier: &Manifest| {
                (&earlier.layers, &earlier.platform, &earlier.variables)
                    == (&image.layers, &image.platform, &image.variables)
            };
            if image.platform.is_real() && !found.iter().any(is_repeated) {
                found.push(Manifest {
                    name: trail.iter().rev().find_map(name_of).cloned(),
                    text: Some(document.text.clone()),
                    listed_at,
                    ..image
                });
            }
        }
        // `docker save` keeps the whole index, but only the platforms that were pulled.
        let is_there = |entry: &&Descriptor| lookup(&path_of(entry)).is_some();
        let entries = document.manifests.iter().filter(is_there);
        Ok(entries.cloned().collect())
    };
    image::walk(read("index.json")?, |entry| read(&path_of(entry)), visit)?;
    Ok(found)
}

fn path_of(part: &Descriptor) -> String {
    normalise(&format!("blobs/{}", part.digest.replacen(':', "/", 1)))
}

fn name_of(entry: &Descriptor) -> Option<&String> {
    NAMES.iter().find_map(|key| entry.annotations.get(*key))
}

/// The image whose configuration is at `path`.
fn configured(lookup: Lookup<'_>, path: &str, layers: Vec<String>) -> io::Result<Manifest> {
    Manifest::new(text_of(lookup, path)?, layers).map_err(|error| damaged(path, &error))
}

fn text_of<'a>(lookup: Lookup<'a>, path: &str) -> io::Result<&'a str> {
    lookup(path).ok_or_else(|| invalid(format!("the image lacks {path}")))
}

fn damaged(path: &str, error: &serde_json::Error) -> io::Error {
    invalid(format!("the image's {path} is damaged: {error}"))
}

fn parse<T: DeserializeOwned>(lookup: Lookup<'_>, path: &str) -> io::Result<T> {
    serde_json::from_str(text_of(lookup, path)?).map_err(|error| damaged(path, &error))
}
