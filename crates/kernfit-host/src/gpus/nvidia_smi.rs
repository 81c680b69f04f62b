//! The boxed table that `nvidia-smi` prints without arguments.

use kernfit_target::{Driver, Gpu, GpuError};
use lazy_regex::regex;

use super::{error::FleetError, found::Found};

const QUERY: &str = "`nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv`";

/// Reads one table after another.
#[derive(Default)]
pub(super) struct NvidiaSmi(Option<Report>);

struct Report {
    banner_line: usize,
    driver: Option<Driver>,
    has_gpus: bool,
    part: Part,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Gpus,
    MigDevices,
    Processes,
}

/// The "CUDA Version" beside it only repeats what the driver can do, and is no installed runtime.
fn banner_driver(line: &str) -> Result<Option<Driver>, String> {
    let driver = regex!(r"(?:Driver|KMD) Version: *(\d\S*)");
    // Early JetPack 6 shows the driver as N/A, and nvidia-smi comes with the driver.
    let stated = driver
        .captures(line)
        .or_else(|| regex!(r"NVIDIA-SMI +(\d\S*)").captures(line));
    let driver = stated.map(|stated| stated[1].parse::<Driver>()).transpose();
    driver.map_err(|error| error.to_string())
}

impl Report {
    fn row(&mut self, line: &str, found: &mut Found) -> Result<(), String> {
        let gpu = regex!(r"^\d+ +(.+?)(?: +(?:On|Off|N/A|WDDM|TCC|MCDM|ERR!))?$");
        let first_cell = line.split('|').nth(1).unwrap_or_default().trim();
        if first_cell.starts_with("Processes") {
            self.part = Part::Processes;
        } else if first_cell.starts_with("MIG devices") {
            self.part = Part::MigDevices;
        } else if self.part == Part::Gpus
            && let Some(row) = gpu.captures(first_cell)
        {
            self.has_gpus = true;
            let name = &row[1];
            if name == "ERR!" {
                found.unidentified(
                    "nvidia-smi shows as `ERR!`",
                    "Repair the driver, or name the GPU with --gpu.",
                );
                return Ok(());
            }
            let gpu: Gpu = name.parse().map_err(|error: GpuError| {
                if name.ends_with("...") {
                    format!("nvidia-smi cut the name `{name}` too short to tell the GPU. Save the output of {QUERY} instead")
                } else {
                    error.to_string()
                }
            })?;
            found
                .gpus
                .push(gpu.with_versions(self.driver.as_ref(), None, None));
        }
        Ok(())
    }
}

impl NvidiaSmi {
    /// Whether the line is nvidia-smi's.
    pub(super) fn read(
        &mut self,
        line: &str,
        number: usize,
        found: &mut Found,
    ) -> Result<bool, FleetError> {
        let date = regex!(r"^[A-Za-z]{3} [A-Za-z]{3} +\d+ \d+:\d+:\d+ \d{4}$");
        let at_line = |cause| FleetError::at(number, cause);
        if line.starts_with('|') && line.contains("NVIDIA-SMI") {
            self.finish()?;
            self.0 = Some(Report {
                banner_line: number,
                driver: banner_driver(line).map_err(at_line)?,
                has_gpus: false,
                part: Part::Gpus,
            });
            return Ok(true);
        }
        let Some(report) = &mut self.0 else {
            return Ok(date.is_match(line));
        };
        if line.starts_with('+') && report.part == Part::Processes {
            self.finish()?;
        } else if line.starts_with(['|', '+']) {
            report.row(line, found).map_err(at_line)?;
        } else if !line.is_empty() && !line.starts_with('#') {
            self.finish()?;
            return Ok(date.is_match(line));
        }
        Ok(true)
    }

    /// Ends the table. One that was cut off above its GPUs would lose them and their driver.
    pub(super) fn finish(&mut self) -> Result<(), FleetError> {
        match self.0.take() {
            Some(report) if !report.has_gpus => Err(FleetError::at(
                report.banner_line,
                format!(
                    "this table of nvidia-smi has no GPU. Save all of it, or the output of {QUERY}"
                ),
            )),
            _ => Ok(()),
        }
    }
}
