//! Reading wheels, from the catalogue where it has them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use kernfit_remote::{Inputs, Location, Locked, Options, RemoteWheel};
use kernfit_report::{Finding, rules, words};
use kernfit_scan::{Depth, Inventory, NotRead, Package, as_environment, canonical};
use kernfit_target::libraries::{LibraryFile, LibraryRole};

use crate::{Error, catalogue};

/// Is told, in a sentence, what is about to be downloaded.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
struct State {
    /// The packages whose symbols matter, so that the catalogue will not do.
    read_in_full: BTreeSet<String>,
    /// For each wheel that a sibling stands in for, that sibling.
    stand_ins: BTreeMap<String, &'static str>,
    /// What has been read, by file name.
    fetched: HashMap<String, Inventory>,
}

/// The environment of `wheels`, which an installer took for the `named` packages. So those require
/// all the others, if only through packages that were not read.
pub(crate) fn resolved_environment(mut wheels: Vec<Inventory>, named: &[&str]) -> Inventory {
    let name_of = |wheel: &Inventory| {
        wheel
            .all_packages()
            .next()
            .map(|package| canonical(&package.name))
    };
    let mut others: Vec<_> = wheels.iter().filter_map(name_of).collect();
    others.retain(|name| !named.contains(&&**name));
    for wheel in wheels
        .iter_mut()
        .filter(|wheel| name_of(wheel).is_some_and(|name| named.contains(&&*name)))
    {
        let traits = wheel
            .inputs
            .iter_mut()
            .map(|input| input.wheel.get_or_insert_default());
        traits.for_each(|traits| traits.requires.extend_from_slice(&others));
    }
    as_environment("this set", wheels)
}

/// Reads inputs and wheels, and downloads only what the catalogue and the cache lack.
#[derive(Clone)]
pub struct Reader {
    options: Options,
    uses_catalogue: bool,
    notify: Option<Notify>,
    state: Arc<Mutex<State>>,
}

impl Reader {
    /// The catalogue has no kernel names, so it is not used where those are asked for.
    pub fn new(options: Options, uses_catalogue: bool, notify: Option<Notify>) -> Self {
        Self {
            uses_catalogue: uses_catalogue && options.scan.depth < Depth::Kernels,
            options,
            notify,
            state: Arc::default(),
        }
    }

    /// Refuses to download more than this in all.
    #[must_use]
    pub fn with_limit(mut self, most_bytes: u64) -> Self {
        self.options.most_bytes = most_bytes;
        self
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(crate) fn uses_catalogue(&self) -> bool {
        self.uses_catalogue
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of the lock panics")
    }

    /// The catalogue's entry for `wheel`, if that will do.
    pub(crate) fn entry_for(&self, wheel: &RemoteWheel) -> Option<&'static catalogue::Release> {
        let entry = self.uses_catalogue.then(|| catalogue::entry_for(wheel))??;
        (!self.state().read_in_full.contains(entry.name)).then_some(entry)
    }

    fn known(&self, wheel: &RemoteWheel) -> Option<Inventory> {
        let entry = self.entry_for(wheel)?;
        if !entry.is(wheel) {
            let stand_ins = &mut self.state().stand_ins;
            stand_ins.insert(wheel.file_name.clone(), entry.file);
        }
        Some(entry.inventory().clone())
    }

    /// Reads the inputs of a command: its `arguments`, and the `files` of `-r`.
    pub fn inputs(&self, arguments: &[PathBuf], files: &[PathBuf]) -> Inputs {
        let (mut options, reader) = (self.options.clone(), self.clone());
        // Standard input cannot be read a second time.
        if !arguments
            .iter()
            .chain(files)
            .any(|path| path.as_os_str() == "-")
        {
            options.known_wheels = Some(Arc::new(move |wheel| reader.known(wheel)));
        }
        let mut inputs = kernfit_remote::read(arguments, files, &options);
        let is_remote = !files.is_empty() || !arguments.iter().all(|path| path.exists());
        if is_remote && self.notice_lacking_symbols(&inputs.parts) {
            inputs = kernfit_remote::read(arguments, files, &options);
        }
        // That such a package has no wheel leaves nothing open.
        let may_matter = |package: &NotRead| {
            !(self.uses_catalogue && catalogue::has_no_gpu_code(&canonical(&package.package)))
        };
        let all = inputs.parts.iter_mut().flat_map(|part| &mut part.inputs);
        all.for_each(|input| input.not_read.retain(may_matter));
        inputs
    }

