//! Lists and tables: `nvidia-smi`'s CSV and `-L`, spreadsheets, and what people type.

use std::sync::LazyLock;

use kernfit_target::{Driver, Gpu, Vendor, Version, nvidia::Capability};
use regex_lite::Regex;

use super::{
    cells::{self, Look, Names, is_stated, look},
    naming::pattern,
};

/// The first that a heading holds is its separator. Two spaces stand for aligned columns.
const SEPARATORS: [&str; 5] = ["\t", ";", "|", ",", "  "];

#[derive(Clone, Copy, PartialEq)]
enum Column {
    /// `gpu`, `product`: the GPU, or its index.
    Product,
    /// The GPU, or the host where another column has the GPU.
    Name,
    Instance,
    Architecture,
    Driver,
    DriverCuda,
    Cuda,
    Rocm,
    Host,
    Other,
}

impl Column {
    fn called(heading: &str) -> Self {
        match heading
            .to_lowercase()
            .replace([' ', '-', '.'], "_")
            .as_str()
        {
            "gpu" | "gpus" | "gpu_name" | "gpu_model" | "gpu_type" | "product" | "product_name"
            | "model" | "card" | "accelerator" => Self::Product,
            "name" => Self::Name,
            "instance" | "instance_type" | "machine_type" => Self::Instance,
            "compute_cap" | "compute_capability" | "capability" | "cc" | "gfx" | "target" => {
                Self::Architecture
            }
            "driver" | "driver_version" | "nvidia_driver" | "kmd_version" => Self::Driver,
            // nvidia-smi's name for what the driver can do.
            "driver_cuda" | "cuda_version" => Self::DriverCuda,
            "cuda" => Self::Cuda,
            "rocm" | "rocm_version" => Self::Rocm,
            "host" | "hostname" | "node" | "node_name" => Self::Host,
            _ => Self::Other,
        }
    }
}

struct Heading {
    separator: &'static str,
    columns: Vec<Column>,
}

/// Reads one line after another. A heading holds for the rows that have as many cells.
#[derive(Default)]
pub(super) struct Table {
    heading: Option<Heading>,
    names: Names,
}

fn split(line: &str, separator: &str) -> Vec<String> {
    let trimmed = |cell: &str| cell.trim().to_owned();
    match separator.as_bytes() {
        [b'|'] => line
            .trim()
            .trim_matches('|')
            .split('|')
            .map(trimmed)
            .collect(),
        &[delimiter] if line.contains('"') => {
            let line = line
                .trim_start()
                .replace(&format!("{separator} \""), &format!("{separator}\""));
            let mut reader = csv::ReaderBuilder::new()
                .has_headers(false)
                .delimiter(delimiter)
                .from_reader(line.as_bytes());
            let record = reader.records().flatten().next().unwrap_or_default();
            record.iter().map(trimmed).collect()
        }
        [_] => line.split(separator).map(trimmed).collect(),
        _ => line
            .split(separator)
            .map(trimmed)
            .filter(|cell| !cell.is_empty())
            .collect(),
    }
}

fn separator_of(line: &str) -> &'static str {
    let mut separators = SEPARATORS.into_iter();
    separators
        .find(|separator| line.trim().contains(separator))
        .unwrap_or(",")
}

fn without_comment(text: &str) -> &str {
    text.split_once('#')
        .map_or(text, |(before, _)| before.trim_end())
}

impl Heading {
    fn of(line: &str) -> Option<Self> {
        let separator = separator_of(line);
        let cells = split(line, separator);
        let columns: Vec<_> = cells.iter().map(|cell| Column::called(cell)).collect();
        let names_gpus = |column: &Column| {
            matches!(
                column,
                Column::Product | Column::Name | Column::Instance | Column::Architecture
            )
        };
        // A row may have the word `gpu` in it, as the name of a pool.
        let is_value = |cell: &String| look(cell) != Look::Name || Gpu::recognised(cell).is_some();
        (columns.iter().any(names_gpus) && !cells.iter().any(is_value))
            .then_some(Self { separator, columns })
    }

    /// The row's cells, if it has one for each column.
    fn row(&self, line: &str) -> Option<Vec<String>> {
        // A lone column says nothing that the look of the cells does not.
        let fits = |row: &Vec<String>| row.len() == self.columns.len() && row.len() > 1;
        // A `#` may be part of a cell, as in `rack #3`.
        let mut rows = [without_comment(line), line]
            .into_iter()
            .map(|line| split(line, self.separator));
        rows.find(fits)
    }

