//! A web server on the loopback address, which answers as each test tells it to.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub method: String,
    pub path: String,
    headers: Vec<(String, String)>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| &**value)
    }
}

/// What a reply does after a part of its body.
#[derive(Clone, Copy)]
pub enum Fault {
    BreaksOff(usize),
    Stalls(usize),
    /// Sends the rest a byte at a time, ten in a second.
    Drips(usize),
}

pub struct Reply {
    pub status: u16,
    pub headers: String,
    pub body: Vec<u8>,
    pub fault: Option<Fault>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: String::new(),
            body: body.into(),
            fault: None,
        }
    }

    /// The part of `file` that `request` asks for.
    pub fn in_ranges(request: &Request, file: &[u8]) -> Self {
        let Some(range) = request.header("range") else {
            return Self::new(200, file);
        };
        let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
        let first: usize = first.parse().unwrap();
        let last = last.parse().unwrap_or(usize::MAX).min(file.len() - 1);
        Self::new(206, &file[first..=last]).with(
            "Content-Range",
            &format!("bytes {first}-{last}/{}", file.len()),
        )
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn that(self, fault: Option<Fault>) -> Self {
        Self { fault, ..self }
    }
}

type Log = Mutex<Vec<(Request, usize)>>;

pub struct Server {
    /// Its address and port.
    pub host: String,
    log: Arc<Log>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            host: listener.local_addr().unwrap().to_string(),
            log: Arc::default(),
        };
        let (log, answer) = (Arc::clone(&server.log), Arc::new(answer));
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (log, answer) = (Arc::clone(&log), Arc::clone(&answer));
                thread::spawn(move || serve(connection, &log, &*answer));
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.host)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log
            .lock()
            .unwrap()
            .iter()
            .map(|(request, _)| request.clone())
            .collect()
    }

    /// The size of all the bodies that it was asked for.
    pub fn bytes(&self) -> usize {
        self.log
            .lock()
            .unwrap()
            .iter()
            .map(|(_, bytes)| bytes)
            .sum()
    }
}

fn serve(mut connection: TcpStream, log: &Log, answer: &dyn Fn(&Request) -> Reply) -> Option<()> {
    let mut lines = BufReader::new(&connection).lines().map_while(Result::ok);
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let (method, path) = (words.next()?, words.next()?);
    let header = |line: String| {
        line.split_once(": ")
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    let headers = lines.map_while(header).collect();
    let mut log = log.lock().unwrap();
    let request = Request {
        number: log.len(),
        method,
        path,
        headers,
    };
    let Reply {
        status,
        headers,
        body,
        fault,
    } = answer(&request);
    log.push((request, body.len()));
    drop(log);
    let length = body.len();
    write!(
        connection,
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
    )
    .ok()?;
    let sent = fault.map_or(
        length,
        |(Fault::BreaksOff(sent) | Fault::Stalls(sent) | Fault::Drips(sent))| sent.min(length),
    );
    connection.write_all(&body[..sent]).ok()?;
    match fault {
        Some(Fault::Stalls(_)) => connection.read_exact(&mut [0]).ok()?,
        Some(Fault::Drips(_)) => {
            for byte in &body[sent..] {
                thread::sleep(Duration::from_millis(100));
                connection.write_all(&[*byte]).ok()?;
            }
        }
        _ => {}
    }
    Some(())
}
