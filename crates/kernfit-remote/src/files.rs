//! Reading a file that a URL names, through the cache.

use std::{io, sync::Arc};

use kernfit_archive::{Format, HEAD, Slice, Stream};
use kernfit_scan::{Inventory, Key};

use crate::{
    http::{self, Address, Opened, Verified},
    options::Options,
    python::RemoteWheel,
    threads::with_waiting_threads,
};

/// What is known of a file before it is fetched.
struct Expected<'a> {
    /// What reports call it.
    name: &'a str,
    size: Option<u64>,
    sha256: Option<&'a str>,
}

/// The inventory of a wheel: a known one, the cache's, or else one that is read now.
pub fn read_wheel(wheel: &RemoteWheel, options: &Options) -> Inventory {
    let sha256 = wheel.sha256.as_deref();
    let expected = Expected {
        name: &wheel.file_name,
        size: wheel.size,
        sha256,
    };
    let inventory = options.known_wheels.as_ref().and_then(|find| find(wheel));
    let inventory = inventory.unwrap_or_else(|| read(&wheel.url, &expected, options));
    kernfit_scan::combine(vec![inventory])
}

pub(crate) fn read_url(url: &str, options: &Options) -> Inventory {
    let expected = Expected {
        name: &http::without_secrets(url),
        size: None,
        sha256: url.split_once("#sha256=").map(|(_, digest)| digest),
    };
    read(url, &expected, options)
}

fn read(url: &str, expected: &Expected<'_>, options: &Options) -> Inventory {
    if let Some(path) = http::local_path(url) {
        return kernfit_scan::scan_path(&path, &options.scan);
    }
    let inventory = Address::parse(url).and_then(|address| fetch(&address, expected, options));
    inventory.unwrap_or_else(|error| options.not_fetched(expected.name, error))
}

fn fetch(address: &Address, expected: &Expected<'_>, options: &Options) -> io::Result<Inventory> {
    // The hash of a file that is read in parts is not checked, so it counts only for its address.
    let key_with = |version: &str| {
        let mut key = Key::new(&options.scan);
        key.add(expected.name).add(address.to_string()).add(version);
        key.add(
            options
                .scan
                .platform
                .as_deref()
                .filter(|_| !expected.name.ends_with(".whl"))
                .unwrap_or_default(),
        );
        key
    };
    let recall = |key: &Option<Key>| options.scan.recall(key.as_ref()?);
    let mut key = expected.sha256.map(key_with);
    if let Some(inventory) = recall(&key) {
        return Ok(inventory);
    }
    let (version, opened) = http::open(options.client()?, address, &options.scan.progress)?;
    if let Some((stated, found)) = expected
        .size
        .zip(version.size)
        .filter(|(stated, found)| stated != found)
    {
        return Err(io::Error::other(format!(
            "the server's file has {found} bytes, and the one that was asked for has {stated}"
        )));
    }
    if key.is_none() {
        key = version
            .identity()
            .map(|identity| key_with(&[&address.target(), &*identity].join(" ")));
        if let Some(inventory) = recall(&key) {
            return Ok(inventory);
        }
    }
    let inventory = match opened {
        Opened::InOrder(body) => in_order(body, version.size, expected, options)?,
        Opened::InRanges(file) => {
            let file = Arc::new(file);
            let inventory = in_ranges(
                &Slice::new(file.clone()),
                file.is_whole(),
                expected,
                options,
            );
            // One cause says more than the same for each member.
            file.ensure_intact().and(inventory)?
        }
    };
    key.iter()
        .for_each(|key| options.scan.remember(key, &inventory));
    Ok(inventory)
}

/// Only a zip archive says where its parts are, so any other file is read in one pass.
fn in_ranges(
    file: &Slice,
    is_at_hand: bool,
    expected: &Expected<'_>,
    options: &Options,
) -> io::Result<Inventory> {
    let (size, mut stream) = (Some(file.size()), Stream::file(file.clone()));
    if Format::of(stream.peek(HEAD)?) != Some(Format::Zip) {
        return in_order(file.stream(), size, expected, options);
    }
    if is_at_hand {
        io::copy(
            &mut Verified::new(file.clone(), size, expected.sha256),
            &mut io::sink(),
        )?;
    }
    let scan = || {
        kernfit_scan::scan_stream(
            expected.name,
            &mut Stream::file(file.clone()),
            size,
            &options.scan,
        )
    };
    Ok(if is_at_hand {
        scan()
    } else {
        with_waiting_threads(scan)
    })
}

fn in_order(
    body: impl io::Read,
    size: Option<u64>,
    expected: &Expected<'_>,
    options: &Options,
) -> io::Result<Inventory> {
    let mut stream = Stream::sequential(Verified::new(body, expected.size, expected.sha256));
    let inventory = kernfit_scan::scan_stream(expected.name, &mut stream, size, &options.scan);
    if inventory.problems.is_empty() {
        stream.skip_to(u64::MAX)?;
    }
    stream.ensure_intact().map(|()| inventory)
}
