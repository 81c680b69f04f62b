//! The JSON that describes a slimmed image: OCI's documents, and the list that `docker load` reads.

use itertools::Itertools;
use kernfit_scan::digest::Fingerprint;
use kernfit_target::Target;
use serde_json::{Value, json};
use tempfile::TempPath;

use super::{compress::Codec, opened::Opened};
use crate::{
    error::{Result, unreadable},
    policy::{MARK, mark},
};

const OCI: &str = "application/vnd.oci.image";
/// The most that the OCI distribution specification allows.
const LONGEST_TAG: usize = 128;

/// A layer of the output.
pub(super) struct Written {
    pub codec: Codec,
    pub stored: Fingerprint,
    pub unpacked: Fingerprint,
    /// `None` if it is the input's layer.
    pub file: Option<TempPath>,
}

pub(super) struct Documents {
    /// Each with its path in the layout.
    pub files: [(String, String); 5],
    /// The digest of the manifest, by which a registry knows the image.
    pub digest: String,
    pub name: Option<String>,
}

/// How the output is named.
struct Naming {
    /// With its registry. `None` for a name that only means something within its layout.
    repository: Option<String>,
    tag: String,
}

impl Naming {
    /// `docker load` would take the tag away from the input, so a `fleet` gives it a mark.
    fn new(old: Option<&str>, fleet: Option<&[Target]>) -> Self {
        let old = old.unwrap_or("latest");
        let full = kernfit_remote::full_image_name(old).filter(|_| old.contains([':', '/']));
        let Some((repository, version)) = full else {
            return Self {
                repository: None,
                tag: old.to_owned(),
            };
        };
        // A name with a digest has no tag.
        let own = Some(&*version).filter(|version| !version.contains(':'));
        let tag = match (own, fleet.map(mark)) {
            (Some(own), Some(mark)) => {
                let earlier = format!("-{MARK}.");
                let own = own.split(&earlier).next().unwrap_or(own);
                let room = LONGEST_TAG.saturating_sub(mark.len() + 1).max(1);
                format!("{}-{mark}", &own[..own.floor_char_boundary(room)])
            }
            (None, Some(mark)) => mark,
            (own, None) => own.unwrap_or(MARK).to_owned(),
        };
        Self {
            repository: Some(repository),
            tag: tag[..tag.floor_char_boundary(LONGEST_TAG)].to_owned(),
        }
    }

    fn full(&self) -> Option<String> {
        Some(format!("{}:{}", self.repository.as_ref()?, self.tag))
    }
}

fn descriptor(kind: &str, part: &Fingerprint) -> Value {
    json!({"mediaType": format!("{OCI}.{kind}"), "digest": part.digest, "size": part.size})
}

fn parse_object(text: &str) -> Result<Value> {
    let fields = serde_json::from_str(text).map_err(unreadable)?;
    Ok(Value::Object(fields))
}

/// The documents for `input` with these `layers`. If no layer has changed, they stay as they are
/// as far as OCI's forms allow, and so does the image's id.
pub(super) fn of(input: &Opened, layers: &[Written], fleet: &[Target]) -> Result<Documents> {
    let old = &input.manifest;
    let has_changed =
        (input.layers.iter().zip(layers)).any(|(old, new)| old.unpacked != new.unpacked);
    let mut configuration = old.configuration.clone();
    if has_changed {
        let mut fields = parse_object(&configuration)?;
        let digests: Vec<_> = layers.iter().map(|layer| &layer.unpacked.digest).collect();
        fields["rootfs"] = json!({"type": "layers", "diff_ids": digests});
        configuration = fields.to_string();
    }
    let configuration_print = Fingerprint::of(configuration.as_bytes());

    let old_manifest = parse_object(old.text.as_deref().unwrap_or("{}"))?;
    let mut manifest = manifest(&old_manifest, &configuration_print, layers);
    if has_changed {
        let digest_of = |text: &str| Fingerprint::of(text.as_bytes()).digest;
        let (old_digest, id) = (
            old.text.as_deref().map(digest_of),
            digest_of(&old.configuration),
        );
        let name = old.name.as_deref().filter(|name| name.contains([':', '/']));
        let name = name.and_then(|name| name.split('@').next());
        let source: Vec<_> = name.into_iter().chain(old_digest.as_deref()).collect();
        let annotations = &mut manifest["annotations"];
        if !annotations.is_object() {
            *annotations = json!({});
        }
        annotations["kernfit.slim.source"] = match source.is_empty() {
            true => id.clone().into(),
            false => source.join("@").into(),
        };
        annotations["kernfit.slim.source-id"] = id.into();
        annotations["kernfit.slim.fleet"] = fleet.iter().join(",").into();
    }
    let manifest = match &old.text {
        Some(text) if manifest == old_manifest => text.clone(),
        _ => manifest.to_string(),
    };
    let manifest_print = Fingerprint::of(manifest.as_bytes());

    let naming = Naming::new(old.name.as_deref(), has_changed.then_some(fleet));
    let for_docker = json!([{
        "Config": configuration_print.path(),
        "RepoTags": Vec::from_iter(naming.full()),
        "Layers": layers.iter().map(|layer| layer.stored.path()).collect::<Vec<_>>(),
    }]);
    let layout = json!({"imageLayoutVersion": "1.0.0"});
    let index = index(input, &manifest_print, &naming);
    Ok(Documents {
        files: [
            ("oci-layout".to_owned(), layout.to_string()),
            ("index.json".to_owned(), index.to_string()),
            ("manifest.json".to_owned(), for_docker.to_string()),
            (manifest_print.path(), manifest),
            (configuration_print.path(), configuration),
        ],
        digest: manifest_print.digest,
        name: naming.full(),
    })
}

