//! The logins that the user has given for package indexes, which uv leaves out of its addresses.

use std::{
    collections::HashMap,
    env, fs,
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::address::Address;

const INDEX_VARIABLES: [&str; 5] = [
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS",
];

/// The value of an `Authorization` header for `user:password`.
pub(crate) fn basic(login: &str) -> String {
    format!("Basic {}", STANDARD.encode(login))
}

pub(crate) struct Logins {
    by_origin: Mutex<HashMap<String, String>>,
    netrc: String,
}

impl Logins {
    /// Those of uv's variables and of `.netrc`.
    pub fn of_user() -> Self {
        let in_home = || Some(env::home_dir()?.join(".netrc"));
        let netrc = env::var_os("NETRC").map(PathBuf::from).or_else(in_home);
        let logins = Self {
            by_origin: Mutex::default(),
            netrc: netrc
                .and_then(|path| fs::read_to_string(path).ok())
                .unwrap_or_default(),
        };
        INDEX_VARIABLES
            .iter()
            .flat_map(env::var)
            .for_each(|value| logins.learn(&value));
        logins
    }

    /// Notes the logins of the URLs in `text`.
    pub fn learn(&self, text: &str) {
        let urls = text
            .split_whitespace()
            .filter_map(|word| Some(&word[word.find("http://").or(word.find("https://"))?..]));
        let mut known = self
            .by_origin
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        for address in urls.flat_map(Address::parse) {
            known.extend(address.login.clone().map(|login| (address.origin(), login)));
        }
    }

    /// The `Authorization` header for `address`.
    pub fn authorization(&self, address: &Address) -> Option<String> {
        let known = self
            .by_origin
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let login = address
            .login
            .as_ref()
            .or(known.get(&address.origin()))
            .cloned();
        login
            .or_else(|| self.in_netrc(&address.host))
            .map(|login| basic(&login))
    }

    /// The `default` entry is not used, since a lock file may name any host.
    fn in_netrc(&self, host: &str) -> Option<String> {
        let lines = self
            .netrc
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        let words: Vec<_> = lines
            .flat_map(str::split_whitespace)
            .map(|word| word.trim_matches('"'))
            .collect();
        let without_port = host.rsplit_once(':').map_or(host, |(name, _)| name);
        let is_it =
            |pair: &[&str]| pair[0] == "machine" && (pair[1] == host || pair[1] == without_port);
        let entry = words[words.windows(2).position(is_it)? + 2..].chunks_exact(2);
        let entry = entry.take_while(|pair| !matches!(pair[0], "machine" | "default"));
        let value = |key| {
            entry
                .clone()
                .find(|pair| pair[0] == key)
                .map(|pair| pair[1])
        };
        Some(format!(
            "{}:{}",
            value("login").unwrap_or_default(),
            value("password")?
        ))
    }
}
