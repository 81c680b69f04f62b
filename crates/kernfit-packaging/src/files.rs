//! Reading a file that a URL names, through the cache.
//!
//! A file with a stated digest is read whole and held against it, and only then kept under it. The
//! exception is a large wheel without a library, of which a reading in parts finds nothing about GPUs.
//! Of any other zip archive, only the parts that matter are fetched.

use std::{
    fs,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use kernfit_archive::{Entry, Format, HEAD, Listing, Slice, Stream};
use kernfit_http::{
    self as http, Address, Location, Opened, Start, Verified, location, with_waiting_threads,
};
use kernfit_model::Inventory;
use kernfit_report::secrets::without_secrets;
use kernfit_scan::Key;

use crate::{
    locked::RemoteWheel,
    options::{KnownWheels, Options},
    source_code,
};

/// Fetching a smaller one whole takes no longer than asking for its parts.
const LARGEST_SMALL_WHEEL: u64 = 2_000_000;
const OTHER_FILE_FIX: &str = "Get the file again, or correct the digest that is stated for it.";

/// What is known of a file before it is fetched.
struct Expected<'a> {
    /// What reports call it.
    name: &'a str,
    size: Option<u64>,
    sha256: &'a [String],
}

/// The inventory of a wheel: a known one, the cache's, or else one that is read now.
pub fn read_wheel(wheel: &RemoteWheel, options: &Options) -> Inventory {
    within_reach(wheel, options)
        .unwrap_or_else(|error| options.not_fetched(&wheel.file_name, error))
}

/// The same, but fails where the wheel's server does not answer and nothing stands in for it.
pub(crate) fn within_reach(wheel: &RemoteWheel, options: &Options) -> io::Result<Inventory> {
    let expected = Expected {
        name: &wheel.file_name,
        size: wheel.size,
        sha256: &wheel.sha256,
    };
    let ask = |known: &Option<KnownWheels>| known.as_ref().and_then(|find| find(wheel));
    let mut inventory = match ask(&options.known_wheels)
        .map_or_else(|| read(&wheel.location, &expected, options), Ok)
    {
        Err(error) if error.kind() == io::ErrorKind::HostUnreachable => {
            ask(&options.declared_wheels).ok_or(error)?
        }
        read => read.unwrap_or_else(|error| options.not_fetched(&wheel.file_name, error)),
    };
    for package in &mut inventory.packages {
        package.has_pure_wheel = wheel.has_pure_sibling;
    }
    Ok(kernfit_model::combine(vec![inventory]))
}

/// The inventory of the file at any address. It is fetched with the logins of pip and uv.
pub fn read_url(url: &str, options: &Options) -> Inventory {
    let expected = Expected {
        name: &without_secrets(url),
        size: None,
        sha256: &Vec::from_iter(location::in_fragment(url, "sha256").map(str::to_lowercase)),
    };
    match Location::parse(url, Path::new("")) {
        Ok(location) => read(&location, &expected, options)
            .unwrap_or_else(|error| options.not_fetched(expected.name, error)),
        Err(error) => Inventory::unreadable(expected.name, error).with_fix("Correct the address."),
    }
}

fn read(location: &Location, expected: &Expected<'_>, options: &Options) -> io::Result<Inventory> {
    match location {
        Location::File(path) => Ok(on_disk(path, expected, options)),
        Location::Server(address) => fetch(address, expected, options),
    }
}

fn on_disk(path: &Path, expected: &Expected<'_>, options: &Options) -> Inventory {
    let verify = || match (expected.sha256, expected.size) {
        ([], None) => Ok(0),
        (sha256, size) => {
            let file = io::BufReader::with_capacity(1 << 20, fs::File::open(path)?);
            io::copy(&mut Verified::new(file, size, sha256), &mut io::sink())
        }
    };
    match rayon::join(|| kernfit_scan::scan_path(path, &options.scan), verify) {
        (inventory, Err(error)) if inventory.problems.is_empty() => {
            Inventory::unreadable(&path.to_string_lossy(), error).with_fix(OTHER_FILE_FIX)
        }
        (inventory, _) => inventory,
    }
}

