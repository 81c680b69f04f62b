//! Getting the pages of an index and the metadata of its wheels, and keeping both for `--offline`.

use std::{
    ffi::OsStr,
    fs,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use kernfit_archive::{Budget, Entry, Listing, Slice, Stream};
use kernfit_http::{self as http, Address, Client, Location, Opened, Request, Start, Verified};
use kernfit_scan::{Cache, Key};
use ureq::http::StatusCode;

use super::page::{self, Link};
use crate::{locked::RemoteWheel, options::Options, settings::Index, source_code};

const ACCEPTED: &str = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1";
/// The longest pages of PyPI take about ten.
const MOST_PAGE_MEGABYTES: u64 = 100;
const MOST_METADATA_MEGABYTES: u64 = 20;

/// What an index said when it was asked for a page.
pub(super) enum Answer {
    /// With the place that its links are relative to.
    Page(Location, Vec<Link>),
    Absent,
    /// A status such as 401, and a clause that tells of it.
    Refused(u16, String),
}

#[derive(Clone)]
pub(crate) struct Fetcher {
    /// `None` where the network is forbidden.
    pub client: Option<Arc<Client>>,
    pub cache: Option<Cache>,
    /// Whether an index is given up on at its first failure.
    pub is_impatient: bool,
}

/// A page as the cache keeps it.
#[derive(Default)]
struct Kept {
    /// Its `ETag`, if it has one.
    tag: String,
    /// Where its redirects ended, without any secret.
    address: String,
    /// Empty where the index lacks the page.
    body: Vec<u8>,
}

impl Kept {
    fn bytes(&self) -> Vec<u8> {
        [self.tag.as_bytes(), self.address.as_bytes(), &self.body].join(&b'\n')
    }

    fn of(bytes: &[u8]) -> Option<Self> {
        let mut parts = bytes.splitn(3, |byte| *byte == b'\n');
        let mut line = || String::from_utf8(parts.next()?.to_vec()).ok();
        Some(Self {
            tag: line()?,
            address: line()?,
            body: parts.next()?.to_vec(),
        })
    }
}

impl Fetcher {
    pub fn of(options: &Options) -> Self {
        Self {
            client: options.client().ok().cloned(),
            cache: options.scan.cache.clone(),
            is_impatient: false,
        }
    }

    /// What `make` gives for `file`. That is kept if the file has a digest, and otherwise only for `--offline`.
    fn kept(
        &self,
        mut key: Key,
        file: &RemoteWheel,
        make: impl FnOnce() -> io::Result<String>,
    ) -> io::Result<String> {
        key.add(&file.file_name).add(file.sha256.concat());
        let kept = self
            .recall(&key)
            .filter(|_| !file.sha256.is_empty() || self.client.is_none());
        match kept {
            Some(bytes) => Ok(kernfit_archive::text(&bytes)),
            None => make().inspect(|text| self.remember(&key, text.as_bytes())),
        }
    }

    /// The summary of a source archive.
    pub fn source(&self, file: &RemoteWheel) -> io::Result<String> {
        let address = match &file.location {
            Location::File(path) => {
                return source_code::of_archive(&mut Stream::file(Slice::open(path)?));
            }
            Location::Server(address) => address,
        };
        let mut key = Key::default();
        address.add_to(key.add("source"));
        self.kept(key, file, || {
            let (_, body) = http::whole(self.client()?, address)?;
            source_code::of_archive(&mut Stream::sequential(Verified::new(
                body,
                file.size,
                &file.sha256,
            )))
        })
    }

    /// Where `look` has found a locked `file` in `indexes`. An address with a secret is not kept.
    pub(super) fn location(
        &self,
        file: &RemoteWheel,
        indexes: &[Index],
        look: impl FnOnce() -> Result<Location, String>,
    ) -> Result<Location, String> {
        let mut key = Key::default();
        key.add("location")
            .add(&file.file_name)
            .add(file.sha256.concat());
        indexes
            .iter()
            .filter_map(Index::address)
            .for_each(|address| address.add_to(&mut key));
        if let Some(address) = self
            .recall(&key)
            .and_then(|bytes| Address::parse(&kernfit_archive::text(&bytes)).ok())
        {
            return Ok(Location::Server(address));
        }
        look().inspect(|location| match location {
            Location::Server(address) if !address.has_secret() && !file.sha256.is_empty() => {
                self.remember(&key, address.to_string().as_bytes())
            }
            _ => {}
        })
    }

    fn recall(&self, key: &Key) -> Option<Vec<u8>> {
        self.cache.as_ref()?.load_bytes(key)
    }

    fn remember(&self, key: &Key, bytes: &[u8]) {
        if let Some(cache) = &self.cache {
            let _ = cache.store_bytes(key, bytes);
        }
    }

    fn client(&self) -> io::Result<&Arc<Client>> {
        self.client.as_ref().ok_or_else(http::forbidden)
    }

    /// A folder `is_flat` where it holds the files themselves, and not a page of links.
    pub(super) fn page(&self, location: &Location, is_flat: bool) -> io::Result<Answer> {
        match location {
            Location::Server(address) => self.page_on_server(address),
            Location::File(path) if !path.exists() => Ok(Answer::Absent),
            Location::File(path) if path.is_dir() && !is_flat => {
                self.page(&Location::File(path.join("index.html")), false)
            }
            Location::File(path) => page_on_disk(path),
        }
    }

    fn page_on_server(&self, address: &Address) -> io::Result<Answer> {
        let mut key = Key::default();
        address.add_to(key.add("page"));
        let kept = self.recall(&key).and_then(|bytes| Kept::of(&bytes));
        if let (Some(kept), None) = (&kept, &self.client) {
            return answer(address, kept);
        }
        let mut headers = vec![
            ("accept", ACCEPTED.to_owned()),
            ("accept-encoding", "gzip".to_owned()),
            ("cache-control", "max-age=0".to_owned()),
        ];
        // A tag that is made of a time and a size may stay when the page changes, so only
        // one that is long enough to be a hash is relied on.
        if let Some(Kept { tag, .. }) = &kept
            && tag.len() > 20
            && !tag.contains('-')
        {
            headers.push(("if-none-match", tag.clone()));
        }
        let request = Request {
            headers,
            is_impatient: self.is_impatient,
            ..Request::default()
        };
        let response = self.client()?.get(address, request)?;
        let page = match (response.status(), kept) {
            (StatusCode::NOT_MODIFIED, Some(kept)) => return answer(address, &kept),
            (StatusCode::NOT_FOUND | StatusCode::GONE, _) => Kept::default(),
            (status, _) if status.is_success() => Kept {
                tag: response.header("etag").unwrap_or_default().to_owned(),
                address: response.address.to_string(),
                body: response.bytes(MOST_PAGE_MEGABYTES * 1_000_000)?,
            },
            (status, _) => return Ok(Answer::Refused(status.as_u16(), response.refusal())),
        };
        self.remember(&key, &page.bytes());
        answer(address, &page)
    }

    /// The text of the `METADATA` of `wheel`, which `link` led to.
    pub(super) fn metadata(&self, wheel: &RemoteWheel, link: &Link) -> io::Result<String> {
        let address = match &wheel.location {
            Location::File(path) => return in_zip(Slice::open(path)?),
            Location::Server(address) => address,
        };
        let key_of = |digest: &str| {
            let mut key = Key::default();
            address.add_to(key.add("metadata").add(digest));
            key
        };
        let own_digest = Vec::from_iter(link.metadata.clone().flatten());
        let digest = own_digest
            .first()
            .cloned()
            .unwrap_or_else(|| wheel.sha256.concat());
        // What could not be held against a digest is used again only without a network.
        let (verified, unverified) = (key_of(&digest), key_of("unverified"));
        let offline = || self.recall(&unverified).filter(|_| self.client.is_none());
        if let Some(bytes) = self.recall(&verified).or_else(offline) {
            return Ok(kernfit_archive::text(&bytes));
        }
        let client = self.client()?;
        let beside = link.metadata.as_ref().map(|_| {
            let response = client.get(&address.with_ending(".metadata"), Request::default())?;
            response
                .successful()?
                .bytes(MOST_METADATA_MEGABYTES * 1_000_000)
        });
        let (text, is_verified) = match beside {
            Some(Ok(bytes)) => {
                let bytes = Verified::new(&bytes[..], None, &own_digest);
                let text = kernfit_archive::read_text(bytes, MOST_METADATA_MEGABYTES)?;
                (text, !own_digest.is_empty())
            }
            // Mirrors copy the promise of such a file more often than the file.
            _ => from_wheel(client, address, wheel)?,
        };
        let key = if is_verified { verified } else { unverified };
        self.remember(&key, text.as_bytes());
        Ok(text)
    }
}

fn answer(asked: &Address, page: &Kept) -> io::Result<Answer> {
    if page.address.is_empty() {
        return Ok(Answer::Absent);
    }
    let links = page::links(&page.body).map_err(io::Error::other)?;
    let base = Location::Server(asked.join(&page.address)?);
    Ok(Answer::Page(base, links))
}

fn page_on_disk(path: &Path) -> io::Result<Answer> {
    let (base, mut files) = match path.is_dir() {
        true => {
            let files = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
            (path.join("index.html"), files.collect::<io::Result<_>>()?)
        }
        false => (path.to_owned(), vec![path.to_owned()]),
    };
    files.sort();
    let mut links = Vec::new();
    for file in files {
        if let Some("html" | "htm") = file.extension().and_then(OsStr::to_str) {
            let text = kernfit_archive::read_text_file(&file, MOST_PAGE_MEGABYTES)?;
            links.extend(page::links(text.as_bytes()).map_err(io::Error::other)?);
        } else if let Some(name) = file.file_name().and_then(OsStr::to_str) {
            links.push(Link::to(name.to_owned()));
        }
    }
    Ok(Answer::Page(Location::File(base), links))
}

fn is_metadata(path: &str) -> bool {
    path.split_once('/')
        .is_some_and(|(folder, name)| folder.ends_with(".dist-info") && name == "METADATA")
}

fn text_of(member: &mut Stream<'_>) -> io::Result<String> {
    kernfit_archive::read_text(member, MOST_METADATA_MEGABYTES)
}

fn lacking() -> io::Error {
    io::Error::other("it has no METADATA")
}

fn in_zip(file: Slice) -> io::Result<String> {
    let is_wanted = |entry: &Entry| is_metadata(&entry.path);
    let mut found = Listing::zip(file)?.read_each(is_wanted, |_, member| text_of(member));
    found.pop().ok_or_else(lacking)?.1?
}

/// Also says whether all of the wheel was at hand, and has its stated digest.
fn from_wheel(
    client: &Arc<Client>,
    address: &Address,
    wheel: &RemoteWheel,
) -> io::Result<(String, bool)> {
    let verified = |bytes: Box<dyn Read>| Verified::new(bytes, wheel.size, &wheel.sha256);
    let start = wheel.size.map_or(Start::Beginning, Start::End);
    match http::open(client, address, start)? {
        (_, Opened::InRanges(file)) => {
            let (is_whole, file) = (file.is_whole(), Slice::new(Arc::new(file)));
            if is_whole {
                io::copy(&mut verified(Box::new(file.clone())), &mut io::sink())?;
            }
            Ok((in_zip(file)?, is_whole && !wheel.sha256.is_empty()))
        }
        (size, Opened::InOrder(body)) => {
            let mut stream = Stream::sequential(verified(body));
            let budget = Budget::for_input_of(size.unwrap_or(u64::MAX));
            let read =
                |path: &str, member: &mut Stream<'_>| is_metadata(path).then(|| text_of(member));
            let members = kernfit_archive::zip::in_one_pass(&mut stream, &budget, read)?;
            stream.skip_to(u64::MAX).and(stream.ensure_intact())?;
            let text = members.into_iter().find_map(|(text, _)| text);
            Ok((text.ok_or_else(lacking)??, !wheel.sha256.is_empty()))
        }
    }
}
