//! Asking the indexes which files of a package an installer could take.

mod fetching;
mod page;
mod reach;

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use fetching::Answer;
use kernfit_http::Location;
use kernfit_model::{WheelName, canonical};
use page::Link;
use pep440_rs::Version;

use super::{
    error::ResolveError,
    locked::{RemoteWheel, stem_of_source},
    options::Options,
    requirements_file,
    settings::{Index, Installer, Settings, Strategy},
    target::{Rank, Target},
};

pub(crate) use fetching::Fetcher;

/// Works out the value of each key once, even where several threads ask for it at a time.
struct Once<V>(Mutex<HashMap<String, Arc<OnceLock<V>>>>);

impl<V: Clone> Once<V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: &str, make: impl FnOnce() -> V) -> V {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(all.entry(key.to_owned()).or_default());
        drop(all);
        slot.get_or_init(make).clone()
    }
}

/// A file that an installer could take.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub version: Version,
    pub link: Link,
    /// `None` for source code.
    rank: Option<Rank>,
    /// The page that its link is relative to, or else the file itself where that was named.
    page: Arc<Location>,
    /// The position of its index among those that were asked. `None` for a page of links.
    pub index: Option<usize>,
    /// A file of a later tier is taken only where no earlier one will do.
    pub tier: usize,
}

impl Candidate {
    /// A wheel that is named by its path or its address.
    pub fn named(wheel: &RemoteWheel, target: &Target) -> Result<Self, String> {
        let name = &wheel.file_name;
        let unfit = || format!("{name} is not a wheel for {target}");
        let mut link = Link::default();
        (link.file_name, link.sha256) = (name.clone(), wheel.sha256.first().cloned());
        Ok(Self {
            version: WheelName::release(name).ok_or_else(unfit)?.1,
            link,
            rank: Some(target.rank(name).ok_or_else(unfit)?),
            page: Arc::new(wheel.location.clone()),
            index: None,
            tier: 0,
        })
    }

    pub fn is_wheel(&self) -> bool {
        self.rank.is_some()
    }

    pub fn wheel(&self) -> Result<RemoteWheel, String> {
        self.link.file(&self.page)
    }
}

/// What the indexes have of one package.
#[derive(Default)]
pub(crate) struct Listed {
    /// The highest version first, and within one version the file that the installer prefers.
    pub candidates: Vec<Candidate>,
    /// The releases with files that it cannot take, each with the rest of a sentence on why not.
    pub unfit: Vec<(Version, String)>,
    /// The indexes that were asked, in uv's order, and whether each has the package.
    pub asked: Vec<(String, bool)>,
    /// Those that uv does not ask, since an earlier one has the package.
    pub unasked: Vec<String>,
    /// Why an index may have the package although it showed no file.
    pub doubt: Option<String>,
    in_indexes: BTreeSet<Version>,
}

/// An index that is asked before the others, for some packages and for what those require.
pub(crate) struct FirstIndex {
    pub index: Index,
    pub packages: Mutex<BTreeSet<String>>,
}

pub(crate) struct Indexes {
    pub settings: Settings,
    pub target: Target,
    pub fetcher: Fetcher,
    pub first: Option<FirstIndex>,
    listed: Once<Result<Arc<Listed>, String>>,
    flat_pages: Once<Result<Arc<Answer>, String>>,
    metadata: Once<Result<Arc<str>, String>>,
    /// By each index's address, how it is shown if it cannot be reached.
    failures: Once<Option<String>>,
    /// The name with which the further indexes are first asked.
    first_name: OnceLock<String>,
}

impl Indexes {
    pub fn new(settings: Settings, target: Target, fetcher: Fetcher) -> Self {
        Self {
            settings,
            target,
            fetcher,
            first: None,
            listed: Once::new(),
            flat_pages: Once::new(),
            metadata: Once::new(),
            failures: Once::new(),
            first_name: OnceLock::new(),
        }
    }

    /// For the target of `options`, with the settings of the user's installer.
    pub fn of(options: &Options) -> Result<Self, ResolveError> {
        let settings =
            requirements_file::whole_settings(options).map_err(ResolveError::BadQuestion)?;
        Ok(Self::new(settings, options.target()?, Fetcher::of(options)))
    }

    /// Where `file` of the package `name` is, in `index` or else in those of the settings.
    pub fn locate(
        &self,
        name: &str,
        file: &RemoteWheel,
        index: Option<&Index>,
    ) -> Result<Location, String> {
        let indexes = index.map_or_else(|| self.settings.indexes(), |index| vec![index.clone()]);
        let look = || {
            let mut files = self.files(name, &indexes)?.into_iter();
            let found = files.find(|one| one.file_name == file.file_name);
            found
                .map(|one| one.location)
                .ok_or_else(|| format!("no index has {}", file.file_name))
        };
        self.fetcher.location(file, &indexes, look)
    }

