//! Reading an image from its registry. Layers are read as they arrive, and none goes to disk.

mod login;
mod reference;
mod session;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    path::Path,
};

use kernfit_archive::image::{self, Descriptor, Document, MAX_DOCUMENT_BYTES, Manifest};
use kernfit_http::{Download, Verified, with_waiting_threads};
use kernfit_model::{InputKind, Inventory};
use kernfit_packaging::Options;
use kernfit_report::secrets::without_secrets;
use kernfit_scan::{Gathering, Key, Wanted, digest::Fingerprint};
use lazy_regex::regex;
use rayon::{iter::Either, prelude::*};
use reference::Reference;
use session::Session;
use ureq::http::StatusCode;

pub(crate) const SCHEME: &str = "docker://";

/// `name` begins with [`SCHEME`].
pub(crate) fn read(name: &str, options: &Options) -> Inventory {
    match Reference::parse(&name[SCHEME.len()..]) {
        Ok(reference) => fetch(name, &reference, options)
            .unwrap_or_else(|error| options.not_fetched(name, error)),
        Err(error) => Inventory::unreadable(&without_secrets(name), error),
    }
}

fn fetch(name: &str, reference: &Reference, options: &Options) -> io::Result<Inventory> {
    let key_with = |digest: &str| key_of(name, digest, options);
    // Only a name with a digest can be in the cache under its own version, since a tag may move.
    if let Some(inventory) = options.scan.recall(&key_with(&reference.version)) {
        return Ok(inventory);
    }
    let client = options.registry_client()?;
    let session = Session::new(&client, reference)?;
    if let Some(inventory) = digest_by_head(&session, reference, options)
        .and_then(|digest| options.scan.recall(&key_with(&digest)))
    {
        return Ok(inventory);
    }
    let (digest, top) = manifest(&session, &reference.version)?;
    let key = key_with(&digest);
    if let Some(inventory) = options.scan.recall(&key) {
        return Ok(inventory);
    }
    let image = Found::below(&session, top, options)?;
    let open = |index: usize| blob(&session, &image.layers[index], options);
    let inventory = with_waiting_threads(|| {
        kernfit_scan::scan_image(name, &image.chosen, &image.offered, open, &options.scan)
    });
    options.scan.remember(&key, &inventory);
    Ok(inventory)
}

/// Reads all the images of these `names`, and fetches a layer that they share once.
pub(crate) fn read_many(names: &[&str], options: &Options) -> Vec<Inventory> {
    let Ok(client) = options.registry_client() else {
        return names.iter().map(|name| read(name, options)).collect();
    };
    let gathering = Gathering::new(&options.scan);
    let references = Vec::from_iter(
        names
            .iter()
            .map(|name| Reference::parse(&name[SCHEME.len()..])),
    );
    let look_up = |name: &str, reference| -> io::Result<_> {
        let session = Session::new(&client, reference)?;
        let key_with = |digest: &str| key_of(name, digest, options);
        if digest_by_head(&session, reference, options)
            .is_some_and(|digest| gathering.recall(name, &key_with(&digest)))
        {
            return Ok(None);
        }
        let (digest, top) = manifest(&session, &reference.version)?;
        let Found {
            chosen,
            offered,
            layers,
        } = Found::below(&session, top, options)?;
        let (name, key) = (name.to_owned(), Some(key_with(&digest)));
        Ok(Some((
            Wanted {
                name,
                key,
                chosen,
                offered,
            },
            (session, layers),
        )))
    };
    with_waiting_threads(|| {
        let looked_up =
            names
                .par_iter()
                .zip(&references)
                .map(|(name, reference)| match reference {
                    Ok(reference) => {
                        look_up(name, reference).map_err(|error| options.not_fetched(name, error))
                    }
                    Err(error) => Err(Inventory::unreadable(&without_secrets(name), error)),
                });
        let (unread, mut failures): (Vec<_>, Vec<_>) =
            looked_up.partition_map(|one| one.map_or_else(Either::Right, Either::Left));
        let (images, sources): (Vec<_>, Vec<_>) = unread.into_iter().flatten().unzip();
        gathering.read(&images, |image, layer| {
            blob(&sources[image].0, &sources[image].1[layer], options)
        });
        // Each is a stack of its own, like the images that were read.
        failures
            .iter_mut()
            .flat_map(|failure| &mut failure.inputs)
            .for_each(|input| input.kind = InputKind::Image);
        failures
    })
    .into_iter()
    .chain(gathering.finish())
    .collect()
}

fn key_of(name: &str, digest: &str, options: &Options) -> Key {
    let mut key = Key::new(&options.scan);
    key.add(name)
        .add(options.scan.platform.as_deref().unwrap_or_default())
        .add(digest);
    key
}

/// Docker Hub counts the GET of a manifest as a pull, and not its HEAD. Without a cache the digest is of no use.
fn digest_by_head(
    session: &Session<'_>,
    reference: &Reference,
    options: &Options,
) -> Option<String> {
    options.scan.cache.as_ref()?;
    let response = session
        .manifest(&reference.version, true)
        .ok()?
        .successful()
        .ok()?;
    Some(response.header("docker-content-digest")?.to_owned())
}

