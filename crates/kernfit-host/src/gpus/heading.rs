//! A table's heading, and the rows that are read by it.

use kernfit_target::{Driver, Gpu, Vendor, Version, nvidia::Capability};

use super::{
    cells::{self, Look, Names, is_stated, look},
    columns::{Column, Holds},
    splitting::{separator_of, split, without_comment},
};

pub(super) struct Heading {
    separator: &'static str,
    columns: Vec<Column>,
}

impl Heading {
    /// The heading that `line` is, by itself or together with the line `above` it.
    pub fn of(line: &str, above: Option<&str>) -> Option<Self> {
        let separator = separator_of(line);
        let cells = split(line, separator);
        // A row may have the word `gpu` in it, as the name of a pool.
        let is_value = |cell: &String| look(cell) != Look::Name || Gpu::recognised(cell).is_some();
        let names_gpus =
            |columns: &Vec<Column>| columns.iter().any(|column| column.holds.names_gpus());
        let alone =
            Some(cells.iter().map(|cell| Column::called(cell)).collect()).filter(names_gpus);
        // Without this, a first row such as `gpu1,H1000` would pass for a heading.
        let has_digits = |cell: &String| cell.contains(|letter: char| letter.is_ascii_digit());
        let is_numbered_name =
            |cell: &String| has_digits(cell) && !Column::called(cell).holds.names_gpus();
        let is_first_row = above.is_some_and(|above| Self::of(above, None).is_some())
            && cells.iter().any(is_numbered_name);
        let together = above
            .map(|above| split(above, separator))
            .filter(|upper| upper.len() == cells.len() && upper.len() > 1 && *upper != cells)
            .map(|upper| of_two_rows(&upper, &cells))
            .filter(names_gpus);
        let columns = together.or(alone).filter(|_| !is_first_row)?;
        (!cells.iter().any(is_value)).then_some(Self { separator, columns })
    }

    /// Whether `line` names columns that are known, though it is no heading of GPUs.
    pub fn lacks_only_gpus(line: &str) -> bool {
        let is_known =
            |cell: &&String| !matches!(Column::called(cell).holds, Holds::Doubtful | Holds::Other);
        let cells = split(line, separator_of(line));
        !line.contains(|letter: char| letter.is_ascii_digit())
            && cells.iter().filter(is_known).count() > 1
    }

    /// The row on `line`, if it has a cell for each column.
    pub fn row(&self, line: &str) -> Option<Row<'_>> {
        // A lone column says nothing that the look of the cells does not.
        let fits = |row: &Vec<String>| row.len() == self.columns.len() && row.len() > 1;
        // A `#` may be part of a cell, as in `rack #3`.
        let mut rows = [without_comment(line), line]
            .into_iter()
            .map(|line| split(line, self.separator));
        let cells = self.columns.iter().zip(rows.find(fits)?);
        Some(Row(cells.filter(|(_, cell)| is_stated(cell)).collect()))
    }
}

/// A spreadsheet saves a merged cell in its first column, and leaves the others empty.
fn of_two_rows(upper: &[String], lower: &[String]) -> Vec<Column> {
    let is_title = upper[1..].iter().all(String::is_empty);
    let mut group = "";
    let mut columns = Vec::new();
    for (upper, lower) in upper.iter().zip(lower) {
        if !upper.is_empty() || lower.is_empty() || is_title {
            group = upper;
        }
        columns.push(Column::called_by_both(group, lower));
    }
    columns
}

/// The cells that state something, with their columns.
pub(super) struct Row<'a>(Vec<(&'a Column, String)>);

