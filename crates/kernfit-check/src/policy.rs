//! What was shipped, against what was asked for.

use std::collections::BTreeSet;

use kernfit_archive::split;
use kernfit_config::{Budget, Component, Config, Part, matches_path};
use kernfit_judge::{Graph, Member};
use kernfit_model::{File, Inventory};
use kernfit_plan::{ComponentPlan, Plan};
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_target::{Kind, Placement, Target, Unit, Vendor, Version, alternatives, list::spell};

use crate::evidence::listed;

const RELOCATION_LIMIT: u64 = 1 << 31;
/// One more target in a list of five would pass the limit.
const NEAR_THE_LIMIT: u64 = RELOCATION_LIMIT / 5 * 4;

/// The targets that one file was built for.
struct Shipped<'a> {
    file: &'a File,
    /// In any unit.
    any: BTreeSet<Target>,
    /// In its widest units. One specialised unit does not make up for what those lack.
    core: BTreeSet<Target>,
}

impl<'a> Shipped<'a> {
    /// The files that the verdict counts; where there are none, those that wait for a device link.
    fn all(package: &'a Member) -> Vec<Self> {
        let counted: BTreeSet<_> = package.counted().iter().map(|file| file.path).collect();
        let files = package
            .files
            .iter()
            .filter(|file| counted.is_empty() || counted.contains(file.name()));
        files.filter_map(|file| Self::of(package, file)).collect()
    }

    fn of(package: &Member, file: &'a File) -> Option<Self> {
        let all = file.code.units.iter();
        let units: Vec<_> = all.clone().filter(|unit| package.counts(unit)).collect();
        let widest = |vendor| {
            units
                .iter()
                .filter(|unit| unit.is_for(vendor))
                .map(|unit| unit.width())
                .max()
        };
        let widest = Vendor::ALL.map(|vendor| (vendor, widest(vendor)));
        let is_core = |unit: &&&Unit| {
            widest
                .iter()
                .any(|(vendor, most)| unit.is_for(*vendor) && Some(unit.width()) == *most)
        };
        // A device link leaves the PTX that was asked for in its inputs alone.
        let link_inputs = all.filter(|unit| unit.placement == Placement::Relocatable);
        let link_inputs = link_inputs.flat_map(Unit::candidates);
        let kept: Vec<_> = link_inputs
            .filter(|image| units.is_empty() || image.kind != Kind::Sass)
            .collect();
        let targets = |units: Vec<&&Unit>| -> BTreeSet<_> {
            let images = units
                .into_iter()
                .flat_map(|unit| unit.candidates())
                .chain(kept.iter().copied());
            let named = |target: &Target| match target {
                Target::GenericIr => Target::Spir64,
                target => target.clone(),
            };
            images.map(|image| named(&image.target)).collect()
        };
        let shipped = Self {
            file,
            any: targets(units.iter().collect()),
            core: targets(units.iter().filter(is_core).collect()),
        };
        (!shipped.any.is_empty()).then_some(shipped)
    }

    fn has(&self, target: &Target) -> bool {
        let is_for_all_code = !target.is_suffixed() && !matches!(target, Target::Compute(_));
        if is_for_all_code {
            &self.core
        } else {
            &self.any
        }
        .contains(target)
    }

    /// That of a name such as `libops_cuda128.so`.
    fn tagged_toolkit(&self) -> Option<(Vendor, Version)> {
        let tag = alternatives::tag(self.file.name()).filter(|tag| tag.vendor != Vendor::Intel)?;
        Some((tag.vendor, tag.version))
    }

    /// The list that `config` has for the toolkit which its name or its code tells.
    fn own_list(&self, config: &Config) -> Option<Vec<Target>> {
        let units = self.file.code.units.iter();
        let of_code =
            units.flat_map(|unit| Some((unit.images.first()?.target.vendor()?, unit.toolkit?)));
        let mut toolkits = self.tagged_toolkit().into_iter().chain(of_code.take(1));
        toolkits.find_map(|(vendor, release)| Some(config.build.list_for(vendor, release)?.targets))
    }

