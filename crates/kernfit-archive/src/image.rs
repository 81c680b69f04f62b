//! Container images, wherever they are stored: which layers, and what they add up to.

use std::{collections::BTreeMap, fmt, io};

use kernfit_target::processor_name;
use serde::{Deserialize, Deserializer};

use crate::{
    error::invalid,
    paths::{normalise, split},
};

/// The OCI distribution specification has registries take manifests up to this size.
pub const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
/// Indexes may name indexes, but never many levels of them.
const MAX_INDEX_DEPTH: usize = 4;
const MAX_MANIFESTS: usize = 1000;

/// The operating system and processor that an image is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Platform {
    /// Such as `linux`.
    pub os: String,
    /// As Go names it: `amd64`, `arm64`.
    pub architecture: String,
    /// The version of that architecture, such as `v8`.
    pub variant: Option<String>,
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant
            .iter()
            .try_for_each(|variant| write!(f, "/{variant}"))
    }
}

impl Platform {
    /// Whether `wanted` names it: `linux/arm64/v8`, `linux/arm64`, `arm64` or `aarch64`.
    fn is(&self, wanted: &str) -> bool {
        let wanted = wanted.trim().to_lowercase();
        // A platform that states no variant has the first one, as containerd reads it.
        let variant = match (self.variant.as_deref(), self.architecture.as_str()) {
            (None | Some(""), "arm64") => "v8",
            (None | Some(""), "amd64") => "v1",
            (variant, _) => variant.unwrap_or_default(),
        };
        let own = [&*self.os, processor_name(&self.architecture), variant];
        wanted
            .split('/')
            .all(|part| own.contains(&processor_name(part)))
    }

    /// False for an attestation, which poses as an image for no platform.
    pub fn is_real(&self) -> bool {
        !matches!(self.os.as_str(), "" | "unknown")
    }
}

/// One image: what it is for, and what it is made of.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// Its tag, where the layout states one.
    pub name: Option<String>,
    /// What it runs on.
    pub platform: Platform,
    /// The paths of the layers within the layout, lowest first.
    pub layers: Vec<String>,
    /// The digests of those layers without their compression, where the image states them.
    pub unpacked_digests: Vec<String>,
    /// What `ENV` has set, each as `NAME=value`.
    pub variables: Vec<String>,
    /// The JSON of its configuration, as it is stored.
    pub configuration: String,
    /// The JSON of its manifest, as it is stored. Docker's older archives have none.
    pub text: Option<String>,
    /// Its position in the archive's own list of images, which the entries of one index share.
    pub listed_at: usize,
}

impl Manifest {
    /// The image that has these `layers`, and the JSON `configuration`.
    pub fn new(configuration: &str, layers: Vec<String>) -> serde_json::Result<Self> {
        let stated: Configuration = serde_json::from_str(configuration)?;
        Ok(Self {
            platform: stated.platform,
            layers,
            unpacked_digests: stated.rootfs.map(|root| root.diff_ids).unwrap_or_default(),
            variables: stated.config.map(|run| run.variables).unwrap_or_default(),
            configuration: configuration.to_owned(),
            ..Self::default()
        })
    }

    /// Whether the two are of one tag, or of one index without a tag.
    pub fn is_listed_with(&self, other: &Self) -> bool {
        self.name == other.name && (self.name.is_some() || self.listed_at == other.listed_at)
    }

    /// Whether the two are forms of one image, such as its gzip and its zstd form.
    fn is_form_of(&self, other: &Self) -> bool {
        let has_same_content =
            !self.unpacked_digests.is_empty() && self.configuration == other.configuration;
        (self.is_listed_with(other) || has_same_content)
            && self.platform.os == other.platform.os
            && self.platform.architecture == other.platform.architecture
    }
}

/// Go writes an empty list as `null`.
pub(crate) fn or_empty<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// An image's configuration.
#[derive(Deserialize)]
struct Configuration {
    #[serde(flatten)]
    platform: Platform,
    config: Option<RunSettings>,
    rootfs: Option<RootFileSystem>,
}

#[derive(Deserialize)]
struct RunSettings {
    #[serde(rename = "Env", default, deserialize_with = "or_empty")]
    variables: Vec<String>,
}

#[derive(Deserialize)]
struct RootFileSystem {
    #[serde(default, deserialize_with = "or_empty")]
    diff_ids: Vec<String>,
}

/// What an index or a manifest says of a part.
#[derive(Clone, Deserialize)]
pub struct Descriptor {
    /// Such as `sha256:` and 64 hexadecimal digits.
    pub digest: String,
    /// The part's size in bytes, as it is stored.
    #[serde(default)]
    pub size: u64,
    /// What a manifest in an index is for.
    pub platform: Option<Platform>,
    #[serde(default, deserialize_with = "or_empty")]
    pub(crate) annotations: BTreeMap<String, String>,
}

/// An index or a manifest.
#[derive(Deserialize)]
pub struct Document {
    /// An index's manifests; empty in a manifest.
    #[serde(default, deserialize_with = "or_empty")]
    pub manifests: Vec<Descriptor>,
    /// A manifest's configuration.
    pub config: Option<Descriptor>,
    /// A manifest's layers, lowest first.
    #[serde(default, deserialize_with = "or_empty")]
    pub layers: Vec<Descriptor>,
    /// Its JSON, as it is stored.
    #[serde(skip)]
    pub text: String,
}

