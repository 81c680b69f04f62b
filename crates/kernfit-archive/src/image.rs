//! Container images as `docker save` and OCI lay them out: which layers, and what they add up to.

use std::{collections::BTreeMap, fmt, io};

use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use crate::{
    error::invalid,
    paths::{normalise, split},
};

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
        let wanted = wanted
            .trim()
            .to_lowercase()
            .replace("x86_64", "amd64")
            .replace("aarch64", "arm64");
        // A platform that states no variant has the first one, as containerd reads it.
        let variant = match (self.variant.as_deref(), self.architecture.as_str()) {
            (None | Some(""), "arm64") => "v8",
            (None | Some(""), "amd64") => "v1",
            (variant, _) => variant.unwrap_or_default(),
        };
        let own = [&*self.os, &self.architecture, variant];
        wanted.split('/').all(|part| own.contains(&part))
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
        let Configuration {
            platform,
            config,
            rootfs,
        } = serde_json::from_str(configuration)?;
        Ok(Self {
            name: None,
            platform,
            layers,
            unpacked_digests: rootfs.map(|root| root.diff_ids).unwrap_or_default(),
            variables: config.map(|run| run.variables).unwrap_or_default(),
            configuration: configuration.to_owned(),
            text: None,
            listed_at: 0,
        })
    }

    /// Whether the two are forms of one image, such as its gzip and its zstd form.
    fn is_form_of(&self, other: &Self) -> bool {
        let is_one_index =
            self.name == other.name && (self.name.is_some() || self.listed_at == other.listed_at);
        let has_same_content =
            !self.unpacked_digests.is_empty() && self.configuration == other.configuration;
        (is_one_index || has_same_content)
            && self.platform.os == other.platform.os
            && self.platform.architecture == other.platform.architecture
    }

    fn in_layout(lookup: Lookup<'_>, path: &str, layers: Vec<String>) -> io::Result<Self> {
        Self::new(text_of(lookup, path)?, layers).map_err(|error| damaged(path, &error))
    }
}

/// Go writes an empty list as `null`.
fn or_empty<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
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

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    config: String,
    repo_tags: Option<Vec<String>>,
    #[serde(deserialize_with = "or_empty")]
    layers: Vec<String>,
}

/// What an index or a manifest says of a part.
#[derive(Deserialize)]
pub struct Descriptor {
    /// Such as `sha256:` and 64 hexadecimal digits.
    pub digest: String,
    /// The part's size in bytes, as it is stored.
    #[serde(default)]
    pub size: u64,
    /// What a manifest in an index is for.
    pub platform: Option<Platform>,
    #[serde(default, deserialize_with = "or_empty")]
    annotations: BTreeMap<String, String>,
}

impl Descriptor {
    fn path(&self) -> String {
        normalise(&format!("blobs/{}", self.digest.replacen(':', "/", 1)))
    }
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

/// Finds the small JSON files of a layout by their paths.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

fn text_of<'a>(lookup: Lookup<'a>, path: &str) -> io::Result<&'a str> {
    lookup(path).ok_or_else(|| invalid(format!("the image lacks {path}")))
}

fn damaged(path: &str, error: &serde_json::Error) -> io::Error {
    invalid(format!("the image's {path} is damaged: {error}"))
}

fn parse<T: DeserializeOwned>(lookup: Lookup<'_>, path: &str) -> io::Result<T> {
    serde_json::from_str(text_of(lookup, path)?).map_err(|error| damaged(path, &error))
}

/// The images of a layout; none if it is not one.
pub fn manifests(lookup: Lookup<'_>) -> io::Result<Vec<Manifest>> {
    let mut found = Vec::new();
    if lookup("oci-layout").is_some() {
        let mut budget = MAX_MANIFESTS;
        descend(
            lookup,
            parse(lookup, "index.json")?,
            (None, None),
            0,
            &mut budget,
            &mut found,
        )?;
    }
    // Docker 25 leaves the index empty for an image that is saved by its id.
    if found.is_empty() && lookup("manifest.json").is_some_and(|text| text.contains("\"Layers\"")) {
        for image in parse::<Vec<DockerManifest>>(lookup, "manifest.json")? {
            let layers = image.layers.iter().map(|path| normalise(path)).collect();
            found.push(Manifest {
                name: image.repo_tags.into_iter().flatten().next(),
                listed_at: found.len(),
                ..Manifest::in_layout(lookup, &normalise(&image.config), layers)?
            });
        }
    }
    if found.is_empty() && lookup("oci-layout").is_some() {
        return Err(invalid(
            "the image is incomplete: none of the manifests that its index.json lists is there",
        ));
    }
    Ok(found)
}

fn descend(
    lookup: Lookup<'_>,
    document: Document,
    (name, listed_at): (Option<&String>, Option<usize>),
    depth: usize,
    budget: &mut usize,
    found: &mut Vec<Manifest>,
) -> io::Result<()> {
    *budget = budget
        .checked_sub(1)
        .filter(|_| depth <= MAX_INDEX_DEPTH)
        .ok_or_else(|| {
            invalid("the image is damaged: its lists of platforms refer to each other without end")
        })?;
    if let Some(config) = &document.config {
        let layers = document.layers.iter().map(Descriptor::path).collect();
        let image = Manifest::in_layout(lookup, &config.path(), layers)?;
        // Every tag lists its image again.
        let is_repeated = |earlier: &Manifest| {
            (&earlier.layers, &earlier.platform) == (&image.layers, &image.platform)
        };
        if image.platform.is_real() && !found.iter().any(is_repeated) {
            found.push(Manifest {
                name: name.cloned(),
                text: Some(document.text.clone()),
                listed_at: listed_at.unwrap_or_default(),
                ..image
            });
        }
    }
    // `docker save` keeps the whole index, but only the platforms that were pulled.
    for (position, child) in
        (document.manifests.iter().enumerate()).filter(|(_, child)| lookup(&child.path()).is_some())
    {
        let own_name = [
            "io.containerd.image.name",
            "org.opencontainers.image.ref.name",
        ]
        .iter()
        .find_map(|key| child.annotations.get(*key));
        descend(
            lookup,
            Document {
                text: text_of(lookup, &child.path())?.to_owned(),
                ..parse(lookup, &child.path())?
            },
            (own_name.or(name), listed_at.or(Some(position))),
            depth + 1,
            budget,
            found,
        )?;
    }
    Ok(())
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
    if matching.len() > 1
        && matching
            .iter()
            .all(|manifest| manifest.name.is_none() && manifest.platform == matching[0].platform)
    {
        return Err(invalid(format!(
            "it holds {} different images for {} and no tag for them; save one of them, or save them by their tags",
            matching.len(),
            matching[0].platform
        )));
    }
    described.dedup();
    Err(invalid(format!(
        "it holds images for {}; give one platform or tag to --platform",
        described.join(", ")
    )))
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
