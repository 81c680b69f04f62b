//! An image's name, as `docker pull` reads it.

use std::{io, sync::LazyLock};

use lazy_regex::Regex;

/// Where an image is whose name has no host.
const DEFAULT_REGISTRY: &str = "docker.io";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Reference {
    /// With its port.
    pub registry: String,
    pub repository: String,
    /// A tag, or a digest with its `sha256:`.
    pub version: String,
}

impl Reference {
    pub fn parse(text: &str) -> io::Result<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            let host = r"localhost|[\w.-]+:\d+|[\w-]+\.[\w.-]+|\[[0-9a-f:]+\](?::\d+)?";
            let part = "[a-z0-9]+(?:[._-]+[a-z0-9]+)*";
            let name = format!(
                r"^(?:({host})/)?({part}(?:/{part})*)(?::(\w[\w.-]*))?(?:@(sha256:[0-9a-f]{{64}}))?$"
            );
            Regex::new(&name).expect("the pattern is valid")
        });
        let found = NAME.captures(text).ok_or_else(|| {
            io::Error::other("it is not an image's name, which is written docker://[HOST/]NAME[:TAG][@sha256:DIGEST] in lower case")
        })?;
        let group = |number| found.get(number).map(|group| group.as_str());
        let registry = canonical_registry(group(1).unwrap_or(DEFAULT_REGISTRY));
        let is_official = registry == DEFAULT_REGISTRY && !found[2].contains('/');
        Ok(Self {
            registry,
            repository: [if is_official { "library/" } else { "" }, &found[2]].concat(),
            version: group(4).or(group(3)).unwrap_or("latest").to_owned(),
        })
    }

    /// The host that answers requests.
    pub fn host(&self) -> String {
        match &*self.registry {
            DEFAULT_REGISTRY => format!("registry-1.{DEFAULT_REGISTRY}"),
            host => host.to_owned(),
        }
    }

    /// The name that Docker keeps the registry's login under.
    pub fn login_key(&self) -> String {
        match &*self.registry {
            DEFAULT_REGISTRY => format!("https://index.{DEFAULT_REGISTRY}/v1/"),
            host => host.to_owned(),
        }
    }

    /// Whether the registry is on this machine, where Docker does not ask for TLS.
    pub fn is_loopback(&self) -> bool {
        let name = self.registry.split(':').next().unwrap_or_default();
        name == "localhost"
            || self.registry.starts_with("[::1]")
            || name
                .parse()
                .is_ok_and(|address: std::net::Ipv4Addr| address.is_loopback())
    }
}

/// The one name of the registry that a host, or a key of Docker's configuration, stands for.
pub(super) fn canonical_registry(key: &str) -> String {
    let rest = key.rsplit("://").next().unwrap_or_default();
    let host = rest.split('/').next().unwrap_or_default().to_lowercase();
    match host.strip_suffix(DEFAULT_REGISTRY) {
        Some("index." | "registry-1.") => DEFAULT_REGISTRY.to_owned(),
        _ => host,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rules are those of "Description" in the manual of `docker image tag`.
    #[test]
    fn a_name_without_a_host_is_in_the_default_registry() {
        for (text, registry, repository, version) in [
            ("alpine", DEFAULT_REGISTRY, "library/alpine", "latest"),
            ("team/app:2.0", DEFAULT_REGISTRY, "team/app", "2.0"),
            (
                "example.com:5000/team/my-app:2.0",
                "example.com:5000",
                "team/my-app",
                "2.0",
            ),
            ("localhost/app", "localhost", "app", "latest"),
        ] {
            let found = Reference::parse(text).unwrap();
            assert_eq!(
                [found.registry, found.repository, found.version],
                [registry, repository, version]
            );
        }
        assert!(Reference::parse("team/App").is_err() && Reference::parse("a/../b").is_err());
    }
}
