//! Questions about the products in the table.

use crate::{Device, Gpu, Vendor, instances, product_names::called};
pub use crate::{
    product_names::find,
    product_table::{Brand, Product, all},
};

/// The products whose name, vendor, architecture or chip holds `text`.
pub fn search(text: &str) -> Vec<&'static Product> {
    let squash = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "")
    };
    let wanted = squash(text);
    let architecture = Device::from_architecture(&text.trim().to_lowercase());
    let in_instance = instances::find(text).map(|instance| instance.product);
    let named: Vec<_> = called(text).into_iter().chain(in_instance).collect();
    let matches = |product: &&Product| {
        if let Some(device) = architecture.as_ref().filter(|device| device.is_known()) {
            let own = product.device.own_target().to_string();
            return own.split(':').next() == device.own_target().to_string().split(':').next();
        }
        let family = match &product.device {
            Device::Nvidia { capability, .. } => {
                capability.architecture().map_or("", |row| row.name)
            }
            _ => "",
        };
        let full_name = format!("{} {}", product.device.vendor(), product.name);
        let own = product.device.own_target().to_string();
        let fields = [full_name.as_str(), product.chip, family, own.as_str()];
        named.iter().any(|named| named.name == product.name)
            || fields
                .iter()
                .chain(&product.aliases)
                .any(|field| squash(field).contains(&wanted))
    };
    all().iter().filter(matches).collect()
}

/// One GPU for each architecture that has a product, in the table's order.
pub fn one_per_architecture() -> Vec<Gpu> {
    let mut gpus: Vec<Gpu> = Vec::new();
    for product in all() {
        let device = match &product.device {
            Device::Amd { id, .. } => Device::amd(crate::amd::TargetId::plain(&id.processor)),
            device => device.clone(),
        };
        if gpus.iter().all(|gpu| gpu.device != device) {
            gpus.push(Gpu::unnamed(device));
        }
    }
    gpus
}

/// Whether most people who use GPUs have heard of this product.
pub fn is_familiar(name: &str) -> bool {
    const FAMILIAR: [&str; 16] = [
        "V100", "T4", "A100", "A10", "L4", "H100", "H200", "1080", "2080", "3090", "4090", "5090",
        "MI300X", "XTX", "A770", "B580",
    ];
    name.rsplit(' ')
        .next()
        .is_some_and(|word| FAMILIAR.contains(&word))
}

/// A few products of an architecture, for people who do not know it by number.
pub fn examples(device: &Device) -> Vec<&'static str> {
    let same = |product: &&Product| match (&product.device, device) {
        (Device::Amd { id: own, .. }, Device::Amd { id, .. }) => own.processor == id.processor,
        (own, _) => own.own_target() == device.own_target(),
    };
    let mut names: Vec<_> = all()
        .iter()
        .filter(same)
        .map(|product| product.name)
        .collect();
    names.sort_by_key(|name| !is_familiar(name));
    names.truncate(2);
    names
}

/// The product that has this PCI device id.
pub fn by_pci_id(vendor: Vendor, id: u16) -> Option<&'static Product> {
    all()
        .iter()
        .find(|product| product.device.vendor() == vendor && product.pci_ids.contains(&id))
}