/// Always in OCI's media types, since Docker's older ones have no annotations.
fn manifest(old: &Value, configuration: &Fingerprint, layers: &[Written]) -> Value {
    // What else a descriptor says, such as where a lazy puller finds its index, is about its bytes.
    let describe = |kind: &str, part: &Fingerprint, old: &Value| {
        let mut new = descriptor(kind, part);
        if old["digest"] == new["digest"] && old["annotations"].is_object() {
            new["annotations"] = old["annotations"].clone();
        }
        new
    };
    let layer = |(position, layer): (usize, &Written)| {
        let kind = match layer.codec {
            Codec::Plain => "layer.v1.tar",
            Codec::Gzip => "layer.v1.tar+gzip",
            Codec::Zstd => "layer.v1.tar+zstd",
        };
        describe(kind, &layer.stored, &old["layers"][position])
    };
    let mut new = old.clone();
    new["schemaVersion"] = 2.into();
    new["config"] = describe("config.v1+json", configuration, &old["config"]);
    new["layers"] = layers.iter().enumerate().map(layer).collect();
    if new != *old || old.get("mediaType").is_some() {
        new["mediaType"] = format!("{OCI}.manifest.v1+json").into();
    }
    new
}

fn index(input: &Opened, manifest: &Fingerprint, naming: &Naming) -> Value {
    let mut entry = descriptor("manifest.v1+json", manifest);
    let platform = &input.manifest.platform;
    entry["platform"] = json!({"os": platform.os, "architecture": platform.architecture});
    if let Some(variant) = &platform.variant {
        entry["platform"]["variant"] = variant.as_str().into();
    }
    entry["annotations"] = json!({"org.opencontainers.image.ref.name": naming.tag});
    if let Some(name) = naming.full() {
        entry["annotations"]["io.containerd.image.name"] = name.into();
    }
    json!({"schemaVersion": 2, "mediaType": format!("{OCI}.index.v1+json"), "manifests": [entry]})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_gets_one_mark_and_a_name_within_a_layout_gets_none() {
        let fleet = [Target::from_name("sm_90")];
        let by_digest = format!("example.com/app@sha256:{}", "0".repeat(64));
        for (old, repository, tag) in [
            (
                Some("example.com/app:1"),
                Some("example.com/app"),
                "1-slim.sm90",
            ),
            (
                Some("example.com/app:1-slim"),
                Some("example.com/app"),
                "1-slim-slim.sm90",
            ),
            (
                Some("example.com/app:1-slim.sm80.sm90"),
                Some("example.com/app"),
                "1-slim.sm90",
            ),
            (Some(&*by_digest), Some("example.com/app"), "slim.sm90"),
            (Some("v2"), None, "v2"),
            (None, None, "latest"),
        ] {
            let naming = Naming::new(old, Some(&fleet));
            assert_eq!(
                (naming.repository.as_deref(), &*naming.tag),
                (repository, tag)
            );
        }
    }
}
