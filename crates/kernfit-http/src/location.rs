//! Where a file is: on this machine, or on a server.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use url::Url;

use crate::Address;

/// Where a file or an index is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// On this machine.
    File(PathBuf),
    /// On a server.
    Server(Address),
}

pub fn has_scheme(text: &str, scheme: &str) -> bool {
    let own = text.get(..scheme.len());
    own.is_some_and(|own| own.eq_ignore_ascii_case(scheme))
}

impl Location {
    /// That of a URL, or of a path that is relative to `folder`.
    pub fn parse(text: &str, folder: &Path) -> io::Result<Self> {
        if has_scheme(text, "file:") {
            let base = Url::from_directory_path(std::path::absolute(folder.join("."))?).ok();
            Self::of_file_url(base, text)
        } else if text.contains("://") {
            Address::parse(text).map(Self::Server)
        } else {
            Ok(Self::File(folder.join(text)))
        }
    }

    fn of_file_url(base: Option<Url>, text: &str) -> io::Result<Self> {
        let url = Url::options().base_url(base.as_ref()).parse(text).ok();
        let path = url.and_then(|url| url.to_file_path().ok());
        path.map(Self::File)
            .ok_or_else(|| io::Error::other("it is not the address of a file on this machine"))
    }

    /// Where a link on this page leads. A server's page cannot name a file of this machine.
    pub fn join(&self, link: &str) -> io::Result<Self> {
        match self {
            Self::Server(address) => address.join(link).map(Self::Server),
            Self::File(_) if link.contains("://") => Self::parse(link, Path::new("")),
            Self::File(page) => {
                Self::of_file_url(Url::from_file_path(std::path::absolute(page)?).ok(), link)
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Server(address) => address.fmt(f),
        }
    }
}

/// The name of the file that a link or a path leads to.
pub fn file_name(link: &str) -> String {
    let path = link.split(['?', '#']).next().unwrap_or_default();
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}

/// The value that the fragment of a link gives to `key`, as in `#sha256=DIGEST&egg=NAME`.
pub fn in_fragment<'a>(link: &'a str, key: &str) -> Option<&'a str> {
    let mut fields = link.rsplit_once('#')?.1.split('&');
    fields.find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
}
