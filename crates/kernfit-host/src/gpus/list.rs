//! The result of `gpus`.

use kernfit_report::{Cell, Document, Finding, Report, SCHEMA, Table, Tone, words};
use kernfit_target::{Device, Gpu, GpuError, Target, Vendor, products};
use schemars::JsonSchema;
use serde::Serialize;

use super::found::Found;

/// The GPUs that kernfit knows by a name, or that a machine or a fleet has.
#[derive(Debug, Serialize, JsonSchema)]
pub struct GpuList {
    schema: u32,
    findings: Vec<Finding>,
    gpus: Vec<GpuRow>,
    /// This machine, as `--gpus-from` reads it on another.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub host: Option<kernfit_model::machine::Machine>,
    #[serde(skip)]
    summary: String,
}

#[derive(Debug, Serialize, JsonSchema)]
struct GpuRow {
    name: String,
    vendor: Vendor,
    architecture: Target,
    /// NVIDIA's generation, AMD's generic target, or Intel's device name.
    family: Option<String>,
    chip: Option<&'static str>,
    /// The NVIDIA driver or ROCm release that it runs with.
    #[serde(skip_serializing_if = "Option::is_none")]
    driver: Option<String>,
    /// The CPU of its host, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    processor: Option<String>,
    /// The nodes that have it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<String>,
    /// Where the table's row comes from; see `docs/gpus.md`.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<&'static str>,
}

impl GpuRow {
    fn new(name: &str, device: &Device) -> Self {
        let (family, driver) = match device {
            Device::Nvidia {
                capability, driver, ..
            } => (
                capability.architecture().map(|row| row.name.to_owned()),
                driver.as_ref().map(ToString::to_string),
            ),
            Device::Amd { id, rocm } => (
                id.row().and_then(|row| row.generic).map(str::to_owned),
                rocm.map(|rocm| format!("ROCm {rocm}")),
            ),
            Device::Intel { ip } => (Some(ip.device_name()), None),
        };
        Self {
            name: name.to_owned(),
            vendor: device.vendor(),
            architecture: device.own_target(),
            family,
            chip: None,
            driver,
            processor: None,
            hosts: Vec::new(),
            source: None,
        }
    }
}

impl GpuList {
    /// The table's products that match `text`; all of them if it is empty.
    pub fn known(text: &str) -> Result<Self, GpuError> {
        let row = |product: &products::Product| GpuRow {
            chip: Some(product.chip),
            source: Some(product.source),
            processor: product.host.map(str::to_owned),
            ..GpuRow::new(product.name, &product.device)
        };
        let mut gpus: Vec<_> = products::search(text).into_iter().map(row).collect();
        if let Some(rented) = Gpu::in_instance(text) {
            gpus.iter_mut()
                .for_each(|row| row.processor.clone_from(&rented.processor));
        }
        if gpus.is_empty() {
            // An architecture without a product, or else an error with the near matches.
            let gpu: Gpu = text.parse()?;
            gpus.push(GpuRow::new(&gpu.name, &gpu.device));
        }
        let summary = match text {
            "" => "that kernfit knows".to_owned(),
            text => format!("for `{text}`"),
        };
        Ok(Self {
            schema: SCHEMA,
            host: None,
            findings: Vec::new(),
            gpus,
            summary,
        })
    }

    /// The GPUs that were `found` in `place`, such as "this machine".
    pub fn found(found: Found, place: &str) -> Self {
        let row = |gpu: &Gpu| GpuRow {
            hosts: gpu.hosts.clone(),
            processor: gpu.processor.clone(),
            ..GpuRow::new(&gpu.name, &gpu.device)
        };
        let advice = if found.gpus.is_empty() {
            ". You can still name one in other commands, like --gpu H100"
        } else {
            ""
        };
        Self {
            schema: SCHEMA,
            host: None,
            gpus: found.gpus.iter().map(row).collect(),
            findings: found.findings,
            summary: format!("in {place}{advice}"),
        }
    }
}

impl Report for GpuList {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        let mut document = Document::new("kernfit gpus");
        document.headline(
            Tone::Plain,
            words::count(self.gpus.len(), "GPU"),
            &self.summary,
        );
        let from_table = self.gpus.iter().any(|gpu| gpu.chip.is_some());
        let last = if from_table { "chip" } else { "driver" };
        let has_hosts = self.gpus.iter().any(|gpu| !gpu.hosts.is_empty());
        let headings = ["vendor", "GPU", "architecture", "family", last];
        let mut table = Table::new(headings.into_iter().chain(has_hosts.then_some("nodes")));
        for gpu in &self.gpus {
            table.row([
                Cell::new(gpu.vendor),
                Cell::new(&gpu.name),
                Cell::new(&gpu.architecture),
                Cell::new(gpu.family.as_deref().unwrap_or_default()),
                Cell::new(gpu.chip.or(gpu.driver.as_deref()).unwrap_or_default()),
                Cell::new(words::some_of(&gpu.hosts, 3)),
            ]);
        }
        document.table(table);
        document.findings(&self.findings);
        document
    }
}
