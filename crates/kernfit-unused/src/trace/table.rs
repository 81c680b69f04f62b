//! The kernel tables of Nsight Systems, Nsight Compute and rocprof. The first two print messages
//! among their tables, so a header may come on any line.

use std::{
    collections::BTreeSet,
    io::{self, Read},
};

use csv::{ByteRecord, ReaderBuilder};
use kernfit_target::Vendor;

use super::{
    device::Properties,
    error::{Error, LONGEST_RECORD, too_long},
    launches::Trace,
};

const MOST_DEVICES: usize = 64;
const MOST_PARTS_OF_A_MESSAGE: usize = 3;

/// Where a table of kernels has what.
struct Columns {
    count: usize,
    /// The fields that every row has.
    required: usize,
    name: usize,
    launches: Option<usize>,
    /// Nsight Compute has a row for each metric of a launch, and so many columns say which launch.
    before_metric: Option<usize>,
    device: Option<usize>,
    is_nsight_compute: bool,
    capability: Option<usize>,
    vendor: Option<Vendor>,
}

impl Columns {
    /// `None` for a table of something else, such as API calls or NVTX ranges.
    fn of(header: &ByteRecord) -> Option<Self> {
        let letters = |title: &[u8]| -> Vec<u8> {
            let letters = title.iter().filter(|byte| byte.is_ascii_alphabetic());
            letters.map(u8::to_ascii_lowercase).collect()
        };
        let titles: Vec<_> = header.iter().map(letters).collect();
        let find = |wanted: &[&str]| {
            let position = |name: &&str| titles.iter().position(|title| title == name.as_bytes());
            wanted.iter().find_map(position)
        };
        let is_nsight_compute = find(&["processid"]).is_some() && find(&["hostname"]).is_some();
        let is_nsight_systems =
            find(&["instances", "corrid", "grdx", "apistartns", "kerninst"]).is_some();
        let vendor = if is_nsight_compute || is_nsight_systems {
            Some(Vendor::Nvidia)
        } else {
            find(&["totaldurationns", "agentid", "gpuid"]).map(|_| Vendor::Amd)
        };
        let is_of_calls = find(&["numcalls", "result"]).is_some();
        let plain_name = find(&["name"]).filter(|_| vendor.is_some() && !is_of_calls);
        Some(Self {
            count: titles.len(),
            // The columns from there on are for its advice, and the row of a metric stops short.
            required: find(&["rulename"])
                .filter(|_| is_nsight_compute)
                .unwrap_or(titles.len()),
            name: find(&["kernelname"]).or(plain_name)?,
            launches: find(&["instances", "kerninst", "calls", "count", "invocations"]),
            before_metric: find(&["sectionname", "metricname"]),
            device: find(&["device"]),
            is_nsight_compute,
            capability: find(&["cc"]),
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
        self.text
            .read(buffer)
            .inspect(|read| self.since_record += read)
    }
}

pub(super) fn read(text: impl Read) -> Result<Trace, Error> {
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(Rationed {
            text,
            since_record: 0,
        });
    let (mut trace, mut devices) = (Trace::default(), BTreeSet::new());
    let (mut row, mut table, mut has_table) = (ByteRecord::new(), None, false);
    let mut last_launch = ByteRecord::new();
    while reader.read_byte_record(&mut row)? {
        reader.get_mut().since_record = 0;
        // A wheel or a library would else be searched to its end for a header.
        if !has_table && row.as_slice().contains(&0) {
            return Err(Error::Unknown);
        }
        let mut fields = row.iter().map(<[u8]>::trim_ascii);
        let is_message = row.get(0).is_some_and(|first| first.starts_with(b"=="));
        if is_message || fields.clone().filter(|field| !field.is_empty()).count() < 2 {
            continue;
        }
        // Nsight Compute's raw page has a row of units below its header, with no launch in it.
        let is_nsight_compute = |columns: &Columns| columns.is_nsight_compute;
        if row[0].is_empty() && table.as_ref().is_some_and(is_nsight_compute) {
            continue;
        }
        // Every row of data has a time or a count.
        if !fields.any(|field| field.first().is_some_and(u8::is_ascii_digit)) {
            let columns = Columns::of(&row);
            has_table |= columns.is_some();
            // A message with a comma in it does not end the table.
            if columns.is_some() || row.len() > MOST_PARTS_OF_A_MESSAGE {
                table = columns;
            }
            continue;
        }
        let Some(columns) = &table else { continue };
        if !(columns.required..=columns.count).contains(&row.len()) {
            return Err(Error::Row {
                line: row.position().map_or(0, csv::Position::line),
                found: row.len(),
                expected: columns.count,
            });
        }
        // A column that the table lacks reads as empty.
        let field = |column: Option<usize>| {
            let bytes = column.and_then(|column| row.get(column));
            String::from_utf8_lossy(bytes.unwrap_or_default().trim_ascii())
        };
        let name = field(Some(columns.name));
        if name.is_empty() || name.starts_with("[CUDA ") {
            continue;
        }
        if let Some(count) = columns.before_metric {
            if row.iter().take(count).eq(last_launch.iter().take(count)) {
                continue;
            }
            last_launch.clone_from(&row);
        }
        let launches = field(columns.launches).parse();
        trace.launch(&name, launches.unwrap_or(1))?;
        if devices.len() < MOST_DEVICES {
            let name = product(&field(columns.device));
            devices.insert((name, capability(&field(columns.capability)), columns.vendor));
        }
    }
    let identify = |(name, capability, vendor): (_, Option<_>, _)| {
        let (compute_major, compute_minor) = capability.unzip();
        let properties = Properties {
            name,
            compute_major,
            compute_minor,
            ..Properties::default()
        };
        properties.identify(vendor)
    };
    trace.devices = devices.into_iter().map(identify).collect();
    has_table.then_some(trace).ok_or(Error::Unknown)
}

/// The major and the minor number of `9.0`.
fn capability(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}

/// Nsight Systems writes `NVIDIA A100-SXM4-80GB (0)`.
fn product(device: &str) -> Option<String> {
    let name = device.rsplit_once(" (").map_or(device, |(name, _)| name);
    name.contains(char::is_alphabetic).then(|| name.to_owned())
}
