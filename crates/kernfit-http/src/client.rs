//! Requests, with time-outs, retries and redirects. Logins go only to the server that they are for.

use std::{
    io::{self, Read},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use jiff::fmt::rfc2822::DateTimeParser;
use kernfit_report::secrets::without_secrets;
use kernfit_scan::Progress;
use ureq::{
    Agent, Body,
    http::{self, StatusCode},
};

use crate::{
    access::{self, Access},
    address::Address,
    logins::Logins,
};

/// A server that sends less is given up on, as one that is silent is.
const LEAST_BYTES_A_SECOND: f64 = 2000.0;

const ATTEMPTS: u32 = 4;

const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// A server that asks for a longer pause has refused.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

const MOST_REDIRECTS: usize = 10;

pub struct Client {
    access: Access,
    logins: Logins,
    /// The one that verifies certificates, and the one for trusted hosts. Each is made when it is needed.
    agents: [OnceLock<Result<Agent, String>>; 2],
    pub progress: Arc<Progress>,
}

#[derive(Default)]
pub struct Request<'a> {
    pub headers: Vec<(&'static str, String)>,
    pub authorization: Option<String>,
    /// A form to post. It holds a secret, so no redirect is followed.
    pub form: Option<&'a str>,
    /// Whether only the headers are wanted.
    pub is_head: bool,
    /// Whether it is given up at its first failure.
    pub is_impatient: bool,
}

pub struct Response {
    /// Where the redirects ended.
    pub address: Address,
    inner: http::Response<Body>,
    /// What to add to a refusal for want of a login.
    hint: Option<String>,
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

    pub fn refusal(&self) -> String {
        let hint = self.hint.as_deref().unwrap_or_default();
        format!("{} answered {}{hint}", self.address.host(), self.status())
    }

    /// The whole of a body that should be small.
    pub fn bytes(self, most: u64) -> io::Result<Vec<u8>> {
        let (address, mut bytes) = (self.address.clone(), Vec::new());
        let is_packed = self.header("content-encoding") == Some("gzip");
        let body = match is_packed {
            true => Box::new(flate2::read::GzDecoder::new(self.into_body())),
            false => self.into_body(),
        };
        let read = body.take(most + 1).read_to_end(&mut bytes);
        match read.map_err(|error| failed(&address, &error))? as u64 > most {
            true => Err(failed(&address, &"its answer is too large")),
            false => Ok(bytes),
        }
    }

    /// Its body. A read of it ends when the reading is cancelled, even if the server is silent.
    pub fn into_body(self) -> Box<dyn Read> {
        Box::new(self.progress.read_in_background(Paced {
            body: self.inner.into_body().into_reader(),
            patience: access::timeout(),
            waited: Duration::ZERO,
            bytes: 0,
        }))
    }

    /// The pause that `Retry-After` asks for, as seconds or as a date.
    fn asked_pause(&self) -> Option<Duration> {
        let value = self.header("retry-after")?.trim();
        value.parse().map(Duration::from_secs).ok().or_else(|| {
            let then = DateTimeParser::new().parse_timestamp(value).ok()?;
            then.duration_since(jiff::Timestamp::now()).try_into().ok()
        })
    }
}

/// Fails where a server drips its bytes. Only the time spent waiting for it counts.
struct Paced<R> {
    body: R,
    patience: Duration,
    waited: Duration,
    bytes: usize,
}

impl<R: Read> Read for Paced<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.waited >= self.patience {
            if (self.bytes as f64) < LEAST_BYTES_A_SECOND * self.waited.as_secs_f64() {
                return Err(io::Error::other("the server sends too slowly"));
            }
            (self.waited, self.bytes) = (Duration::ZERO, 0);
        }
        let start = Instant::now();
        let read = self.body.read(buffer)?;
        self.waited += start.elapsed();
        self.bytes += read;
        Ok(read)
    }
}

fn failed(address: &Address, error: &dyn std::fmt::Display) -> io::Error {
    let cause = without_secrets(&error.to_string());
    io::Error::other(format!(
        "the connection to {} failed ({cause})",
        address.host()
    ))
}

fn misdirected(address: &Address, how: &str) -> io::Error {
    io::Error::other(format!("{} redirects {how}", address.host()))
}

impl Client {
    pub fn new(access: Access, progress: Arc<Progress>) -> Self {
        Self {
            logins: Logins::of_user(access.indexes.clone(), access.own_indexes.clone()),
            access,
            agents: Default::default(),
            progress,
        }
    }

    fn agent(&self, address: &Address) -> io::Result<Agent> {
        let is_trusting = self.access.trusts(address);
        let new = || {
            self.access
                .agent(is_trusting)
                .map_err(|error| error.to_string())
        };
        let agent = self.agents[usize::from(is_trusting)].get_or_init(new);
        agent.clone().map_err(io::Error::other)
    }

    /// [`Self::send`], with the login that the user has for `address`.
    pub fn get(&self, address: &Address, request: Request<'_>) -> io::Result<Response> {
        let request = Request {
            authorization: self.logins.authorization(address),
            ..request
        };
        let mut response = self.send(address, &request)?;
        if matches!(response.status().as_u16(), 401 | 403) {
            response.hint = self.logins.withheld_from(address);
        }
        Ok(response)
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
            address = match address.join(location) {
                Ok(next) if next.is_secure() || !address.is_secure() => next,
                _ => return Err(misdirected(&address, "to an address that is not https")),
            };
            is_trusted &= address.origin() == first.origin();
        }
        Err(misdirected(first, "without end"))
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
            let last_word = if request.is_impatient {
                cause
            } else if pause > LONGEST_PAUSE {
                format!(
                    "{cause}, and asks for a pause of {} seconds",
                    pause.as_secs()
                )
            } else if attempt == ATTEMPTS {
                format!("{cause} on the last of {ATTEMPTS} attempts")
            } else {
                self.progress.pause(pause)?;
                attempt += 1;
                continue;
            };
            return Err(io::Error::new(io::ErrorKind::HostUnreachable, last_word));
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
            .method(if request.is_head { "HEAD" } else { "GET" })
            .uri(address.to_request());
        let mut names = request.headers.iter().map(|(name, _)| *name);
        if !names.any(|name| name == "accept-encoding") {
            built = built.header("accept-encoding", "identity");
        }
        for (name, value) in &request.headers {
            built = built.header(*name, value);
        }
        if let Some(authorization) = request.authorization.as_ref().filter(|_| is_trusted) {
            built = built.header("authorization", authorization);
        }
        let (agent, form) = (self.agent(address)?, request.form.map(str::to_owned));
        let run = move || match form {
            Some(form) => {
                let post = built
                    .method("POST")
                    .header("content-type", "application/x-www-form-urlencoded");
                agent.run(post.body(form)?)
            }
            None => agent.run(built.body(())?),
        };
        // A server can also drip its headers.
        let answer = self.progress.wait_at_most(2 * access::timeout(), run);
        self.progress.ensure_running()?;
        let answer = answer.map_err(|error| failed(address, &error))?;
        Ok(Response {
            inner: answer.map_err(|error| failed(address, &error))?,
            hint: None,
            progress: Arc::clone(&self.progress),
            address: address.clone(),
        })
    }
}
