//! The files that a container image ends up with.

use std::{
    collections::{BTreeMap, HashSet},
    io,
};

use kernfit_archive::{
    Entry, Listing, Stream,
    image::{self, MAX_DOCUMENT_BYTES, Manifest},
    layout,
};
use kernfit_model::{Input, Waste};

use crate::{
    digest::Fingerprint,
    tree::{Container, Content, Members, Node, Tree, Unread, text_at, text_of},
};

pub(crate) struct Flattened {
    pub members: Members,
    pub platform: String,
    pub other_platforms: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub waste: Option<Waste>,
    /// The files that a later layer deletes or replaces.
    pub hidden: HashSet<String>,
    /// Layers that are missing or damaged.
    pub problems: Vec<Unread>,
}

/// Whether `listing` has a file at its root that an image's layout has there.
pub(crate) fn may_be_layout(listing: &Listing) -> bool {
    let is_telling = |entry: &Entry| matches!(&*entry.path, "oci-layout" | "manifest.json");
    listing.entries.iter().any(is_telling)
}

/// The images in `listing`, if it is a layout. What is wrong with their manifests is reported when one is put together.
pub(crate) fn manifests(listing: &Listing) -> Vec<Manifest> {
    let read = may_be_layout(listing).then(|| layout::read(listing, may_be_manifest).ok());
    read.flatten().unwrap_or_default()
}

/// The layers in `listing` that the `wanted` image does not have, by the manifests alone.
pub(crate) fn of_other_images(listing: &Listing, wanted: Option<&str>) -> HashSet<String> {
    let manifests = manifests(listing);
    let mut others: HashSet<_> = manifests
        .iter()
        .flat_map(|image| image.layers.clone())
        .collect();
    let chosen = image::choose(&manifests, wanted).map_or(&[][..], |image| &image.layers);
    for layer in chosen {
        others.remove(layer);
        others.remove(layout::stored_as(listing, layer));
    }
    others
}

/// `None` if `tree` is not an image.
pub(crate) fn flatten(tree: &Tree, wanted: Option<&str>) -> io::Result<Option<Flattened>> {
    let layout = &tree.members;
    let has = |folder: &str| {
        layout
            .range(folder.to_owned()..)
            .next()
            .is_some_and(|(path, _)| path.starts_with(folder))
    };
    // A SquashFS image may also hold just an environment.
    if tree.container == Container::SquashFs
        && (has(".singularity.d/") || (has("usr/") && has("etc/")))
    {
        return Ok(Some(of_a_whole_system(layout)));
    }
    let manifests = layout::images(&|path| text_at(layout, path))?;
    if manifests.is_empty() {
        // The manifests come last, and are so small that zeros in their place pass for padding.
        let is_layer = |path: &String| {
            path.starts_with("blobs/sha256/")
                || path
                    .split_once('/')
                    .is_some_and(|(_, name)| name == "layer.tar")
        };
        if tree.container == Container::Tar && tree.damage.is_none() && layout.keys().any(is_layer)
        {
            return Err(io::Error::other(
                "it has the layers of a container image but no manifest, as a download that was not finished does",
            ));
        }
        return Ok(None);
    }
    let chosen = image::choose(&manifests, wanted)?;
    Ok(Some(lay(layout, chosen, &manifests)))
}

/// Where Apptainer and enroot keep the variables of the image that they were made from, the last word last.
pub(crate) const VARIABLE_FILES: [&str; 3] = [
    "etc/environment",
    ".singularity.d/env/10-docker2singularity.sh",
    ".singularity.d/env/90-environment.sh",
];

/// These runtimes do not read `NVIDIA_REQUIRE_CUDA`, so only the loader's variable matters.
fn of_a_whole_system(members: &Members) -> Flattened {
    let mut path = String::new();
    let lines = VARIABLE_FILES
        .iter()
        .flat_map(|file| text_at(members, file))
        .flat_map(str::lines);
    for line in lines.map(|line| line.trim().trim_start_matches("export ")) {
        if let Some(value) = line.strip_prefix("LD_LIBRARY_PATH=") {
            let value = value
                .replace("${LD_LIBRARY_PATH:-", "")
                .replace(['"', '\'', '{', '}'], "");
            path = value.replace("$LD_LIBRARY_PATH", &path);
        }
    }
    if members
        .keys()
        .any(|member| member.starts_with(".singularity.d/"))
    {
        path = format!("{path}:/{}", Input::APPTAINERS_LIBRARIES);
    }
    Flattened {
        members: members.clone(),
        platform: "linux".to_owned(),
        other_platforms: Vec::new(),
        variables: [("LD_LIBRARY_PATH".to_owned(), path)].into(),
        waste: None,
        hidden: HashSet::new(),
        problems: Vec::new(),
    }
}

