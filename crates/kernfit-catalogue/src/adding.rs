//! Reading wheels from an index into a catalogue, one at a time.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use kernfit_check::Listing;
use kernfit_model::{Inventory, Package, Requirement, WheelName};
use kernfit_packaging::{Options, RemoteWheel, ResolveError, Resolver, Target};

use kernfit_target::{libraries::Library, statements::Fact};
use lazy_regex::regex;
use pep440_rs::Version;

use crate::{
    Catalogue, Notify,
    release::{Entries, Release, SIBLING_DIGITS},
};

/// A release is read for the first of these that it has a wheel for.
const PYTHONS: [&str; 7] = ["3.11", "3.12", "3.13", "3.14", "3.15", "3.10", "3.9"];
/// A smaller wheel without GPU code is fetched as quickly as it is looked up.
const LARGEST_NOT_KEPT: u64 = 5_000_000;
/// A library with more has exported all its insides, and would fill the catalogue. PyTorch's largest has 175,000.
const MOST_EXPORTS: usize = 250_000;
/// Builds of one source for two Pythons differ less in size than this. Builds for two toolkits may differ more.
const MOST_SIBLING_DIFFERENCE: f64 = 0.05;

/// A catalogue that is being added to.
pub struct Adding<'a> {
    /// What has been gathered.
    pub catalogue: Catalogue,
    options: &'a Options,
    notify: Notify,
    /// By the version of Python.
    resolvers: HashMap<String, Resolver>,
    files: HashMap<String, Arc<[RemoteWheel]>>,
    /// The digests of the dependencies that were read, and not kept.
    passed_over: Vec<String>,
}

fn failed(error: impl ToString) -> ResolveError {
    ResolveError::Failed(error.to_string())
}

fn leaked(text: String) -> &'static str {
    text.leak()
}

impl<'a> Adding<'a> {
    /// `notify` is told of each wheel before it is read.
    pub fn to(catalogue: Catalogue, options: &'a Options, notify: Notify) -> Self {
        Self {
            catalogue,
            options,
            notify,
            resolvers: HashMap::new(),
            files: HashMap::new(),
            passed_over: Vec::new(),
        }
    }

    fn resolver(&mut self, python: &str) -> Result<&Resolver, ResolveError> {
        if !self.resolvers.contains_key(python) {
            let mut options = self.options.clone();
            options.python = Some(python.to_owned());
            self.resolvers
                .insert(python.to_owned(), Resolver::new(&options)?);
        }
        Ok(&self.resolvers[python])
    }

    fn files(&mut self, name: &str) -> Result<Arc<[RemoteWheel]>, ResolveError> {
        if !self.files.contains_key(name) {
            let files = self.resolver(PYTHONS[0])?.files(name)?;
            self.files.insert(name.to_owned(), files.into());
        }
        Ok(Arc::clone(&self.files[name]))
    }

    /// For each Python that a release has a wheel for, that wheel.
    fn wheels(
        &mut self,
        name: &str,
        version: &Version,
    ) -> Result<Vec<(String, RemoteWheel)>, ResolveError> {
        let files = self.files(name)?;
        let own = files.iter().filter(|file| {
            WheelName::release(&file.file_name).is_some_and(|(_, own)| own == *version)
        });
        let best = |python: &str| {
            let target = Target::new(Some(python), self.options.scan.platform.as_deref()).ok()?;
            let ranked = own
                .clone()
                .filter_map(|file| Some((target.rank(&file.file_name)?, file)));
            Some((
                python.to_owned(),
                ranked.min_by_key(|(rank, _)| *rank)?.1.clone(),
            ))
        };
        Ok(self
            .options
            .python
            .as_deref()
            .into_iter()
            .chain(PYTHONS)
            .unique()
            .filter_map(best)
            .collect())
    }