fn fetch(address: &Address, expected: &Expected<'_>, options: &Options) -> io::Result<Inventory> {
    let kept_or = |contents: &[u8], read: &mut dyn FnMut() -> io::Result<Inventory>| {
        let platform = options.scan.platform.as_deref();
        let platform = platform.filter(|_| !expected.name.ends_with(".whl"));
        let mut key = Key::new(&options.scan);
        key.add(expected.name)
            .add(address.to_string())
            .add(contents);
        key.add(platform.unwrap_or_default());
        match options.scan.recall(&key) {
            Some(inventory) => Ok(inventory),
            None => read().inspect(|inventory| options.scan.remember(&key, inventory)),
        }
    };
    if !expected.sha256.is_empty() {
        return kept_or(expected.sha256.concat().as_bytes(), &mut || {
            if let Some(inventory) = without_libraries(address, expected, options) {
                return Ok(inventory);
            }
            let (size, body) = http::whole(options.client()?, address)?;
            in_order(body, size, expected, options)
        });
    }
    let (size, file) = match http::open(options.client()?, address, Start::Beginning)? {
        (size, Opened::InOrder(body)) => return in_order(body, size, expected, options),
        (size, Opened::InRanges(file)) => (size, Arc::new(file)),
    };
    let bytes = Slice::new(file.clone());
    // Only a zip archive says where its parts are, so any other file is read in one pass.
    if Format::of(Stream::file(bytes.clone()).peek(HEAD)?) != Some(Format::Zip) {
        return in_order(bytes.stream(), size, expected, options);
    }
    ensure_size(size, expected)?;
    let mut read = || {
        options.count_fetched(bytes.size())?;
        let stream = || Stream::file(bytes.clone());
        let scan = || kernfit_scan::scan_stream(expected.name, &mut stream(), size, &options.scan);
        let inventory = if file.is_whole() {
            scan()
        } else {
            with_waiting_threads(scan)
        };
        // One cause says more than the same for each member.
        file.ensure_intact().map(|()| inventory)
    };
    // A server's tag may stay when the file changes, and the checksums of the members do not.
    match kernfit_archive::zip::checksums(&bytes) {
        Ok(checksums) => kept_or(&checksums, &mut read),
        Err(_) => read(),
    }
}

/// That of a large wheel whose directory shows no library, and whose other members have nothing to do with GPUs.
fn without_libraries(
    address: &Address,
    expected: &Expected<'_>,
    options: &Options,
) -> Option<Inventory> {
    let is_large = |size: Option<u64>| size.is_none_or(|size| size > LARGEST_SMALL_WHEEL);
    (expected.name.ends_with("-any.whl") && is_large(expected.size)).then_some(())?;
    let start = expected.size.map_or(Start::Beginning, Start::End);
    let (size, Opened::InRanges(file)) = http::open(options.client().ok()?, address, start).ok()?
    else {
        return None;
    };
    let file = Arc::new(file);
    let bytes = Slice::new(file.clone());
    if file.is_whole() {
        return in_order(bytes.stream(), size, expected, options).ok();
    }
    let listing = Listing::zip(bytes.clone()).ok()?;
    let is_native = |entry: &Entry| source_code::is_a_sign(&entry.path);
    (is_large(size)
        && ensure_size(size, expected).is_ok()
        && !listing.entries.iter().any(is_native))
    .then_some(())?;
    let scan = || {
        kernfit_scan::scan_stream(
            expected.name,
            &mut Stream::file(bytes.clone()),
            size,
            &options.scan,
        )
    };
    let inventory = with_waiting_threads(scan);
    let is_plain = inventory.problems.is_empty()
        && inventory
            .all_packages()
            .all(|one| one.files.is_empty() && one.binaries.is_empty());
    (is_plain && file.ensure_intact().is_ok()).then_some(inventory)
}

fn ensure_size(found: Option<u64>, expected: &Expected<'_>) -> io::Result<()> {
    match expected.size.zip(found) {
        Some((stated, found)) if stated != found => Err(io::Error::other(format!(
            "the server's file has {found} bytes, and the one that was asked for has {stated}"
        ))),
        _ => Ok(()),
    }
}

/// Counts the bytes of a file whose server does not say how many they are.
struct Counted<'a, R>(R, &'a Options);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        self.1.count_fetched(read as u64).map(|()| read)
    }
}

fn in_order(
    body: impl Read,
    size: Option<u64>,
    expected: &Expected<'_>,
    options: &Options,
) -> io::Result<Inventory> {
    ensure_size(size, expected)?;
    let body: Box<dyn Read> = match size {
        Some(size) => options.count_fetched(size).map(|()| Box::new(body))?,
        None => Box::new(Counted(body, options)),
    };
    let mut stream = Stream::sequential(Verified::new(body, expected.size, expected.sha256));
    let inventory = kernfit_scan::scan_stream(expected.name, &mut stream, size, &options.scan);
    if inventory.problems.is_empty() {
        stream.skip_to(u64::MAX)?;
    }
    stream.ensure_intact().map(|()| inventory)
}