    fn is_for(&self, vendor: Option<Vendor>) -> bool {
        self.any.iter().any(|target| target.vendor() == vendor)
    }
}

/// Each file with the list that it passes for: what its core is built for, and its `a`, `f` and PTX targets.
pub fn shipped_lists(inventory: &Inventory) -> Vec<Part> {
    let graph = Graph::of(inventory);
    let main = graph
        .packages()
        .iter()
        .filter(|package| !package.is_helper());
    let part = |file: Shipped<'_>| {
        let targets = file
            .any
            .iter()
            .filter(|target| file.has(target) && !matches!(target, Target::Other(_)));
        Part {
            name: file.file.name().to_owned(),
            targets: Target::in_order(targets),
            toolkit: file.tagged_toolkit(),
        }
    };
    main.flat_map(Shipped::all).map(part).collect()
}

const FIX_MISSING: &str = "See that the list reaches the compiler: a cached CMake variable, or one that the project sets itself, overrides it.";

/// Compares `files`, which `name` is made of, with `expected`.
fn compare(name: &str, files: &[&Shipped<'_>], expected: &[Target]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let lacking = |target: &&Target| !files.iter().any(|file| file.has(target));
    let missing: Vec<_> = expected.iter().filter(lacking).collect();
    let names = || files.iter().map(|shipped| shipped.file.name());
    if !missing.is_empty() {
        let is_related = |other: &&Target| {
            missing
                .iter()
                .any(|missing| missing.vendor() == other.vendor())
        };
        let core = files.iter().flat_map(|shipped| &shipped.core);
        let has = match &Target::in_order(core.filter(is_related))[..] {
            [] => "none of that vendor's code".to_owned(),
            targets => listed(targets),
        };
        let message = format!(
            "{name} lacks {}. It has {has}.",
            listed(missing.iter().copied())
        );
        findings.push(Finding::new(rules::TARGET_MISSING, message, FIX_MISSING).in_files(names()));
    }
    let gaps = files.iter().filter_map(|file| {
        let is_gap = |target: &&Target| {
            !target.is_suffixed()
                && !missing.contains(target)
                && file.is_for(target.vendor())
                && !file.has(target)
        };
        let gaps: Vec<_> = expected.iter().filter(is_gap).collect();
        let line = format!(
            "{} lacks {}",
            split(file.file.name()).1,
            listed(gaps.iter().copied())
        );
        (!gaps.is_empty()).then_some((file.file.name(), line))
    });
    let (short_files, lines): (Vec<_>, Vec<_>) = gaps.unzip();
    if !lines.is_empty() {
        let message = format!("Part of {name} is built for less than the whole list.");
        let fix = "If that is meant, declare it as a component with `files` in kernfit.toml.";
        let finding = Finding::new(rules::TARGET_MISSING, message, fix)
            .with_severity(Severity::Warning)
            .in_files(short_files);
        findings.push(finding.with_details(words::first_lines(lines, 5, "file")));
    }
    let vendors = spell::vendors(expected);
    // SYCL adds SPIR-V unasked.
    let is_extra = |target: &&Target| {
        let is_asked_about = expected.is_empty()
            || target
                .vendor()
                .is_some_and(|vendor| vendors.contains(&vendor));
        is_asked_about
            && !expected.contains(target)
            && (expected.is_empty() || **target != Target::Spir64)
    };
    let shipped = files.iter().flat_map(|shipped| &shipped.any);
    let extra = Target::in_order(shipped.filter(is_extra));
    if !extra.is_empty() {
        let holders = files
            .iter()
            .filter(|file| extra.iter().any(|target| file.any.contains(target)));
        let units = files.iter().flat_map(|shipped| &shipped.file.code.units);
        let images = units
            .flat_map(|unit| &unit.images)
            .filter(|image| extra.contains(&image.target));
        let bytes = words::bytes(images.fold(0, |sum, image| sum.saturating_add(image.bytes)));
        let message = format!(
            "{name} has {bytes} of code for {}, which was not asked for.",
            listed(&extra)
        );
        let fix = "Find where the build adds it, or add it to the list.";
        findings.push(
            Finding::new(rules::TARGET_UNEXPECTED, message, fix)
                .in_files(holders.map(|shipped| shipped.file.name())),
        );
    }
    findings
}

pub(crate) fn is_of(component: &Component, file: &File) -> bool {
    let mut patterns = component.files.iter();
    patterns.any(|pattern| {
        matches_path(pattern, file.name())
            || (file.member.is_none() && matches_path(pattern, &file.path))
    })
}

/// Each package that has the component is held to its plan, and so is every other build of that package.
fn component(
    component: &Component,
    plan: &ComponentPlan,
    shipped: &[(&Member, Vec<Shipped<'_>>)],
) -> Vec<Finding> {
    let absent = |place: &str| {
        let message = format!(
            "Component {} is planned for {}, but no file with GPU code{place} matches {}.",
            plan.name,
            listed(&plan.targets),
            words::list(&component.files)
        );
        let fix = "See that the component was built and packaged, or correct its `files`.";
        plan.enabled
            .then(|| Finding::new(rules::TARGET_MISSING, message, fix))
    };
    let has_it = |files: &[Shipped<'_>]| files.iter().any(|shipped| is_of(component, shipped.file));
    let holders = shipped.iter().filter(|(_, files)| has_it(files));
    let names: BTreeSet<_> = holders.map(|(package, _)| &package.name).collect();
    if names.is_empty() {
        return absent("").into_iter().collect();
    }
    let state = if plan.enabled { "" } else { ", which is off," };
    let builds = shipped
        .iter()
        .filter(|(package, _)| names.contains(&package.name));
    let findings = builds.flat_map(|(package, files)| {
        let own: Vec<_> = files
            .iter()
            .filter(|shipped| is_of(component, shipped.file))
            .collect();
        let found = match own.is_empty() {
            true => absent(&format!(" in {}", package.label()))
                .into_iter()
                .collect(),
            false => compare(
                &format!("Component {} of {}{state}", plan.name, package.label()),
                &own,
                &plan.targets,
            ),
        };
        found
            .into_iter()
            .map(|finding| finding.in_package(&package.name))
    });
    findings.collect()
}

/// A package with nothing of the list beside one that has some: a build that missed its toolkit, if
/// they are builds of one project.
fn beside_the_list(package: &Member, has_listed_namesake: bool, list: &[Target]) -> Finding {
    let severity = if has_listed_namesake {
        Severity::Error
    } else {
        Severity::Warning
    };
    let message = format!(
        "{} has no kernels for any of {}.",
        package.label(),
        listed(list)
    );
    let fix = "See that its build found the GPU toolkit, or check it apart.";
    Finding::new(rules::TARGET_MISSING, message, fix)
        .with_severity(severity)
        .in_package(&package.name)
}

/// The list, unless it only stands for the fleet, and the components that name their files.
pub(crate) fn targets(graph: &Graph, plan: &Plan, config: &Config) -> Vec<Finding> {
    let is_main = |package: &&Member| !package.is_helper();
    let shipped: Vec<(_, Vec<_>)> = (graph.packages().iter().filter(is_main))
        .map(|package| (package, Shipped::all(package)))
        .collect();
    let all: Vec<_> = shipped.iter().flat_map(|(_, files)| files).collect();
    let mut findings = Vec::new();
    for (package, files) in &shipped {
        let is_general = |shipped: &&Shipped<'_>| {
            !config
                .components
                .iter()
                .any(|component| is_of(component, shipped.file))
        };
        let (mut general, mut found) = (Vec::new(), Vec::new());
        for file in files.iter().filter(is_general) {
            match file.own_list(config) {
                Some(list) => found.extend(compare(split(file.file.name()).1, &[file], &list)),
                None => general.push(file),
            }
        }
        let mut expected = plan.targets.clone();
        expected.retain(|target| general.iter().any(|file| file.is_for(target.vendor())));
        if !expected.is_empty() && !plan.from_fleet {
            found.extend(compare(&package.label(), &general, &expected));
        }
        findings.extend(
            found
                .into_iter()
                .map(|finding| finding.in_package(&package.name)),
        );
    }
    if !plan.from_fleet {
        let vendors = spell::vendors(&plan.targets);
        let has_some =
            |package: &Member| vendors.iter().any(|vendor| package.has_code_for(*vendor));
        let (with, without): (Vec<_>, Vec<_>) = shipped
            .iter()
            .map(|(package, _)| *package)
            .partition(|package| has_some(package));
        let names: BTreeSet<_> = with.iter().map(|package| &package.name).collect();
        for package in without
            .iter()
            .filter(|package| !with.is_empty() && package.compilers.is_empty())
        {
            findings.push(beside_the_list(
                package,
                names.contains(&package.name),
                &plan.targets,
            ));
        }
        let is_absent = |target: &&Target| !all.iter().any(|file| file.is_for(target.vendor()));
        let absent: Vec<_> = plan.targets.iter().filter(is_absent).cloned().collect();
        if !absent.is_empty() {
            let vendors = words::list(spell::vendors(&absent));
            let message = format!(
                "{} lacks {}: it has no {vendors} kernels at all.",
                graph.subject,
                listed(&absent)
            );
            let fix = "See that the build found its GPU toolkit. To check one vendor's build, add --vendor.";
            findings.push(Finding::new(rules::TARGET_MISSING, message, fix));
        }
    }
    for (declared, planned) in config.components.iter().zip(&plan.components) {
        if !declared.files.is_empty() && !plan.targets.is_empty() {
            findings.extend(component(declared, planned, &shipped));
        }
    }
    findings
}

pub(crate) fn sizes(graph: &Graph, budget: Budget) -> Vec<Finding> {
    let fix =
        "See where the bytes go with `kernfit inspect`, and drop targets or compress the code.";
    let over = |what: String, bytes: u64, budget: Option<u64>| {
        let budget = budget.filter(|budget| bytes > *budget)?;
        let [bytes, excess, budget] = [bytes, bytes - budget, budget].map(words::bytes);
        let message =
            format!("{what} takes {bytes}, which is {excess} over its budget of {budget}.");
        Some(Finding::new(rules::OVER_BUDGET, message, fix))
    };
    let artifacts = graph.inputs.iter().filter_map(|input| {
        Some(over(input.path.clone(), input.bytes, budget.artifact)?.in_file(&input.path))
    });
    let gpu_bytes = graph
        .packages()
        .iter()
        .flat_map(|package| &package.files)
        .fold(0, |sum: u64, file| sum.saturating_add(file.gpu_bytes()));
    // The limit concerns whoever builds a package, and not whoever has installed it.
    let is_installed = |package: &Member| package.site.is_some() && package.is_installable();
    let main = graph
        .packages()
        .iter()
        .filter(|package| !package.is_helper() && !is_installed(package));
    let near_limit = main.flat_map(|package| {
        package
            .files
            .iter()
            .filter_map(|file| Some(near_limit(file)?.in_package(&package.name)))
    });
    artifacts
        .chain(over("The GPU code".to_owned(), gpu_bytes, budget.gpu_code))
        .chain(near_limit)
        .collect()
}

/// A file beyond the limit has been linked in a way that gets around it.
fn near_limit(file: &File) -> Option<Finding> {
    let host = file.code.host.as_ref().filter(|host| host.linked)?;
    let message = format!(
        "{} loads {}, which is {}% of the 2 GiB that 32-bit relocations reach. Beyond that, it will not link.",
        file.name(),
        words::bytes(host.near_bytes),
        host.near_bytes / (RELOCATION_LIMIT / 100)
    );
    let fix = "Drop targets, compress the GPU code, or split the library.";
    let is_near = (NEAR_THE_LIMIT..RELOCATION_LIMIT).contains(&host.near_bytes);
    is_near.then(|| Finding::new(rules::NEAR_RELOCATION_LIMIT, message, fix).in_file(file.name()))
}
