//! The first `kernfit.toml`, which `kernfit init` writes.

use itertools::Itertools;
use kernfit_target::{Device, Gpu, Target, Toolkits, Vendor, Version};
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

fn key_of(name: &str) -> String {
    let name = name.to_lowercase();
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

/// One file of a build, with its targets.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its path.
    pub name: String,
    /// What it is built for.
    pub targets: Vec<Target>,
    /// The toolkit that it is the build for, where there are builds for several.
    pub toolkit: Option<(Vendor, Version)>,
}

/// The build that a first configuration is to describe.
#[derive(Clone, Debug, Default)]
pub struct Existing {
    /// Its files.
    pub parts: Vec<Part>,
    /// Whether those are sources, and not what they become.
    pub are_sources: bool,
}

/// `parts` by their lists, in the order in which the lists first come.
fn by_list<'a>(
    parts: impl Iterator<Item = &'a Part> + Clone,
) -> Vec<(&'a [Target], Vec<&'a Part>)> {
    let lists = parts.clone().map(|part| &part.targets[..]).unique();
    lists
        .map(|list| {
            (
                list,
                parts.clone().filter(|part| part.targets == list).collect(),
            )
        })
        .collect()
}

impl Existing {
    fn untagged(&self) -> impl Iterator<Item = &Part> + Clone {
        self.parts.iter().filter(|part| part.toolkit.is_none())
    }

    fn lists_of_toolkits(&self) -> String {
        let tagged = self.parts.iter().filter(|part| part.toolkit.is_some());
        let tagged = tagged
            .sorted_by_key(|part| part.toolkit)
            .unique_by(|part| part.toolkit)
            .collect_vec();
        let name = |(vendor, release): (Vendor, Version)| {
            format!("{}{release}", vendor.platform().to_lowercase())
        };
        let line = |(list, parts): (&[Target], Vec<&Part>)| {
            let key = parts
                .iter()
                .flat_map(|part| part.toolkit)
                .map(name)
                .join(" ");
            entry(&format!("\"{key}\""), list.iter().join(" "))
        };
        match by_list(tagged.into_iter()).into_iter().map(line).join("") {
            lines if lines.is_empty() => lines,
            lines => format!("\n[build.targets_for]\n{lines}"),
        }
    }

    /// The files that lack some of the `whole` list's general targets.
    fn components(&self, whole: &[Target]) -> String {
        let lacks_some = |(list, _): &(&[Target], _)| {
            let mut of_vendor = whole
                .iter()
                .filter(|target| target.vendor() == list[0].vendor());
            of_vendor.any(|target| !target.is_suffixed() && !list.contains(target))
        };
        let mut names = Vec::new();
        let table = |(list, parts): (&[Target], Vec<&Part>)| {
            let file = parts[0].name.rsplit('/').next().unwrap_or_default();
            let mut name = key_of(file.split('.').next().unwrap_or_default());
            if names.contains(&name) {
                name += &format!("-{}", names.len() + 1);
            }
            names.push(name.clone());
            // A folder stands for its files where no other is in it.
            let pattern = |part: &&Part| match part.name.rsplit_once('/') {
                Some((folder, _))
                    if parts.len() > 2
                        && self.parts.iter().all(|other| {
                            other.targets == list || !other.name.starts_with(folder)
                        }) =>
                {
                    format!("{folder}/*")
                }
                _ => part.name.clone(),
            };
            let patterns = Value::from(parts.iter().map(pattern).unique().collect_vec());
            let key = if self.are_sources { "sources" } else { "files" };
            format!(
                "\n[component.{name}]\n{}{key} = {patterns}\n",
                entry("supports", list.iter().join(" "))
            )
        };
        by_list(self.untagged())
            .into_iter()
            .filter(lacks_some)
            .map(table)
            .collect()
    }
}

/// Without an `existing` build, the list is left to be planned from the fleet.
pub fn starter(fleet: &[Gpu], existing: &Existing, toolkits: Toolkits) -> String {
    let targets = Target::in_order(existing.untagged().flat_map(|part| &part.targets));
    let mut text =
        "# `kernfit plan` gives the targets to build, and `kernfit check` tests what was built.\n"
            .to_owned();
    let keys: Vec<_> = fleet.iter().map(|gpu| key_of(&gpu.name)).collect();
    for (position, (gpu, key)) in fleet.iter().zip(&keys).enumerate() {
        text += &if keys[..position].contains(key) {
            fleet_table(gpu, &format!("{key}_{}", position + 1))
        } else {
            fleet_table(gpu, key)
        };
    }
    text += "\n[build]\n";
    if existing.parts.is_empty() {
        text += "# Left out, the list is planned from the fleet.\n# targets = \"8.0;9.0+PTX\"\n";
    } else if !targets.is_empty() {
        text += &entry("targets", targets.iter().join(" "));
    }
    if toolkits != Toolkits::default() {
        text += &entry("toolkit", toolkits);
    }
    text + &existing.lists_of_toolkits() + &existing.components(&targets) + EXAMPLES
}
