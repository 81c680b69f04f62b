//! The settings of one installer, and what each of pip's options does to them.

use std::{collections::BTreeMap, path::Path};

use jiff::Timestamp;
use kernfit_http::{Access, Address, Location};
use kernfit_model::canonical;

use super::{
    index::{Index, IndexFlag, Origin},
    installer::Installer,
};
use crate::requirement::Wanted;

const PYPI: &str = "https://pypi.org/simple";
pub(super) const EVERY_PACKAGE: &str = ":all:";

/// What a command needs so that it installs from where kernfit has looked.
#[derive(Clone, Debug, Default)]
pub struct Installing {
    /// The program to run.
    pub installer: Installer,
    /// The settings that it does not find in its own files.
    pub flags: Vec<IndexFlag>,
}

/// What several indexes are to each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Strategy {
    /// The highest version of all of them is taken.
    #[default]
    BestMatch,
    /// The first that has a package is the only one that is asked for it.
    FirstIndex,
    /// A later one is used only for a version that the earlier ones lack.
    FirstMatch,
}

/// Two options that each list packages, of which the later and the more particular one counts.
#[derive(Clone, Default)]
pub(crate) struct EitherOr(BTreeMap<String, bool>);

impl EitherOr {
    pub(super) fn set(&mut self, list: &str, side: bool) {
        for name in list.split(',').map(str::trim) {
            match name {
                ":none:" => self.0.retain(|_, own| *own != side),
                EVERY_PACKAGE => self.0 = [(name.to_owned(), side)].into(),
                _ => drop(self.0.insert(canonical(name), side)),
            }
        }
    }

    pub fn of(&self, package: &str) -> Option<bool> {
        self.0.get(package).or(self.0.get(EVERY_PACKAGE)).copied()
    }
}

/// The index from which `torch-backend` has uv take some packages.
#[derive(Clone)]
pub(crate) struct TorchBackend {
    /// `None` where uv would choose it by the driver of the machine that it runs on.
    pub index: Option<Index>,
    pub packages: Vec<&'static str>,
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub installer: Installer,
    /// `None` for PyPI.
    pub(super) main: Option<Index>,
    pub(super) extra: Vec<Index>,
    pub links: Vec<Index>,
    /// The indexes that a project has given names.
    pub named: Vec<(String, Index)>,
    /// By its name, the only index that a package is taken from.
    pub pinned: BTreeMap<String, Index>,
    /// Requirements that pin their package to a named index where their marker holds.
    pub conditional_pins: Vec<(Wanted, String)>,
    pub has_no_index: bool,
    pub strategy: Strategy,
    pub torch_backend: Option<TorchBackend>,
    /// True where only wheels are taken, and false where only source code is.
    pub wheels_only: EitherOr,
    /// True where pre-releases are taken like others, and false where they never are.
    pub pre_releases: EitherOr,
    pub prefers_wheels: bool,
    /// `None` where that depends on whether any requirement has a hash.
    pub requires_hashes: Option<bool>,
    pub uploaded_before: Option<Timestamp>,
    /// uv's `--resolution`, where that is not the highest version.
    pub resolution: Option<&'static str>,
    pub constraints: Vec<Wanted>,
    pub overrides: Vec<Wanted>,
    /// What a file of constraints has included as requirements.
    pub further: Vec<Wanted>,
    pub(super) access: Access,
    /// The files of constraints, and of overrides, that are still to be read.
    pub unread: [Vec<Location>; 2],
    /// The variables and keys that bear on the choice of a file, as the user wrote them.
    pub(super) given: Vec<String>,
    /// Sentences on the settings that have no effect.
    pub remarks: Vec<String>,
}

impl Settings {
    pub(super) fn names_an_index(&self) -> bool {
        self.main.is_some() || !self.extra.is_empty() || self.has_no_index
    }

    pub(super) fn addresses(&self) -> Vec<Address> {
        let indexes = self.main.iter().chain(&self.extra).chain(&self.links);
        indexes.filter_map(Index::address).cloned().collect()
    }

    pub fn access(&self) -> Access {
        let mut access = self.access.clone();
        access.indexes.splice(..0, self.addresses());
        access
    }

    /// Takes one option of pip's, as a line of a requirements file or a flag gives it.
    pub fn apply(&mut self, name: &str, value: &str, origin: &Origin) -> Result<(), String> {
        let index = || Index::new(value, Path::new(""), origin);
        match name {
            "index-url" => self.set_main(index()?),
            "extra-index-url" => {
                let given = index()?;
                let is_known = |known: &Index| known.location == given.location;
                if !self.extra.iter().any(is_known) {
                    self.extra.push(given);
                }
            }
            "no-index" => self.has_no_index = true,
            "find-links" => self.add_links(index()?),
            "trusted-host" => self.access.trusted_hosts.push(value.to_owned()),
            "only-binary" => self.wheels_only.set(value, true),
            "no-binary" => self.wheels_only.set(value, false),
            "prefer-binary" => self.prefers_wheels = true,
            "pre" => drop(self.pre_releases.0.insert(EVERY_PACKAGE.to_owned(), true)),
            "all-releases" => self.pre_releases.set(value, true),
            "only-final" => self.pre_releases.set(value, false),
            "require-hashes" => self.requires_hashes = Some(true),
            "no-require-hashes" => self.requires_hashes = Some(false),
            "uploaded-prior-to" => self.uploaded_before = Some(moment(value, false)?),
            "constraint" => self.unread[0].push(index()?.location),
            "cert" => self.access.authorities = Some(value.into()),
            "client-cert" => self.access.identity = Some(value.into()),
            "proxy" => {
                let proxy = ureq::Proxy::new(value);
                self.access.proxy = Some(proxy.map_err(|_| "it is not the address of a proxy")?);
            }
            _ => {}
        }
        Ok(())
    }

