//! Reading an image from its registry. Layers are read as they arrive, and none goes to disk.

mod login;
mod reference;
mod session;

use std::io::{self, Read};

use kernfit_archive::image::{self, Descriptor, Document, Manifest};
use kernfit_scan::{Inventory, Key};
use reference::Reference;
use session::Session;
use ureq::http::StatusCode;

use crate::{
    http::{self, Download, Verified},
    options::Options,
    threads::with_waiting_threads,
};

pub(crate) const SCHEME: &str = "docker://";
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
/// The OCI distribution specification has registries take manifests up to this size.
const MOST_MANIFEST_BYTES: u64 = 4 << 20;
const MOST_INDEX_LEVELS: usize = 4;

/// `name` begins with [`SCHEME`].
pub(crate) fn read(name: &str, options: &Options) -> Inventory {
    match Reference::parse(&name[SCHEME.len()..]) {
        Ok(reference) => fetch(name, &reference, options)
            .unwrap_or_else(|error| options.not_fetched(name, error)),
        Err(error) => Inventory::unreadable(&http::without_secrets(name), error),
    }
}

fn fetch(name: &str, reference: &Reference, options: &Options) -> io::Result<Inventory> {
    let wanted = options.scan.platform.as_deref();
    let key_with = |digest: &str| {
        let mut key = Key::new(&options.scan);
        key.add(name).add(wanted.unwrap_or_default()).add(digest);
        key
    };
    // Only a name with a digest can be in the cache under its own version, since a tag may move.
    if let Some(inventory) = options.scan.recall(&key_with(&reference.version)) {
        return Ok(inventory);
    }
    let session = Session::new(options.client()?, reference)?;
    let (digest, top) = manifest(&session, &reference.version)?;
    let key = key_with(&digest);
    if let Some(inventory) = options.scan.recall(&key) {
        return Ok(inventory);
    }
    let (document, mut offered) = for_platform(&session, top, wanted)?;
    let blob = |part: &Descriptor| {
        let (path, session) = (format!("blobs/{}", part.digest), &session);
        let fetch = move |range| session.get(&path, ("range", range));
        let download = Download::new(
            fetch,
            Default::default(),
            0,
            Some(part.size),
            &options.scan.progress,
        );
        (
            Verified::new(
                download,
                Some(part.size),
                part.digest.strip_prefix("sha256:"),
            ),
            part.size,
        )
    };
    let settings = document
        .config
        .as_ref()
        .filter(|settings| settings.size <= MOST_MANIFEST_BYTES);
    let settings = settings.ok_or_else(|| {
        io::Error::other(
            "it is not a container image in the format of OCI or of Docker 1.10 and later",
        )
    })?;
    let mut json = String::new();
    let (mut configuration, _) = blob(settings);
    configuration.read_to_string(&mut json)?;
    let layers = document.layers.iter().map(|layer| layer.digest.clone());
    let chosen = Manifest::new(&json, layers.collect())
        .map_err(|error| io::Error::other(format!("its configuration is damaged: {error}")))?;
    if offered.is_empty() {
        offered.push(image::choose(std::slice::from_ref(&chosen), wanted)?.clone());
    }
    // An index may state a variant that the image itself leaves out.
    let platform = image::choose(&offered, wanted)?.platform.clone();
    let chosen = Manifest { platform, ..chosen };
    let open = |index: usize| blob(&document.layers[index]);
    let inventory = with_waiting_threads(|| {
        kernfit_scan::scan_image(name, &chosen, &offered, open, &options.scan)
    });
    options.scan.remember(&key, &inventory);
    Ok(inventory)
}

/// Follows indexes down to the manifest of one platform, and gives the platforms that they offer.
fn for_platform(
    session: &Session<'_>,
    mut document: Document,
    wanted: Option<&str>,
) -> io::Result<(Document, Vec<Manifest>)> {
    let mut offered = Vec::new();
    for _ in 0..=MOST_INDEX_LEVELS {
        let Some(first) = document.manifests.first() else {
            return Ok((document, offered));
        };
        let image = |child: &Descriptor| {
            Some(Manifest {
                platform: child.platform.clone().filter(image::Platform::is_real)?,
                layers: vec![child.digest.clone()],
                ..Manifest::default()
            })
        };
        offered = document.manifests.iter().filter_map(image).collect();
        let digest = match (&offered[..], document.manifests.len()) {
            ([], 1) => &first.digest,
            ([], _) => return Err(io::Error::other("its index names no platform")),
            _ => &image::choose(&offered, wanted)?.layers[0],
        };
        (_, document) = manifest(session, digest)?;
    }
    Err(io::Error::other(
        "the image is damaged: its lists of platforms refer to each other without end",
    ))
}

/// The index or manifest of a tag or a digest, with its digest.
fn manifest(session: &Session<'_>, version: &str) -> io::Result<(String, Document)> {
    use sha2::{Digest, Sha256};
    let response = session.get(
        &format!("manifests/{version}"),
        ("accept", MANIFEST_TYPES.to_owned()),
    )?;
    if response.status() == StatusCode::NOT_FOUND {
        return Err(io::Error::other(format!(
            "the registry has no such image, or none with the tag or digest {version}"
        )));
    }
    let response = response.successful()?;
    let stated = [Some(version), response.header("docker-content-digest")];
    let stated = stated
        .into_iter()
        .flatten()
        .find(|digest| digest.starts_with("sha256:"))
        .map(str::to_owned);
    let bytes = response.bytes(MOST_MANIFEST_BYTES)?;
    let digest = format!(
        "sha256:{}",
        kernfit_scan::hexadecimal(&Sha256::digest(&bytes))
    );
    if let Some(stated) = stated.filter(|stated| *stated != digest) {
        return Err(io::Error::other(format!(
            "its manifest does not have the digest {stated} that is stated for it"
        )));
    }
    let document: Document = serde_json::from_slice(&bytes)
        .map_err(|error| io::Error::other(format!("its manifest is damaged: {error}")))?;
    let is_sha256 = |part: &Descriptor| {
        let digits = part.digest.strip_prefix("sha256:");
        digits.is_some_and(|digits| {
            digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    };
    match document
        .manifests
        .iter()
        .chain(&document.config)
        .chain(&document.layers)
        .all(is_sha256)
    {
        true => Ok((digest, document)),
        false => Err(io::Error::other(
            "its manifest names a part by another digest than SHA-256",
        )),
    }
}