    /// Every file of `name` in `indexes`, whichever Python and platform it is for.
    pub fn files(&self, name: &str, indexes: &[Index]) -> Result<Vec<RemoteWheel>, String> {
        let mut files = Vec::new();
        for index in indexes {
            if let Answer::Page(page, links) = &*self.ask(index, name)? {
                let own = links
                    .iter()
                    .filter(|link| version_of(&link.file_name, name).is_some());
                files.extend(own.flat_map(|link| link.file(page)));
            }
        }
        Ok(files)
    }

    pub fn is_pips(&self) -> bool {
        self.settings.installer == Installer::Pip
    }

    pub fn listed(&self, name: &str) -> Result<Arc<Listed>, String> {
        self.listed.get(name, || self.list(name).map(Arc::new))
    }

    /// The headers of a wheel's `METADATA`, or the like summary of source code.
    pub fn metadata(&self, candidate: &Candidate) -> Result<Arc<str>, String> {
        let wheel = candidate.wheel()?;
        self.metadata.get(&wheel.location.to_string(), || {
            if !candidate.is_wheel() {
                // Source code that cannot be read is reported as not read.
                return Ok(self.fetcher.source(&wheel).unwrap_or_default().into());
            }
            let text = self.fetcher.metadata(&wheel, &candidate.link);
            let text = text.map_err(|error| format!("{}: {error}", wheel.file_name))?;
            let headers = text.lines().take_while(|line| !line.is_empty());
            Ok(Vec::from_iter(headers).join("\n").into())
        })
    }

    fn ask(&self, index: &Index, name: &str) -> Result<Arc<Answer>, String> {
        let get = |location: &Location| {
            let answer = self.fetcher.page(location, index.is_flat);
            let failed =
                |error| format!("the index {index} could not be asked for {name}: {error}");
            answer.map(Arc::new).map_err(failed)
        };
        match &index.location {
            page if index.is_flat => self.flat_pages.get(&page.to_string(), || get(page)),
            Location::File(folder) => get(&Location::File(folder.join(name))),
            Location::Server(address) => get(&Location::Server(address.below(name))),
        }
    }

    fn list(&self, name: &str) -> Result<Listed, String> {
        let (settings, mut listed) = (&self.settings, Listed::default());
        if let Some(first) = &self.first
            && first.packages().contains(name)
        {
            let mut own = Listed::default();
            if self.add(&mut own, &first.index, name, Some(0))? {
                return Ok(self.in_order(own));
            }
        }
        let backend = settings.torch_backend.as_ref();
        let indexes = match backend.filter(|backend| backend.packages.contains(&name)) {
            _ if settings.pinned.contains_key(name) => vec![settings.pinned[name].clone()],
            None => settings.indexes(),
            Some(backend) => vec![backend.index.clone().ok_or(format!(
                "uv's setting torch-backend is `auto`, so the build of {name} depends on the machine that installs it; name one, as in UV_TORCH_BACKEND=cu128"
            ))?],
        };
        let unreached = self.unreached();
        let is_reached = |index: &&Index| {
            unreached
                .iter()
                .all(|other| other.location != index.location)
        };
        for links in settings.links.iter().filter(is_reached) {
            self.add(&mut listed, links, name, None)?;
        }
        for (position, index) in indexes.iter().filter(is_reached).enumerate() {
            let is_found = listed.asked.iter().any(|(_, has_it)| *has_it);
            if is_found && settings.strategy == Strategy::FirstIndex {
                listed.unasked.push(index.to_string());
            } else {
                let has_it = self.add(&mut listed, index, name, Some(position))?;
                listed.asked.push((index.to_string(), has_it));
            }
        }
        Ok(self.in_order(listed))
    }

    /// Of two files that are as good as each other, pip takes the one that it found last. It looks
    /// in folders, then at pages of links, then in the main index, and then in the extra ones.
    fn in_order(&self, mut listed: Listed) -> Listed {
        let (is_pip, main) = (self.is_pips(), listed.asked.len());
        if is_pip {
            listed.candidates.reverse();
        }
        let place = |candidate: &Candidate| match (candidate.index, &*candidate.page) {
            _ if !is_pip => 0,
            (Some(position), _) => usize::from(position + 1 == main),
            (None, Location::Server(_)) => 2,
            (None, Location::File(_)) => 3,
        };
        let by_file = |own: &Candidate| (own.link.is_yanked, !own.is_wheel(), own.rank, place(own));
        let candidates = &mut listed.candidates;
        candidates.sort_by_cached_key(|own| (Reverse(own.version.clone()), own.tier, by_file(own)));
        listed
    }

