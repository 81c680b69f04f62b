//! The GPUs of a question, as the flags of a printed command.

use std::collections::BTreeSet;

use kernfit_target::{Device, Gpu};

/// A longer list is no command that anybody would paste.
const MOST_GPUS: usize = 6;

/// The flags that name `gpus`. This machine's need none, and too many cannot be named.
pub(crate) fn gpu_flags(gpus: &[Gpu]) -> Option<Vec<String>> {
    let mut arguments = Vec::new();
    let mut add = |flag: &str, value: String| arguments.extend([flag.to_owned(), value]);
    if !gpus.iter().all(|gpu| gpu.is_local) {
        let names = gpus.iter().map(|gpu| match gpu.name.parse::<Gpu>() {
            Ok(named) if named.device.own_target() == gpu.device.own_target() => gpu.name.clone(),
            _ => gpu.device.own_target().to_string(),
        });
        let names = BTreeSet::from_iter(names);
        (names.len() <= MOST_GPUS)
            .then_some(names)?
            .into_iter()
            .for_each(|name| add("--gpu", name));
        let drivers = gpus.iter().filter_map(|gpu| match &gpu.device {
            Device::Nvidia { driver, .. } => driver.as_ref(),
            _ => None,
        });
        // The one driver that the line can state must know every GPU in it.
        let architectures = gpus.iter().filter_map(|gpu| {
            gpu.device
                .own_target()
                .cuda_arch()?
                .capability
                .architecture()
        });
        let least = architectures
            .filter_map(|architecture| architecture.first_driver())
            .max();
        let drivers = drivers.filter(|driver| Some(driver.version().major) >= least);
        drivers
            .min_by_key(|driver| driver.version())
            .into_iter()
            .for_each(|driver| add("--driver", driver.to_string()));
    }
    Some(arguments)
}
