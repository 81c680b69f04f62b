//! The cells of a row that has no heading, told apart by their look.

use std::{collections::HashMap, sync::LazyLock};

use kernfit_target::{Device, Driver, Gpu, GpuError, Vendor, nvidia::Capability};
use lazy_regex::{Regex, regex};

use super::naming::{named, pattern};

pub(super) const ADD_HEADING: &str =
    "Put a heading above it that names the columns, like `name,compute_cap,driver_version`";

/// Looks each name up once, since a fleet repeats a few of them.
#[derive(Default)]
pub(super) struct Names {
    gpus: HashMap<String, Result<Gpu, String>>,
    others: HashMap<String, Option<Gpu>>,
}

impl Names {
    pub(super) fn gpu(&mut self, name: &str) -> Result<Gpu, String> {
        let entry = self.gpus.entry(name.to_owned());
        let parse = || name.parse().map_err(|error: GpuError| error.to_string());
        entry.or_insert_with(parse).clone()
    }

    /// For a cell that is mostly no GPU, such as a host's name.
    pub(super) fn recognised(&mut self, cell: &str) -> Option<Gpu> {
        let entry = self.others.entry(cell.to_owned());
        entry.or_insert_with(|| Gpu::recognised(cell)).clone()
    }

    /// `8x H100`, `8 H100` and `H100 x8`. A number that is a GPU itself is no count.
    pub(super) fn without_count<'a>(&mut self, cell: &'a str) -> &'a str {
        let count = regex!(r"^\d+ ?[x×] *(\S.*)$|^(.*\S) +[x×] ?\d+$|^(\d+) +([A-Za-z].*)$");
        let Some(parts) = count.captures(cell) else {
            return cell;
        };
        let is_gpu = |text: &str| look(text) == Look::Other || self.recognised(text).is_some();
        let number = parts.get(3).map(|number| number.as_str());
        if [cell].into_iter().chain(number).any(is_gpu) {
            return cell;
        }
        let name = [1, 2, 4].into_iter().find_map(|group| parts.get(group));
        name.map_or(cell, |name| name.as_str())
    }

    /// One GPU by both its name and its compute capability. The name may be newer than the table.
    pub(super) fn with_capability(
        &mut self,
        name: &str,
        capability: Capability,
    ) -> Result<Gpu, String> {
        let device = Device::nvidia(capability);
        match self.gpu(name) {
            Ok(gpu) if gpu.device == device => Ok(gpu),
            // Only nvidia-smi's own word outranks the table: Thor has two numbers, and some names two chips.
            _ if is_as_nvidia_smi_names(name) => Ok(named(Some(name), device)),
            Ok(gpu) => Err(format!(
                "`{name}` is {}, and beside it stands {capability}. If those are two GPUs, write each on its own line",
                gpu.device.own_target()
            )),
            Err(error) => Err(error),
        }
    }
}

fn is_as_nvidia_smi_names(name: &str) -> bool {
    let brands = ["nvidia ", "geforce ", "tesla ", "quadro ", "grid "];
    brands
        .iter()
        .any(|brand| name.to_lowercase().starts_with(brand))
}

pub(super) fn is_stated(cell: &str) -> bool {
    let blanks = ["", "-", "N/A", "NaN", "none", "<none>"];
    !blanks.iter().any(|blank| cell.eq_ignore_ascii_case(blank)) && !cell.starts_with('[')
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Look {
    Name,
    /// `8.9`.
    Capability,
    /// `570.133.20`, `R570`.
    Driver,
    /// `572.16`, `570`: a driver, or a measurement without its unit.
    DriverOrNumber,
    /// `80`, `4090`: a GPU, or an index, count or measurement.
    Integer,
    /// Any other field of nvidia-smi's.
    Other,
}

pub(super) fn look(cell: &str) -> Look {
    static LOOKS: LazyLock<[(Regex, Look); 5]> = LazyLock::new(|| {
        let other = r"[\d.]+ ?([kmg]i?b|w|%|mhz)|\d+\.\d+|(gpu|mig)-[\da-f-]+|[\da-f]+:[\da-f]+:[\da-f]+\.\d|0x[\da-f]+|[\da-f]{2}(\.[\da-f]{2}){4}|(en|dis)abled|default|\d+/\d+/\d+ [\d:.]+";
        [
            (r"\d\d?\.\d", Look::Capability),
            (r"\d{3}\.\d+\.\d+|3\d\.\d\.\d+|\d\d\.0\.1\d\.\d+|(r|driver:? |jetpack ?|l4t r?)\d[\d.]*", Look::Driver),
            (r"[3-9]\d\d(\.\d+)?", Look::DriverOrNumber),
            (r"\d+", Look::Integer),
            (other, Look::Other),
        ]
        .map(|(form, look)| (pattern(&format!("(?i)^(?:{form})$")), look))
    });
    // R200 and R9700 are GPUs.
    let number = cell.strip_prefix(['r', 'R']).map(str::parse::<u32>);
    let is_product = matches!(number, Some(Ok(_))) && Gpu::recognised(cell).is_some();
    let mut looks = LOOKS.iter().filter(|_| !is_product);
    looks
        .find(|(form, _)| form.is_match(cell))
        .map_or(Look::Name, |(_, look)| *look)
}

pub(super) fn driver(cell: &str) -> Result<Driver, String> {
    let lower = cell.to_lowercase();
    let number = lower
        .strip_prefix("driver")
        .map_or(cell, |rest| rest.trim_start_matches(':'));
    number.parse::<Driver>().map_err(|error| error.to_string())
}

/// Splits `H100 570.133.20` and `8.0 9.0`, where the words are no name together.
fn split_words<'a>(cell: &'a str, names: &mut Names) -> Result<Vec<&'a str>, String> {
    let (mut rest, mut parts) = (cell, Vec::new());
    let mut is_whole = |text: &str| match look(text) {
        Look::Name => names.gpu(text).map(drop),
        _ => Ok(()),
    };
    let Err(error) = is_whole(cell) else {
        return Ok(vec![cell]);
    };
    while let Some((start, word)) = rest.rsplit_once(' ') {
        // `Quadro 9000` is no Quadro with a count, so only versions and names come off.
        if matches!(look(word), Look::Integer | Look::Other) && !start.starts_with(char::is_numeric)
            || is_whole(word).is_err()
        {
            break;
        }
        parts.insert(0, word);
        rest = start.trim_end();
        if is_whole(rest).is_ok() {
            parts.insert(0, rest);
            return Ok(parts);
        }
    }
    Err(error)
}

