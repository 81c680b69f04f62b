//! The JSON of `kubectl` and `amd-smi`. Only the fields that tell GPUs are kept, since a large
//! cluster's nodes take hundreds of megabytes.

use kernfit_target::{Device, Vendor, amd::TargetId};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    error::FleetError,
    found::Found,
    kubernetes::{self, Metadata, Node, Status},
    naming::{by_pci_id, named},
};

/// A list of nodes, one node, amd-smi's list of GPUs, one of those, or the report of `kernfit gpus`.
#[derive(Deserialize)]
struct Object {
    items: Option<Vec<Node>>,
    metadata: Option<Metadata>,
    status: Option<Status>,
    gpu_data: Option<Vec<Object>>,
    asic: Option<Value>,
    host: Option<kernfit_model::machine::Machine>,
}

/// Whether `text` starts with JSON, and not with sycl-ls's `[opencl:gpu]` or nvidia-smi's `[N/A]`.
pub(super) fn begins(text: &str) -> bool {
    let inside = text.strip_prefix('[').map(str::trim_start);
    text.starts_with('{') || inside.is_some_and(|inside| inside.starts_with(['{', ']']))
}

/// The first value in `text`, and its length.
fn first<T: DeserializeOwned>(text: &str) -> serde_json::Result<(Option<T>, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Ok((values.next().transpose()?, values.byte_offset()))
}

/// Reads the value that `text` starts with, at the file's line `line`. Returns its length.
pub(super) fn read(text: &str, line: usize, found: &mut Found) -> Result<usize, FleetError> {
    let objects = if text.starts_with('[') {
        first::<Vec<Object>>(text).map(|(objects, length)| (objects.unwrap_or_default(), length))
    } else {
        first::<Object>(text).map(|(object, length)| (Vec::from_iter(object), length))
    };
    let (objects, length) = objects.map_err(|error| {
        let message = error.to_string();
        // Its own position counts from the start of the value.
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        let cause = format!("it is not the JSON of kubectl, amd-smi or kernfit: {cause}");
        FleetError::at(line + error.line().saturating_sub(1), cause)
    })?;
    let mut nodes = Vec::new();
    let other = "this JSON is not that of `kernfit gpus --format json`, `kubectl get nodes -o json` or `amd-smi static --json`";
    collect(objects, &mut nodes, found).ok_or_else(|| FleetError::at(line, other))?;
    kubernetes::add(nodes, found);
    Ok(length)
}

/// `None` if an object is of neither tool.
fn collect(objects: Vec<Object>, nodes: &mut Vec<Node>, found: &mut Found) -> Option<()> {
    for object in objects {
        if let Some(items) = object.items {
            nodes.extend(items);
        } else if let Some(metadata) = object.metadata {
            nodes.push(Node::new(metadata, &object.status.unwrap_or_default()));
        } else if let Some(machine) = object.host {
            super::faults::add_gpus(machine, false, found).ok()?;
        } else if let Some(gpus) = object.gpu_data {
            collect(gpus, nodes, found)?;
        } else {
            amd_smi_gpu(&object.asic?, found);
        }
    }
    Some(())
}

fn amd_smi_gpu(asic: &Value, found: &mut Found) {
    let name = asic["market_name"].as_str();
    let by_target = asic["target_graphics_version"]
        .as_str()
        .and_then(TargetId::parse);
    // Some releases print the step in decimal: gfx9010 for gfx90a.
    let by_target = by_target.filter(|id| id.row().is_some()).map(Device::amd);
    let by_product = || {
        let by_id = by_pci_id(Vendor::Amd, asic["device_id"].as_str().unwrap_or_default());
        Some(by_id.or_else(|| name?.parse().ok())?.device)
    };
    match by_target.or_else(by_product) {
        Some(device) => found.gpus.push(named(name, device)),
        None => found.unidentified(
            &format!("`{}` is", name.unwrap_or("N/A")),
            "Pass the output of rocminfo instead.",
        ),
    }
}