/// Downloads the layers of the image `name`, which begins with `docker://`, into `folder`. Gives
/// that image, whose `layers` are the names of those files, and every platform that is offered.
pub fn pull_image(
    name: &str,
    folder: &Path,
    options: &Options,
) -> io::Result<(Manifest, Vec<Manifest>)> {
    let reference = Reference::parse(name.get(SCHEME.len()..).unwrap_or_default())?;
    let client = options.registry_client()?;
    let session = Session::new(&client, &reference)?;
    let top = manifest(&session, &reference.version)?.1;
    let mut image = Found::below(&session, top, options)?;
    let file_name = |layer: &Descriptor| layer.digest.replace(':', "-");
    let distinct: BTreeMap<_, _> = (image.layers.iter())
        .map(|layer| (file_name(layer), layer))
        .collect();
    with_waiting_threads(|| {
        distinct.par_iter().try_for_each(|(file_name, layer)| {
            let mut file = fs::File::create(folder.join(file_name))?;
            io::copy(&mut blob(&session, layer, options).0, &mut file).map(drop)
        })
    })?;
    image.chosen.layers = image.layers.iter().map(file_name).collect();
    image.chosen.name = Some(name[SCHEME.len()..].to_owned());
    Ok((image.chosen, image.offered))
}

/// An image's name in full, as its repository with the registry, and its tag or digest.
pub fn full_image_name(name: &str) -> Option<(String, String)> {
    let found = Reference::parse(name).ok()?;
    let repository = format!("{}/{}", found.registry, found.repository);
    Some((repository, found.version))
}

/// The image for the wanted platform, before any layer is fetched.
struct Found {
    chosen: Manifest,
    offered: Vec<Manifest>,
    layers: Vec<Descriptor>,
}

impl Found {
    fn below(session: &Session<'_>, top: Document, options: &Options) -> io::Result<Self> {
        let wanted = options.scan.platform.as_deref();
        let (document, mut offered) = for_platform(session, top, wanted)?;
        let Some(
            settings @ Descriptor {
                size: ..=MAX_DOCUMENT_BYTES,
                ..
            },
        ) = &document.config
        else {
            return Err(io::Error::other(
                "it is not a container image in the format of OCI or of Docker 1.10 and later",
            ));
        };
        let json = io::read_to_string(blob(session, settings, options).0)?;
        let layers = document.layers.iter().map(|layer| layer.digest.clone());
        let mut chosen = Manifest::new(&json, layers.collect())
            .map_err(|error| io::Error::other(format!("its configuration is damaged: {error}")))?;
        if offered.is_empty() {
            offered.push(image::choose(std::slice::from_ref(&chosen), wanted)?.clone());
        }
        // An index may state a variant that the image itself leaves out.
        chosen.platform = image::choose(&offered, wanted)?.platform.clone();
        chosen.text = Some(document.text);
        Ok(Self {
            chosen,
            offered,
            layers: document.layers,
        })
    }
}

/// The bytes of `part`, which fail at their end unless they have its digest; and their number.
fn blob<'a>(
    session: &'a Session<'_>,
    part: &Descriptor,
    options: &Options,
) -> (Box<dyn Read + 'a>, u64) {
    let digest = part.digest.clone();
    let fetch = move |range| session.blob(&digest, range);
    let (size, progress) = (Some(part.size), &options.scan.progress);
    let download = Download::new(fetch, Default::default(), 0, size, progress);
    let sha256 = [part.digest.trim_start_matches("sha256:").to_owned()];
    (Box::new(Verified::new(download, size, &sha256)), part.size)
}

/// Follows indexes down to the manifest of one platform, and gives the platforms that they offer.
fn for_platform(
    session: &Session<'_>,
    top: Document,
    wanted: Option<&str>,
) -> io::Result<(Document, Vec<Manifest>)> {
    let mut offered = Vec::new();
    let follow = |document: &Document, _: &[Descriptor]| {
        let entries = &document.manifests;
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let image = |entry: &Descriptor| {
            Some(Manifest {
                platform: entry.platform.clone().filter(image::Platform::is_real)?,
                layers: vec![entry.digest.clone()],
                ..Manifest::default()
            })
        };
        offered = entries.iter().filter_map(image).collect();
        let digest = match (&offered[..], &entries[..]) {
            ([], [only]) => &only.digest,
            ([], _) => return Err(io::Error::other("its index names no platform")),
            _ => &image::choose(&offered, wanted)?.layers[0],
        };
        let chosen = entries.iter().find(|entry| entry.digest == *digest);
        Ok(Vec::from_iter(chosen.cloned()))
    };
    let read = |entry: &Descriptor| Ok(manifest(session, &entry.digest)?.1);
    Ok((image::walk(top, read, follow)?, offered))
}

/// The index or manifest of a tag or a digest, with its digest.
fn manifest(session: &Session<'_>, version: &str) -> io::Result<(String, Document)> {
    let response = session.manifest(version, false)?;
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
    let bytes = response.bytes(MAX_DOCUMENT_BYTES)?;
    let digest = Fingerprint::of(&bytes).digest;
    if let Some(stated) = stated.filter(|stated| *stated != digest) {
        return Err(io::Error::other(format!(
            "its manifest does not have the digest {stated} that is stated for it"
        )));
    }
    let mut document: Document = serde_json::from_slice(&bytes)
        .map_err(|error| io::Error::other(format!("its manifest is damaged: {error}")))?;
    document.text = String::from_utf8_lossy(&bytes).into_owned();
    let is_sha256 = |part: &Descriptor| regex!("^sha256:[0-9a-fA-F]{64}$").is_match(&part.digest);
    let parts = document.manifests.iter().chain(&document.config);
    match parts.chain(&document.layers).all(is_sha256) {
        true => Ok((digest, document)),
        false => Err(io::Error::other(
            "its manifest names a part by another digest than SHA-256",
        )),
    }
}
