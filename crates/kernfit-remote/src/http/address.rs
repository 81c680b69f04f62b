//! URLs, and showing them without their secrets.

use std::{fmt, io, path::PathBuf, sync::LazyLock};

use regex_lite::Regex;

/// An `http` or `https` URL. It is displayed without its login and its query, which may be a signature.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Address {
    pub is_secure: bool,
    /// In lower case, with its port unless that is the usual one.
    pub host: String,
    /// With its query.
    path: String,
    /// `user:password`, decoded.
    pub login: Option<String>,
}

impl Address {
    pub fn parse(url: &str) -> io::Result<Self> {
        let invalid = || io::Error::other("it is not an http:// or https:// address");
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(invalid)?;
        let (is_secure, usual_port) = match &*scheme.to_lowercase() {
            "https" => (true, ":443"),
            "http" => (false, ":80"),
            _ => return Err(invalid()),
        };
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, host) = authority
            .rsplit_once('@')
            .map_or((None, authority), |(login, host)| (Some(login), host));
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&byte);
        let address = Self {
            is_secure,
            host: host.strip_suffix(usual_port).unwrap_or(host).to_lowercase(),
            path: format!(
                "/{}",
                encode(path.strip_prefix('/').unwrap_or(path), is_plain)
            ),
            login: login.map(|login| decode(login) + if login.contains(':') { "" } else { ":" }),
        };
        let is_valid = !host.is_empty() && address.target().parse::<ureq::http::Uri>().is_ok();
        is_valid.then_some(address).ok_or_else(invalid)
    }

    /// Where a redirect to `location` leads.
    pub fn join(&self, location: &str) -> io::Result<Self> {
        let before_query = location.split('?').next().unwrap_or_default();
        Self::parse(&match location {
            _ if before_query.contains("://") => location.to_owned(),
            _ if location.starts_with("//") => format!("{}:{location}", self.scheme()),
            _ if location.starts_with('/') => format!("{}{location}", self.origin()),
            _ if before_query.is_empty() => format!("{self}{location}"),
            _ => {
                let folder = kernfit_archive::split(self.bare_path()).0;
                let path = kernfit_archive::normalise(&format!("{folder}/{before_query}"));
                format!(
                    "{}/{path}{}",
                    self.origin(),
                    &location[before_query.len()..]
                )
            }
        })
    }

    fn scheme(&self) -> &'static str {
        if self.is_secure { "https" } else { "http" }
    }

    fn bare_path(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    /// The scheme, host and port, which is how far a login is trusted.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme(), self.host)
    }

    /// What is requested. It is not to be shown.
    pub fn target(&self) -> String {
        self.origin() + &self.path
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin(), self.bare_path())
    }
}

/// `text` with the login, query and fragment of each URL in it left out.
pub fn without_secrets(text: &str) -> String {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"://(?:[^/\s]*@)?([^?#\s`]*)[^\s`]*").expect("the pattern is valid")
    });
    URL.replace_all(text, "://$1").into_owned()
}

/// Percent-encodes the bytes that are not plain.
pub(crate) fn encode(text: &str, is_plain: impl Fn(u8) -> bool) -> String {
    let encoded = |byte| match is_plain(byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(encoded).collect()
}

fn decode(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The name of the file that a URL or a path leads to.
pub(crate) fn file_name(url: &str) -> String {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    decode(path.rsplit(['/', '\\']).next().unwrap_or_default())
}

/// The file on this machine that a `file://` URL or a plain path names.
pub(crate) fn local_path(url: &str) -> Option<PathBuf> {
    match url.split_once("://") {
        None => Some(url.into()),
        Some((scheme, path)) if scheme.eq_ignore_ascii_case("file") => {
            let path = decode(path.split('#').next().unwrap_or_default());
            let has_drive = cfg!(windows) && path.get(2..3) == Some(":");
            Some(path[usize::from(has_drive)..].into())
        }
        Some(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The examples are those of RFC 3986, section 5.4.1.
    #[test]
    fn a_redirect_is_relative_to_its_request() {
        let base = Address::parse("http://a/b/c/d;p?q").unwrap();
        for (location, expected) in [
            ("g", "http://a/b/c/g"),
            ("/g", "http://a/g"),
            ("//g/", "http://g/"),
            ("?y", "http://a/b/c/d;p?y"),
            ("g?y#s", "http://a/b/c/g?y"),
            ("../../g", "http://a/g"),
        ] {
            assert_eq!(base.join(location).unwrap().target(), expected);
        }
    }
}
