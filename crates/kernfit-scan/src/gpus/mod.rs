//! Where GPUs come from: the table, this machine, and what other machines' tools print.

mod cells;
mod json;
mod kubernetes;
mod list;
mod local;
mod nvidia_smi;
mod nvml;
mod printed;
mod rocminfo;
mod sycl_ls;
mod table;

use kernfit_report::{Finding, rules};
use kernfit_target::{Device, Gpu, Vendor, products};
pub use list::GpuList;
pub use local::local;
pub use printed::{FleetError, read_fleet};

/// GPUs, and what has to be said about those that are not among them.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub gpus: Vec<Gpu>,
    pub findings: Vec<Finding>,
}

impl Found {
    pub fn absorb(&mut self, other: Self) {
        let gpus = std::mem::take(&mut self.gpus);
        self.gpus = Gpu::merge(gpus.into_iter().chain(other.gpus));
        self.findings.extend(other.findings);
    }

    /// A member of the fleet that is left out makes the answer for the fleet undecided.
    fn unidentified(&mut self, what: &str, fix: &str) {
        let message = format!("kernfit cannot tell which GPU {what}, so it is not checked.");
        let finding = Finding::new(rules::UNKNOWN_COMPATIBILITY, message, fix);
        self.findings.push(finding);
    }
}

fn pattern(pattern: &str) -> regex_lite::Regex {
    regex_lite::Regex::new(pattern).expect("the pattern is valid")
}

/// A CPU as ELF files name it, from Go's or Rust's name.
fn processor(name: &str) -> String {
    match name {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        "ppc64le" | "powerpc64" => "ppc64",
        other => other,
    }
    .to_owned()
}

/// Reads a PCI id in hexadecimal, with or without `0x`.
fn by_pci_id(vendor: Vendor, id: &str) -> Option<Gpu> {
    let id = u16::from_str_radix(id.trim().trim_start_matches("0x"), 16).ok()?;
    let product = products::by_pci_id(vendor, id)?;
    Some(Gpu::new(product.name, product.device.clone()))
}

/// A tool's name for a GPU may be missing.
fn named(name: Option<&str>, device: Device) -> Gpu {
    match name
        .map(str::trim)
        .filter(|name| !["", "N/A"].contains(name))
    {
        Some(name) => Gpu::reported(name, device),
        None => Gpu::unnamed(device),
    }
}
