//! Which login goes to which server.

use std::{env, path::PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::address::Address;

const MOST_NETRC_MEGABYTES: u64 = 1;

/// The value of an `Authorization` header for `user:password`.
pub fn basic(login: &str) -> String {
    format!("Basic {}", STANDARD.encode(login))
}

#[derive(Default)]
pub(crate) struct Logins {
    /// The indexes whose login serves the other files of their server.
    indexes: Vec<Address>,
    /// Those of them that the user's own settings name, and not an input.
    own: Vec<Address>,
    /// The words of `.netrc`.
    netrc: Vec<String>,
}

impl Logins {
    pub fn of_user(indexes: Vec<Address>, own: Vec<Address>) -> Self {
        let in_home = || Some(env::home_dir()?.join(".netrc"));
        let path = env::var_os("NETRC").map(PathBuf::from).or_else(in_home);
        let text = path
            .and_then(|path| kernfit_archive::read_text_file(&path, MOST_NETRC_MEGABYTES).ok())
            .unwrap_or_default();
        let lines = text.lines().filter(|line| !line.trim().starts_with('#'));
        let words = lines.flat_map(str::split_whitespace);
        Self {
            indexes,
            own,
            netrc: words
                .map(|word| word.trim_matches('"').to_owned())
                .collect(),
        }
    }

    /// The `Authorization` header for `address`.
    pub fn authorization(&self, address: &Address) -> Option<String> {
        let is_beside = |index: &&Address| index.origin() == address.origin();
        let mut known = [address].into_iter().chain(&self.indexes).filter(is_beside);
        if let Some(login) = known.find_map(Address::login) {
            return Some(basic(login));
        }
        // An entry without a port says nothing of the other services of its host, and a lock file
        // may name any of them. For the same reason the `default` entry is not used.
        let is_meant_by_name = (address.is_secure() && address.host() == address.host_name())
            || self.own.iter().any(|index| is_beside(&index));
        let by_name = || {
            self.in_netrc(address.host_name())
                .filter(|_| is_meant_by_name)
        };
        let login = self.in_netrc(&address.host_and_port()).or_else(by_name);
        login.map(|login| basic(&login))
    }

    /// What to tell a user whose `.netrc` has a login that was not sent to `address`.
    pub fn withheld_from(&self, address: &Address) -> Option<String> {
        let is_withheld =
            self.authorization(address).is_none() && self.in_netrc(address.host_name()).is_some();
        is_withheld.then(|| {
            format!(
                ". The login in .netrc is not sent to that port unless its entry begins with `machine {}`",
                address.host_and_port()
            )
        })
    }

    fn in_netrc(&self, machine: &str) -> Option<String> {
        let is_it = |pair: &[String]| pair[0] == "machine" && pair[1].eq_ignore_ascii_case(machine);
        let entry = self.netrc[self.netrc.windows(2).position(is_it)? + 2..].chunks_exact(2);
        let entry = entry.take_while(|pair| !matches!(&*pair[0], "machine" | "default"));
        let value = |key| Some(&*entry.clone().find(|pair| pair[0] == key)?[1]);
        let user = value("login").unwrap_or_default();
        Some(format!("{user}:{}", value("password")?))
    }
}
