//! A cluster's GPUs, from the labels that the vendors' operators and the clouds put on nodes.

use std::collections::BTreeMap;

use kernfit_report::words;
use kernfit_target::{Device, Driver, Gpu, Vendor, nvidia::Capability, processor_name};
use serde::Deserialize;
use serde_json::Value;

use super::{
    found::Found,
    naming::{by_pci_id, named},
};

/// Labels whose value is a product's name, with the vendor where the label tells it.
const PRODUCT_LABELS: [(&str, Option<Vendor>); 9] = [
    ("nvidia.com/gpu.product", Some(Vendor::Nvidia)),
    ("amd.com/gpu.product-name", Some(Vendor::Amd)),
    ("beta.amd.com/gpu.product-name", Some(Vendor::Amd)),
    ("gpu.intel.com/product", Some(Vendor::Intel)),
    ("cloud.google.com/gke-accelerator", None),
    ("karpenter.k8s.aws/instance-gpu-name", None),
    ("eks.amazonaws.com/instance-gpu-name", None),
    ("karpenter.azure.com/sku-gpu-name", None),
    ("k8s.amazonaws.com/accelerator", None),
];
const INSTANCE_LABELS: [&str; 2] = [
    "node.kubernetes.io/instance-type",
    "beta.kubernetes.io/instance-type",
];
const PROCESSOR_LABELS: [&str; 2] = ["kubernetes.io/arch", "beta.kubernetes.io/arch"];
const RESOURCES: [(&str, Vendor); 4] = [
    ("nvidia.com/gpu", Vendor::Nvidia),
    ("nvidia.com/mig", Vendor::Nvidia),
    ("amd.com/gpu", Vendor::Amd),
    ("gpu.intel.com/", Vendor::Intel),
];

#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    name: Option<String>,
    labels: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    capacity: Option<BTreeMap<String, Value>>,
    node_info: Option<NodeInfo>,
}

#[derive(Deserialize)]
struct NodeInfo {
    architecture: Option<String>,
}

#[derive(Deserialize)]
struct PrintedNode {
    metadata: Metadata,
    status: Option<Status>,
}

/// What is left of a node once its labels are understood.
#[derive(Deserialize)]
#[serde(from = "PrintedNode")]
pub(super) struct Node {
    name: String,
    gpus: Vec<Gpu>,
    /// Whether it has a GPU or a driver that is not among `gpus`.
    is_incomplete: bool,
}

impl From<PrintedNode> for Node {
    fn from(node: PrintedNode) -> Self {
        Self::new(node.metadata, &node.status.unwrap_or_default())
    }
}

struct Labels(BTreeMap<String, String>);

impl Labels {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn first(&self, keys: [&str; 2]) -> Option<&str> {
        keys.into_iter().find_map(|key| self.get(key))
    }

    fn version(&self, prefix: &str) -> Option<String> {
        let part = |part| self.get(&format!("{prefix}.{part}"));
        Some(format!("{}.{}", part("major")?, part("minor")?))
    }

    /// A label cannot hold spaces, and says at its end how the GPU is divided.
    fn product(&self, key: &str) -> Option<String> {
        let whole = self
            .get(key)?
            .split("-MIG-")
            .next()?
            .trim_end_matches("-SHARED");
        Some(whole.replace(['-', '_'], " "))
    }

    fn by_capability(&self) -> Option<Gpu> {
        let capability = Capability::parse(&self.version("nvidia.com/gpu.compute")?)?;
        let mut names = PRODUCT_LABELS
            .iter()
            .filter(|(_, vendor)| vendor.is_none_or(|own| own == Vendor::Nvidia));
        let name = names.find_map(|(key, _)| self.product(key));
        Some(named(name.as_deref(), Device::nvidia(capability)))
    }

    fn pci_ids(&self) -> impl Iterator<Item = (Vendor, &str)> {
        self.0.iter().filter_map(|(key, value)| {
            let key = key.strip_prefix("beta.").unwrap_or(key);
            match (
                key.strip_prefix("amd.com/gpu.device-id"),
                key.strip_prefix("gpu.intel.com/device-id."),
            ) {
                (Some(""), _) => Some((Vendor::Amd, value.as_str())),
                (Some(id), _) => Some((Vendor::Amd, id.trim_start_matches('.'))),
                (_, Some(id)) => Some((Vendor::Intel, id.split(['-', '.']).nth(1)?)),
                _ => None,
            }
        })
    }

