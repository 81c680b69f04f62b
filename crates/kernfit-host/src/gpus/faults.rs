//! From what was seen of a machine to its GPUs, each with what keeps a process from using it.

use kernfit_model::machine::{Card, Machine};
use kernfit_target::{Gpu, Vendor};

use super::{found::Found, naming::by_pci_id};

/// Adds the GPUs of `machine`. Where a driver lists none, the PCI bus tells which they are.
pub(super) fn add_gpus(machine: Machine, is_local: bool, found: &mut Found) -> Result<(), String> {
    let listed: Result<Vec<Gpu>, _> = machine.gpus.iter().cloned().map(Gpu::try_from).collect();
    let listed = listed.map_err(|error| error.to_string())?;
    let driver = machine
        .nvidia
        .module
        .as_ref()
        .and_then(|version| version.parse().ok());
    let mut all = Vec::new();
    for vendor in Vendor::ALL {
        let cards = Vec::from_iter(machine.cards.iter().filter(|card| card.vendor == vendor));
        let mut gpus = Vec::from_iter(listed.iter().filter(|gpu| gpu.vendor() == vendor).cloned());
        let is_there = !cards.is_empty()
            || (vendor != Vendor::Nvidia && !gpus.is_empty())
            || (machine.is_wsl && vendor == Vendor::Nvidia);
        if gpus.is_empty() {
            let on_the_bus = |card: &&Card| {
                Some(by_pci_id(vendor, &card.id)?.with_versions(driver.as_ref(), None, None))
            };
            gpus.extend(cards.iter().filter_map(on_the_bus));
        }
        let fault = is_there
            .then(|| kernfit_judge::fault(&machine, vendor, gpus.first()))
            .flatten();
        // Off the bus, a GPU that a variable hides is simply not there.
        gpus.retain(|_| is_there || !machine.hidden_by.contains_key(&vendor));
        // Servers have old Radeons for their consoles, and most of Intel's GPUs are not for computing.
        if gpus.is_empty() && vendor == Vendor::Nvidia {
            found
                .unnamed_faults
                .extend(fault.clone().map(|fault| (vendor, fault)));
        }
        all.extend(gpus.into_iter().map(|gpu| Gpu {
            processor: Some(machine.processor.clone()).filter(|name| !name.is_empty()),
            is_local,
            has_saved_host: !is_local && machine.system.is_some(),
            fault: fault.clone(),
            ..gpu
        }));
    }
    found.gpus.extend(Gpu::merge(all));
    found.machines.push(machine);
    Ok(())
}
