//! This machine's GPUs, as a program that is started here would see them.

use std::{
    collections::{BTreeMap, HashMap},
    env, fs,
    path::{Path, PathBuf},
};

use kernfit_model::machine;
use kernfit_target::{Device, Vendor, amd::TargetId, products};
use lazy_regex::regex;

use super::{
    faults::add_gpus,
    found::Found,
    naming::{Card, by_pci_id, named},
    nvml,
    observing::{Tree, entries},
};

const SRAM_ECC: u64 = 0x0400_0000;

/// A GPU as the amdgpu driver describes it.
struct KfdNode {
    number: String,
    properties: HashMap<String, u64>,
}

/// The GPUs that the drivers list, while the variables that hide some are applied.
#[derive(Default)]
struct Listing {
    found: Found,
    hidden_by: BTreeMap<Vendor, String>,
}

/// Each with what keeps this process from using it, if anything does.
pub fn local() -> Found {
    let (tree, mut listing) = (Tree::of_this_machine(), Listing::default());
    let answer = nvml::cards();
    let mut machine =
        tree.observe(matches!(&answer, Some(Ok(cards)) if cards.iter().any(Result::is_ok)));
    machine.nvidia.has_nvml = answer.is_some();
    let nvidia = match answer {
        Some(Ok(cards)) if cards.iter().any(Result::is_ok) => Ok(nvidia(cards, &mut listing)),
        Some(Ok(cards)) => Err(cards
            .into_iter()
            .find_map(Result::err)
            .unwrap_or("the driver lists no GPU".to_owned())),
        Some(Err(cause)) => Err(cause),
        None => Ok(Vec::new()),
    };
    machine.nvidia.differs_from_module = nvidia
        .as_ref()
        .is_err_and(|cause| cause == nvml::DIFFERS_FROM_MODULE);
    machine.nvidia.refusal = nvidia.as_ref().err().cloned();
    let has_card = machine
        .cards
        .iter()
        .any(|card| card.vendor == Vendor::Nvidia);
    if let Some(cause) = machine.nvidia.refusal.as_ref().filter(|_| !has_card) {
        let message = format!("This machine's NVIDIA GPU is left out: {cause}.");
        listing
            .found
            .skipped(message, "Repair the driver, or name the GPU with --gpu.");
    }
    let amd = amd(kfd_nodes(&tree.sysfs), &mut listing);
    let intel = intel(&machine.cards, &mut listing);
    let listed = [nvidia.unwrap_or_default(), amd, intel].concat();
    machine.gpus = listed.iter().map(|(gpu, _)| gpu.into()).collect();
    let Listing {
        mut found,
        hidden_by,
    } = listing;
    machine.hidden_by = hidden_by;
    if let Err(cause) = add_gpus(machine, true, &mut found) {
        found.skipped(
            format!("This machine's GPUs are left out: {cause}."),
            "Name the GPU with --gpu.",
        );
    }
    found
}

/// The devices that `variable` names by position or by the start of an id. Like the runtimes, it
/// stops at the first entry that names none. Where that leaves none, all are kept and the setting is noted.
fn visible(variable: &str, all: Vec<Card>, listing: &mut Listing) -> Vec<Card> {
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
    if let ([], Some((gpu, _))) = (&shown[..], all.first()) {
        // A card's UUID identifies the machine.
        let value = regex!(r"GPU-[\w-]+").replace_all(&value, "GPU-…");
        listing
            .hidden_by
            .insert(gpu.vendor(), format!("{variable}={value}"));
        return all;
    } else if shown.len() < all.len() {
        let hidden = all.len() - shown.len();
        let message = format!("{variable}={value} hides {hidden} of {} GPUs.", all.len());
        listing
            .found
            .note(message, &format!("Unset {variable} to check them all."));
    }
    shown
}

fn nvidia(answers: Vec<Result<Card, String>>, listing: &mut Listing) -> Vec<Card> {
    const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
    let (listed, mut cards) = (answers.len(), Vec::new());
    for (index, answer) in answers.into_iter().enumerate() {
        match answer {
            Ok(card) => cards.push(card),
            Err(cause) => listing.found.skipped(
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
        listing.found.note(message, fix);
    } else if !value.starts_with("MIG-") {
        cards = visible(VARIABLE, cards, listing);
    }
    cards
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

fn amd(nodes: Vec<KfdNode>, listing: &mut Listing) -> Vec<Card> {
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
    let gpus = visible("ROCR_VISIBLE_DEVICES", all, listing);
    // HIP counts within what ROCr shows, and reads CUDA's variable where its own is unset.
    let is_set = |name: &&str| env::var(name).is_ok_and(|value| !value.is_empty());
    let variables = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
    match variables.into_iter().find(is_set) {
        Some(variable) => visible(variable, gpus, listing),
        None => gpus,
    }
}

fn intel(cards: &[machine::Card], listing: &mut Listing) -> Vec<Card> {
    let mut gpus = Vec::new();
    for machine::Card { id, .. } in cards.iter().filter(|card| card.vendor == Vendor::Intel) {
        match by_pci_id(Vendor::Intel, id) {
            Some(gpu) => gpus.push((gpu, String::new())),
            None => listing.found.note(
                format!("The Intel GPU with PCI id {id} is not in kernfit's table."),
                "Save the output of sycl-ls, and pass it with --gpus-from.",
            ),
        }
    }
    // A mask that names tiles, such as 0.1, counts in another way, so it hides nothing here.
    if env::var("ZE_AFFINITY_MASK").is_ok_and(|mask| !mask.is_empty() && !mask.contains('.')) {
        gpus = visible("ZE_AFFINITY_MASK", gpus, listing);
    }
    gpus
}
