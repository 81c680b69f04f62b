//! The environment that a pasted list of packages describes.

use itertools::Itertools;
use kernfit_catalogue::{
    self as catalogue, Reader, Release,
    declared::{self, Published},
    with_dependencies,
};
use kernfit_judge::{Graph, Member};
use kernfit_model::{Inventory, as_environment};
use kernfit_packaging::Resolver;
use kernfit_report::{Finding, rules, words};
use kernfit_target::statements;
use pep440_rs::Version;

use super::text::{Listed, Pasted, is_known};

/// Of a report's Python, only the wheel's name depends on it.
const ASSUMED_PYTHON: &str = "3.11";

/// What is known of the GPU packages in a pasted text.
pub struct Environment {
    /// As if they were installed. `None` where there is none, or the framework that the others are built on is unknown.
    pub inventory: Option<Inventory>,
    /// What was read, and what could not be.
    pub findings: Vec<Finding>,
}

/// Where the code of one listed package is known from.
enum Known {
    Catalogue(&'static Release),
    Declared(Inventory),
    Read(Inventory),
}

impl Environment {
    /// Takes the packages that kernfit knows to use GPUs, and those that a traceback passes through.
    /// The text is a stranger's, so no other name in it is looked up.
    pub fn of(pasted: &Pasted, reader: &Reader) -> Self {
        let matters = |(name, _): &(&String, &Listed)| {
            is_known(name) || (!catalogue::is_plain(name) && pasted.traced.contains(name))
        };
        let (mut catalogued, mut wheels, mut lines, mut not_read) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (name, listed) in pasted.packages.iter().filter(matters) {
            let version = match listed {
                Listed::Wheel(version) => version,
                Listed::Unknown(why) => {
                    not_read.push((
                        name,
                        format!(
                            "{name} {why}, and only the environment itself shows what is in it"
                        ),
                    ));
                    continue;
                }
            };
            match known(name, version, pasted, reader) {
                Ok(Known::Catalogue(release)) => catalogued.push(release),
                Ok(Known::Read(inventory)) => wheels.push(inventory),
                Ok(Known::Declared(inventory)) => {
                    wheels.push(inventory);
                    lines.push(format!("{name} {version} was not read; its GPUs are those that its publisher declares"));
                }
                Err(cause) => {
                    not_read.push((name, format!("{name} {version} was not read: {cause}")))
                }
            }
        }
        // Older reports do not list NVIDIA's libraries.
        let mut releases = with_dependencies(catalogued.clone());
        releases.retain(|release| {
            catalogued
                .iter()
                .any(|listed| std::ptr::eq(*listed, *release))
                || !pasted.packages.contains_key(release.name)
        });
        wheels.extend(releases.iter().map(|release| release.inventory().clone()));
        let (unread_main, unread_helpers): (Vec<_>, Vec<_>) =
            not_read.into_iter().partition(|(name, _)| {
                catalogue::covers(name)
                    || pasted.traced.contains(name)
                    || statements::framework_named(name).is_some()
            });
        lines.extend(unread_helpers.into_iter().map(|(_, cause)| cause));
        // Without the framework, its extensions would be blamed for all that it brings.
        let lacks_a_framework = unread_main
            .iter()
            .any(|(name, _)| statements::framework_named(name).is_some());
        let inventory = (!wheels.is_empty() && !lacks_a_framework)
            .then(|| as_environment("the pasted environment", pasted.python.as_deref(), wheels));
        let mut findings = vec![summary(pasted, inventory.as_ref()).with_details(lines)];
        findings.extend(unread_main.into_iter().map(|(name, cause)| {
            Finding::new(
                rules::PACKAGE_NOT_READ,
                cause + ".",
                "Ask the reporter to run `kernfit check` in that environment.",
            )
            .in_package(name)
        }));
        Self {
            inventory,
            findings,
        }
    }
}

fn known(name: &str, version: &Version, pasted: &Pasted, reader: &Reader) -> Result<Known, String> {
    let release = version.clone().without_local();
    let entry = catalogue::release(name, &release)
        .filter(|_| pasted.platform == "linux" && reader.uses_catalogue());
    // A package that does not name its build is of the same one as the package that it is built for.
    let of_the_lead = || match pasted.packages.get(declared::index_of(name)?.lead())? {
        Listed::Wheel(lead) => label(lead),
        Listed::Unknown(_) => None,
    };
    let Some(label) = label(version).or_else(of_the_lead) else {
        return entry.map_or_else(
            || read(name, version, pasted, reader).map(Known::Read),
            |entry| Ok(Known::Catalogue(entry)),
        );
    };
    Ok(
        match declared::published(
            name,
            &release,
            &label,
            if pasted.platform == "linux/arm64" {
                "arm-linux"
            } else {
                pasted.platform
            },
            entry,
        )? {
            Published::As(entry) => Known::Catalogue(entry),
            Published::Declared(inventory) => Known::Declared(inventory),
        },
    )
}

fn label(version: &Version) -> Option<String> {
    version
        .to_string()
        .split_once('+')
        .map(|(_, label)| label.to_owned())
}

fn read(
    name: &str,
    version: &Version,
    pasted: &Pasted,
    reader: &Reader,
) -> Result<Inventory, String> {
    if reader.options().offline {
        return Err("it is not in the catalogue, and --offline forbids the network".to_owned());
    }
    let mut options = reader.options().clone();
    options.python = Some(
        pasted
            .python
            .as_deref()
            .unwrap_or(ASSUMED_PYTHON)
            .to_owned(),
    );
    options.scan.platform = Some(pasted.platform.to_owned());
    options.skip.clear();
    let resolver = Resolver::new(&options).map_err(|error| error.to_string())?;
    let set = resolver.resolve_wheels(&[format!("{name}=={version}")], &[], true);
    let set = set.map_err(|error| match error {
        kernfit_packaging::ResolveError::NoSolution(_) => {
            "the index has no wheel of that release".to_owned()
        }
        error => error.to_string(),
    })?;
    reader
        .alone(
            set.first()
                .ok_or("the index has no wheel of that release")?,
        )
        .map_err(|error| error.to_string())
}

fn summary(pasted: &Pasted, inventory: Option<&Inventory>) -> Finding {
    let graph = inventory.map(Graph::of).unwrap_or_default();
    let is_listed = |package: &&Member| pasted.packages.contains_key(&package.canonical);
    let mut packages: Vec<_> = graph.members().iter().filter(is_listed).collect();
    packages.sort_by_key(|package| {
        (
            package.framework.is_none(),
            !package.has_own_kernels || package.is_helper(),
        )
    });
    let facts = pasted
        .gpus
        .iter()
        .map(|gpu| gpu.name.clone())
        .chain(
            pasted
                .driver
                .iter()
                .map(|driver| format!("driver {driver}")),
        )
        .chain(
            pasted
                .python
                .iter()
                .map(|python| format!("Python {python} on {}", pasted.platform)),
        );
    let facts = facts.chain([words::some_of(
        packages.iter().map(|package| package.label()),
        4,
    )]);
    let message = format!(
        "From the pasted text kernfit read: {}.",
        Some(facts.filter(|fact| !fact.is_empty()).join("; "))
            .filter(|all| !all.is_empty())
            .unwrap_or("no GPU, driver or GPU package".to_owned())
    );
    Finding::new(
        rules::PASTED_TEXT,
        message,
        "If that is wrong, correct it with --gpu and --driver.",
    )
}
