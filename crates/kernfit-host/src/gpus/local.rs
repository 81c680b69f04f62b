//! This machine's GPUs, as a program that is started here would see them.

use std::{
    collections::HashMap,
    env, fs,
    path::{Path, PathBuf},
};

use kernfit_target::{Device, Gpu, Vendor, amd::TargetId, processor_name, products};

use super::{
    found::Found,
    naming::{Card, by_pci_id, named},
    nvml,
};

const SRAM_ECC: u64 = 0x0400_0000;
// PCI vendor ids and a device class, as sysfs writes them.
const NVIDIA: &str = "0x10de";
const AMD: &str = "0x1002";
const INTEL: &str = "0x8086";
const DISPLAY_CONTROLLER: &str = "0x03";

struct PciDevice {
    vendor: String,
    id: String,
}

/// A GPU as the amdgpu driver describes it.
struct KfdNode {
    number: String,
    properties: HashMap<String, u64>,
}

/// `KERNFIT_SYSFS` names another place for `/sys`, such as a host's tree inside a container.
pub fn local() -> Found {
    let sysfs = env::var_os("KERNFIT_SYSFS").map_or_else(|| "/sys".into(), PathBuf::from);
    let mut found = Found::default();
    let pci = pci_gpus(&sysfs);
    let has = |vendor: &str| pci.iter().any(|device| device.vendor == vendor);
    let nvidia = match nvml::cards() {
        Some(Ok(cards)) => nvidia(cards, &mut found),
        Some(Err(cause)) => without_driver(Vendor::Nvidia, &cause, &mut found),
        None if has(NVIDIA) => {
            without_driver(Vendor::Nvidia, "its driver is not installed", &mut found)
        }
        None => Vec::new(),
    };
    let amd = match kfd_nodes(&sysfs) {
        nodes if nodes.is_empty() && has(AMD) => without_driver(
            Vendor::Amd,
            "the amdgpu driver does not offer it for computing",
            &mut found,
        ),
        nodes => amd(nodes, &mut found),
    };
    let intel = intel(&pci, &mut found);
    let here = |(gpu, _): Card| Gpu {
        processor: Some(processor_name(env::consts::ARCH).to_owned()),
        is_local: true,
        ..gpu
    };
    found.gpus = Gpu::merge([nvidia, amd, intel].concat().into_iter().map(here));
    found
}

fn without_driver(vendor: Vendor, cause: &str, found: &mut Found) -> Vec<Card> {
    let message = format!("This machine's {vendor} GPU is left out: {cause}.");
    found.skipped(message, "Repair the driver, or name the GPU with --gpu.");
    Vec::new()
}

/// The devices that `variable` names by position or by the start of an id. Like the runtimes, it
/// stops at the first entry that names none.
fn visible(variable: &str, all: Vec<Card>, found: &mut Found) -> Vec<Card> {
    let Ok(value) = env::var(variable) else {
        return all;
    };
    let pick = |entry: &str| match entry.parse::<usize>() {
        Ok(position) => all.get(position),
        Err(_) if entry.is_empty() => None,
        Err(_) => all
            .iter()
            .find(|(_, id)| id.to_lowercase().starts_with(&entry.to_lowercase())),
    };
    let entries = value.split(',').map(str::trim);
    let shown: Vec<_> = entries.map_while(pick).cloned().collect();
    if shown.len() < all.len() {
        let hidden = all.len() - shown.len();
        let message = format!("{variable}={value} hides {hidden} of {} GPUs.", all.len());
        found.note(message, &format!("Unset {variable} to check them all."));
    }
    shown
}

fn nvidia(answers: Vec<Result<Card, String>>, found: &mut Found) -> Vec<Card> {
    const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
    let (listed, mut cards) = (answers.len(), Vec::new());
    for (index, answer) in answers.into_iter().enumerate() {
        match answer {
            Ok(card) => cards.push(card),
            Err(cause) => found.skipped(
                format!("This machine's NVIDIA GPU {index} is left out: {cause}."),
                "See what nvidia-smi says of it, or name the GPU with --gpu.",
            ),
        }
    }
    let value = env::var(VARIABLE).unwrap_or_default();
    // CUDA numbers GPUs from the fastest, by a measure that it does not publish. Nor does it
    // say whether a card that does not answer keeps its number.
    let by_speed = env::var("CUDA_DEVICE_ORDER").as_deref() != Ok("PCI_BUS_ID")
        && cards.iter().any(|(gpu, _)| *gpu != cards[0].0);
    let in_other_order = value
        .trim()
        .starts_with(|letter: char| letter.is_ascii_digit())
        && (by_speed || cards.len() < listed);
    if in_other_order {
        let message = format!(
            "{VARIABLE}={value} counts GPUs in an order that kernfit cannot tell, so all are checked."
        );
        let fix = "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or name GPUs by UUID.";
        found.note(message, fix);
    } else if !value.starts_with("MIG-") {
        cards = visible(VARIABLE, cards, found);
    }
    cards
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    // Node 10 comes after node 9.
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    paths
}

