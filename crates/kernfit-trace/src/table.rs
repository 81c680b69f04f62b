//! The kernel tables of Nsight Systems and rocprof. `nsys stats` prints messages and several
//! tables into one stream, so a header may come on any line.

use std::{
    collections::BTreeSet,
    io::{self, Read},
};

use csv::{ByteRecord, ReaderBuilder};
use kernfit_target::Vendor;

use crate::{Error, LONGEST_RECORD, Trace, device::Properties, too_long};

const MOST_DEVICES: usize = 64;

/// Where a table of kernels has what.
struct Columns {
    count: usize,
    name: usize,
    launches: Option<usize>,
    device: Option<usize>,
    vendor: Option<Vendor>,
}

impl Columns {
    /// `None` for a table of something else, such as API calls or NVTX ranges.
    fn of(header: &ByteRecord) -> Option<Self> {
        let letters = |title: &[u8]| -> Vec<u8> {
            let letters = title.iter().filter(|it| it.is_ascii_alphabetic());
            letters.map(u8::to_ascii_lowercase).collect()
        };
        let titles: Vec<_> = header.iter().map(letters).collect();
        let find = |wanted: &[&str]| {
            let position = |name: &&str| titles.iter().position(|it| it == name.as_bytes());
            wanted.iter().find_map(position)
        };
        let vendor = if find(&["instances", "corrid", "grdx", "apistartns", "kerninst"]).is_some() {
            Some(Vendor::Nvidia)
        } else {
            find(&["totaldurationns", "agentid", "gpuid"]).map(|_| Vendor::Amd)
        };
        let is_of_calls = find(&["numcalls", "result"]).is_some();
        let plain_name = find(&["name"]).filter(|_| vendor.is_some() && !is_of_calls);
        Some(Self {
            count: titles.len(),
            name: find(&["kernelname"]).or(plain_name)?,
            launches: find(&["instances", "kerninst", "calls", "count"]),
            device: find(&["device"]),
            vendor,
        })
    }
}

/// Stops a record that never ends from filling the memory.
struct Rationed<R> {
    text: R,
    since_record: usize,
}

impl<R: Read> Read for Rationed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_record > LONGEST_RECORD {
            return Err(too_long());
        }
        self.text.read(buffer).inspect(|it| self.since_record += it)
    }
}

pub(crate) fn read(text: impl Read) -> Result<Trace, Error> {
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(Rationed {
            text,
            since_record: 0,
        });
    let (mut trace, mut devices) = (Trace::default(), BTreeSet::new());
    let (mut row, mut table, mut has_table) = (ByteRecord::new(), None, false);
    while reader.read_byte_record(&mut row)? {
        reader.get_mut().since_record = 0;
        // A wheel or a library would else be searched to its end for a header.
        if !has_table && row.as_slice().contains(&0) {
            return Err(Error::Unknown);
        }
        let mut fields = row.iter().map(<[u8]>::trim_ascii);
        if fields.clone().filter(|it| !it.is_empty()).count() < 2 {
            continue;
        }
        // Every row of data has a time or a count.
        if !fields.any(|it| it.first().is_some_and(u8::is_ascii_digit)) {
            let columns = Columns::of(&row);
            has_table |= columns.is_some();
            // A message with a comma in it does not end the table.
            if columns.is_some() || row.len() > 3 {
                table = columns;
            }
            continue;
        }
        let Some(columns) = &table else { continue };
        if row.len() != columns.count {
            return Err(Error::Row {
                line: row.position().map_or(0, csv::Position::line),
                found: row.len(),
                expected: columns.count,
            });
        }
        let field = |column: usize| String::from_utf8_lossy(row[column].trim_ascii());
        let name = field(columns.name);
        if name.is_empty() || name.starts_with("[CUDA ") {
            continue;
        }
        let launches = columns.launches.and_then(|it| field(it).parse().ok());
        trace.launch(&name, launches.unwrap_or(1))?;
        if devices.len() < MOST_DEVICES {
            let name = columns.device.and_then(|it| product(&field(it)));
            devices.insert((name, columns.vendor));
        }
    }
    let identify = |(name, vendor)| {
        let properties = Properties {
            name,
            ..Properties::default()
        };
        properties.identify(vendor)
    };
    trace.devices = devices.into_iter().map(identify).collect();
    has_table.then_some(trace).ok_or(Error::Unknown)
}

/// Nsight Systems writes `NVIDIA A100-SXM4-80GB (0)`.
fn product(device: &str) -> Option<String> {
    let name = device.rsplit_once(" (").map_or(device, |(name, _)| name);
    name.contains(char::is_alphabetic).then(|| name.to_owned())
}
