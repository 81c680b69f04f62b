//! From what tools print to kernfit's own GPUs.

use kernfit_target::{Device, Gpu, Vendor, products};

/// A GPU with its UUID, which may be empty.
pub(super) type Card = (Gpu, String);

pub(super) fn pattern(pattern: &str) -> lazy_regex::Regex {
    lazy_regex::Regex::new(pattern).expect("the pattern is valid")
}

/// Reads a PCI id in hexadecimal, with or without `0x`.
pub(super) fn by_pci_id(vendor: Vendor, id: &str) -> Option<Gpu> {
    let id = u16::from_str_radix(id.trim().trim_start_matches("0x"), 16).ok()?;
    let product = products::by_pci_id(vendor, id)?;
    Some(Gpu::new(product.name, product.device.clone()))
}

/// A tool's name for a GPU may be missing.
pub(super) fn named(name: Option<&str>, device: Device) -> Gpu {
    match name
        .map(str::trim)
        .filter(|name| !["", "N/A"].contains(name))
    {
        Some(name) => Gpu::reported(name, device),
        None => Gpu::unnamed(device),
    }
}
