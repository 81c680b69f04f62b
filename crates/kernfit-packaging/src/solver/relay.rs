//! The only index that uv is told of: a server on the loopback address, which lives for one run.
//!
//! It shows each release as one wheel for any Python, whose metadata holds only names and versions.
//! So uv never meets an address, a login, a file of the user's or any source code.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use kernfit_http::location;
use kernfit_model::WheelName;
use pep440_rs::Version;
use serde_json::json;

use super::offers::Offers;

const MOST_REQUEST_BYTES: u64 = 16 << 10;
const LONGEST_WAIT_FOR_A_REQUEST: Duration = Duration::from_secs(30);

pub(super) struct Relay {
    socket: SocketAddr,
    /// Other users of the machine can reach the port, and have to know this to be answered.
    key: String,
    has_ended: Arc<AtomicBool>,
}

impl Relay {
    pub fn start(offers: &Arc<Offers>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let mut key = [0; 16];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        let relay = Self {
            socket: listener.local_addr()?,
            key: kernfit_scan::hexadecimal(&key),
            has_ended: Arc::default(),
        };
        let (offers, has_ended) = (Arc::clone(offers), Arc::clone(&relay.has_ended));
        let start = format!("/{}/", relay.key);
        thread::Builder::new().spawn(move || {
            let connections = listener.incoming();
            let connections = connections.take_while(|_| !has_ended.load(Ordering::Relaxed));
            for connection in connections.flatten() {
                let (offers, start) = (Arc::clone(&offers), start.clone());
                let _ = thread::Builder::new().spawn(move || serve(connection, &start, &offers));
            }
        })?;
        Ok(relay)
    }

    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.socket, self.key)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.has_ended.store(true, Ordering::Relaxed);
        // Its thread waits for a connection before it looks.
        let _ = TcpStream::connect(self.socket);
    }
}

fn serve(mut connection: TcpStream, start: &str, offers: &Offers) -> Option<()> {
    connection
        .set_read_timeout(Some(LONGEST_WAIT_FOR_A_REQUEST))
        .ok()?;
    let request = BufReader::new((&connection).take(MOST_REQUEST_BYTES)).lines();
    let head: Vec<_> = request
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = head.first()?.split(' ').nth(1)?.strip_prefix(start)?;
    let answer = match path.strip_suffix(".metadata") {
        Some(wheel) => {
            let (name, version) = WheelName::release(&location::file_name(wheel))?;
            metadata(&name, &version, offers).map(|text| ("text/plain", text))
        }
        None => page(path.strip_suffix('/')?, offers)
            .map(|text| ("application/vnd.pypi.simple.v1+json", text)),
    };
    let status = if answer.is_some() { 200 } else { 500 };
    let (kind, body) = answer.unwrap_or(("text/plain", String::new()));
    let length = body.len();
    let reply = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\r\n{body}"
    );
    connection.write_all(reply.as_bytes()).ok()
}

fn page(name: &str, offers: &Offers) -> Option<String> {
    let file = |version: Version| {
        let file = format!("{}-{version}-py3-none-any.whl", name.replace('-', "_"));
        json!({"filename": file, "url": file, "hashes": {}, "core-metadata": true})
    };
    let files: Vec<_> = offers.versions(name)?.into_iter().map(file).collect();
    Some(json!({"meta": {"api-version": "1.0"}, "name": name, "files": files}).to_string())
}

fn metadata(name: &str, version: &Version, offers: &Offers) -> Option<String> {
    let mut text = format!("Metadata-Version: 2.3\nName: {name}\nVersion: {version}\n");
    let Ok(needs) = offers.needs(name, version)? else {
        // No Python meets this, so uv goes on to the next release.
        return Some(text + "Requires-Python: >=4\n");
    };
    for (extra, required) in needs.iter() {
        let mut marker = String::new();
        if let Some(extra) = extra {
            text += &format!("Provides-Extra: {extra}\n");
            marker = format!("; extra == '{extra}'");
        }
        for required in required
            .iter()
            .filter(|required| offers.is_for_uv(required))
        {
            text += &format!("Requires-Dist: {}{marker}\n", **required);
        }
    }
    Some(text)
}
