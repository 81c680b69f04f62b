//! The login that `docker login`, `podman login` or `skopeo login` has stored for a registry.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use kernfit_scan::Progress;
use serde::Deserialize;

use super::reference::{Reference, canonical_registry};

pub(super) enum Login {
    /// `user:password`.
    Password(String),
    /// A refresh token of OAuth 2.
    IdentityToken(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    auths: Option<BTreeMap<String, Stored>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    auth: String,
    identitytoken: String,
    username: String,
    password: String,
}

impl Stored {
    fn login(self) -> Option<Login> {
        if !self.identitytoken.is_empty() {
            return Some(Login::IdentityToken(self.identitytoken));
        }
        match STANDARD.decode(self.auth).map(String::from_utf8) {
            Ok(Ok(login)) if !login.is_empty() => Some(Login::Password(login)),
            _ if self.username.is_empty() => None,
            _ => Some(Login::Password([self.username, self.password].join(":"))),
        }
    }
}

/// A key may also name a part of its registry, and the longest such key is taken.
fn entry_for<T>(entries: Option<BTreeMap<String, T>>, reference: &Reference) -> Option<T> {
    let repository = format!("{}/", reference.repository);
    let fit = |key: &str| {
        // Docker's keys have a scheme where they have a path, and that path is no repository.
        let part = key.split_once('/').filter(|_| !key.contains("://"));
        let part = part.map_or("", |(_, part)| part.trim_end_matches('/'));
        let is_within = part.is_empty() || repository.starts_with(&format!("{part}/"));
        (canonical_registry(key) == reference.registry && is_within).then_some(part.len())
    };
    let entries = entries.into_iter().flatten();
    let fitting = entries.filter_map(|(key, entry)| Some((fit(&key)?, entry)));
    fitting.max_by_key(|(fit, _)| *fit).map(|(_, entry)| entry)
}

/// Docker's file, and those of containers-auth.json(5). One that a variable names comes first.
fn files() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let in_home = |folder| Some(env::home_dir()?.join(folder));
    let docker = variable("DOCKER_CONFIG").or_else(|| in_home(".docker"));
    let settings = variable("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
    let of_containers = [variable("XDG_RUNTIME_DIR"), settings];
    let of_containers = of_containers.map(|folder| Some(folder?.join("containers/auth.json")));
    // Where podman keeps them in a shell without that folder, such as root's.
    #[cfg(unix)]
    let of_containers = {
        let uid = nix::unistd::getuid();
        let file = PathBuf::from(format!("/run/containers/{uid}/auth.json"));
        of_containers.into_iter().chain([Some(file)])
    };
    let first = [
        variable("REGISTRY_AUTH_FILE"),
        docker.map(|folder| folder.join("config.json")),
    ];
    first.into_iter().chain(of_containers).flatten()
}

/// `None` where the user has none for this registry.
pub(super) fn stored_for(reference: &Reference, progress: &Progress) -> io::Result<Option<Login>> {
    let mut logins = files().map(|path| stored_in(&path, reference, progress));
    logins.find_map(Result::transpose).transpose()
}

fn stored_in(path: &Path, reference: &Reference, progress: &Progress) -> io::Result<Option<Login>> {
    let bytes = fs::read(path).unwrap_or_default();
    if bytes.trim_ascii().is_empty() {
        return Ok(None);
    }
    // The parser's own message may quote a secret.
    let configuration: Configuration = serde_json::from_slice(&bytes).map_err(|error| {
        io::Error::other(format!(
            "the file of logins {} is damaged in line {}",
            path.display(),
            error.line()
        ))
    })?;
    let helper = entry_for(configuration.cred_helpers, reference).or(configuration.creds_store);
    let server = reference.login_key();
    let from_helper = progress.wait_for(move || ask_helper(&helper?, &server))?;
    Ok(from_helper.or_else(|| entry_for(configuration.auths, reference)?.login()))
}

/// A helper that is missing or fails has no login, and a public image needs none.
fn ask_helper(name: &str, server: &str) -> Option<Login> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let mut helper = Command::new(format!("docker-credential-{name}"))
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    if let Some(mut input) = helper.stdin.take() {
        let _ = input.write_all(server.as_bytes());
    }
    let Answer { username, secret } =
        serde_json::from_slice(&helper.wait_with_output().ok()?.stdout).ok()?;
    (!secret.is_empty()).then(|| match &*username {
        "<token>" => Login::IdentityToken(secret),
        _ => Login::Password(format!("{username}:{secret}")),
    })
}