    /// Adds the `newest` of the releases that `wanted` admits, and the GPU packages that those bring.
    pub fn add(&mut self, wanted: &Requirement, newest: usize) -> Result<(), ResolveError> {
        let files = self.files(&wanted.name)?;
        let versions = files
            .iter()
            .filter_map(|file| Some(WheelName::release(&file.file_name)?.1));
        let is_wanted = |version: &Version| {
            wanted.versions.contains(version) && (wanted.is_pinned() || !version.any_prerelease())
        };
        let mut added = 0;
        for version in versions
            .filter(is_wanted)
            .sorted()
            .rev()
            .dedup()
            .collect_vec()
        {
            let wheels = self.wheels(&wanted.name, &version)?;
            if let Some((python, _)) = wheels.first().filter(|_| added < newest) {
                added += 1;
                match wanted.extras.is_empty() {
                    true => drop(self.release(&wanted.name, &wheels, true)?),
                    false => drop(self.brought(
                        &format!("{}{}=={version}", wanted.name, wanted.bracketed_extras()),
                        "",
                        python,
                    )?),
                }
            }
        }
        (added > 0).then_some(()).ok_or_else(|| {
            failed(format!(
                "the index has no wheel of {wanted} for this platform"
            ))
        })
    }

    /// Adds what `requirement` resolves to beside the package `own`, and gives the GPU packages as `name==version`.
    fn brought(
        &mut self,
        requirement: &str,
        own: &str,
        python: &str,
    ) -> Result<String, ResolveError> {
        let set = match self
            .resolver(python)?
            .resolve_wheels(&[requirement.to_owned()], &[], false)
        {
            Err(ResolveError::NoSolution(_)) => Vec::new(),
            set => set?,
        };
        let mut pins = Vec::new();
        for wheel in set
            .iter()
            .filter(|one| one.name != own)
            .flat_map(|one| &one.wheel)
        {
            let (name, version) = WheelName::release(&wheel.file_name)
                .ok_or_else(|| failed("a wheel has no version"))?;
            let wheels = self.wheels(&name, &version)?;
            if !wheels.is_empty() && self.release(&name, &wheels, false)? {
                pins.push(format!("{name}=={version}"));
            }
        }
        Ok(pins.join(" "))
    }

    /// Adds one of `wheels`, which are one release's, and says whether it is about GPUs.
    fn release(
        &mut self,
        name: &str,
        wheels: &[(String, RemoteWheel)],
        is_named: bool,
    ) -> Result<bool, ResolveError> {
        let all = self
            .catalogue
            .packages
            .get(name)
            .map_or(&[][..], Vec::as_slice);
        let is_catalogued = |(_, wheel): &&(_, RemoteWheel)| all.iter().any(|one| one.is(wheel));
        let (python, wheel) = wheels.iter().find(is_catalogued).unwrap_or(&wheels[0]);
        let [sha256] = &wheel.sha256[..] else {
            return Err(failed(format!(
                "the index states no digest for {}",
                wheel.file_name
            )));
        };
        let is_covered = all.iter().any(|one| !one.pythons.is_empty());
        let mut release = match all.iter().find(|one| one.sha256 == sha256) {
            Some(known) => known.clone(),
            None if !is_named && self.passed_over.contains(sha256) => return Ok(false),
            None => self.read(name, wheel)?,
        };
        if release.is_plain
            && !is_named
            && release
                .inventory()
                .inputs
                .iter()
                .all(|one| one.bytes <= LARGEST_NOT_KEPT)
        {
            self.passed_over.push(sha256.clone());
            return Ok(false);
        }
        let is_for_its_own_sake =
            release.is_usual && (is_covered || (is_named && !self.options.no_deps));
        let lacks_its_row = is_for_its_own_sake && release.pythons.is_empty();
        if lacks_its_row {
            let pythons = wheels.iter().map(|(python, _)| leaked(python.clone()));
            release.pythons = pythons
                .sorted_by_key(|python| python.parse::<Version>().ok())
                .collect();
        }
        release.siblings = leaked(siblings(wheel, &self.files(name)?));
        let is_about_gpus = !release.is_plain;
        // It comes first, since what it brings may require it in turn.
        self.catalogue.insert(release.clone());
        if lacks_its_row {
            release.brings =
                leaked(self.brought(&format!("{name}=={}", release.version), name, python)?);
            self.catalogue.insert(release);
        }
        Ok(is_about_gpus)
    }

