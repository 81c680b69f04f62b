//! Which file Python and the dynamic loader would take for each name. Nothing is loaded to find out.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, VecDeque},
};

use itertools::Itertools;
use kernfit_model::paths::split;
use kernfit_target::{
    libraries::{LibraryFile, LibraryRole},
    statements::Fact,
};

use crate::{Graph, Held, Help, Member, member::frameworks_linked_by, python::Reach};

/// What came of looking for a library.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Found<'a> {
    /// It is loaded already, or lies in a folder that is searched.
    Loaded(Held<'a>),
    /// Python code that has run by then loads it by its path.
    Fetched(Held<'a>),
    /// Only a step of the program's own makes it so.
    Helped(Held<'a>, Help<'a>),
    /// It is installed, but in no folder that is searched, and nothing loads it first.
    OffPath(Held<'a>),
    /// A package lists a file of that name, of which nothing is known.
    Unread,
    Absent,
}

impl<'a> Found<'a> {
    pub fn held(self) -> Option<Held<'a>> {
        match self {
            Self::Loaded(held)
            | Self::Fetched(held)
            | Self::Helped(held, _)
            | Self::OffPath(held) => Some(held),
            Self::Unread | Self::Absent => None,
        }
    }

    pub fn is_out_of_reach(self) -> bool {
        matches!(self, Self::OffPath(_) | Self::Absent)
    }
}

/// How a file comes to need a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Linked,
    /// Its data has the name.
    Opened,
    /// Its publisher says that it opens it.
    Stated,
}

/// One file's need for one library.
#[derive(Clone, Debug)]
pub(crate) struct Need<'a> {
    pub user: Held<'a>,
    /// One of them is enough. The first is the newest.
    pub names: Vec<&'a str>,
    /// The known library that they stand for.
    pub file: Option<LibraryFile>,
    pub way: Way,
    pub found: Found<'a>,
    /// The folders that were searched, if the library is opened by name.
    pub folders: Vec<String>,
}

impl Need<'_> {
    /// Whether the program cannot do without the library. A name in a file's data shows only that it
    /// may be opened, so that counts for an essential library whose version it states.
    pub fn is_essential(&self) -> bool {
        let is_named_exactly = |file: &LibraryFile| {
            file.library.role == LibraryRole::Essential && file.major.is_some()
        };
        self.way != Way::Opened || self.file.as_ref().is_some_and(is_named_exactly)
    }
}

/// All that loading some of a package's files brings in.
#[derive(Clone, Debug, Default)]
pub(crate) struct Linkage<'a> {
    pub roots: Vec<Held<'a>>,
    pub loaded: Vec<Held<'a>>,
    pub needs: Vec<Need<'a>>,
    /// The frameworks that are imported before it.
    pub after: BTreeSet<&'static str>,
}

impl<'a> Linkage<'a> {
    /// The library that `user` gets for a name that it links.
    pub fn linked_as(&self, user: Held<'a>, name: &str) -> Option<Held<'a>> {
        let is_it =
            |need: &&Need<'a>| need.user == user && need.names[0].eq_ignore_ascii_case(name);
        self.needs.iter().find(is_it)?.found.held()
    }

    /// Whether `package` takes symbols from files of `provider` whose own symbols are known.
    pub fn binds_to(&self, package: &Member, provider: &Member) -> bool {
        let takes =
            |user: Held<'_>| user.package == package && !user.binary.links.imports.is_empty();
        let gives =
            |held: Held<'_>| held.package == provider && held.binary.links.exports.is_some();
        let mut needs = self.needs.iter();
        needs.any(|need| takes(need.user) && need.found.held().is_some_and(gives))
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

    fn has(&self, held: Held<'a>) -> bool {
        let namesakes = self.0.get(&split(&held.binary.path).1.to_lowercase());
        namesakes.is_some_and(|namesakes| namesakes.contains(&held))
    }
}

pub(crate) struct Loader<'a> {
    graph: &'a Graph,
    /// What importing each framework loads.
    preloaded: HashMap<&'static str, Loaded<'a>>,
}

/// One package while it is being loaded.
struct Process<'l, 'a> {
    loader: &'l Loader<'a>,
    package: &'a Member,
    reach: Reach<'a>,
    loaded: Loaded<'a>,
    linkage: Linkage<'a>,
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
        // What is only opened comes later, and so does all that it links.
        linkage.roots.iter().for_each(|root| loaded.add(*root));
        for need in linkage.needs.iter().filter(|need| need.way == Way::Linked) {
            if let Some(held) = need.found.held().filter(|_| loaded.has(need.user)) {
                loaded.add(held);
            }
        }
    }

