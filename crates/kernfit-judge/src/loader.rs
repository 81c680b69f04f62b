//! Which file the dynamic loader would take for each name. Nothing is loaded to find out.

use std::collections::{HashMap, VecDeque};

use kernfit_model::{PackageKind, paths::split};
use kernfit_target::{
    libraries::{LibraryFile, LibraryRole},
    statements::Fact,
};

use crate::{Graph, Held, Member, Why};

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
    pub fn binds_to(&self, package: &Member, provider: &Member) -> bool {
        let takes =
            |user: Held<'_>| user.package == package && !user.binary.links.imports.is_empty();
        let gives =
            |held: Held<'_>| held.package == provider && held.binary.links.exports.is_some();
        let mut needs = self.needs.iter();
        needs.any(|need| need.user.is_some_and(takes) && need.found.held().is_some_and(gives))
    }
}

/// The libraries that are loaded already, by each of their names in lower case.
#[derive(Default)]
struct Loaded<'a>(HashMap<String, Vec<Held<'a>>>);

impl<'a> Loaded<'a> {
    fn add(&mut self, held: Held<'a>) {
        for name in held.binary.names() {
            let namesakes = self.0.entry(name.to_lowercase()).or_default();
            namesakes.extend((!namesakes.contains(&held)).then_some(held));
        }
    }

    fn called(&self, name: &str) -> impl Iterator<Item = Held<'a>> {
        self.0
            .get(&name.to_lowercase())
            .into_iter()
            .flatten()
            .copied()
    }
}

pub(crate) struct Loader<'a> {
    graph: &'a Graph,
    /// What each framework has loaded by the time that other packages are imported.
    preloaded: HashMap<&'static str, Loaded<'a>>,
}

fn suits(user: Held<'_>, other: Held<'_>) -> bool {
    (&user.binary.format, &user.binary.machine) == (&other.binary.format, &other.binary.machine)
}