/// The display controllers, which is also the class of those without outputs.
fn pci_gpus(sysfs: &Path) -> Vec<PciDevice> {
    let gpu = |device: &PathBuf| {
        let read = |name| {
            let text = fs::read_to_string(device.join(name)).ok()?;
            Some(text.trim().to_owned())
        };
        read("class").filter(|class| class.starts_with(DISPLAY_CONTROLLER))?;
        Some(PciDevice {
            vendor: read("vendor")?,
            id: read("device")?,
        })
    };
    let mut devices = entries(&sysfs.join("bus/pci/devices"));
    // Level Zero counts the integrated GPU last.
    devices.sort_by_key(|device| device.ends_with("0000:00:02.0"));
    devices.iter().filter_map(gpu).collect()
}

/// A container may not read the nodes of GPUs that it lacks.
fn kfd_nodes(sysfs: &Path) -> Vec<KfdNode> {
    let node = |folder: &PathBuf| {
        let text = fs::read_to_string(folder.join("properties")).ok()?;
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        let properties: HashMap<_, _> = pairs
            .filter_map(|(key, value)| Some((key.to_owned(), value.trim().parse().ok()?)))
            .collect();
        let number = folder.file_name()?.to_string_lossy().into_owned();
        (properties.get("simd_count") > Some(&0)).then_some(KfdNode { number, properties })
    };
    entries(&sysfs.join("class/kfd/kfd/topology/nodes"))
        .iter()
        .filter_map(node)
        .collect()
}

fn overridden(node: &str) -> Option<TargetId> {
    const VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";
    let value = env::var(format!("{VARIABLE}_{node}"))
        .or_else(|_| env::var(VARIABLE))
        .ok()?;
    match value.trim().split('.').map(str::parse).collect::<Vec<_>>()[..] {
        [Ok(major), Ok(minor), Ok(step)] => Some(TargetId::from_numbers(major, minor, step)),
        _ => None,
    }
}

fn amd(nodes: Vec<KfdNode>, found: &mut Found) -> Vec<Card> {
    let gpu = |KfdNode { number, properties }| {
        let property = |key| properties.get(key).copied().unwrap_or(0);
        let version = u32::try_from(property("gfx_target_version")).unwrap_or(0);
        let real = TargetId::from_numbers(version / 10_000, version / 100 % 100, version % 100);
        let product = u16::try_from(property("device_id")).ok();
        let product = product.and_then(|id| products::by_pci_id(Vendor::Amd, id));
        let mut name = product.map_or_else(|| real.to_string(), |product| product.name.to_owned());
        let mut id = overridden(&number).unwrap_or_else(|| real.clone());
        if id != real {
            name += " with HSA_OVERRIDE_GFX_VERSION";
        }
        if let Some(row) = id.row() {
            id.sramecc = row
                .sramecc
                .then_some(property("capability") & SRAM_ECC != 0);
            id.xnack = env::var("HSA_XNACK")
                .ok()
                .filter(|_| row.xnack)
                .map(|value| value.trim() == "1");
        }
        let uuid = format!("GPU-{:016x}", property("unique_id"));
        (named(Some(&name), Device::amd(id)), uuid)
    };
    let all = nodes.into_iter().map(gpu).collect();
    let gpus = visible("ROCR_VISIBLE_DEVICES", all, found);
    // HIP counts within what ROCr shows, and reads CUDA's variable where its own is unset.
    let is_set = |name: &&str| env::var(name).is_ok_and(|value| !value.is_empty());
    let variables = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
    match variables.into_iter().find(is_set) {
        Some(variable) => visible(variable, gpus, found),
        None => gpus,
    }
}

fn intel(pci: &[PciDevice], found: &mut Found) -> Vec<Card> {
    let mut gpus = Vec::new();
    for PciDevice { id, .. } in pci.iter().filter(|device| device.vendor == INTEL) {
        match by_pci_id(Vendor::Intel, id) {
            Some(gpu) => gpus.push((gpu, String::new())),
            None => found.note(
                format!("The Intel GPU with PCI id {id} is not in kernfit's table."),
                "Save the output of sycl-ls, and pass it with --gpus-from.",
            ),
        }
    }
    // A mask that names tiles, such as 0.1, counts in another way, so it hides nothing here.
    if env::var("ZE_AFFINITY_MASK").is_ok_and(|mask| !mask.is_empty() && !mask.contains('.')) {
        gpus = visible("ZE_AFFINITY_MASK", gpus, found);
    }
    gpus
}
