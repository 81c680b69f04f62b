//! The login that `docker login` has stored for a registry.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::PathBuf,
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
        let decoded = STANDARD
            .decode(self.auth)
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let spelt_out =
            (!self.username.is_empty()).then(|| format!("{}:{}", self.username, self.password));
        decoded
            .filter(|login| !login.is_empty())
            .or(spelt_out)
            .map(Login::Password)
    }
}

fn entry_for<T>(entries: Option<BTreeMap<String, T>>, reference: &Reference) -> Option<T> {
    let mut entries = entries.into_iter().flatten();
    entries
        .find(|(key, _)| canonical_registry(key) == reference.registry)
        .map(|(_, entry)| entry)
}

/// `None` where the user has none for this registry.
pub(super) fn stored_for(reference: &Reference, progress: &Progress) -> io::Result<Option<Login>> {
    let in_home = || Some(env::home_dir()?.join(".docker"));
    let folder = env::var_os("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(in_home);
    let path = folder.map(|folder| folder.join("config.json"));
    let Some((path, Ok(bytes))) = path.map(|path| (path.clone(), fs::read(path))) else {
        return Ok(None);
    };
    if bytes.trim_ascii().is_empty() {
        return Ok(None);
    }
    // The parser's own message may quote a secret.
    let configuration: Configuration = serde_json::from_slice(&bytes).map_err(|error| {
        io::Error::other(format!(
            "Docker's configuration {} is damaged in line {}",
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
    let _ = helper
        .stdin
        .take()
        .map(|mut input| input.write_all(server.as_bytes()));
    let Answer { username, secret } =
        serde_json::from_slice(&helper.wait_with_output().ok()?.stdout).ok()?;
    (!secret.is_empty()).then(|| match &*username {
        "<token>" => Login::IdentityToken(secret),
        _ => Login::Password(format!("{username}:{secret}")),
    })
}
