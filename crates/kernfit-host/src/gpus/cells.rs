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
    gpus: HashMap<String, Result<Gpu, GpuError>>,
    others: HashMap<String, Option<Gpu>>,
}

impl Names {
    pub(super) fn gpu(&mut self, name: &str) -> Result<Gpu, GpuError> {
        let entry = self.gpus.entry(name.to_owned());
        entry.or_insert_with(|| name.parse()).clone()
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
        let is_gpu = |text: &str, names: &mut Names| {
            look(text) == Look::Other || names.recognised(text).is_some()
        };
        if is_gpu(cell, self)
            || parts
                .get(3)
                .is_some_and(|count| is_gpu(count.as_str(), self))
        {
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
            Err(error) => Err(error.to_string()),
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
    let is_product = cell.starts_with(['r', 'R'])
        && cell
            .get(1..)
            .is_some_and(|number| number.parse::<u32>().is_ok())
        && Gpu::recognised(cell).is_some();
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
fn split_words<'a>(cell: &'a str, names: &mut Names) -> Result<Vec<&'a str>, GpuError> {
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
            Err(error) => return Err(error.to_string()),
        }
    }
    let with = |wanted: Look| -> Vec<&str> {
        let matching = cells.iter().filter(|(_, look)| *look == wanted);
        matching.map(|(cell, _)| *cell).collect()
    };
    let (products, capabilities) = (with(Look::Name), with(Look::Capability));
    let mut listed: Vec<_> = cells
        .iter()
        .filter(|(_, look)| matches!(look, Look::Name | Look::Capability))
        .map(|(cell, _)| *cell)
        .collect();
    if listed.is_empty() {
        listed = with(Look::Integer);
    } else if let Some(number) = with(Look::Integer)
        .into_iter()
        .find(|cell| names.recognised(cell).is_some())
    {
        return Err(format!(
            "`{number}` could be a GPU or a measurement. Write each GPU on its own line, or {}",
            ADD_HEADING.to_lowercase()
        ));
    }
    let capability = capabilities
        .first()
        .and_then(|cell| Capability::parse(cell));
    let gpus = match (&products[..], capabilities.len(), capability) {
        ([name], 1, Some(capability)) if !name.starts_with("sm_") => {
            // Its name does not excuse a number that no GPU has, such as a CUDA release.
            names
                .gpu(capabilities[0])
                .map_err(|error| error.to_string())?;
            vec![names.with_capability(name, capability)?]
        }
        _ => {
            let gpus = listed
                .iter()
                .map(|cell| names.gpu(cell).map_err(|error| error.to_string()));
            gpus.collect::<Result<_, _>>()?
        }
    };
    match (
        row_driver(&with(Look::Driver), &with(Look::DriverOrNumber))?,
        &gpus[..],
    ) {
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
