//! A catalogue as a value, and the one that this process uses.

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use itertools::Itertools;
use kernfit_target::table;

use crate::{
    file::{self, File},
    release::{Entries, Release},
};

const BUILT_IN: &[u8] = include_bytes!("../data/kernfit.catalogue");
static IN_USE: OnceLock<Catalogue> = OnceLock::new();

/// The inventories of some wheels, and perhaps the tables of a later kernfit.
#[derive(Clone, Default)]
pub struct Catalogue {
    /// The day on which its tables were the newest.
    date: String,
    /// By name, the newest release first.
    pub(crate) packages: BTreeMap<&'static str, Vec<Release>>,
    tables: BTreeMap<&'static str, &'static str>,
}

impl Catalogue {
    fn parse(bytes: &'static [u8], is_trusted: bool) -> Result<Self, String> {
        let File { date, sections } = File::parse(bytes, is_trusted)?;
        let text = |bytes| str::from_utf8(bytes).map_err(|error| error.to_string());
        let mut catalogue = Self {
            date: date.to_owned(),
            ..Self::default()
        };
        let mut entries = BTreeMap::new();
        for (name, section) in &sections {
            match name.split_once(':') {
                Some(("entries", package)) => {
                    drop(entries.insert(package, Arc::new(Entries::packed(section))))
                }
                Some(("table", name)) => drop(catalogue.tables.insert(name, text(section)?)),
                _ => {}
            }
        }
        for row in text(sections.get("releases").copied().unwrap_or_default())?.lines() {
            catalogue
                .insert(Release::of_row(row, &entries).ok_or("a row of its index is damaged")?);
        }
        Ok(catalogue)
    }

    /// The one that the program carries.
    pub fn built_in() -> Self {
        Self::parse(BUILT_IN, true).unwrap_or_default()
    }

    /// That in the file at `path`. Its bytes stay in memory until the program ends.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::parse(fs::read(path)?.leak(), false).map_err(io::Error::other)
    }

    /// Takes the place of another row for the same wheel.
    pub(crate) fn insert(&mut self, release: Release) {
        let releases = self.packages.entry(release.name).or_default();
        releases.retain(|other| other.sha256 != release.sha256);
        let key = |one: &Release| (!one.is_usual, std::cmp::Reverse(one.version.clone()));
        let position = releases.partition_point(|other| key(other) <= key(&release));
        releases.insert(position, release);
    }

    /// Adds what `other` has, and takes its tables if those are newer.
    pub fn absorb(&mut self, other: Self) {
        for release in other.packages.into_values().flatten() {
            let mut own = self.packages.get(release.name).into_iter().flatten();
            if !own.any(|one| one.sha256 == release.sha256 && !one.pythons.is_empty()) {
                self.insert(release);
            }
        }
        if !other.tables.is_empty() && other.date > self.tables_date() {
            (self.date, self.tables) = (other.date, other.tables);
        }
    }

    fn tables_date(&self) -> String {
        match self.tables.is_empty() {
            true => File::parse(BUILT_IN, true)
                .map(|own| own.date.to_owned())
                .unwrap_or_default(),
            false => self.date.clone(),
        }
    }

    /// How many wheels it has.
    pub fn wheels(&self) -> usize {
        self.packages.values().map(Vec::len).sum()
    }

    /// One without tables goes with those of the program that last `has_changed` it.
    pub fn note_change(&mut self, has_changed: bool) {
        if has_changed && self.tables.is_empty() {
            self.date = jiff::Timestamp::now().strftime("%F").to_string();
        }
    }

    /// Fails if its tables have another form than this program reads.
    pub fn ensure_its_tables_fit(&self) -> Result<(), String> {
        table::ensure_fitting(&self.tables)
    }

    /// The same with the tables that this process uses.
    #[must_use]
    pub fn with_tables(mut self) -> Self {
        self.tables = table::all().collect();
        self
    }

    /// As a file.
    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut sections = Vec::new();
        for (name, releases) in &self.packages {
            let packed = match releases
                .iter()
                .map(|one| one.entries.packed)
                .all_equal_value()
            {
                Ok(Some(packed)) => packed.to_vec(),
                _ => file::pack(&releases.iter().map(Release::entry).join(""))?,
            };
            sections.push((format!("entries:{name}"), packed));
        }
        let rows = self.packages.values().flatten().map(Release::row).join("");
        sections.push(("releases".to_owned(), rows.into_bytes()));
        sections.extend(
            self.tables
                .iter()
                .map(|(name, text)| (format!("table:{name}"), text.as_bytes().to_vec())),
        );
        let sections = sections
            .iter()
            .map(|(name, bytes)| (&**name, &bytes[..]))
            .collect();
        Ok(File {
            date: if self.date.is_empty() {
                "-"
            } else {
                &self.date
            },
            sections,
        }
        .bytes())
    }
}

/// Where the user's own catalogue is, or would be.
pub fn users_file() -> Option<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let folder = variable("XDG_DATA_HOME").or_else(|| variable("APPDATA"));
    let folder = folder.or_else(|| Some(variable("HOME")?.join(".local/share")));
    variable("KERNFIT_CATALOGUE").or(folder.map(|folder| folder.join("kernfit/kernfit.catalogue")))
}

/// Has this process use the user's catalogue beside the program's own. It has to come before any GPU is named.
pub fn take_up_the_users() -> Result<(), String> {
    let Some(path) = users_file().filter(|path| IN_USE.get().is_none() && path.exists()) else {
        return Ok(());
    };
    let failed = |cause: String| format!("the catalogue {}: {cause}", path.display());
    let mut catalogue = Catalogue::built_in();
    catalogue.absorb(Catalogue::open(&path).map_err(|error| failed(error.to_string()))?);
    table::replace(catalogue.tables.clone()).map_err(failed)?;
    IN_USE.get_or_init(|| catalogue);
    Ok(())
}

/// The one that this process uses.
pub fn in_use() -> &'static Catalogue {
    IN_USE.get_or_init(Catalogue::built_in)
}
