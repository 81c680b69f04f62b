//! Reading wheels, from the catalogue where it has them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use kernfit_http::Location;

use kernfit_model::{
    Inventory, Package, Requirement, WheelName, as_environment, canonical, combine,
};
use kernfit_packaging::{Inputs, Locked, Options, RemoteWheel};
use kernfit_report::{Finding, rules, words};
use kernfit_scan::Depth;

use crate::{
    declared::{self, Published},
    release::Release,
    releases,
};

/// Why wheels were not read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// A wheel or a text could not be read.
    #[error("{0}")]
    Unreadable(String),
    /// The search would download more than it may.
    #[error(
        "the search would download more than {0}. Narrow it with versions, such as 'torch<2.8', or raise --max-download"
    )]
    TooMuch(String),
}

/// Is told, in a sentence, what is about to be downloaded.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
struct State {
    /// For each wheel that a sibling stands in for, that sibling.
    stand_ins: BTreeMap<String, &'static Release>,
    /// The wheels that could not be reached, and were judged as their vendor declares them.
    declared: BTreeSet<String>,
    /// What has been read, by file name.
    fetched: HashMap<String, Inventory>,
}

/// The environment of `wheels`, which an installer took for the `named` packages. So those require
/// all the others, if only through packages that were not read.
pub fn resolved_environment(wheels: Vec<Inventory>, named: &[&str]) -> Inventory {
    let mut whole = as_environment("this set", None, wheels);
    let required = whole
        .all_packages()
        .flat_map(|package| &package.requirements);
    let required: HashSet<_> = required
        .map(|required| &*required.name)
        .chain(named.iter().copied())
        .collect();
    let all = whole
        .all_packages()
        .map(|package| Requirement::any(&package.name));
    let others: Vec<_> = all.filter(|one| !required.contains(&*one.name)).collect();
    for package in whole.all_packages_mut() {
        if named.contains(&&*canonical(&package.name)) {
            package.extra_requirements.extend_from_slice(&others);
        }
    }
    whole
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

    /// The same, with other `options`.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// How it reads.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Whether the catalogue may stand for a wheel.
    pub fn uses_catalogue(&self) -> bool {
        self.uses_catalogue
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of the lock panics")
    }

    /// The catalogue's entry for `wheel`, if that will do.
    pub fn entry_for(&self, wheel: &RemoteWheel) -> Option<&'static Release> {
        self.uses_catalogue.then(|| releases::entry_for(wheel))?
    }

    fn known(&self, wheel: &RemoteWheel) -> Option<Inventory> {
        let entry = self.entry_for(wheel)?;
        if !entry.is(wheel) && !entry.is_plain {
            let stand_ins = &mut self.state().stand_ins;
            stand_ins.insert(wheel.file_name.clone(), entry);
        }
        Some(entry.inventory().clone())
    }

    fn declared(&self, wheel: &RemoteWheel) -> Option<Inventory> {
        let (name, version) = WheelName::release(&wheel.file_name)?;
        let (text, system) = (version.to_string(), declared::system_of(&wheel.file_name)?);
        let (label, release) = (text.split_once('+')?.1, version.without_local());
        let entry =
            releases::release(&name, &release).filter(|_| system == "linux" && self.uses_catalogue);
        let inventory = match declared::published(&name, &release, label, system, entry).ok()? {
            Published::As(entry) => entry.inventory().clone(),
            Published::Declared(inventory) => inventory,
        };
        self.state().declared.insert(format!("{name} {text}"));
        Some(inventory)
    }

    /// Reads the inputs of a command: its `arguments`, and the `files` of `-r`.
    pub fn inputs(&self, arguments: &[PathBuf], files: &[PathBuf]) -> Inputs {
        let (mut options, reader) = (self.options.clone(), self.clone());
        options.known_wheels = Some(Arc::new(move |wheel| reader.known(wheel)));
        let reader = self.clone();
        options.declared_wheels = Some(Arc::new(move |wheel| reader.declared(wheel)));
        kernfit_remote::read(arguments, files, &options)
    }

    /// The inventory of one package's wheel.
    pub fn alone(&self, package: &Locked) -> Result<Inventory, ReadError> {
        let wheels = Vec::from_iter(&package.wheel);
        Ok(combine(self.wheels(&wheels)?))
    }

    /// The inventory of each package of `set`. It is empty for one without a wheel.
    pub fn each(&self, set: &[Locked]) -> Result<Vec<Inventory>, ReadError> {
        let wheels: Vec<_> = set.iter().flat_map(|package| &package.wheel).collect();
        let mut read = self.wheels(&wheels)?.into_iter();
        let own = |package: &Locked| {
            package
                .wheel
                .as_ref()
                .and_then(|_| read.next())
                .unwrap_or_default()
        };
        Ok(set.iter().map(own).collect())
    }

    /// The environment that `set` would make. It was resolved for the `named` packages.
    pub fn environment(&self, set: &[Locked], named: &[&str]) -> Result<Inventory, ReadError> {
        let wheels: Vec<_> = set.iter().flat_map(|package| &package.wheel).collect();
        Ok(resolved_environment(self.wheels(&wheels)?, named))
    }

    fn wheels(&self, wheels: &[&RemoteWheel]) -> Result<Vec<Inventory>, ReadError> {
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
        let mut fetched = kernfit_packaging::read_wheels(&lacking, &self.options).into_iter();
        for (wheel, slot) in wheels.iter().zip(&mut inventories) {
            if slot.is_none() {
                let inventory = fetched.next().expect("each wheel has an inventory");
                if let Some(problem) = inventory.problem_findings().into_iter().next() {
                    self.ensure_room_for(0)?;
                    return Err(ReadError::Unreadable(problem.message));
                }
                self.state()
                    .fetched
                    .insert(wheel.file_name.clone(), inventory.clone());
                *slot = Some(inventory);
            }
        }
        Ok(inventories.into_iter().flatten().collect())
    }

    fn ensure_room_for(&self, bytes: u64) -> Result<(), ReadError> {
        match self.options.can_fetch(bytes) {
            true => Ok(()),
            false => Err(ReadError::TooMuch(words::bytes(self.options.most_bytes))),
        }
    }

    /// Says how much is about to be downloaded, and refuses what is past the limit.
    fn announce(&self, wheels: &[&RemoteWheel]) -> Result<(), ReadError> {
        let mut cache_only = self.options.clone();
        cache_only.offline = true;
        let is_not_cached = |wheel: &&&RemoteWheel| {
            matches!(wheel.location, Location::Server(_))
                && !kernfit_packaging::read_wheel(wheel, &cache_only)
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
        let named = |wheel: &&&RemoteWheel| {
            WheelName::parse(&wheel.file_name).map_or(wheel.file_name.clone(), |own| {
                format!("{} {}", own.name, own.version)
            })
        };
        let size = match remote.iter().all(|wheel| wheel.size.is_some()) {
            true => format!("That downloads at most {}.", words::bytes(bytes)),
            false => "The index does not say how much that downloads.".to_owned(),
        };
        let names = words::some_of(remote.iter().map(named), 2);
        self.say(&format!("Reading {names}. {size}"));
        Ok(())
    }

    /// Tells the user what is going on.
    pub fn say(&self, sentence: &str) {
        self.notify.iter().for_each(|notify| notify(sentence));
    }

    /// Notes on the packages of `inventories` that were judged by something else than their own wheel.
    pub fn stand_in_notes<'a>(
        &self,
        inventories: impl IntoIterator<Item = &'a Inventory>,
    ) -> Vec<Finding> {
        let packages = inventories.into_iter().flat_map(Inventory::all_packages);
        let release_of = |package: &Package| {
            Some((
                canonical(&package.name),
                package.version.as_ref()?.parse().ok()?,
            ))
        };
        let releases: HashSet<_> = packages.filter_map(release_of).collect();
        let state = self.state();
        let is_used = |(_, entry): &(&String, &&Release)| {
            releases.contains(&(entry.name.to_owned(), entry.version.clone()))
        };
        let used: Vec<_> = state.stand_ins.iter().filter(is_used).collect();
        let names = used.iter().map(|(_, entry)| entry.name);
        let message = format!(
            "For {}, kernfit used its catalogue's wheel of the same release for another Python.",
            words::some_of(names, 3)
        );
        let details = used
            .iter()
            .map(|(wheel, entry)| format!("{} stands in for {wheel}", entry.file));
        let fix = "Add --no-cache to read the very files.";
        let note =
            Finding::new(rules::CATALOGUE_STAND_IN, message, fix).with_details(details.collect());
        let message = format!(
            "The index that has {} could not be reached, so the answer rests on what its vendor declares.",
            words::some_of(&state.declared, 3)
        );
        let declared = Finding::new(
            rules::DECLARED_BUILD,
            message,
            "Run `kernfit check` after you have installed them.",
        );
        let notes = [(note, used.len()), (declared, state.declared.len())];
        notes
            .into_iter()
            .filter_map(|(note, count)| (count > 0).then_some(note))
            .collect()
    }
}