    fn set_main(&mut self, given: Index) {
        let is_from_a_file = matches!(given.origin, Origin::Line(_));
        match (self.installer, &self.main) {
            // To uv, its own settings count for more than a requirements file.
            (Installer::Uv, Some(main)) if is_from_a_file && main.is_uvs() => {
                let remark = format!("uv asks {main}, as its settings say, and not {given}.");
                self.remarks
                    .extend((main.location != given.location).then_some(remark));
                return;
            }
            (Installer::Pip, _) if is_from_a_file => self.extra.clear(),
            _ => {}
        }
        self.main = Some(given);
    }

    /// A folder that is empty or not there has nothing to give, and pip passes over it.
    pub(super) fn add_links(&mut self, mut links: Index) {
        links.is_flat = true;
        let has_files = |path: &Path| {
            path.is_file() || path.read_dir().is_ok_and(|mut all| all.next().is_some())
        };
        if !matches!(&links.location, Location::File(path) if !has_files(path)) {
            self.links.push(links);
        }
    }

    /// The indexes in the order in which uv asks them.
    pub fn indexes(&self) -> Vec<Index> {
        let pypi = || Index::new(PYPI, Path::new(""), &Origin::FileOf(self.installer)).ok();
        let all = self.extra.iter().cloned();
        let all = all.chain(self.main.clone().or_else(pypi));
        all.filter(|_| !self.has_no_index).collect()
    }

    /// Those beside the main index.
    pub fn further_indexes(&self) -> impl Iterator<Item = &Index> {
        let (main, extra) = match self.strategy {
            // The supplemental ones come last.
            Strategy::FirstMatch if !self.extra.is_empty() => {
                (self.main.as_ref(), &self.extra[1..])
            }
            _ => (None, &self.extra[..]),
        };
        extra
            .iter()
            .chain(main)
            .filter(|_| !self.has_no_index)
            .chain(&self.links)
    }

    /// Has `package` taken from the index called `name` alone.
    pub fn pin(&mut self, package: &str, name: &str) -> Result<(), String> {
        let found = self
            .named
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name));
        let (_, index) = found.cloned().ok_or_else(|| {
            format!("{package} is to come from the index `{name}`, which is not defined")
        })?;
        self.trust(&index);
        self.access.indexes.extend(index.address().cloned());
        self.pinned.insert(package.to_owned(), index);
        Ok(())
    }

    /// Has the best of the `first` indexes taken, and the `later` ones asked for what those lack.
    pub fn ask_in_turn(&mut self, first: Vec<Index>, later: Vec<Index>) {
        self.strategy = if later.is_empty() {
            Strategy::BestMatch
        } else {
            Strategy::FirstMatch
        };
        self.extra = [first, later].concat();
        self.extra
            .clone()
            .iter()
            .for_each(|index| self.trust(index));
        self.main = self.extra.pop();
    }

    /// Has `index` asked even over plain HTTP, as uv would ask it.
    pub fn trust(&mut self, index: &Index) {
        if let Some(address) = index.address().filter(|own| is_exposed(own)) {
            self.access.trusted_hosts.push(address.host_and_port());
        }
    }

    /// pip does not ask a server over plain HTTP unless it is told to trust it.
    pub fn would_ask(&self, index: &Index) -> bool {
        let is_safe = |address: &Address| !is_exposed(address) || self.access.trusts(address);
        self.installer == Installer::Uv || index.address().is_none_or(is_safe)
    }

    pub fn installing(&self) -> Installing {
        let is_news = |index: &&Index| index.origin != Origin::FileOf(self.installer);
        let indexes = (self.main.iter().map(|index| ("--index-url", index)))
            .chain(self.extra.iter().map(|index| ("--extra-index-url", index)))
            .filter(|_| !self.has_no_index)
            .chain(self.links.iter().map(|index| ("--find-links", index)));
        let mut flags = Vec::new();
        for (name, index) in indexes.filter(|(_, index)| is_news(index)) {
            flags.push(index.as_flag(name));
            let trusted = index.address().filter(|own| self.access.trusts(own));
            flags.extend(trusted.map(|own| IndexFlag::plain("--trusted-host", Some(own.host()))));
        }
        if self.has_no_index {
            flags.push(IndexFlag::plain("--no-index", None));
        }
        Installing {
            installer: self.installer,
            flags,
        }
    }
}

/// Whether it is reached over plain HTTP, and on another machine.
fn is_exposed(address: &Address) -> bool {
    !address.is_secure() && !address.is_loopback()
}

/// A date, a time with its zone, or a span before now. A date that `is_included` ends at its midnight.
pub(super) fn moment(text: &str, is_included: bool) -> Result<Timestamp, String> {
    let ago = || {
        let span: jiff::Span = text.parse().ok()?;
        let length = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
        Timestamp::now().checked_sub(length.ok()?.abs()).ok()
    };
    let day = || {
        let mut date: jiff::civil::Date = text.parse().ok()?;
        if is_included {
            date = date.tomorrow().ok()?;
        }
        jiff::tz::Offset::UTC.to_timestamp(date.into()).ok()
    };
    let moment = text.parse().ok().or_else(day).or_else(ago);
    moment.ok_or_else(|| format!("`{text}` is not a date, a time or a number of days"))
}