    fn gpu(&self, row: &[String], names: &mut Names) -> Result<Gpu, String> {
        let all = |wanted: Column| {
            let cells = self
                .columns
                .iter()
                .zip(row)
                .filter(move |(column, _)| **column == wanted);
            cells
                .map(|(_, cell)| cell.as_str())
                .filter(|cell| is_stated(cell))
        };
        // Spreadsheets write 9.0 as `9` or `9,0`.
        let number = |column| all(column).next().map(|cell| cell.replace(',', "."));
        let is_index = |cell: &&str| cell.len() < 3 && look(cell) == Look::Integer;
        let product = all(Column::Product)
            .find(|cell| !is_index(cell))
            .or_else(|| all(Column::Instance).next());
        let name = product.or_else(|| all(Column::Name).next());
        let host = all(Column::Host)
            .next()
            .or_else(|| product.and(all(Column::Name).next()));
        let architecture = number(Column::Architecture).map(|cell| match cell.parse() {
            Ok(major @ ..20_u8) => format!("{major}.0"),
            _ => cell,
        });
        let mut gpu = match (name, architecture) {
            (Some(name), Some(architecture)) => {
                let stated = names
                    .gpu(&architecture)
                    .map_err(|error| error.to_string())?;
                match (names.gpu(name), Capability::parse(&architecture)) {
                    (Ok(_), Some(capability)) => names.with_capability(name, capability)?,
                    _ => Gpu::reported(name, stated.device),
                }
            }
            (name, architecture) => {
                let cell = name
                    .or(architecture.as_deref())
                    .ok_or("the row names no GPU")?;
                names.gpu(cell).map_err(|error| error.to_string())?
            }
        };
        let version = |column| {
            number(column)
                .map(|cell| cell.parse::<Version>())
                .transpose()
                .map_err(|error| error.to_string())
        };
        // The driver column of a mixed fleet holds other vendors' versions too.
        let is_nvidia = gpu.vendor() == Vendor::Nvidia;
        let unnamed = || {
            all(Column::Other)
                .find(|cell| cell.contains('.') && look(cell) == Look::Driver)
                .map(str::to_owned)
        };
        let driver = match number(Column::Driver).or_else(unnamed) {
            _ if !is_nvidia => None,
            Some(cell) => Some(cells::driver(&cell)?),
            None => version(Column::DriverCuda)?
                .map(Driver::for_cuda)
                .transpose()
                .map_err(|error| error.to_string())?,
        };
        let mut others = all(Column::Other)
            .chain(all(Column::Driver).filter(|_| !is_nvidia))
            .filter(|cell| look(cell) == Look::Name);
        if let Some(cell) = others.find(|cell| {
            names
                .recognised(cell)
                .is_some_and(|other| other.device != gpu.device)
        }) {
            return Err(format!(
                "`{cell}` is a second GPU, in a column that is not for GPUs. Write each GPU on its own line"
            ));
        }
        gpu.hosts.extend(host.map(str::to_owned));
        Ok(gpu.with_versions(
            driver.as_ref(),
            version(Column::Cuda)?,
            version(Column::Rocm)?,
        ))
    }
}

impl Table {
    /// The GPUs on a line.
    pub(super) fn read(&mut self, line: &str) -> Result<Vec<Gpu>, String> {
        // `uniq -c` pads its count to 7 places, or to 4 on BSD.
        static COUNTED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?: {2,}\d+| \d{3,}) +([^\s,;|].*)"));
        let counted = COUNTED.captures(line).and_then(|parts| parts.get(1));
        let line = counted.map_or(line, |rest| rest.as_str());
        let (host, line) = self.without_host(line);
        let mut gpus = self.row(line)?;
        for gpu in &mut gpus {
            gpu.hosts.extend(host.map(str::to_owned));
        }
        Ok(gpus)
    }

    /// `pdsh` and `clush` start each line with the host.
    fn without_host<'a>(&mut self, line: &'a str) -> (Option<&'a str>, &'a str) {
        let is_word = |host: &str| {
            host.chars()
                .all(|letter| letter.is_alphanumeric() || "-_.[]".contains(letter))
        };
        match line.trim_start().split_once(": ") {
            Some((host, rest)) if is_word(host) && self.names.recognised(host).is_none() => {
                (Some(host), rest)
            }
            _ => (None, line),
        }
    }

    fn row(&mut self, line: &str) -> Result<Vec<Gpu>, String> {
        static LISTED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^GPU \d+: (.*?)(?: \(UUID: .*)?$"));
        let plain = without_comment(line).trim();
        if plain.starts_with("MIG ") && plain.contains("Device")
            || plain.chars().all(|letter| ",;\"\t ".contains(letter))
        {
            return Ok(Vec::new());
        }
        if let Some(listed) = LISTED.captures(plain) {
            return cells::gpus(&[&listed[1]], &mut self.names);
        }
        if let Some(heading) = Heading::of(without_comment(line)) {
            self.heading = Some(heading);
            return Ok(Vec::new());
        }
        if let Some(heading) = &self.heading
            && let Some(row) = heading.row(line)
        {
            return Ok(vec![heading.gpu(&row, &mut self.names)?]);
        }
        let plain = plain
            .strip_prefix("- ")
            .or(plain.strip_prefix("* "))
            .unwrap_or(plain);
        let row = split(&plain.replace([';', '\t', '|'], ","), ",");
        let row: Vec<_> = row
            .iter()
            .flat_map(|cell| cell.split(','))
            .map(|cell| self.without_count(cell.trim()))
            .collect();
        cells::gpus(&row, &mut self.names)
    }

    /// `8x H100`, `8 H100` and `H100 x8`. A number that is a GPU itself is no count.
    fn without_count<'a>(&mut self, cell: &'a str) -> &'a str {
        static COUNT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^\d+ ?[x×] *(\S.*)$|^(.*\S) +[x×] ?\d+$|^(\d+) +([A-Za-z].*)$")
        });
        let Some(parts) = COUNT.captures(cell) else {
            return cell;
        };
        let is_gpu = |text: &str, names: &mut Names| {
            look(text) == Look::Other || names.recognised(text).is_some()
        };
        if is_gpu(cell, &mut self.names)
            || parts
                .get(3)
                .is_some_and(|count| is_gpu(count.as_str(), &mut self.names))
        {
            return cell;
        }
        let name = [1, 2, 4].into_iter().find_map(|group| parts.get(group));
        name.map_or(cell, |name| name.as_str())
    }
}
