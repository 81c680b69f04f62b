//! The environment that a pasted list of packages describes.

use kernfit_catalogue::{
    self as catalogue, ReadError, Reader, Release,
    declared::{self, Published},
    with_dependencies,
};
use kernfit_judge::{Graph, Member};
use kernfit_model::{Inventory, as_environment};
use kernfit_packaging::Resolver;
use kernfit_report::{Finding, rules, words};
use kernfit_target::statements;
use pep440_rs::Version;

use super::text::{Listed, Pasted};

/// Of a report's Python, only the wheel's name depends on it.
const ASSUMED_PYTHON: &str = "3.11";

/// What is known of the GPU packages in a pasted text.
pub struct Environment {
    /// As if they were installed.
    pub inventory: Inventory,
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
    pub fn of(pasted: &Pasted, reader: &Reader) -> Result<Self, ReadError> {
        let matters = |(name, _): &(&String, &Listed)| {
            let is_known =
                !catalogue::releases(name).is_empty() || !statements::about(name, None).is_empty();
            !catalogue::is_plain(name) && (is_known || pasted.traced.contains(name))
        };
        let (mut catalogued, mut wheels, mut lines, mut not_read) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (name, listed) in pasted.packages.iter().filter(matters) {
            let version = match listed {
                Listed::Wheel(version) => version,
                Listed::Conda(version) => {
                    not_read.push((name, format!("{name} {version} is conda's build, and only the environment itself shows what is in that")));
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
        if wheels.is_empty() {
            let causes: String = unread_main
                .iter()
                .map(|(_, cause)| format!(" {cause}."))
                .collect();
            let ask = match causes.is_empty() {
                true => "`pip list`, or of `kernfit check`",
                false => "`kernfit check` in that environment",
            };
            return Err(ReadError::Unreadable(format!(
                "the pasted text lists no GPU package that kernfit can read.{causes} Ask for the output of {ask}"
            )));
        }
        lines.extend(unread_helpers.into_iter().map(|(_, cause)| cause));
        let inventory = as_environment("the pasted environment", pasted.python.as_deref(), wheels);
        let mut findings = vec![summary(pasted, &inventory).with_details(lines)];
        findings.extend(unread_main.into_iter().map(|(name, cause)| {
            Finding::new(
                rules::PACKAGE_NOT_READ,
                cause + ".",
                "Ask the reporter to run `kernfit check` in that environment.",
            )
            .in_package(name)
        }));
        Ok(Self {
            inventory,
            findings,
        })
    }
}

fn known(name: &str, version: &Version, pasted: &Pasted, reader: &Reader) -> Result<Known, String> {
    let release = version.clone().without_local();
    let entry = catalogue::release(name, &release)
        .filter(|_| pasted.platform == "linux" && reader.uses_catalogue());
    // A package that does not name its build is of the same one as the package that it is built for.
    let of_the_lead = || match pasted.packages.get(declared::index_of(name)?.lead())? {
        Listed::Wheel(lead) => label(lead),
        Listed::Conda(_) => None,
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

fn summary(pasted: &Pasted, inventory: &Inventory) -> Finding {
    let graph = Graph::of(inventory);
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
        Vec::from_iter(facts).join("; ")
    );
    Finding::new(
        rules::PASTED_TEXT,
        message,
        "If that is wrong, correct it with --gpu and --driver.",
    )
}
