//! The table of GPU products.

use std::{str::FromStr, sync::LazyLock};

pub use crate::product_names::{find, search};
use crate::{
    Device, Gpu, Vendor,
    product_names::significant_words,
    table::{optional_cell, rows},
};

/// NVIDIA's product lines, which differ in what the driver allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Brand {
    /// Tesla and its successors, such as the A100 and the L4.
    DataCentre,
    /// Quadro, RTX and RTX PRO.
    Workstation,
    /// GeForce and TITAN.
    Consumer,
    /// Jetson.
    Embedded,
}

impl FromStr for Brand {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text {
            "data-centre" => Ok(Self::DataCentre),
            "workstation" => Ok(Self::Workstation),
            "consumer" => Ok(Self::Consumer),
            "embedded" => Ok(Self::Embedded),
            _ => Err(()),
        }
    }
}

#[derive(Debug)]
pub struct Product {
    pub name: &'static str,
    pub device: Device,
    pub chip: &'static str,
    pub aliases: Vec<&'static str>,
    pub pci_ids: Vec<u16>,
    /// For NVIDIA's products.
    pub brand: Option<Brand>,
    /// The only kind of CPU that it is sold with.
    pub host: Option<&'static str>,
    pub source: &'static str,
    /// The significant words of the name and of each alias.
    pub(crate) spellings: Vec<Vec<String>>,
}

pub fn all() -> &'static [Product] {
    static TABLE: LazyLock<Vec<Product>> = LazyLock::new(|| {
        rows(include_str!("../data/gpus.tsv"))
            .map(
                |[
                    name,
                    architecture,
                    chip,
                    aliases,
                    pci_ids,
                    brand,
                    host,
                    source,
                ]| {
                    let aliases: Vec<_> = aliases.split_terminator(';').collect();
                    // What follows in brackets tells apart chips that are sold under one name.
                    let sold_as = name.split_once(" (").map(|(sold_as, _)| sold_as);
                    Product {
                        name,
                        device: Device::from_architecture(architecture)
                            .expect("a built-in architecture is well formed"),
                        chip,
                        spellings: [name]
                            .iter()
                            .chain(&sold_as)
                            .chain(&aliases)
                            .map(|text| significant_words(text))
                            .collect(),
                        aliases,
                        pci_ids: pci_ids
                            .split_whitespace()
                            .filter_map(|id| u16::from_str_radix(id, 16).ok())
                            .collect(),
                        brand: optional_cell(brand),
                        host: Some(host).filter(|host| !host.is_empty()),
                        source,
                    }
                },
            )
            .collect()
    });
    &TABLE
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

pub fn by_pci_id(vendor: Vendor, id: u16) -> Option<&'static Product> {
    all()
        .iter()
        .find(|product| product.device.vendor() == vendor && product.pci_ids.contains(&id))
}
