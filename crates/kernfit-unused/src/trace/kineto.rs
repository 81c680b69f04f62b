//! PyTorch profiler (Kineto) traces.
//!
//! The text is cut into events, and only those that may be kernels are parsed. That is several
//! times as fast as parsing all, and survives the stray bytes that Kineto leaves in operator names.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    io::{self, BufRead},
};

use itertools::Itertools;
use kernfit_target::Vendor;
use memchr::{memchr2, memmem::Finder};
use serde::Deserialize;

use super::{
    device::Properties,
    error::{Error, LONGEST_RECORD, too_long},
    launches::Trace,
};

/// Far more than one process can see.
const MOST_DEVICES: usize = 4096;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(default, borrow)]
    cat: Cow<'a, str>,
    #[serde(default, borrow)]
    name: Cow<'a, str>,
    args: Option<Arguments>,
}

#[derive(Deserialize)]
struct Arguments {
    device: Option<serde_json::Value>,
}

/// The next byte that is not white space.
pub(super) fn peek(text: &mut impl BufRead) -> io::Result<Option<u8>> {
    loop {
        let buffer = text.fill_buf()?;
        let rest = buffer.trim_ascii_start();
        let (skipped, next) = (buffer.len() - rest.len(), rest.first().copied());
        text.consume(skipped);
        if next.is_some() || skipped == 0 {
            return Ok(next);
        }
    }
}

/// Finds the end of one JSON value, across buffers.
#[derive(Default)]
struct Extent {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Extent {
    fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            if self.escaped {
                self.escaped = false;
            } else if self.in_string {
                at += memchr2(b'"', b'\\', &bytes[at..])?;
                self.escaped = bytes[at] == b'\\';
                self.in_string = self.escaped;
            } else {
                match byte {
                    b'"' => self.in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' | b',' | b':' if self.depth == 0 => return Some(at),
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
            }
            at += 1;
        }
        None
    }
}

struct Json<R> {
    text: R,
    value: Vec<u8>,
}

impl<R: BufRead> Json<R> {
    fn take(&mut self, wanted: u8) -> Result<bool, Error> {
        let found = peek(&mut self.text)?.ok_or_else(cut_short)? == wanted;
        self.text.consume(usize::from(found));
        Ok(found)
    }

    fn expect(&mut self, wanted: u8) -> Result<(), Error> {
        let missing = || Error::Json(format!("a `{}` is missing", char::from(wanted)));
        self.take(wanted)?.then_some(()).ok_or_else(missing)
    }

    /// The text up to the next separator at this level.
    fn value(&mut self) -> Result<&[u8], Error> {
        self.value.clear();
        let mut extent = Extent::default();
        loop {
            let buffer = self.text.fill_buf()?;
            if buffer.is_empty() {
                return Err(cut_short());
            }
            let end = extent.end_in(buffer);
            let length = end.unwrap_or(buffer.len());
            self.value.extend_from_slice(&buffer[..length]);
            self.text.consume(length);
            if self.value.len() > LONGEST_RECORD {
                return Err(too_long().into());
            }
            if end.is_some() {
                return Ok(self.value.trim_ascii());
            }
        }
    }

    /// Calls `member` at the start of each member of an array or object.
    fn each(
        &mut self,
        [open, close]: [u8; 2],
        mut member: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.expect(open)?;
        while !self.take(close)? {
            member(self)?;
            if !self.take(b',')? {
                return self.expect(close);
            }
        }
        Ok(())
    }
}

fn cut_short() -> Error {
    Error::Json("it ends early; the profiler may still have been writing it".to_owned())
}

#[derive(Default)]
struct Reading {
    trace: Trace,
    has_events: bool,
    listed: Vec<Properties>,
    used: BTreeSet<i64>,
    profiler: Option<Vendor>,
}

impl Reading {
    fn events(&mut self, json: &mut Json<impl BufRead>) -> Result<(), Error> {
        self.has_events = true;
        let categories = [Finder::new("\"kernel\""), Finder::new("\"Kernel\"")];
        let mut number = 0u64;
        json.each(*b"[]", |json| {
            number += 1;
            let text = json.value()?;
            let is_named = |category: &Finder<'_>| category.find(text).is_some();
            if !categories.iter().any(is_named) {
                return Ok(());
            }
            let text =
                str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::from);
            let event: Event<'_> = serde_json::from_str(&text)
                .map_err(|error| Error::Json(format!("in event {number}: {error}")))?;
            if !event.cat.eq_ignore_ascii_case("kernel") {
                return Ok(());
            }
            if self.used.len() < MOST_DEVICES {
                self.used
                    .extend(event.args.and_then(|arguments| arguments.device?.as_i64()));
            }
            self.trace.launch(&event.name, 1)
        })
    }

    fn field(&mut self, json: &mut Json<impl BufRead>) -> Result<(), Error> {
        let key = json.value()?.to_vec();
        json.expect(b':')?;
        if key == b"\"traceEvents\"" {
            return self.events(json);
        }
        let value = json.value()?;
        match &key[..] {
            b"\"deviceProperties\"" | b"\"computeProperties\"" => {
                self.listed = serde_json::from_slice(value)
                    .map_err(|error| Error::Json(format!("in its list of devices: {error}")))?;
            }
            b"\"roctracer_version\"" | b"\"hip_runtime_version\"" => {
                self.profiler = Some(Vendor::Amd);
            }
            b"\"cupti_version\"" => self.profiler = Some(Vendor::Nvidia),
            _ => {}
        }
        Ok(())
    }

    /// A trace lists every device of its machine, used or not.
    fn finish(mut self) -> Trace {
        let is_used = |device: &Properties| device.id.is_some_and(|id| self.used.contains(&id));
        if self.listed.iter().any(is_used) {
            self.listed.retain(is_used);
        }
        let listed = self.listed.iter().take(MOST_DEVICES);
        let devices = listed.map(|properties| properties.identify(self.profiler));
        self.trace.devices = devices.unique().collect();
        self.trace
    }
}

pub(super) fn read(text: impl BufRead) -> Result<Trace, Error> {
    let mut json = Json {
        text,
        value: Vec::new(),
    };
    let mut reading = Reading::default();
    if peek(&mut json.text)? == Some(b'[') {
        reading.events(&mut json)?;
    } else {
        json.each(*b"{}", |json| reading.field(json))?;
    }
    let has_more = peek(&mut json.text)?.is_some();
    if !reading.has_events || (has_more && reading.trace.launches.is_empty()) {
        return Err(Error::Unknown);
    }
    if has_more {
        let cause = "more text follows its end; give each trace as a file of its own";
        return Err(Error::Json(cause.to_owned()));
    }
    Ok(reading.finish())
}