    /// The inventory of one package's wheel.
    pub(crate) fn alone(&self, package: &Locked) -> Result<Inventory, Error> {
        let wheels = Vec::from_iter(&package.wheel);
        Ok(kernfit_scan::combine(self.wheels(&wheels)?))
    }

    /// The environment that `set` would make. Only the `named` packages are read in any case.
    pub(crate) fn environment(&self, set: &[Locked], named: &[&str]) -> Result<Inventory, Error> {
        let matters = |package: &&Locked| {
            // A build of one's own may have what the published one lacks.
            let is_published = |wheel: &RemoteWheel| {
                !wheel.file_name.contains('+') && !wheel.file_name.contains("-linux_")
            };
            let is_plain = catalogue::has_no_gpu_code(&package.name)
                && package.wheel.as_ref().is_some_and(is_published);
            !(self.uses_catalogue && is_plain) || named.contains(&&*package.name)
        };
        let wheels: Vec<_> = set
            .iter()
            .filter(matters)
            .flat_map(|package| &package.wheel)
            .collect();
        let read = || Ok(resolved_environment(self.wheels(&wheels)?, named));
        let inventory: Inventory = read()?;
        match self.notice_lacking_symbols(std::slice::from_ref(&inventory)) {
            true => read(),
            false => Ok(inventory),
        }
    }

    fn wheels(&self, wheels: &[&RemoteWheel]) -> Result<Vec<Inventory>, Error> {
        let at_hand = |wheel: &RemoteWheel| {
            let fetched = self.state().fetched.get(&wheel.file_name).cloned();
            fetched.or_else(|| self.known(wheel))
        };
        let mut inventories: Vec<_> = wheels.iter().map(|wheel| at_hand(wheel)).collect();
        let lacking = wheels
            .iter()
            .zip(&inventories)
            .filter(|(_, found)| found.is_none());
        let lacking: Vec<_> = lacking.map(|(wheel, _)| *wheel).collect();
        self.announce(&lacking)?;
        let mut fetched = kernfit_remote::read_wheels(&lacking, &self.options).into_iter();
        for (wheel, slot) in wheels.iter().zip(&mut inventories) {
            if slot.is_none() {
                let inventory = fetched.next().expect("each wheel has an inventory");
                if let Some(problem) = inventory.problem_findings().into_iter().next() {
                    self.ensure_room_for(0)?;
                    return Err(Error::Unreadable(problem.message));
                }
                self.state()
                    .fetched
                    .insert(wheel.file_name.clone(), inventory.clone());
                *slot = Some(inventory);
            }
        }
        Ok(inventories.into_iter().flatten().collect())
    }

    fn ensure_room_for(&self, bytes: u64) -> Result<(), Error> {
        match self.options.can_fetch(bytes) {
            true => Ok(()),
            false => Err(Error::TooMuch(words::bytes(self.options.most_bytes))),
        }
    }

