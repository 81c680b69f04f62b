//! An address with its login, which cannot be printed whole.

use std::{fmt, io};

use kernfit_report::secrets;
use kernfit_scan::Key;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

/// An `http` or `https` URL. It is displayed without its login and its query, which may be a
/// signature. Only the HTTP client beside it can get at those.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    /// Without its login and its fragment.
    url: Url,
    /// `user:password`, decoded.
    login: Option<String>,
}

impl Address {
    pub fn parse(text: &str) -> io::Result<Self> {
        if secrets::has_unclear_login(text) {
            return Err(io::Error::other(
                "it is not clear where the login of this address ends; write /, ?, # and @ within a login, a path or a query as %2F, %3F, %23 and %40",
            ));
        }
        Self::of(Url::parse(text))
    }

    fn of(parsed: Result<Url, url::ParseError>) -> io::Result<Self> {
        let url = parsed
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or_else(|| io::Error::other("it is not an http:// or https:// address"))?;
        let login = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            percent_decode_str(&login).decode_utf8_lossy().into_owned()
        });
        // These fail only for an address without a host.
        let _ = (url.set_username(""), url.set_password(None));
        url.set_fragment(None);
        Ok(Self { url, login })
    }

    /// Where a link or a redirect leads. The login goes along only to the same origin.
    pub fn join(&self, reference: &str) -> io::Result<Self> {
        let mut next = Self::of(self.url.join(reference))?;
        if next.login.is_none() && next.origin() == self.origin() {
            next.login.clone_from(&self.login);
        }
        Ok(next)
    }

    /// The folder `name` below this one, with the same query.
    pub fn below(&self, name: &str) -> Self {
        let mut below = self.clone();
        if let Ok(mut segments) = below.url.path_segments_mut() {
            segments.pop_if_empty().extend([name, ""]);
        }
        below
    }

    /// The same file's name with `ending` added.
    pub fn with_ending(&self, ending: &str) -> Self {
        let mut longer = self.clone();
        longer.url.set_path(&[self.url.path(), ending].concat());
        longer
    }

    pub fn with_fields(&self, fields: &[(&str, &str)]) -> Self {
        let mut longer = self.clone();
        longer.url.query_pairs_mut().extend_pairs(fields);
        longer
    }

    /// `login` is `user:password`.
    pub fn with_login(self, login: String) -> Self {
        let login = Some(login);
        Self { login, ..self }
    }

    pub fn is_secure(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        }
    }

    /// Without its port.
    pub fn host_name(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// With its port, unless that is the usual one.
    pub fn host(&self) -> &str {
        self.url.authority()
    }

    pub fn host_and_port(&self) -> String {
        let port = self.url.port_or_known_default().unwrap_or_default();
        format!("{}:{port}", self.host_name())
    }

    /// The scheme, host and port, which is how far a login is trusted.
    pub fn origin(&self) -> url::Origin {
        self.url.origin()
    }

    /// Whether what is displayed of it is not enough to ask its server.
    pub fn has_secret(&self) -> bool {
        self.login.is_some() || self.url.query().is_some()
    }

    /// Makes `key`, which is a hash, depend on all of it.
    pub fn add_to(&self, key: &mut Key) {
        key.add(self.url.as_str())
            .add(self.login.as_deref().unwrap_or_default());
    }

    /// All of it, for the environment of an installer that is to ask the same index. It must never be shown.
    pub fn with_secrets(&self) -> String {
        let mut url = self.url.clone();
        if let Some((user, password)) = self.login.as_ref().and_then(|login| login.split_once(':'))
        {
            let [user, password] = [user, password].map(|part| part.replace('%', "%25"));
            let _ = (url.set_username(&user), url.set_password(Some(&password)));
        }
        url.into()
    }

    pub(crate) fn login(&self) -> Option<&str> {
        self.login.as_deref()
    }

    pub(crate) fn to_request(&self) -> &str {
        self.url.as_str()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url[..url::Position::AfterPath])
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_follows_a_link_only_to_its_own_origin() {
        let index = Address::parse("https://me:open sesame@example.com/simple?key=hush").unwrap();
        assert_eq!(index.login(), Some("me:open sesame"));
        assert_eq!(format!("{index} {index:?}").matches("hush").count(), 0);
        for (link, keeps_it) in [
            ("../ops.whl", true),
            ("https://EXAMPLE.com:443/ops.whl", true),
            ("https://example.com:8443/ops.whl", false),
            ("http://example.com/ops.whl", false),
            ("//files.example.com/ops.whl", false),
        ] {
            let login = index.join(link).unwrap().login;
            assert_eq!(login.is_some(), keeps_it, "{link}");
        }
    }
}