    /// Follows the needs of `roots`, breadth first as the loader does. The files of a package for which
    /// `answers_for_itself` holds are not followed.
    pub fn load(
        &self,
        package: &'a Member,
        roots: &[Held<'a>],
        answers_for_itself: impl Fn(&Member) -> bool,
    ) -> Linkage<'a> {
        let linked = roots
            .iter()
            .flat_map(|root| frameworks_linked_by(root.binary));
        let after = linked
            .chain(package.imported_frameworks.iter().copied())
            .chain(package.framework)
            .collect();
        let mut process = Process {
            loader: self,
            package,
            reach: Reach::new(self.graph, package),
            loaded: Loaded::default(),
            linkage: Linkage {
                after,
                roots: roots.to_vec(),
                ..Linkage::default()
            },
        };
        for root in roots {
            let mut waiting = VecDeque::from([(*root, Vec::new())]);
            while let Some((user, mut rpath)) = waiting.pop_front() {
                if process.linkage.loaded.contains(&user) {
                    continue;
                }
                rpath.splice(..0, user.binary.links.rpath.iter().map(String::as_str));
                let needs = process.enter(user, &self.folders(user, &rpath), ignores_path(*root));
                let followed = needs
                    .iter()
                    .filter(|need| need.is_essential())
                    .filter_map(|need| need.found.held());
                let followed = followed
                    .filter(|held| held.package == package || !answers_for_itself(held.package));
                waiting.extend(followed.map(|held| (held, rpath.clone())));
                process.linkage.needs.extend(needs);
            }
        }
        process.linkage
    }

    /// The folders that are searched for `user`, in the order of the ld.so manual. `inherited` are the
    /// RPATH folders of the files that led to it.
    fn folders(&self, user: Held<'a>, inherited: &[&'a str]) -> Vec<String> {
        let (links, input) = (&user.binary.links, self.graph.input_of(user.package));
        let mut folders: Vec<String> = Vec::new();
        if user.binary.format == "pe" {
            folders.push(split(&user.binary.path).0.to_owned());
        }
        if links.runpath.is_empty() {
            folders.extend(inherited.iter().map(|folder| folder.to_string()));
            // conda's Python has its own `lib` as an RPATH, which all that it loads inherits.
            for site in user
                .package
                .site
                .iter()
                .filter(|site| self.graph.conda_sites.contains(site))
            {
                folders.extend(
                    ["lib", "bin", "Library/bin"].map(|folder| format!("{}{folder}", site.prefix)),
                );
            }
        }
        let [mut of_variable, mut of_system] = match input {
            Some(input) => [&input.library_path[..], &input.system_folders[..]],
            None => [&[][..]; 2],
        };
        if user.binary.format == "pe" {
            std::mem::swap(&mut of_variable, &mut of_system);
        }
        folders.extend([of_variable, &links.runpath, of_system].concat());
        folders
    }
}

/// Since 3.8, Python has the DLLs that a module links looked for without `PATH`, and so has ctypes. A
/// DLL beside a module is opened by that module, in the usual way.
fn ignores_path(root: Held<'_>) -> bool {
    let is_a_module = |held: Held<'_>| held.binary.path.ends_with(".pyd");
    let code = &root.package.python_code;
    let is_loaded_by_python = is_a_module(root) || !root.package.held().any(is_a_module);
    root.binary.format == "pe"
        && is_loaded_by_python
        && !code.modules.is_empty()
        && !code.searches_path
}

