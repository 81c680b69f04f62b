//! The first `kernfit.toml`, which `kernfit init` writes.

use itertools::Itertools;
use kernfit_target::{Device, Gpu, Target, Toolkits};
use toml::Value;

const EXAMPLES: &str = r#"
# A part of the build that supports only some targets:
# [component.attention]
# supports = ["8.0", "9.0a", "gfx942"]
# files = ["*/libattention*.so"]

# [budget]
# artifact = "400 MB"

# [[allow]]
# rule = "partial-coverage"
# gpu = "T4"
# reason = "attention falls back to the generic kernel"
"#;

fn entry(key: &str, value: impl ToString) -> String {
    format!("{key} = {}\n", Value::from(value.to_string()))
}

fn key_of(gpu: &Gpu) -> String {
    let name = gpu.name.to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let mut telling =
        words.filter(|word| !["", "nvidia", "geforce", "amd", "intel"].contains(word));
    let key = telling.join("-");
    if key.is_empty() { "gpu".into() } else { key }
}

fn fleet_table(gpu: &Gpu, key: &str) -> String {
    // A tool's name for a GPU may be one that kernfit would read as another, or not at all.
    let same_device = |named: Gpu| named.device.own_target() == gpu.device.own_target();
    let mut table = format!("\n[fleet.{key}]\n");
    table += &if gpu.name.parse().is_ok_and(same_device) {
        entry("gpu", &gpu.name)
    } else {
        entry("gpu", gpu.device.own_target())
    };
    match &gpu.device {
        Device::Nvidia { driver, cuda, .. } => {
            table.extend(driver.as_ref().map(|driver| entry("driver", driver)));
            table.extend(cuda.map(|cuda| entry("cuda", cuda)));
        }
        Device::Amd { rocm, .. } => table.extend(rocm.map(|rocm| entry("rocm", rocm))),
        Device::Intel { .. } => {}
    }
    table
}

/// Without `targets`, the list is left to be planned from the fleet.
pub fn starter(fleet: &[Gpu], targets: &[Target], toolkits: Toolkits) -> String {
    let mut text =
        "# `kernfit plan` gives the targets to build, and `kernfit check` tests what was built.\n"
            .to_owned();
    let keys: Vec<_> = fleet.iter().map(key_of).collect();
    for (position, (gpu, key)) in fleet.iter().zip(&keys).enumerate() {
        text += &if keys[..position].contains(key) {
            fleet_table(gpu, &format!("{key}_{}", position + 1))
        } else {
            fleet_table(gpu, key)
        };
    }
    text += "\n[build]\n";
    if targets.is_empty() {
        text += "# Left out, the list is planned from the fleet.\n# targets = \"8.0;9.0+PTX\"\n";
    } else {
        text += &entry("targets", targets.iter().join(" "));
    }
    if toolkits != Toolkits::default() {
        text += &entry("toolkit", toolkits);
    }
    text + EXAMPLES
}