fn row_driver(sure: &[&str], possible: &[&str]) -> Result<Option<Driver>, String> {
    match (sure, possible) {
        ([], []) => Ok(None),
        ([first, others @ ..], _) if others.iter().all(|other| other == first) => {
            driver(first).map(Some)
        }
        ([], [cell]) => {
            // Branches are multiples of 5, but for R418.
            let is_branch = cell.contains('.') || cell.ends_with(['0', '5']) || *cell == "418";
            let plausible = driver(cell)
                .ok()
                .filter(|driver| is_branch && driver.is_plausible());
            let doubt =
                || format!("`{cell}` could be a driver, a GPU or a measurement. {ADD_HEADING}");
            plausible.map(Some).ok_or_else(doubt)
        }
        ([], several) | (several, _) => Err(format!(
            "the driver could be {}. {ADD_HEADING}",
            several.join(" or ")
        )),
    }
}

/// One GPU with its facts, as `nvidia-smi --format=csv,noheader` prints it, or a list of GPUs.
pub(super) fn gpus(row: &[&str], names: &mut Names) -> Result<Vec<Gpu>, String> {
    let stated = || row.iter().copied().filter(|cell| is_stated(cell));
    let has_capability = stated().any(|cell| look(cell) == Look::Capability);
    let mut cells = Vec::new();
    for cell in stated() {
        match split_words(cell, names) {
            Ok(parts) => cells.extend(parts.into_iter().map(|part| (part, look(part)))),
            Err(_) if has_capability && is_as_nvidia_smi_names(cell) => {
                cells.push((cell, Look::Name))
            }
            Err(error) if stated().count() > 1 => {
                return Err(format!(
                    "{error}. If the cell is no GPU: {}",
                    ADD_HEADING.to_lowercase()
                ));
            }
            Err(error) => return Err(error),
        }
    }
    let with = |wanted: &[Look]| -> Vec<&str> {
        let matching = cells.iter().filter(|(_, look)| wanted.contains(look));
        matching.map(|(cell, _)| *cell).collect()
    };
    let (products, capabilities) = (with(&[Look::Name]), with(&[Look::Capability]));
    let mut listed = with(&[Look::Name, Look::Capability]);
    let numbers = with(&[Look::Integer]);
    if listed.is_empty() {
        listed = numbers;
    } else if let Some(number) = numbers.iter().find(|cell| names.recognised(cell).is_some()) {
        return Err(format!(
            "`{number}` could be a GPU or a measurement. Write each GPU on its own line, or {}",
            ADD_HEADING.to_lowercase()
        ));
    }
    let gpus = if let ([name], [number]) = (&products[..], &capabilities[..])
        && let Some(capability) = Capability::parse(number)
        && !name.starts_with("sm_")
    {
        // Its name does not excuse a number that no GPU has, such as a CUDA release.
        names.gpu(number)?;
        vec![names.with_capability(name, capability)?]
    } else {
        let gpus = listed.iter().map(|cell| names.gpu(cell));
        gpus.collect::<Result<_, _>>()?
    };
    let driver = row_driver(&with(&[Look::Driver]), &with(&[Look::DriverOrNumber]))?;
    match (driver, &gpus[..]) {
        (None, []) if cells.is_empty() && row.iter().all(|cell| cell.is_empty()) => Ok(gpus),
        (_, []) => Err(format!(
            "`{}` names no GPU. Write a GPU by its full name, with its driver on the same line",
            row.join(", ")
        )),
        (None, _) => Ok(gpus),
        (Some(driver), [gpu]) if gpu.vendor() == Vendor::Nvidia => {
            Ok(vec![gpu.clone().with_versions(Some(&driver), None, None)])
        }
        (Some(driver), _) => Err(format!(
            "`{driver}` looks like an NVIDIA driver, but the line is not one NVIDIA GPU's. Write each GPU on its own line, by its full name"
        )),
    }
}
