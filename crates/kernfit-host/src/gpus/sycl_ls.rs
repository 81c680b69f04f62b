//! What `sycl-ls` prints.

use std::collections::HashSet;

use kernfit_target::{Gpu, Vendor};
use lazy_regex::regex;

use super::{
    found::Found,
    naming::{by_pci_id, named},
};

/// Reads one device after another.
#[derive(Default)]
pub(super) struct SyclLs {
    /// OpenCL lists the same GPUs again without their versions, so its lines wait for the others.
    by_opencl: Vec<String>,
    by_others: HashSet<String>,
}

fn identify(name: &str, by_version: Option<Gpu>, found: &mut Found) {
    let by_id = || {
        let id = name.split_once("[0x")?.1.trim_end_matches(']');
        by_pci_id(Vendor::Intel, id)
    };
    match by_version.or_else(by_id).or_else(|| name.parse().ok()) {
        Some(gpu) => found.gpus.push(named(Some(name), gpu.device)),
        None => found.unidentified(&format!("`{name}` is"), "Name its architecture with --gpu."),
    }
}

impl SyclLs {
    /// Whether the line is sycl-ls's.
    pub(super) fn read(&mut self, line: &str, found: &mut Found) -> bool {
        let device = regex!(r"(?i)^\[(\w+):(gpu|cpu|acc|fpga|host)");
        let gpu = regex!(r"(?i)^[^,]*,\s*(.*?)\s+(OpenCL \d.*?|\S+)\s+\[[^\[]*\]$");
        let Some((_, [backend, kind])) = device.captures(line).map(|device| device.extract())
        else {
            let notices = [
                "INFO: Output filtered",
                "To see device ids",
                "To see the correct device id",
            ];
            return notices.iter().any(|notice| line.starts_with(notice));
        };
        if !kind.eq_ignore_ascii_case("gpu") {
            return true;
        }
        let Some((_, [name, version])) = gpu.captures(line).map(|gpu| gpu.extract()) else {
            found.unidentified(&format!("`{line}` is"), "Save sycl-ls's output unchanged.");
            return true;
        };
        let vendor = match backend.to_lowercase().trim_start_matches("ext_oneapi_") {
            "opencl" => {
                self.by_opencl.push(name.to_owned());
                return true;
            }
            "cuda" => Vendor::Nvidia,
            "hip" => Vendor::Amd,
            _ => Vendor::Intel,
        };
        // Older releases print the back end's own version there.
        let by_version = version.parse::<Gpu>().ok();
        let by_version = by_version.filter(|gpu| gpu.vendor() == vendor && gpu.device.is_known());
        identify(name, by_version, found);
        self.by_others.insert(name.to_owned());
        true
    }

    /// Ends the output.
    pub(super) fn finish(&mut self, found: &mut Found) {
        let ended = std::mem::take(self);
        for name in ended
            .by_opencl
            .iter()
            .filter(|name| !ended.by_others.contains(*name))
        {
            identify(name, None, found);
        }
    }
}
