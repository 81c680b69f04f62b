//! The files that a container image ends up with.

use std::{collections::BTreeMap, io};

use kernfit_archive::image;

use crate::{
    Waste,
    package::gpu_bytes,
    walk::{Content, Members, Node, text_at},
};

pub(crate) struct Flattened {
    pub members: Members,
    pub platform: String,
    pub other_platforms: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub waste: Option<Waste>,
    /// Layers that are missing or damaged, with the cause.
    pub problems: Vec<(String, String)>,
}

/// `None` if `layout` is not an image.
pub(crate) fn flatten(layout: &Members, wanted: Option<&str>) -> io::Result<Option<Flattened>> {
    let manifests = image::manifests(&|path| text_at(layout, path))?;
    if manifests.is_empty() {
        return Ok(None);
    }
    let chosen = image::choose(&manifests, wanted)?;
    let mut members = Members::new();
    let mut hidden = Vec::new();
    let mut problems = Vec::new();
    for path in &chosen.layers {
        let mut content = layout.get(path).map(|node| &*node.content);
        // `docker save` stores a repeated layer once.
        if let Some(Content::Symlink(target)) = content {
            content = layout.get(target).map(|node| &*node.content);
        }
        let problem = match content {
            Some(Content::Tree(layer)) => {
                hidden.extend(image::overlay(&mut members, layer.members.clone()));
                layer.damage.clone()
            }
            Some(Content::Unreadable(cause)) => Some(cause.clone()),
            Some(Content::EmptyTar) => None,
            Some(_) => Some("the layer is not a tar archive".to_owned()),
            None => Some("the image names this layer, but lacks it".to_owned()),
        };
        problems.extend(problem.map(|cause| (path.clone(), cause)));
    }
    let others = manifests
        .iter()
        .filter(|manifest| manifest.platform != chosen.platform);
    Ok(Some(Flattened {
        members,
        platform: chosen.platform.to_string(),
        other_platforms: others
            .map(|manifest| manifest.platform.to_string())
            .collect(),
        variables: variables_that_matter(&chosen.variables),
        waste: waste(hidden),
        problems,
    }))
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
            gpu_bytes(code)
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
