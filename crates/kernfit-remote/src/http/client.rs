//! Requests, with time-outs, retries and redirects. Logins go only to the server that they are for.

use std::{
    env,
    io::{self, Read},
    sync::Arc,
    time::Duration,
};

use kernfit_scan::Progress;
use ureq::{
    Agent, Body,
    http::{self, StatusCode},
    tls::{RootCerts, TlsConfig},
};

use super::{
    address::{Address, without_secrets},
    logins,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

const ATTEMPTS: u32 = 4;

const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// A server that asks for a longer pause has refused.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

const MOST_REDIRECTS: usize = 10;

pub(crate) struct Client {
    agent: Agent,
    pub logins: logins::Logins,
    pub progress: Arc<Progress>,
}

#[derive(Default)]
pub(crate) struct Request<'a> {
    pub headers: Vec<(&'static str, String)>,
    pub authorization: Option<String>,
    /// A form to post. It holds a secret, so no redirect is followed.
    pub form: Option<&'a str>,
}

pub(crate) struct Response {
    /// Where the redirects ended.
    pub address: Address,
    inner: http::Response<Body>,
    progress: Arc<Progress>,
}

impl Response {
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// An error unless the request succeeded.
    pub fn successful(self) -> io::Result<Self> {
        match self.status().is_success() {
            true => Ok(self),
            false => Err(io::Error::other(self.refusal())),
        }
    }

    fn refusal(&self) -> String {
        format!("{} answered {}", self.address.host, self.status())
    }

    /// The whole of a body that should be small.
    pub fn bytes(self, most: u64) -> io::Result<Vec<u8>> {
        let body = self.inner.into_body().into_with_config().limit(most);
        let bytes = self.progress.wait_for(|| body.read_to_vec())?;
        bytes.map_err(|error| failed(&self.address, &error))
    }

    /// Its body. A read of it ends when the reading is cancelled, even if the server is silent.
    pub fn into_body(self) -> Box<dyn Read> {
        Box::new(
            self.progress
                .read_in_background(self.inner.into_body().into_reader()),
        )
    }

    /// The pause that `Retry-After` asks for, as seconds or as a date.
    fn asked_pause(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        value.parse().map(Duration::from_secs).ok().or_else(|| {
            let then = jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(value)
                .ok()?;
            then.duration_since(jiff::Timestamp::now()).try_into().ok()
        })
    }
}

fn failed(address: &Address, error: &dyn std::fmt::Display) -> io::Error {
    let cause = without_secrets(&error.to_string());
    io::Error::other(format!(
        "the connection to {} failed ({cause})",
        address.host
    ))
}

impl Client {
    pub fn new(progress: Arc<Progress>) -> Self {
        let seconds = env::var("KERNFIT_HTTP_TIMEOUT")
            .ok()
            .and_then(|text| text.parse().ok());
        let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f32(seconds).ok());
        let timeout = Some(timeout.unwrap_or(DEFAULT_TIMEOUT));
        #[allow(
            deprecated,
            reason = "the other provider, aws-lc, takes minutes to build"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("kernfit/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(32)
            .max_idle_connections_per_host(16)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_write(timeout)
            .timeout_per_read(timeout);
        Self {
            agent: config.build().new_agent(),
            logins: logins::Logins::of_user(),
            progress,
        }
    }

    /// The answer at the end of the redirects, whatever its status.
    pub fn send(&self, first: &Address, request: &Request<'_>) -> io::Result<Response> {
        let (mut address, mut is_trusted) = (first.clone(), true);
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send_patiently(&address, request, is_trusted)?;
            let is_redirect = response.status().is_redirection() && request.form.is_none();
            let Some(location) = response.header("location").filter(|_| is_redirect) else {
                return Ok(response);
            };
            let next = address
                .join(location)
                .ok()
                .filter(|next| next.is_secure || !address.is_secure);
            address = next.ok_or_else(|| {
                io::Error::other(format!(
                    "{} redirects to an address that is not https",
                    address.host
                ))
            })?;
            is_trusted &= address.origin() == first.origin();
        }
        Err(io::Error::other(format!(
            "{} redirects without end",
            first.host
        )))
    }

    fn send_patiently(
        &self,
        address: &Address,
        request: &Request<'_>,
        is_trusted: bool,
    ) -> io::Result<Response> {
        let mut attempt = 1;
        loop {
            let (cause, asked) = match self.send_once(address, request, is_trusted) {
                Ok(response)
                    if matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=504) =>
                {
                    (response.refusal(), response.asked_pause())
                }
                Ok(response) => return Ok(response),
                Err(error) => (error.to_string(), None),
            };
            self.progress.ensure_running()?;
            let pause = asked.unwrap_or(FIRST_PAUSE * 2u32.pow(attempt - 1));
            if pause > LONGEST_PAUSE {
                return Err(io::Error::other(format!(
                    "{cause}, and asks for a pause of {} seconds",
                    pause.as_secs()
                )));
            } else if attempt == ATTEMPTS {
                return Err(io::Error::other(format!(
                    "{cause} on the last of {ATTEMPTS} attempts"
                )));
            }
            self.progress.pause(pause)?;
            attempt += 1;
        }
    }

    /// With no retry, and no redirect.
    pub fn send_once(
        &self,
        address: &Address,
        request: &Request<'_>,
        is_trusted: bool,
    ) -> io::Result<Response> {
        let mut built = http::Request::builder()
            .uri(address.target())
            .header("accept-encoding", "identity");
        for (name, value) in &request.headers {
            built = built.header(*name, value);
        }
        if let Some(authorization) = request.authorization.as_ref().filter(|_| is_trusted) {
            built = built.header("authorization", authorization);
        }
        let (agent, form) = (self.agent.clone(), request.form.map(str::to_owned));
        let run = move || match form {
            Some(form) => {
                let post = built
                    .method("POST")
                    .header("content-type", "application/x-www-form-urlencoded");
                agent.run(post.body(form)?)
            }
            None => agent.run(built.body(())?),
        };
        Ok(Response {
            inner: self
                .progress
                .wait_for(run)?
                .map_err(|error| failed(address, &error))?,
            progress: Arc::clone(&self.progress),
            address: address.clone(),
        })
    }
}
