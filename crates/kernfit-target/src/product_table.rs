//! The table of GPU products.

use std::{str::FromStr, sync::LazyLock};

use crate::{
    Device,
    product_words::significant_words,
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

/// A row of `data/gpus.tsv`.
#[derive(Debug)]
pub struct Product {
    /// The name under which it is sold.
    pub name: &'static str,
    /// Its architecture.
    pub device: Device,
    /// The vendor's name for its chip.
    pub chip: &'static str,
    /// Other names that people and tools give it.
    pub aliases: Vec<&'static str>,
    /// The device ids by which a machine's own GPUs are recognised.
    pub pci_ids: Vec<u16>,
    /// For NVIDIA's products.
    pub brand: Option<Brand>,
    /// The only kind of CPU that it is sold with.
    pub host: Option<&'static str>,
    /// Where the row's facts are from.
    pub source: &'static str,
    /// The significant words of the name and of each alias.
    pub(crate) spellings: Vec<Vec<String>>,
}

/// Every product that kernfit knows.
pub fn all() -> &'static [Product] {
    static TABLE: LazyLock<Vec<Product>> = LazyLock::new(|| {
        rows(crate::table::text("gpus"))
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