impl<'a> Process<'_, 'a> {
    /// Loads `user`, and looks for all that it needs.
    fn enter(&mut self, user: Held<'a>, folders: &[String], ignores_path: bool) -> Vec<Need<'a>> {
        let (graph, links) = (self.loader.graph, &user.binary.links);
        // Windows searches the folders of PATH last.
        let input = graph.input_of(user.package).filter(|_| ignores_path);
        let of_path = input.map_or(0, |input| input.library_path.len());
        let for_linked = &folders[..folders.len() - of_path];
        self.linkage.loaded.push(user);
        self.loaded.add(user);
        let mut needs = Vec::new();
        for name in &links.needed {
            let is_it = |own: &str| own.eq_ignore_ascii_case(name);
            let found = match self.choose(
                user,
                Way::Linked,
                for_linked,
                graph.files_called(name),
                is_it,
            ) {
                Found::Absent if graph.lists(name) => Found::Unread,
                found => found,
            };
            found
                .held()
                .into_iter()
                .for_each(|held| self.loaded.add(held));
            let (names, file) = (vec![name.as_str()], LibraryFile::parse(name));
            needs.push(Need {
                user,
                names,
                file,
                way: Way::Linked,
                found,
                folders: Vec::new(),
            });
        }
        let opened = links.opened.iter().map(String::as_str).collect();
        needs.extend(self.opened(user, Way::Opened, opened, folders));
        let opener = self.package.facts().find_map(|fact| match fact {
            Fact::OpensFrom(file) => self.package.held().find(|held| held.binary.is_called(file)),
            _ => None,
        });
        let stated = self.package.opens().collect();
        match opener {
            _ if self.linkage.loaded.len() > 1 => {}
            Some(opener) => {
                let rpath = opener
                    .binary
                    .links
                    .rpath
                    .iter()
                    .map(String::as_str)
                    .collect_vec();
                needs.extend(self.opened(
                    opener,
                    Way::Stated,
                    stated,
                    &self.loader.folders(opener, &rpath),
                ));
            }
            // Where it is not stated which file opens them, any may.
            None => {
                let own = self
                    .package
                    .links()
                    .flat_map(|links| links.rpath.iter().chain(&links.runpath));
                let folders = folders.iter().chain(own).unique().cloned().collect_vec();
                needs.extend(self.opened(user, Way::Stated, stated, &folders));
            }
        }
        needs
    }

    /// The one of `candidates` that `user` gets. `has_name` says whether a candidate's path has a name
    /// that is asked for.
    fn choose(
        &self,
        user: Held<'a>,
        way: Way,
        folders: &[String],
        candidates: impl Iterator<Item = Held<'a>>,
        has_name: impl Fn(&str) -> bool,
    ) -> Found<'a> {
        let (graph, package) = (self.loader.graph, self.package);
        let kind = |held: Held<'a>| (&held.binary.format, &held.binary.machine);
        let candidates = candidates.filter(|held| kind(*held) == kind(user));
        let candidates = candidates
            .sorted_by_key(|held| held.package != user.package)
            .collect_vec();
        let mut visible = candidates
            .iter()
            .copied()
            .filter(|held| graph.can_see(package, held.package));
        let comes_with = |framework: &str, held| {
            self.loader
                .preloaded
                .get(framework)
                .is_some_and(|loaded| loaded.has(held))
        };
        let came_first = |held: &Held<'a>| {
            self.linkage
                .after
                .iter()
                .any(|name| comes_with(name, *held))
        };
        let input = |held: Held<'a>| held.package.site.as_ref().map(|site| &site.input);
        let lies_in = |held: Held<'a>, wanted: &str| {
            let mut places = held.binary.paths().map(split);
            (input(held) == input(user) || wanted.starts_with('/'))
                && places.any(|(folder, name)| folder == wanted && has_name(name))
        };
        let is_preloaded = |held: &Held<'a>| {
            let mut preloads = graph
                .input_of(package)
                .into_iter()
                .flat_map(|input| &input.preloads);
            preloads.any(|one| {
                one.file == held.binary.path
                    && (one.package == package.canonical || one.modules.is_empty())
            })
        };
        let loaded = (visible
            .clone()
            .find(|held| came_first(held) || is_preloaded(held)))
        .or_else(|| {
            candidates
                .iter()
                .copied()
                .find(|held| self.loaded.has(*held))
        })
        .or_else(|| {
            folders.iter().find_map(|folder| {
                candidates
                    .iter()
                    .copied()
                    .find(|held| lies_in(*held, folder))
            })
        });
        if let Some(held) = loaded {
            return Found::Loaded(held);
        }
        let is_its_own = |held: &Held<'a>| {
            let framework = held.package.framework;
            held.package == package
                || held.package == user.package
                || framework.is_some_and(|name| self.linkage.after.contains(name))
        };
        if let Some(held) = visible
            .clone()
            .find(|held| is_its_own(held) || self.reach.fetches(*held, way == Way::Stated))
        {
            return Found::Fetched(held);
        }
        let helped = |held: Held<'a>| {
            let frameworks = || graph.frameworks().filter(|one| graph.can_see(package, one));
            let brings_it = |one: &&Member| {
                held.package == *one || one.framework.is_some_and(|name| comes_with(name, held))
            };
            let uses_it = |one: &&Member| {
                user.known.is_none()
                    && *one != package
                    && graph.why(one, held.package).next().is_some()
            };
            let call = package.loading_call().filter(|_| held.package.is_toolkit);
            let help = (frameworks().find(brings_it).map(Help::Import))
                .or(call.map(Help::Call))
                .or_else(|| frameworks().find(uses_it).map(Help::Use));
            Some(Found::Helped(held, help?))
        };
        let helped = visible
            .clone()
            .filter_map(helped)
            .min_by_key(|found| matches!(found, Found::Helped(_, Help::Use(_))));
        helped
            .or(visible.next().map(Found::OffPath))
            .unwrap_or(Found::Absent)
    }

    /// One need for each known library among `names`. A program tries several names for one library, so
    /// any file of an accepted major version will do.
    fn opened(
        &self,
        user: Held<'a>,
        way: Way,
        mut names: Vec<&'a str>,
        folders: &[String],
    ) -> Vec<Need<'a>> {
        let is_for_this_system =
            |name: &&str| name.to_lowercase().ends_with(".dll") == (user.binary.format == "pe");
        // A statement spells a library as Linux does, and holds for Windows too.
        if names.iter().any(is_for_this_system) {
            names.retain(is_for_this_system);
        }
        let files = names
            .into_iter()
            .filter_map(|name| Some((name, LibraryFile::parse(name)?)));
        let mut files = files.collect_vec();
        let at_hand = user
            .binary
            .linked_libraries()
            .chain(user.known.cloned())
            .map(|file| file.stem)
            .collect_vec();
        files.retain(|(_, file)| {
            !matches!(
                file.library.role,
                LibraryRole::Driver | LibraryRole::Framework
            ) && !at_hand.contains(&file.stem)
        });
        // A library's front opens the rest of its own version, whether or not the names say so.
        for (_, file) in &mut files {
            let itself = user.known.filter(|itself| itself.library == file.library);
            file.major = file.major.or(itself.and_then(|itself| itself.major));
        }
        files.sort_by_key(|(_, file)| (file.library.name, Reverse(file.major)));
        let need = |group: &[(&'a str, LibraryFile)]| {
            let (names, wanted): (Vec<_>, Vec<_>) = group.iter().cloned().unzip();
            let majors = wanted.iter().filter_map(|file| file.major).collect_vec();
            let fits = |file: &LibraryFile| {
                let is_accepted =
                    majors.is_empty() || file.major.is_none_or(|major| majors.contains(&major));
                !file.is_renamed && is_accepted && wanted.iter().any(|one| one.stem == file.stem)
            };
            let files = self.loader.graph.files_of(wanted[0].library);
            let candidates = files.filter(|held| *held != user && held.known.is_some_and(fits));
            let found = self.choose(user, way, folders, candidates, |_| true);
            Need {
                user,
                names,
                file: wanted.first().cloned(),
                way,
                found,
                folders: folders.to_vec(),
            }
        };
        let groups = files.chunk_by(|(_, first), (_, second)| first.library == second.library);
        groups.map(need).collect()
    }
}