    fn read(&self, name: &str, wheel: &RemoteWheel) -> Result<Release, ResolveError> {
        (self.notify)(&format!("Reading {}.", wheel.file_name));
        let mut inventory = kernfit_packaging::read_wheel(wheel, self.options);
        if let Some(problem) = inventory.problem_findings().first() {
            return Err(failed(&problem.message));
        }
        let is_plain = !inventory
            .all_packages()
            .any(|package| self.bears_on_gpus(name, package));
        inventory
            .all_packages_mut()
            .for_each(|package| thin_out_symbols(package, is_plain));
        let sha256 = &wheel.sha256[0];
        let entries = [(
            name,
            Arc::new(Entries::of_text(format!(
                "{sha256} {}\n",
                entry(&inventory)
            ))),
        )];
        let kind = if is_plain { "plain" } else { "gpu" };
        let row = leaked(format!(
            "{name}\t{}\t{sha256}\t{kind}\t\t\t",
            wheel.file_name
        ));
        Release::of_row(row, &entries.into()).ok_or_else(|| failed("a wheel has no version"))
    }

    /// A package also does so if it stands for a toolkit's libraries, or for another package's kernels.
    fn bears_on_gpus(&self, name: &str, package: &Package) -> bool {
        let is_of_a_toolkit = |required: &Requirement| {
            Library::supplied_by(&required.name)
                .iter()
                .any(|one| one.is_third_party())
        };
        let statements = self.catalogue.packages.values().flatten().flat_map(|one| {
            kernfit_target::statements::about(one.name, Some(&one.version.to_string()))
        });
        package.is_about_gpus()
            || (package.python_code.modules.is_empty()
                && package.all_requirements().any(is_of_a_toolkit))
            || statements
                .into_iter()
                .any(|one| matches!(one.fact, Fact::KernelsIn(other) if other == name))
    }
}

/// Forgets the symbols that no other package asks for. A file without its list counts as not read.
fn thin_out_symbols(package: &mut Package, is_plain: bool) {
    let linked = package
        .binaries
        .iter()
        .flat_map(|one| one.links.needed.clone())
        .collect_vec();
    for binary in &mut package.binaries {
        let is_only_imported =
            binary.links.is_python_module && !linked.iter().any(|name| binary.is_called(name));
        let links = &mut binary.links;
        links
            .exports
            .take_if(|exports| is_plain || is_only_imported || exports.count() > MOST_EXPORTS);
        links.imports.retain(|_| !is_plain);
    }
}

/// In base64, one more symbol shifts all the others. In hexadecimal, two releases' lists pack together.
fn entry(inventory: &Inventory) -> String {
    let json = serde_json::to_string(&Listing::new(inventory, true)).unwrap_or_default();
    let exports = |found: &lazy_regex::Captures<'_>| {
        let exports = serde_json::from_str::<kernfit_model::Exports>(&found[1]);
        format!(
            r#""exports":"{}""#,
            exports.map(|one| one.in_hexadecimal()).unwrap_or_default()
        )
    };
    regex!(r#""exports":("[^"]*")"#)
        .replace_all(&json, exports)
        .into_owned()
}

/// The digests of the wheels that differ from `wheel` only in their Python, and hardly in size.
fn siblings(wheel: &RemoteWheel, files: &[RemoteWheel]) -> String {
    let build = |file: &RemoteWheel| {
        let name = WheelName::parse(&file.file_name)?;
        Some([name.version, name.build.unwrap_or_default(), name.tags[2]].map(str::to_owned))
    };
    let is_sibling = |other: &&RemoteWheel| {
        let is_near = |(own, its): (u64, u64)| {
            own.abs_diff(its) as f64 <= own as f64 * MOST_SIBLING_DIFFERENCE
        };
        other.file_name != wheel.file_name
            && build(other) == build(wheel)
            && wheel.size.zip(other.size).is_some_and(is_near)
    };
    let digests = files
        .iter()
        .filter(is_sibling)
        .flat_map(|file| file.sha256.first()?.get(..SIBLING_DIGITS));
    digests.sorted().join(" ")
}