    /// The most exact label of each vendor counts, and the instance type last.
    fn gpus(&self) -> Vec<Gpu> {
        let by_id = self
            .pci_ids()
            .filter_map(|(vendor, id)| by_pci_id(vendor, id));
        let mut gpus = Gpu::merge(self.by_capability().into_iter().chain(by_id));
        let by_name = PRODUCT_LABELS
            .iter()
            .filter_map(|(key, _)| Gpu::recognised(&self.product(key)?));
        let by_instance = self.first(INSTANCE_LABELS).and_then(Gpu::in_instance);
        let host = by_instance.as_ref().and_then(|gpu| gpu.processor.clone());
        for gpu in by_name.chain(by_instance) {
            if gpus.iter().all(|known| known.vendor() != gpu.vendor()) {
                gpus.push(gpu);
            }
        }
        for gpu in &mut gpus {
            gpu.processor = host.clone().or(gpu.processor.take());
        }
        gpus
    }

    /// Whether a label tells of a GPU that is not among `gpus`.
    fn tell_of_more(&self, gpus: &[Gpu]) -> bool {
        let lacks = |vendor: Option<Vendor>| {
            !gpus
                .iter()
                .any(|gpu| vendor.is_none_or(|own| own == gpu.vendor()))
        };
        let (known, unknown): (Vec<_>, Vec<_>) = self
            .pci_ids()
            .partition(|(vendor, id)| by_pci_id(*vendor, id).is_some());
        // A name can stand in for an unknown id, but not if another card of that vendor has its own id.
        let has_known_id = |vendor| known.iter().any(|(own, _)| *own == vendor);
        PRODUCT_LABELS
            .iter()
            .any(|(key, vendor)| self.0.contains_key(*key) && lacks(*vendor))
            || (self.get("nvidia.com/gpu.present") == Some("true") && lacks(Some(Vendor::Nvidia)))
            || unknown
                .into_iter()
                .any(|(vendor, _)| lacks(Some(vendor)) || has_known_id(vendor))
    }
}

impl Node {
    pub(super) fn new(metadata: Metadata, status: &Status) -> Self {
        let name = metadata.name.unwrap_or_else(|| "unnamed".to_owned());
        let labels = Labels(metadata.labels.unwrap_or_default());
        let gpus = labels.gpus();
        let offers_more = status.capacity.iter().flatten().any(|(key, count)| {
            let mut vendors = RESOURCES.iter().filter(|(start, _)| key.starts_with(start));
            count != "0"
                && count != 0
                && vendors.any(|(_, vendor)| gpus.iter().all(|gpu| gpu.vendor() != *vendor))
        });
        let full_driver = labels.0.get("nvidia.com/cuda.driver-version.full");
        let driver = full_driver
            .cloned()
            .or_else(|| labels.version("nvidia.com/cuda.driver-version"))
            .or_else(|| labels.version("nvidia.com/cuda.driver"))
            .map(|text| text.parse::<Driver>());
        let is_incomplete =
            offers_more || labels.tell_of_more(&gpus) || matches!(driver, Some(Err(_)));
        let driver = driver.and_then(Result::ok);
        let reported = status
            .node_info
            .as_ref()
            .and_then(|info| info.architecture.as_deref());
        let host = labels
            .first(PROCESSOR_LABELS)
            .or(reported)
            .map(processor_name);
        let on_node = |gpu: Gpu| Gpu {
            hosts: vec![name.clone()],
            processor: host.or(gpu.processor.as_deref()).map(str::to_owned),
            ..gpu.with_versions(driver.as_ref(), None, None)
        };
        Self {
            gpus: gpus.into_iter().map(on_node).collect(),
            name,
            is_incomplete,
        }
    }
}

pub(super) fn add(nodes: Vec<Node>, found: &mut Found) {
    let mut incomplete = Vec::new();
    for node in nodes {
        found.gpus.extend(node.gpus);
        incomplete.extend(node.is_incomplete.then_some(node.name));
    }
    if !incomplete.is_empty() {
        let fix = "Run the vendor's node labeller there, or name the GPU with --gpu.";
        found.unidentified(&format!("is in {}", words::some_of(incomplete, 5)), fix);
    }
}
