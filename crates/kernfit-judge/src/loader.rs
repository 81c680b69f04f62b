//! Which file the dynamic loader would take for each name. Nothing is loaded to find out.

use std::collections::{BTreeSet, HashMap, VecDeque};

use kernfit_archive::split;
use kernfit_scan::{InputKind, Inventory, Package, PackageKind};
use kernfit_target::{
    libraries::{LibraryFile, LibraryRole},
    statements::{self, Fact},
};

use crate::Held;

/// What came of looking for a library.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Found<'a> {
    Loaded(Held<'a>),
    /// It is installed, but in no folder that is searched, and nothing loads it first.
    OffPath(Held<'a>),
    Absent,
}

impl<'a> Found<'a> {
    pub fn held(self) -> Option<Held<'a>> {
        match self {
            Self::Loaded(held) | Self::OffPath(held) => Some(held),
            Self::Absent => None,
        }
    }
}

/// One file's need for one library.
#[derive(Clone, Debug)]
pub(crate) struct Need<'a> {
    /// `None` where a publisher's statement says that the package opens it.
    pub user: Option<Held<'a>>,
    pub name: &'a str,
    /// The known library that the name stands for.
    pub file: Option<LibraryFile>,
    /// False for a library that is opened by name as the program runs.
    pub is_linked: bool,
    pub found: Found<'a>,
}

/// All that loading a package's main code brings in.
#[derive(Debug, Default)]
pub(crate) struct Linkage<'a> {
    pub loaded: Vec<Held<'a>>,
    pub needs: Vec<Need<'a>>,
}

impl<'a> Linkage<'a> {
    /// The library that `user` gets for a name that it links.
    pub fn linked_as(&self, user: Held<'a>, name: &str) -> Option<Held<'a>> {
        let is_it =
            |need: &&Need<'a>| need.user == Some(user) && need.name.eq_ignore_ascii_case(name);
        self.needs.iter().find(is_it)?.found.held()
    }

    /// Whether `package` takes symbols from files of `provider` whose own symbols are known.
    pub fn binds_to(&self, package: &Package, provider: &Package) -> bool {
        let takes = |user: Held<'_>| {
            std::ptr::eq(user.package, package) && !user.binary.links.imports.is_empty()
        };
        let gives = |held: Held<'_>| {
            std::ptr::eq(held.package, provider) && held.binary.links.exports.is_some()
        };
        self.needs
            .iter()
            .any(|need| need.user.is_some_and(takes) && need.found.held().is_some_and(gives))
    }
}

/// Every library of an input, by the names that it can be asked for under.
pub(crate) struct Loader<'a> {
    inventory: &'a Inventory,
    /// By file name in lower case, each with the folder in which it has that name.
    by_name: HashMap<String, Vec<(Held<'a>, &'a str)>>,
    pub all: Vec<Held<'a>>,
    /// Those that are in the table of libraries.
    pub known: Vec<(Held<'a>, LibraryFile)>,
    /// What the installed frameworks have loaded by the time that other packages are imported.
    preloaded: Vec<Held<'a>>,
}