impl<'a> Loader<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            preloaded: HashMap::new(),
        }
    }

    /// Notes what importing `framework` loads, which then serves every later request for those names.
    pub fn preload(&mut self, framework: &'static str, linkage: &Linkage<'a>) {
        let loaded = self.preloaded.entry(framework).or_default();
        let linked = linkage.needs.iter().filter(|need| need.is_linked);
        linked
            .filter_map(|need| need.found.held())
            .for_each(|held| loaded.add(held));
    }

    /// The folders that are searched for `user`, in the order of the ld.so manual. `inherited` are the
    /// RPATH folders of the files that led to it.
    fn folders(&self, user: Held<'a>, inherited: &[&'a str]) -> Vec<String> {
        let (links, input) = (&user.binary.links, self.graph.input_of(user.package));
        let mut folders: Vec<String> = Vec::new();
        if user.binary.format == "pe" {
            folders.push(split(&user.binary.path).0.to_owned());
        }
        // conda's Python has its own `lib` as an RPATH, which all that it loads inherits.
        let conda = user
            .package
            .site
            .iter()
            .filter(|site| self.graph.conda_sites.contains(site));
        let conda = conda.flat_map(|site| {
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

    /// The one of `candidates` that `user` gets when `package` is imported. `has_name` says whether a
    /// candidate's path has a name that is asked for.
    fn choose(
        &self,
        package: &Member,
        user: Held<'a>,
        folders: &[String],
        candidates: impl Iterator<Item = Held<'a>>,
        has_name: impl Fn(&str) -> bool,
    ) -> Found<'a> {
        let mut candidates: Vec<_> = candidates.filter(|held| suits(user, *held)).collect();
        candidates.sort_by_key(|held| held.package != user.package);
        let input = |held: Held<'a>| held.package.site.as_ref().map(|site| &site.input);
        let lies_in = |held: Held<'a>, wanted: &str| {
            let mut places = held.binary.paths().map(split);
            (input(held) == input(user) || wanted.starts_with('/'))
                && places.any(|(folder, name)| folder == wanted && has_name(name))
        };
        let on_a_path = folders
            .iter()
            .find_map(|folder| candidates.iter().find(|held| lies_in(**held, folder)));
        let mut visible = candidates
            .iter()
            .filter(|held| self.graph.can_see(package, held.package));
        let is_loaded = |held: &&Held<'a>| {
            self.is_loaded_for(package, **held) || self.is_loaded_for(user.package, **held)
        };
        match on_a_path.or_else(|| visible.clone().find(is_loaded)) {
            Some(held) => Found::Loaded(*held),
            None => visible
                .next()
                .map_or(Found::Absent, |held| Found::OffPath(*held)),
        }
    }

    /// Whether `package`, or a framework that is imported before it, loads `library` by its path.
    fn is_loaded_for(&self, package: &Member, library: Held<'a>) -> bool {
        let (graph, provider) = (self.graph, library.package);
        let asks_for_it = |user: &Member| {
            graph
                .why(user, provider)
                .any(|why| matches!(why, Why::Required { .. } | Why::Stated))
        };
        let mut facts = package.facts_of_required().chain(package.facts());
        let name = split(&library.binary.path).1;
        package == provider
            || provider.framework.is_some()
            || asks_for_it(package)
            || self.preloaded.values().any(|loaded| loaded.called(name).any(|held| held == library))
            || graph.frameworks().any(|other| graph.can_see(package, other) && asks_for_it(other))
            // Files that are named one by one have no place yet.
            || (package.site.is_none() && package.kind == PackageKind::File)
            || facts.any(|fact| *fact == Fact::FindsLibraries)
    }

    fn find_linked(
        &self,
        package: &Member,
        user: Held<'a>,
        name: &str,
        folders: &[String],
        loaded: &Loaded<'a>,
    ) -> Found<'a> {
        // An extension cannot be imported before its framework.
        let first = package
            .built_on
            .iter()
            .filter_map(|framework| self.preloaded.get(framework));
        let first = first
            .flat_map(|loaded| loaded.called(name))
            .filter(|held| self.graph.can_see(package, held.package));
        let is_it = |own: &str| own.eq_ignore_ascii_case(name);
        match first
            .chain(loaded.called(name))
            .find(|held| suits(user, *held))
        {
            Some(held) => Found::Loaded(held),
            None => self.choose(package, user, folders, self.graph.files_called(name), is_it),
        }
    }

    /// A program tries several names for one library, so any file of an accepted major version will do.
    fn find_opened(
        &self,
        package: &Member,
        user: Held<'a>,
        wanted: &[LibraryFile],
        folders: &[String],
    ) -> Found<'a> {
        let majors: Vec<_> = wanted.iter().filter_map(|file| file.major).collect();
        let fits = |file: &LibraryFile| {
            let is_accepted =
                majors.is_empty() || file.major.is_none_or(|major| majors.contains(&major));
            !file.is_renamed && is_accepted && wanted.iter().any(|wanted| wanted.stem == file.stem)
        };
        let files = self.graph.files_of(wanted[0].library);
        let candidates = files.filter(|held| *held != user && held.known.is_some_and(fits));
        self.choose(package, user, folders, candidates, |_| true)
    }

    /// Follows the needs of `roots`, breadth first as the loader does. The files of a package for which
    /// `answers_for_itself` holds are not followed.
    pub fn load(
        &self,
        package: &'a Member,
        roots: &[Held<'a>],
        answers_for_itself: impl Fn(&Member) -> bool,
    ) -> Linkage<'a> {
        let (mut linkage, mut loaded) = (Linkage::default(), Loaded::default());
        for root in roots {
            let mut waiting = VecDeque::from([(*root, Vec::new())]);
            while let Some((user, mut rpath)) = waiting.pop_front() {
                if linkage.loaded.contains(&user) {
                    continue;
                }
                linkage.loaded.push(user);
                loaded.add(user);
                let links = &user.binary.links;
                rpath.splice(..0, links.rpath.iter().map(String::as_str));
                let folders = self.folders(user, &rpath);
                let linked = links.needed.iter().map(|name| Need {
                    user: Some(user),
                    name,
                    file: LibraryFile::parse(name),
                    is_linked: true,
                    found: self.find_linked(package, user, name, &folders, &loaded),
                });
                let mut needs: Vec<_> = linked.collect();
                needs
                    .iter()
                    .filter_map(|need| need.found.held())
                    .for_each(|held| loaded.add(held));
                let opened = links.opened.iter().map(String::as_str);
                needs.extend(self.opened(package, user, opened, &folders));
                if linkage.loaded.len() == 1 {
                    needs.extend(self.stated(package, user, folders));
                }
                let followed = needs
                    .iter()
                    .filter(|need| is_essential(need))
                    .filter_map(|need| need.found.held());
                let followed = followed
                    .filter(|held| held.package == package || !answers_for_itself(held.package));
                waiting.extend(followed.map(|held| (held, rpath.clone())));
                linkage.needs.extend(needs);
            }
        }
        linkage
    }

    /// The libraries that its publisher says that `package` opens. That does not say which file does.
    fn stated(
        &self,
        package: &'a Member,
        user: Held<'a>,
        mut folders: Vec<String>,
    ) -> Vec<Need<'a>> {
        for links in package.links() {
            folders.extend(links.rpath.iter().chain(&links.runpath).cloned());
        }
        let needs = self.opened(package, user, package.opens(), &folders);
        needs
            .into_iter()
            .map(|need| Need { user: None, ..need })
            .collect()
    }

    /// One need for each known library among `names`.
    fn opened(
        &self,
        package: &Member,
        user: Held<'a>,
        names: impl Iterator<Item = &'a str>,
        folders: &[String],
    ) -> Vec<Need<'a>> {
        let itself = user.known;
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
        files.retain(|(_, file)| itself.is_none_or(|itself| itself.stem != file.stem));
        // A library's front opens the rest of its own version, whether or not the names say so.
        for (_, file) in &mut files {
            let own_version = itself.filter(|itself| itself.library == file.library);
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