/// Goes down from `top`, depth first, and gives the document that came last. `visit` gets each with
/// the entries that led to it, and answers with those of its own entries that are to be `read`.
pub fn walk(
    top: Document,
    read: impl Fn(&Descriptor) -> io::Result<Document>,
    mut visit: impl FnMut(&Document, &[Descriptor]) -> io::Result<Vec<Descriptor>>,
) -> io::Result<Document> {
    let (mut document, mut trail, mut due) = (top, Vec::new(), Vec::new());
    for _ in 0..MAX_MANIFESTS {
        let entries = visit(&document, &trail)?.into_iter().rev();
        due.extend(entries.map(|entry| (trail.len(), entry)));
        match due.pop() {
            None => return Ok(document),
            Some((MAX_INDEX_DEPTH, _)) => break,
            Some((depth, entry)) => {
                document = read(&entry)?;
                trail.truncate(depth);
                trail.push(entry);
            }
        }
    }
    let cause = "the image is damaged: its lists of platforms refer to each other without end";
    Err(invalid(cause))
}

/// The image for `wanted`, a platform or a tag. Of several platforms it is that for linux/amd64, and
/// of several entries for one platform the first, as OCI's specification of an index says.
pub fn choose<'a>(manifests: &'a [Manifest], wanted: Option<&str>) -> io::Result<&'a Manifest> {
    let is_wanted = |manifest: &&Manifest| {
        wanted.is_none_or(|wanted| {
            manifest.platform.is(wanted) || manifest.name.as_deref() == Some(wanted)
        })
    };
    let mut matching: Vec<_> = manifests.iter().filter(is_wanted).collect();
    if (matching.iter()).any(|manifest| manifest.platform.is("linux/amd64")) {
        matching.retain(|manifest| manifest.platform.is("linux/amd64"));
    }
    if let [first, others @ ..] = &matching[..]
        && others.iter().all(|other| other.is_form_of(first))
    {
        // Only the lowest variant runs on every processor.
        let lowest = (matching.iter()).find(|manifest| manifest.platform.is("amd64/v1"));
        return Ok(lowest.unwrap_or(first));
    }
    let described = manifests.iter().map(|manifest| match &manifest.name {
        Some(name) => format!("{} ({name})", manifest.platform),
        None => manifest.platform.to_string(),
    });
    let mut described: Vec<_> = described.collect();
    if let [Manifest { platform, .. }, _, ..] = matching[..]
        && matching
            .iter()
            .all(|manifest| manifest.name.is_none() && manifest.platform == *platform)
    {
        return Err(invalid(format!(
            "it holds {} different images for {platform} and no tag for them; save one of them, or save them by their tags",
            matching.len(),
        )));
    }
    described.dedup();
    Err(invalid(format!(
        "it holds images for {}; give one platform or tag to --platform",
        described.join(", ")
    )))
}

/// What [`choose`] takes of each tag by itself. Those that have nothing for `wanted` are left out.
pub fn choose_each<'a>(manifests: &'a [Manifest], wanted: Option<&str>) -> Vec<&'a Manifest> {
    let tags = manifests.chunk_by(Manifest::is_listed_with);
    let mut chosen: Vec<&Manifest> = Vec::new();
    for image in tags.flat_map(|forms| choose(forms, wanted)) {
        // Other platforms of one image may be listed apart from it.
        let is_another_form =
            |other: &&Manifest| other.is_form_of(image) || other.platform != image.platform;
        if !chosen.iter().any(is_another_form)
            || image.name.is_some() && chosen.iter().all(|other| other.name != image.name)
        {
            chosen.push(image);
        }
    }
    chosen
}

/// Lays the files of `layer` and its `folders` over `files`, and gives back what they hid.
pub fn overlay<T>(
    files: &mut BTreeMap<String, T>,
    layer: BTreeMap<String, T>,
    folders: &[String],
) -> Vec<(String, T)> {
    let in_the_way = folders
        .iter()
        .filter_map(|folder| files.remove_entry(folder));
    let mut hidden: Vec<_> = in_the_way.collect();
    let mut added = Vec::new();
    let mut hide_below = |files: &mut BTreeMap<String, T>, folder: &str| {
        // '0' is the character after '/'.
        let below = if folder.is_empty() {
            String::new()..char::MAX.to_string()
        } else {
            format!("{folder}/")..format!("{folder}0")
        };
        hidden.extend(files.extract_if(below, |_, _| true));
    };
    let mut replaced = Vec::new();
    for (path, value) in layer {
        let (folder, name) = split(&path);
        if name == ".wh..wh..opq" {
            hide_below(files, folder);
            continue;
        }
        let covered = name.strip_prefix(".wh.").map_or_else(
            || path.clone(),
            |name| normalise(&format!("{folder}/{name}")),
        );
        hide_below(files, &covered);
        replaced.extend(files.remove_entry(&covered));
        if covered == path {
            added.push((path, value));
        }
    }
    // A whiteout acts on lower layers only, wherever it stands in its own.
    files.extend(added);
    hidden.extend(replaced);
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whiteouts_hide_lower_layers_only() {
        let layer = |paths: &[&str], number| {
            paths
                .iter()
                .map(|path| (path.to_string(), number))
                .collect::<BTreeMap<_, _>>()
        };
        let mut files = layer(
            &["a/old", "a.txt", "b/x", "b/y/z", "c/kept", "c/replaced"],
            1,
        );
        let hidden = overlay(
            &mut files,
            layer(&["a/+new", "a/.wh..wh..opq", ".wh.b", "c/replaced"], 2),
            &[],
        );
        let mut expected = layer(&["a.txt", "c/kept"], 1);
        expected.extend(layer(&["a/+new", "c/replaced"], 2));
        assert_eq!(files, expected);
        assert_eq!(
            BTreeMap::from_iter(hidden),
            layer(&["a/old", "b/x", "b/y/z", "c/replaced"], 1)
        );
    }
}