impl<'a> Loader<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let held = |package: &'a Package| {
            package
                .binaries
                .iter()
                .map(move |binary| Held { package, binary })
        };
        // A stub is there for the linker, and does nothing.
        let is_real = |held: &Held<'_>| !split(&held.binary.path).0.ends_with("stubs");
        let all: Vec<_> = inventory
            .all_packages()
            .flat_map(held)
            .filter(is_real)
            .collect();
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for held in &all {
            let binary = held.binary;
            for (folder, name) in [&binary.path]
                .into_iter()
                .chain(&binary.aliases)
                .map(|path| split(path))
            {
                by_name
                    .entry(name.to_lowercase())
                    .or_default()
                    .push((*held, folder));
            }
        }
        let known = all
            .iter()
            .filter_map(|held| Some((*held, held.binary.library()?)))
            .collect();
        Self {
            inventory,
            by_name,
            all,
            known,
            preloaded: Vec::new(),
        }
    }

    /// Notes what importing a framework loads, which then serves every later request for those names.
    pub fn preload(&mut self, framework: &Linkage<'a>) {
        let linked = framework.needs.iter().filter(|need| need.is_linked);
        self.preloaded
            .extend(linked.filter_map(|need| need.found.held()));
    }

    /// Whether a program in `user`'s environment could get at `other`'s files.
    pub fn can_see(&self, user: &Package, other: &Package) -> bool {
        let is_image = |package| {
            self.inventory
                .input_of(package)
                .is_some_and(|input| input.kind == InputKind::Image)
        };
        match (&user.site, &other.site) {
            (Some(own), Some(its)) if own.input == its.input => {
                let is_in_an_environment =
                    matches!(other.kind, PackageKind::Python | PackageKind::Conda);
                let is_the_systems =
                    |prefix: &str| matches!(prefix, "usr/" | "usr/local/" | "root/.local/");
                own.prefix == its.prefix
                    || !is_in_an_environment
                    || (is_the_systems(&own.prefix) && is_the_systems(&its.prefix))
            }
            _ => !(is_image(user) && is_image(other)),
        }
    }

    fn suits(user: Held<'_>, other: Held<'_>) -> bool {
        (&user.binary.format, &user.binary.machine) == (&other.binary.format, &other.binary.machine)
    }

    /// The folders that are searched for `user`, in the order of the ld.so manual. `inherited` are the
    /// RPATH folders of the files that led to it.
    fn folders(&self, user: Held<'a>, inherited: &[&'a str]) -> Vec<String> {
        let (links, input) = (&user.binary.links, self.inventory.input_of(user.package));
        let mut folders: Vec<String> = Vec::new();
        if user.binary.format == "pe" {
            folders.push(split(&user.binary.path).0.to_owned());
        }
        // conda's Python has its own `lib` as an RPATH, which all that it loads inherits.
        let is_conda =
            |other: &Package| other.kind == PackageKind::Conda && other.site == user.package.site;
        let conda = user
            .package
            .site
            .as_ref()
            .filter(|_| self.inventory.all_packages().any(is_conda));
        let conda = conda.into_iter().flat_map(|site| {
            ["lib", "bin", "Library/bin"].map(|folder| format!("{}{folder}", site.prefix))
        });
        if links.runpath.is_empty() {
            folders.extend(
                inherited
                    .iter()
                    .map(|folder| folder.to_string())
                    .chain(conda),
            );
        }
        folders.extend(input.iter().flat_map(|input| &input.library_path).cloned());
        folders.extend(links.runpath.iter().cloned());
        folders.extend(
            input
                .iter()
                .flat_map(|input| &input.system_folders)
                .cloned(),
        );
        folders
    }

    fn on_a_path(&self, user: Held<'a>, name: &str, folders: &[String]) -> Option<Held<'a>> {
        let input = |held: Held<'a>| held.package.site.as_ref().map(|site| &site.input);
        let namesakes = self.by_name.get(&name.to_lowercase())?;
        folders.iter().find_map(|wanted| {
            let there = namesakes.iter().filter(|(held, folder)| {
                folder == wanted
                    && Self::suits(user, *held)
                    && (input(*held) == input(user) || folder.starts_with('/'))
            });
            there
                .map(|(held, _)| *held)
                .max_by_key(|held| std::ptr::eq(held.package, user.package))
        })
    }

    fn has_name(held: Held<'_>, name: &str) -> bool {
        let binary = held.binary;
        let file_names = [&binary.path]
            .into_iter()
            .chain(&binary.aliases)
            .map(|path| split(path).1);
        file_names
            .chain(binary.links.soname.as_deref())
            .any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether `package`, or a framework that is imported before it, loads `library` by its path.
    fn is_loaded_for(&self, package: &Package, library: Held<'a>) -> bool {
        let provider = library.package;
        let is_asked_for_by = |user: &Package| {
            let known = library.binary.library().map(|file| file.library);
            user.requires(provider)
                || user
                    .requirements
                    .iter()
                    .any(|required| known.is_some_and(|known| known.is_supplied_by(&required.name)))
        };
        let has_a_finder = package
            .requirements
            .iter()
            .flat_map(|required| statements::about(&required.name, None))
            .chain(package.statements())
            .any(|statement| statement.fact == Fact::FindsLibraries);
        let mut frameworks = self
            .inventory
            .all_packages()
            .filter(|other| other.framework().is_some() && self.can_see(package, other));
        std::ptr::eq(package, provider)
            || provider.framework().is_some()
            || is_asked_for_by(package)
            || has_a_finder
            || self.preloaded.contains(&library)
            || frameworks.any(is_asked_for_by)
            // Files that are named one by one have no place yet.
            || (package.site.is_none() && package.kind == PackageKind::File)
    }

    /// The best of `candidates` that are in no searched folder.
    fn off_every_path(
        &self,
        package: &Package,
        user: Held<'a>,
        candidates: impl Iterator<Item = Held<'a>>,
    ) -> Found<'a> {
        let mut visible: Vec<_> = candidates
            .filter(|held| Self::suits(user, *held) && self.can_see(package, held.package))
            .collect();
        visible.sort_by_key(|held| !std::ptr::eq(held.package, user.package));
        let loaded = visible.iter().find(|held| {
            self.is_loaded_for(package, **held) || self.is_loaded_for(user.package, **held)
        });
        match (loaded, visible.first()) {
            (Some(held), _) => Found::Loaded(*held),
            (None, Some(held)) => Found::OffPath(*held),
            (None, None) => Found::Absent,
        }
    }

    fn find_linked(
        &self,
        package: &Package,
        user: Held<'a>,
        name: &str,
        folders: &[String],
        loaded: &[Held<'a>],
    ) -> Found<'a> {
        // An extension cannot be imported before its framework.
        let first = self
            .preloaded
            .iter()
            .filter(|held| package.uses_torch && self.can_see(package, held.package));
        let is_it = |held: &&Held<'a>| Self::suits(user, **held) && Self::has_name(**held, name);
        match first
            .chain(loaded)
            .find(is_it)
            .copied()
            .or_else(|| self.on_a_path(user, name, folders))
        {
            Some(held) => Found::Loaded(held),
            None => self.off_every_path(
                package,
                user,
                self.all
                    .iter()
                    .copied()
                    .filter(|held| Self::has_name(*held, name)),
            ),
        }
    }

    /// A program tries several names for one library, so any file of an accepted major version will do.
    fn find_opened(
        &self,
        package: &Package,
        user: Held<'a>,
        wanted: &[LibraryFile],
        folders: &[String],
    ) -> Found<'a> {
        let majors: Vec<_> = wanted.iter().filter_map(|file| file.major).collect();
        let fits = |(held, file): &&(Held<'a>, LibraryFile)| {
            let is_accepted =
                majors.is_empty() || file.major.is_none_or(|major| majors.contains(&major));
            *held != user
                && !file.is_renamed
                && is_accepted
                && wanted.iter().any(|wanted| wanted.stem == file.stem)
        };
        let candidates = || self.known.iter().filter(fits).map(|(held, _)| *held);
        let names = candidates()
            .flat_map(|held| [&held.binary.path].into_iter().chain(&held.binary.aliases));
        let on_a_path = names
            .filter_map(|path| self.on_a_path(user, split(path).1, folders))
            .next();
        on_a_path.map_or_else(
            || self.off_every_path(package, user, candidates()),
            Found::Loaded,
        )
    }

    /// Follows the needs of `roots`, breadth first as the loader does. The files of a package for which
    /// `answers_for_itself` holds are not followed, and `stated` are names that `package` opens.
    pub fn load(
        &self,
        package: &'a Package,
        roots: &[Held<'a>],
        stated: &[&'static str],
        answers_for_itself: impl Fn(&Package) -> bool,
    ) -> Linkage<'a> {
        let mut linkage = Linkage::default();
        for root in roots {
            let mut waiting = VecDeque::from([(*root, Vec::new())]);
            while let Some((user, mut rpath)) = waiting.pop_front() {
                if linkage.loaded.contains(&user) {
                    continue;
                }
                linkage.loaded.push(user);
                rpath.splice(..0, user.binary.links.rpath.iter().map(String::as_str));
                let folders = self.folders(user, &rpath);
                let mut taken: Vec<_> = linkage
                    .needs
                    .iter()
                    .filter(|need| need.is_linked)
                    .filter_map(|need| need.found.held())
                    .collect();
                taken.extend(&linkage.loaded);
                let linked = user.binary.links.needed.iter().map(|name| Need {
                    user: Some(user),
                    name,
                    file: LibraryFile::parse(name),
                    is_linked: true,
                    found: self.find_linked(package, user, name, &folders, &taken),
                });
                let mut needs: Vec<_> = linked.collect();
                needs.extend(self.opened(
                    package,
                    user,
                    user.binary.links.opened.iter().map(String::as_str),
                    &folders,
                ));
                if linkage.loaded.len() == 1 {
                    // A statement does not say which of the package's files opens them.
                    let own = self
                        .all
                        .iter()
                        .filter(|held| std::ptr::eq(held.package, package));
                    let own = own.flat_map(|held| {
                        held.binary
                            .links
                            .rpath
                            .iter()
                            .chain(&held.binary.links.runpath)
                    });
                    let own: BTreeSet<_> = own.collect();
                    let folders: Vec<_> = folders.iter().chain(own).cloned().collect();
                    let by_statement = self.opened(package, user, stated.iter().copied(), &folders);
                    needs.extend(
                        by_statement
                            .into_iter()
                            .map(|need| Need { user: None, ..need }),
                    );
                }
                let followed = needs
                    .iter()
                    .filter(|need| need.is_linked || need.user.is_none() || is_essential(need));
                let followed = followed.filter_map(|need| need.found.held());
                let followed = followed.filter(|held| {
                    std::ptr::eq(held.package, package) || !answers_for_itself(held.package)
                });
                waiting.extend(followed.map(|held| (held, rpath.clone())));
                linkage.needs.extend(needs);
            }
        }
        linkage
    }

    /// One need for each known library among `names`.
    fn opened(
        &self,
        package: &Package,
        user: Held<'a>,
        names: impl Iterator<Item = &'a str>,
        folders: &[String],
    ) -> Vec<Need<'a>> {
        let itself = user.binary.library();
        let is_for_this_system =
            |name: &&str| name.to_lowercase().ends_with(".dll") == (user.binary.format == "pe");
        let names: Vec<_> = names.collect();
        // A statement spells a library as Linux does, and holds for Windows too.
        let has_own_spellings = names.iter().any(is_for_this_system);
        let names = names
            .into_iter()
            .filter(|name| !has_own_spellings || is_for_this_system(name));
        let mut files: Vec<_> = names
            .filter_map(|name| Some((name, LibraryFile::parse(name)?)))
            .collect();
        files.retain(|(_, file)| {
            !matches!(
                file.library.role,
                LibraryRole::Driver | LibraryRole::Framework
            )
        });
        files.retain(|(_, file)| {
            itself
                .as_ref()
                .is_none_or(|itself| itself.stem != file.stem)
        });
        // A library's front opens the rest of its own version, whether or not the names say so.
        for (_, file) in &mut files {
            let own_version = itself
                .as_ref()
                .filter(|itself| itself.library == file.library);
            file.major = file.major.or(own_version.and_then(|itself| itself.major));
        }
        files.sort_by_key(|(_, file)| (file.library.name, std::cmp::Reverse(file.major)));
        let need = |group: &[(&'a str, LibraryFile)]| {
            let wanted: Vec<_> = group.iter().map(|(_, file)| file.clone()).collect();
            Need {
                user: Some(user),
                name: group[0].0,
                file: Some(group[0].1.clone()),
                is_linked: false,
                found: self.find_opened(package, user, &wanted, folders),
            }
        };
        files
            .chunk_by(|(_, a), (_, b)| a.library == b.library)
            .map(need)
            .collect()
    }
}

/// Whether the program cannot do without the library of `need`. A name in a file's data shows only
/// that it may be opened, so that counts for an essential library whose version it states.
pub(crate) fn is_essential(need: &Need<'_>) -> bool {
    let is_named_exactly =
        |file: &LibraryFile| file.library.role == LibraryRole::Essential && file.major.is_some();
    need.is_linked || need.user.is_none() || need.file.as_ref().is_some_and(is_named_exactly)
}