    /// Says how much is about to be downloaded, and refuses what is past the limit.
    fn announce(&self, wheels: &[&RemoteWheel]) -> Result<(), Error> {
        let mut cache_only = self.options.clone();
        cache_only.offline = true;
        let is_not_cached = |wheel: &&&RemoteWheel| {
            matches!(wheel.location, Location::Server(_))
                && !kernfit_remote::read_wheel(wheel, &cache_only)
                    .problems
                    .is_empty()
        };
        let mut remote: Vec<_> = wheels.iter().filter(is_not_cached).collect();
        if remote.is_empty() || self.options.offline {
            return Ok(());
        }
        remote.sort_by_key(|wheel| std::cmp::Reverse(wheel.size));
        let bytes: u64 = remote.iter().filter_map(|wheel| wheel.size).sum();
        self.ensure_room_for(bytes)?;
        let release =
            |wheel: &&&RemoteWheel| Vec::from_iter(wheel.file_name.split('-').take(2)).join(" ");
        let size = match remote.iter().all(|wheel| wheel.size.is_some()) {
            true => format!("That downloads at most {}.", words::bytes(bytes)),
            false => "The index does not say how much that downloads.".to_owned(),
        };
        let names = words::some_of(remote.iter().map(release), 2);
        self.say(&format!("Reading {names}. {size}"));
        Ok(())
    }

    pub(crate) fn say(&self, sentence: &str) {
        self.notify.iter().for_each(|notify| notify(sentence));
    }

    /// Whether a catalogued framework has to be read after all. That is so where an extension that
    /// is not catalogued leaves its release open, since only the symbols then tell whether they fit.
    fn notice_lacking_symbols(&self, parts: &[Inventory]) -> bool {
        let packages = || parts.iter().flat_map(Inventory::all_packages);
        let has_symbols = |package: &Package| {
            let mut binaries = package.binaries.iter();
            binaries.any(|binary| binary.links.exports.is_some())
        };
        let extends_freely = |extension: &Package, framework: &Package| {
            let needed = extension
                .binaries
                .iter()
                .flat_map(|binary| &binary.links.needed);
            let links_it = needed
                .filter_map(|name| LibraryFile::parse(name))
                .any(|file| {
                    file.library.role == LibraryRole::Framework
                        && file.library.is_supplied_by(&canonical(&framework.name))
                });
            let pins_it = extension.requirements.iter().any(|required| {
                framework.answers_to(&required.name) && required.versions.starts_with("==")
            });
            has_symbols(extension) && links_it && !pins_it
        };
        let is_lacking = |framework: &&Package| {
            framework.framework().is_some()
                && !has_symbols(framework)
                && packages().any(|other| extends_freely(other, framework))
        };
        let lacking = packages().filter(is_lacking);
        let names: Vec<_> = lacking
            .map(|framework| canonical(&framework.name))
            .collect();
        let mut state = self.state();
        let before = state.read_in_full.len();
        state.read_in_full.extend(names);
        self.uses_catalogue && state.read_in_full.len() > before
    }

    /// A note on the packages of `inventories` that were judged by their wheel for another Python.
    pub fn stand_in_note<'a>(
        &self,
        inventories: impl IntoIterator<Item = &'a Inventory>,
    ) -> Option<Finding> {
        let packages: Vec<_> = inventories
            .into_iter()
            .flat_map(Inventory::all_packages)
            .collect();
        let state = self.state();
        let is_used = |(_, sibling): &(&String, &&str)| {
            let mut parts = sibling.split('-');
            let (name, version) = (canonical(parts.next().unwrap_or_default()), parts.next());
            let is_it = |package: &Package| {
                package.answers_to(&name) && package.version.as_deref() == version
            };
            !state.read_in_full.contains(&name) && packages.iter().copied().any(is_it)
        };
        let used: Vec<_> = state.stand_ins.iter().filter(is_used).collect();
        let names = used
            .iter()
            .filter_map(|(wheel, _)| wheel.split('-').next().map(canonical));
        let message = format!(
            "For {}, kernfit used its catalogue's wheel of the same release for another Python.",
            words::some_of(names, 3)
        );
        let details = used
            .iter()
            .map(|(wheel, sibling)| format!("{sibling} stands in for {wheel}"));
        let fix = "Add --no-cache to read the very files.";
        let note =
            Finding::new(rules::CATALOGUE_STAND_IN, message, fix).with_details(details.collect());
        (!used.is_empty()).then_some(note)
    }
}