/// A blob that was never filled reads as a layer without files, but for its digest.
fn is_meant_to_be_empty(zeros: usize, digest: Option<&String>) -> bool {
    let stated = digest.filter(|digest| digest.starts_with("sha256:"));
    stated.is_none_or(|stated| *stated == Fingerprint::of(&vec![0; zeros]).digest)
}

/// Lays the layers of `chosen`, which is one of `manifests`, over each other.
pub(crate) fn lay(layout: &Members, chosen: &Manifest, manifests: &[Manifest]) -> Flattened {
    let mut members = Members::new();
    let mut hidden = Vec::new();
    let mut problems = Vec::new();
    for (index, path) in chosen.layers.iter().enumerate() {
        let mut content = layout.get(path).map(|node| &*node.content);
        // `docker save` stores a repeated layer once.
        if let Some(Content::Symlink(target)) = content {
            content = layout.get(target).map(|node| &*node.content);
        }
        let digest = chosen.unpacked_digests.get(index);
        let problem = match content {
            Some(Content::Tree(layer)) => {
                hidden.extend(image::overlay(
                    &mut members,
                    layer.members.clone(),
                    &layer.folders,
                ));
                let is_whole = digest.is_some() && digest == layer.digest.as_ref();
                layer.damage.clone().filter(|_| !is_whole)
            }
            // A layer without files and without an end marker has no bytes at all.
            Some(_) if digest == Some(&Fingerprint::of(&[]).digest) => None,
            Some(Content::Unreadable(cause)) => Some(cause.clone()),
            Some(Content::EmptyTar(zeros)) if is_meant_to_be_empty(*zeros, digest) => None,
            Some(_) => Some("the layer is not a tar archive".to_owned()),
            None => Some("the image names this layer, but lacks it".to_owned()),
        };
        problems.extend(problem.map(|cause| Unread {
            path: path.clone(),
            cause,
        }));
    }
    let mut listed = HashSet::from([chosen.platform.to_string()]);
    let platforms = manifests.iter().map(|image| image.platform.to_string());
    Flattened {
        members,
        platform: chosen.platform.to_string(),
        other_platforms: platforms
            .filter(|platform| listed.insert(platform.clone()))
            .collect(),
        variables: variables_that_matter(&chosen.variables),
        hidden: hidden.iter().map(|(path, _)| path.clone()).collect(),
        waste: waste(hidden),
        problems,
    }
}

/// The other variables are left out, because an image's may hold secrets.
fn variables_that_matter(settings: &[String]) -> BTreeMap<String, String> {
    let matters = |name: &str| {
        name.starts_with("NVIDIA_REQUIRE_")
            || matches!(
                name,
                "NVIDIA_DISABLE_REQUIRE" | "CUDA_VERSION" | "LD_LIBRARY_PATH"
            )
    };
    let pairs = settings
        .iter()
        .filter_map(|setting| setting.split_once('='));
    pairs
        .filter(|(name, _)| matters(name))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

fn waste(mut hidden: Vec<(String, Node)>) -> Option<Waste> {
    hidden.retain(|(_, node)| node.size > 0);
    hidden.sort_by_key(|(_, node)| std::cmp::Reverse(node.size));
    let code = |node: &Node| {
        if let Content::Code(code) = &*node.content {
            code.gpu_bytes()
        } else {
            0
        }
    };
    (!hidden.is_empty()).then(|| Waste {
        files: hidden.len(),
        bytes: hidden
            .iter()
            .fold(0, |sum, (_, node)| sum.saturating_add(node.size)),
        gpu_bytes: hidden.iter().map(|(_, node)| code(node)).sum(),
        largest: hidden
            .iter()
            .take(3)
            .map(|(path, node)| (path.clone(), node.size))
            .collect(),
    })
}

/// The text of a member that may be an image's manifest or configuration.
pub(crate) fn manifest(path: &str, stream: &mut Stream<'_>) -> io::Result<Option<String>> {
    (may_be_manifest(path) && layout::is_json(stream)?)
        .then(|| text_of(stream, MAX_DOCUMENT_BYTES))
        .transpose()
}

/// Whether JSON at this path may be part of an image layout.
fn may_be_manifest(path: &str) -> bool {
    path == "oci-layout"
        || path.starts_with("blobs/")
        || path.starts_with("sha256:")
        || (path.ends_with(".json") && !path.contains('/'))
}