impl Row<'_> {
    /// The titles and cells of the columns that hold `wanted`.
    fn all(&self, wanted: Holds) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(column, cell)| {
            (column.holds == wanted).then_some((column.title.as_str(), cell.as_str()))
        })
    }

    pub fn has_several_cells(&self) -> bool {
        self.0.len() > 1
    }

    /// The one version that the columns of `wanted` state.
    fn version(&self, wanted: Holds) -> Result<Option<Version>, String> {
        let version = only(self.all(wanted))?.map(|cell| cell.parse::<Version>());
        version.transpose().map_err(|error| error.to_string())
    }

    fn driver(&self) -> Result<Option<Driver>, String> {
        let unnamed = (self.all(Holds::Other).chain(self.all(Holds::Doubtful)))
            .filter(|(_, cell)| is_surely_driver(cell));
        let stated = match only(self.all(Holds::Driver))? {
            None => only(unnamed)?,
            stated => stated,
        };
        match stated {
            Some(cell) => cells::driver(&cell).map(Some),
            None => (self.version(Holds::DriverCuda)?.map(Driver::for_cuda))
                .transpose()
                .map_err(|error| error.to_string()),
        }
    }

    /// The cells that name the row's GPUs, and what their columns hold.
    fn products(&self, names: &mut Names) -> (Holds, Vec<(&str, &str)>) {
        let is_count = |cell: &str| look(cell) == Look::Integer && cell.len() < 3;
        for holds in [Holds::Gpu, Holds::Product, Holds::Instance, Holds::Name] {
            let mut cells: Vec<_> = self
                .all(holds)
                .filter(|(_, cell)| !is_count(cell))
                .map(|(title, cell)| (title, names.without_count(cell)))
                .collect();
            if holds != Holds::Gpu {
                // The first that is a GPU, since `product` may be the machine and `model` its GPU.
                let known = cells
                    .iter()
                    .find(|(_, cell)| names.recognised(cell).is_some());
                cells = known.or(cells.first()).copied().into_iter().collect();
            }
            if !cells.is_empty() {
                return (holds, cells);
            }
        }
        (Holds::Architecture, Vec::new())
    }

    fn devices(&self, products: &[(&str, &str)], names: &mut Names) -> Result<Vec<Gpu>, String> {
        let architecture = only(self.all(Holds::Architecture))?.map(|cell| match cell.parse() {
            Ok(major @ ..20_u8) => format!("{major}.0"),
            _ => cell,
        });
        match (products, architecture) {
            ([], None) => Err(
                "the row has nothing in a column of GPUs. Fill that in, or begin the line with `#`"
                    .to_owned(),
            ),
            (products, None) => {
                let gpu = |(title, cell): &(&str, &str)| {
                    (names.gpu(cell)).map_err(|error| format!("in the column `{title}`: {error}"))
                };
                products.iter().map(gpu).collect()
            }
            ([(first, _), (second, _), ..], Some(architecture)) => Err(format!(
                "the columns `{first}` and `{second}` both name a GPU, and `{architecture}` could belong to either. {ONE_ON_EACH_LINE}"
            )),
            (products, Some(architecture)) => {
                let stated = names.gpu(&architecture)?;
                let Some((_, name)) = products.first() else {
                    return Ok(vec![stated]);
                };
                let gpu = match (names.gpu(name), Capability::parse(&architecture)) {
                    (Ok(_), Some(capability)) => names.with_capability(name, capability)?,
                    _ => Gpu::reported(*name, stated.device),
                };
                Ok(vec![gpu])
            }
        }
    }

    /// Fails for a GPU or a version in a column that is not read.
    fn ensure_nothing_is_dropped(&self, gpus: &[Gpu], names: &mut Names) -> Result<(), String> {
        let mut drivers = gpus.iter().filter(|gpu| gpu.vendor() == Vendor::Nvidia);
        let driver = drivers.next().map(|_| self.driver()).transpose()?.flatten();
        for (Column { title, holds }, cell) in &self.0 {
            let may_be_gpu = matches!(
                holds,
                Holds::Other | Holds::Doubtful | Holds::Product | Holds::Instance | Holds::Driver
            );
            let is_another = |other: Gpu| gpus.iter().all(|gpu| gpu.device != other.device);
            if may_be_gpu
                && look(cell) == Look::Name
                && names.recognised(cell).is_some_and(is_another)
            {
                return Err(format!(
                    "`{cell}` is a second GPU, in the column `{title}`, which is not for GPUs. {ONE_ON_EACH_LINE}"
                ));
            }
            let is_read = || driver.is_some() && cells::driver(cell).ok() == driver;
            if *holds == Holds::Doubtful && is_version(cell) && !is_read() {
                return Err(format!(
                    "kernfit cannot tell what `{cell}` in the column `{title}` is the version of. Call the column `driver`, `driver_cuda`, `cuda` or `rocm`, or remove it"
                ));
            }
        }
        Ok(())
    }

    pub fn gpus(&self, names: &mut Names) -> Result<Vec<Gpu>, String> {
        let (named_by, products) = self.products(names);
        let is_total =
            |(_, cell): &(_, String)| cell.to_lowercase().trim_end_matches([':', 's']) == "total";
        if self.0.first().is_some_and(is_total)
            && products.iter().all(|(_, cell)| *cell == self.0[0].1)
        {
            return Ok(Vec::new());
        }
        let gpus = self.devices(&products, names)?;
        self.ensure_nothing_is_dropped(&gpus, names)?;
        let own_name = self.all(Holds::Name).filter(|_| named_by != Holds::Name);
        let host = self.all(Holds::Host).chain(own_name).next();
        let with_facts = |mut gpu: Gpu| {
            gpu.hosts.extend(host.map(|(_, cell)| cell.to_owned()));
            // The driver column of a mixed fleet holds other vendors' versions too.
            let driver = match gpu.vendor() {
                Vendor::Nvidia => self.driver()?,
                _ => None,
            };
            let (cuda, rocm) = (self.version(Holds::Cuda)?, self.version(Holds::Rocm)?);
            Ok(gpu.with_versions(driver.as_ref(), cuda, rocm))
        };
        gpus.into_iter().map(with_facts).collect()
    }
}

const ONE_ON_EACH_LINE: &str = "Write each GPU on its own line";

fn is_surely_driver(cell: &str) -> bool {
    cell.contains('.') && look(cell) == Look::Driver
}

/// `570`, `12.4` or `6.4.1`, and neither a date nor a count of cores.
fn is_version(cell: &str) -> bool {
    let numbers: Vec<_> = cell.split(['.', ',']).collect();
    let is_short = |number: &&str| number.len() < 3 && number.parse::<u8>().is_ok();
    look(cell) == Look::Driver
        || (look(cell) == Look::DriverOrNumber
            && cells::driver(cell).is_ok_and(|driver| driver.is_plausible()))
        || (numbers.len() > 1 && numbers.iter().all(is_short))
}

/// What `cells` agree on. Spreadsheets write 9.0 as `9` or `9,0`.
fn only<'a>(mut cells: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Option<String>, String> {
    let Some((title, first)) = cells.next() else {
        return Ok(None);
    };
    match cells.find(|(_, cell)| *cell != first) {
        Some((other, second)) => Err(format!(
            "the column `{title}` has {first}, and the column `{other}` has {second}. Keep one of them, or write a line for each"
        )),
        None => Ok(Some(first.replace(',', "."))),
    }
}
