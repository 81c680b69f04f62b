//! Requests to one repository of a registry, with the login that the registry asks for.

use std::{
    io,
    sync::{Mutex, PoisonError},
};

use kernfit_http::{self as http, Address, Client, Request, Response};
use lazy_regex::Regex;
use serde::Deserialize;
use ureq::http::StatusCode;
use url::form_urlencoded::Serializer;

use super::{
    login::{self, Login},
    reference::Reference,
};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const MOST_TOKEN_BYTES: u64 = 1 << 20;

pub(super) struct Session<'a> {
    client: &'a Client,
    reference: &'a Reference,
    root: Address,
    authorization: Mutex<Option<String>>,
}

impl<'a> Session<'a> {
    pub fn new(client: &'a Client, reference: &'a Reference) -> io::Result<Self> {
        let root = |scheme| Address::parse(&format!("{scheme}://{}/v2/", reference.host()));
        // A server that speaks TLS answers a plain request with 400, or not at all.
        let is_plain = reference.is_loopback()
            && (client.send_once(&root("http")?, &Request::default(), false))
                .is_ok_and(|response| response.status() != StatusCode::BAD_REQUEST);
        Ok(Self {
            client,
            reference,
            root: root(if is_plain { "http" } else { "https" })?,
            authorization: Mutex::default(),
        })
    }

    /// The manifest of a tag or a digest, or only its headers.
    pub fn manifest(&self, version: &str, is_head: bool) -> io::Result<Response> {
        let accepted = ("accept", MANIFEST_TYPES.to_owned());
        self.ask(&format!("manifests/{version}"), accepted, is_head)
    }

    pub fn blob(&self, digest: &str, range: String) -> io::Result<Response> {
        self.ask(&format!("blobs/{digest}"), ("range", range), false)
    }

    /// It logs in when it is asked to, also after a token has run out.
    fn ask(
        &self,
        path: &str,
        header: (&'static str, String),
        is_head: bool,
    ) -> io::Result<Response> {
        let address = self
            .root
            .join(&format!("/v2/{}/{path}", self.reference.repository))?;
        let authorization = || {
            self.authorization
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let mut request = Request {
            headers: vec![header],
            authorization: authorization().clone(),
            is_head,
            ..Request::default()
        };
        let mut response = self.client.send(&address, &request)?;
        // A server that the registry redirects to has no say in where the login goes.
        let is_the_registrys =
            |response: &Response| response.address.origin() == self.root.origin();
        if response.status() == StatusCode::UNAUTHORIZED && is_the_registrys(&response) {
            request.authorization =
                Some(self.answer(response.header("www-authenticate").unwrap_or_default())?);
            authorization().clone_from(&request.authorization);
            response = self.client.send(&address, &request)?;
        }
        match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if is_the_registrys(&response) => {
                Err(self.denied())
            }
            _ => Ok(response),
        }
    }

    fn denied(&self) -> io::Error {
        let registry = &self.reference.registry;
        io::Error::other(format!(
            "{registry} has no such image, or denies access to it; check the name, or run `docker login {registry}`"
        ))
    }

    /// The `Authorization` header that meets a `challenge`.
    fn answer(&self, challenge: &str) -> io::Result<String> {
        let login = login::stored_for(self.reference, &self.client.progress)?;
        match (challenge.to_lowercase().starts_with("bearer"), login) {
            (true, login) => Ok(format!("Bearer {}", self.token(challenge, login)?)),
            (false, Some(Login::Password(login))) => Ok(http::basic(&login)),
            (false, _) => Err(self.denied()),
        }
    }

    fn token(&self, challenge: &str, login: Option<Login>) -> io::Result<String> {
        #[derive(Deserialize)]
        struct Granted {
            token: Option<String>,
            access_token: Option<String>,
        }
        let parameter = |name: &str| {
            let pattern = Regex::new(&format!(r#"(?i)\b{name}=(?:"([^"]*)"|([^,\s]*))"#)).ok()?;
            Some(pattern.captures(challenge)?.extract::<1>().1[0])
        };
        let realm = parameter("realm").and_then(|realm| Address::parse(realm).ok());
        let realm = realm.filter(|realm| realm.is_secure() || !self.root.is_secure());
        let realm = realm
            .ok_or_else(|| io::Error::other("the registry names no https address to log in at"))?;
        let scope = format!("repository:{}:pull", self.reference.repository);
        let mut fields = vec![("scope", &*scope)];
        fields.extend(parameter("service").map(|service| ("service", service)));
        let form;
        let mut request = Request::default();
        let address = if let Some(Login::IdentityToken(token)) = &login {
            fields.extend([
                ("grant_type", "refresh_token"),
                ("client_id", "kernfit"),
                ("refresh_token", token),
            ]);
            form = Serializer::new(String::new()).extend_pairs(fields).finish();
            request.form = Some(&form);
            realm
        } else {
            if let Some(Login::Password(login)) = &login {
                request.authorization = Some(http::basic(login));
            }
            realm.with_fields(&fields)
        };
        let response = self.client.send(&address, &request)?;
        let granted = serde_json::from_slice::<Granted>(&response.bytes(MOST_TOKEN_BYTES)?).ok();
        granted
            .and_then(|granted| granted.token.or(granted.access_token))
            .ok_or_else(|| self.denied())
    }
}