    /// Adds the files of `name` in `index`, and says whether uv would take that to have the package.
    fn add(
        &self,
        listed: &mut Listed,
        index: &Index,
        name: &str,
        position: Option<usize>,
    ) -> Result<bool, String> {
        let settings = &self.settings;
        if !settings.would_ask(index) {
            listed.doubt = Some(format!(
                "pip does not ask {index}, since that is plain HTTP and no --trusted-host names it"
            ));
            return Ok(false);
        }
        let answer = self.ask(index, name)?;
        let (page, links) = match &*answer {
            Answer::Page(page, links) => (Arc::new(page.clone()), links),
            Answer::Absent => return Ok(false),
            Answer::Refused(status, refusal) => {
                let refusal = format!("the index {index} did not show {name}: {refusal}");
                // Many an index answers 403 for what it lacks, and pip goes on to the next.
                let is_pips_way = *status == 403 && self.is_pips();
                if !index.lets_uv_go_on(*status) {
                    listed.doubt = Some(is_pips_way.then(|| refusal.clone()).ok_or(refusal)?);
                }
                return Ok(false);
            }
        };
        let tier = match settings.strategy {
            Strategy::FirstMatch => listed.asked.iter().filter(|(_, has_it)| *has_it).count(),
            _ => 0,
        };
        let (mut has_a_file, mut meets_python) = (false, HashMap::new());
        // uv takes a release from the first index with a file for the platform, even where that file
        // then proves to be for another Python.
        let is_uv = !self.is_pips() && position.is_some();
        let taken = listed.in_indexes.clone();
        for link in links {
            let Some(version) = version_of(&link.file_name, name) else {
                continue;
            };
            has_a_file = true;
            if taken.contains(&version) {
                continue;
            }
            if is_uv && !link.is_yanked && self.rank(link, name, true, index).is_ok() {
                listed.in_indexes.insert(version.clone());
            }
            let is_for_this_python = link.requires_python.as_deref().is_none_or(|required| {
                let meets = || self.is_for_this_python(required);
                *meets_python.entry(required).or_insert_with(meets)
            });
            match self.rank(link, name, is_for_this_python, index) {
                Ok(rank) => listed.candidates.push(Candidate {
                    version,
                    link: link.clone(),
                    rank,
                    page: Arc::clone(&page),
                    index: position,
                    tier,
                }),
                Err(_) if listed.unfit.last().map(|(last, _)| last) == Some(&version) => {}
                Err(why) => listed.unfit.push((version, why)),
            }
        }
        if !has_a_file && !index.is_flat {
            listed.doubt = Some(format!(
                "the index {index} answered with a page that lists no file of {name}, as a page for signing in would"
            ));
        }
        Ok(has_a_file || !index.is_flat)
    }

    /// uv heeds only the lower bounds of `Requires-Python`.
    pub fn is_for_this_python(&self, required: &str) -> bool {
        let bounds = required.split(',').map(str::trim);
        let bounds = bounds.filter(|bound| self.is_pips() || !bound.starts_with('<'));
        let required = Vec::from_iter(bounds).join(",");
        self.target.ensure_meets(Some(&required)).is_ok()
    }

    /// How well a wheel suits the target, or else why the installer cannot take the file.
    fn rank(
        &self,
        link: &Link,
        name: &str,
        is_for_this_python: bool,
        index: &Index,
    ) -> Result<Option<Rank>, String> {
        let is_wheel = link.file_name.ends_with(".whl");
        let is_too_late = |limit| match link.uploaded.as_deref().map(str::parse::<jiff::Timestamp>)
        {
            Some(Ok(time)) => time >= limit,
            _ => !index.is_flat && index.address().is_some(),
        };
        let rank = self.target.rank(&link.file_name);
        Err(match self.settings.wheels_only.of(name) {
            _ if !is_for_this_python => {
                let required = link.requires_python.as_deref().unwrap_or_default();
                format!("is for Python {required}")
            }
            _ if is_wheel && rank.is_none() => format!("has no wheel for {}", self.target),
            Some(true) if !is_wheel => "is source code, which the settings forbid".to_owned(),
            Some(false) if is_wheel => "is a wheel, which the settings forbid".to_owned(),
            _ if self.settings.uploaded_before.is_some_and(is_too_late) => {
                "is not known to be as old as the settings demand".to_owned()
            }
            _ => return Ok(rank),
        })
    }
}

impl FirstIndex {
    pub fn packages(&self) -> std::sync::MutexGuard<'_, BTreeSet<String>> {
        self.packages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The version of a wheel or a source archive of the package `name`.
fn version_of(file_name: &str, name: &str) -> Option<Version> {
    let (own, version) = match stem_of_source(file_name) {
        Some(stem) => {
            let (own, rest) = stem.split_at_checked(name.len())?;
            (canonical(own), rest.strip_prefix('-')?.parse().ok()?)
        }
        None => WheelName::release(file_name)?,
    };
    (own == name).then_some(version)
}
