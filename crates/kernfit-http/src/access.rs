//! What an installer's settings say about reaching servers: logins, certificates and a proxy.

use std::{
    collections::HashMap,
    env, fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use ureq::{
    Agent, Proxy,
    config::Config,
    http::Uri,
    tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem},
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};

use super::address::Address;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct Access {
    /// The indexes whose login serves the other files of their server.
    pub indexes: Vec<Address>,
    /// Those of them that the user's own settings name, and not an input.
    pub own_indexes: Vec<Address>,
    /// The hosts, with or without a port, whose certificates are not verified.
    pub trusted_hosts: Vec<String>,
    /// A PEM file of authorities that are trusted beside the system's.
    pub authorities: Option<PathBuf>,
    /// A PEM file with the user's own certificate and its key.
    pub identity: Option<PathBuf>,
    /// It stands in place of the one that the usual variables name.
    pub proxy: Option<Proxy>,
}

/// How long a server may stay silent.
pub(crate) fn timeout() -> Duration {
    let seconds = env::var("KERNFIT_HTTP_TIMEOUT").ok();
    let seconds = seconds.and_then(|text| text.parse().ok());
    let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f32(seconds).ok());
    timeout.unwrap_or(DEFAULT_TIMEOUT)
}

fn pem_file(path: &Path) -> io::Result<(Vec<Certificate<'static>>, Option<PrivateKey<'static>>)> {
    let unusable = |cause: &dyn std::fmt::Display| {
        io::Error::other(format!(
            "the certificates in {}, which the installer's settings name, cannot be read: {cause}",
            path.display()
        ))
    };
    let bytes = fs::read(path).map_err(|error| unusable(&error))?;
    let (mut certificates, mut key) = (Vec::new(), None);
    for item in parse_pem(&bytes) {
        match item.map_err(|error| unusable(&error))? {
            PemItem::Certificate(certificate) => certificates.push(certificate),
            PemItem::PrivateKey(found) => key = Some(found),
            _ => {}
        }
    }
    Ok((certificates, key))
}

/// Looks each host up once. ureq would do so for every request, and name servers drop some of so many.
#[derive(Debug, Default)]
struct KnownHosts(Mutex<HashMap<String, ResolvedSocketAddrs>>);

impl Resolver for KnownHosts {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let host = format!("{:?} {:?}", uri.scheme(), uri.authority());
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(&host) {
            let found = DefaultResolver::default().resolve(uri, config, timeout)?;
            known.insert(host.clone(), found);
        }
        Ok(known[&host].clone())
    }
}

impl Access {
    pub fn trusts(&self, address: &Address) -> bool {
        let names = [address.host_name(), &address.host_and_port()];
        let mut hosts = self.trusted_hosts.iter();
        hosts.any(|host| names.iter().any(|name| host.eq_ignore_ascii_case(name)))
    }

    pub(crate) fn agent(&self, is_trusting: bool) -> io::Result<Agent> {
        let roots = match &self.authorities {
            None => RootCerts::PlatformVerifier,
            Some(path) => {
                let of_system = rustls_native_certs::load_native_certs().certs;
                let of_system = of_system
                    .iter()
                    .map(|der| Certificate::from_der(der).to_owned());
                pem_file(path)?.0.into_iter().chain(of_system).into()
            }
        };
        let identity = self.identity.as_deref().map(pem_file).transpose()?;
        let identity =
            identity.and_then(|(chain, key)| Some(ClientCert::new_with_certs(&chain, key?)));
        #[allow(
            deprecated,
            reason = "the other provider, aws-lc, takes minutes to build"
        )]
        let tls = TlsConfig::builder()
            .root_certs(roots)
            .client_cert(identity)
            .disable_verification(is_trusting)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let timeout = Some(timeout());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(self.proxy.clone().or_else(Proxy::try_from_env))
            .user_agent(concat!("kernfit/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(64)
            .max_idle_connections_per_host(32)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_write(timeout)
            .timeout_per_read(timeout);
        Ok(Agent::with_parts(
            config.build(),
            DefaultConnector::new(),
            KnownHosts::default(),
        ))
    }
}
