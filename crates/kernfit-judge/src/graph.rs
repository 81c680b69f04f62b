//! A stack as one graph: its packages, and why each needs another. No GPU is asked about here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use kernfit_model::{
    Binary, Host, Input, InputKind, Inventory, PackageKind, SideFiles, Site, Trial, paths::split,
};
use kernfit_target::{
    libraries::{Library, LibraryFile},
    statements::Fact,
};

use crate::{
    member::{Held, Member, PackageId},
    runtimes,
};

/// Why one package needs another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    /// One of its files links a library that the other has.
    Linked,
    /// One of its files, or its publisher, names such a library as one that it opens.
    Opened,
    /// Its Python code imports the other as it starts.
    Imported,
    /// Its metadata requires the other.
    Required {
        /// Whether it admits only one release.
        is_pinned: bool,
    },
    /// Its metadata does so with one of its extras.
    RequiredByExtra,
    /// The tables tie the two together, or say that what it requires supplies the other's libraries.
    Stated,
}

/// One package's need of another: the one at its other end, and why it exists.
type Edge = (PackageId, Why);

/// A binary, by its package and its position in that.
type Place = (PackageId, usize);

/// All that has to fit together, however it was read.
#[derive(Debug, Default)]
pub struct Graph {
    members: Vec<Member>,
    /// How many of those have GPU code or a compiler, or were named by themselves. They come first.
    packages: usize,
    /// For each member, the edges to what it needs, and those from what needs it.
    edges: Vec<[Vec<Edge>; 2]>,
    by_name: HashMap<String, Vec<PackageId>>,
    /// By file name in lower case.
    files_by_name: HashMap<String, Vec<Place>>,
    files_by_library: HashMap<&'static str, Vec<Place>>,
    frameworks: Vec<PackageId>,
    by_module: HashMap<String, Vec<PackageId>>,
    /// The names of the libraries that packages list, and that were not read.
    unread: HashSet<String>,
    /// What came of really loading its packages, if that was done.
    pub(crate) trials: Option<Vec<Trial>>,
    pub(crate) conda_sites: HashSet<Site>,
    /// What was given to be read.
    pub inputs: Vec<Input>,
    /// One for each folder, however many packages fill it.
    pub(crate) side_files: Vec<SideFiles>,
    /// What to call the whole in a sentence.
    pub subject: String,
    /// Whether some of it could not be read.
    pub has_problems: bool,
    /// Whether the libraries of its machine are among the members.
    pub(crate) has_its_host: bool,
    pub(crate) toolchain: Option<kernfit_target::toolchain::Toolchain>,
    pub(crate) has_a_dynamic_loader: bool,
}

impl Graph {
    /// That of a stack whose machine is not known.
    pub fn of(inventory: &Inventory) -> Self {
        Self::new(inventory, None)
    }

    /// Its members are the packages of `inventory`, then their neighbours, and then those of `host`.
    pub fn new(inventory: &Inventory, host: Option<&Host>) -> Self {
        let packages = inventory
            .all_packages()
            .chain(host.iter().flat_map(|host| &host.packages));
        let members = packages
            .zip(0..)
            .map(|(package, id)| Member::new(PackageId(id), package));
        let mut graph = Self {
            members: members.collect(),
            packages: inventory.packages.len(),
            inputs: inventory.inputs.clone(),
            side_files: by_folder(&inventory.side_files),
            subject: inventory.subject(),
            has_problems: !inventory.problems.is_empty(),
            has_its_host: host.is_some(),
            toolchain: host.and_then(|host| host.toolchain.clone()),
            trials: host.and_then(|host| host.trials.clone()),
            ..Self::default()
        };
        for input in &mut graph.inputs {
            if let Some(folders) = host.and_then(|host| host.folders.get(&input.path)) {
                [input.library_path, input.system_folders] = folders.clone();
            }
            if let (Some(tools), Some(host)) = (&mut input.tools, host) {
                tools.extend(&host.tools);
            }
        }
        graph.index();
        let is_a_loader = |name: &String| name.starts_with("ld-") || name.starts_with("ld64.");
        graph.has_a_dynamic_loader = graph.files_by_name.keys().any(is_a_loader);
        graph.connect();
        graph.note_runtimes(inventory.all_packages().count());
        graph.note_what_is_required();
        graph.note_imported_frameworks();
        graph
    }

    fn index(&mut self) {
        for member in &self.members {
            for name in [&*member.canonical]
                .into_iter()
                .chain(member.framework)
                .unique()
            {
                let namesakes = self.by_name.entry(name.to_owned()).or_default();
                namesakes.push(member.id);
            }
            self.frameworks.extend(member.framework.map(|_| member.id));
            for module in &member.python_code.modules {
                let namesakes = self.by_module.entry(module.clone()).or_default();
                namesakes.push(member.id);
            }
            // Of an installed package, those are links that lead nowhere.
            if member.site.is_none() || member.kind == PackageKind::File {
                self.unread.extend(member.other_libraries.iter().cloned());
            }
            if member.kind == PackageKind::Conda {
                self.conda_sites.extend(member.site.clone());
            }
            // A stub is there for the linker, and does nothing.
            let is_real = |held: &Held<'_>| !split(&held.binary.path).0.ends_with("stubs");
            for held in member.held().filter(is_real) {
                let place = (member.id, held.position);
                for name in held.binary.names().map(str::to_lowercase).unique() {
                    self.files_by_name.entry(name).or_default().push(place);
                }
                if let Some(name) = held.known.map(|file| file.library.name) {
                    self.files_by_library.entry(name).or_default().push(place);
                }
            }
        }
    }

    fn connect(&mut self) {
        self.edges = vec![Default::default(); self.members.len()];
        for member in &self.members {
            for (other, why) in self.needs_of(member) {
                self.edges[member.id.0][0].push((other, why));
                self.edges[other.0][1].push((member.id, why));
            }
        }
    }

    fn needs_of(&self, member: &Member) -> BTreeSet<Edge> {
        let mut edges = BTreeSet::new();
        let mut add = |why, others: &mut dyn Iterator<Item = &Member>| {
            let visible = others.filter(|other| *other != member && self.can_see(member, other));
            edges.extend(visible.map(|other| (other.id, why)));
        };
        let holders = |library: &Library| self.files_of(library).map(|held| held.package);
        for required in member.applying_requirements() {
            let is_pinned = required.is_pinned();
            add(Why::Required { is_pinned }, &mut self.named(&required.name));
            for library in Library::supplied_by(&required.name) {
                add(
                    Why::Stated,
                    &mut holders(library).filter(|one| one.is_toolkit),
                );
            }
        }
        for name in &member.python_code.imports {
            add(
                Why::Imported,
                &mut self.module_owners(name).iter().map(|id| self.member(*id)),
            );
        }
        for required in &member.extra_requirements {
            add(Why::RequiredByExtra, &mut self.named(&required.name));
        }
        let own: HashSet<_> = member.binaries.iter().flat_map(Binary::names).collect();
        let linked = member.links().flat_map(|links| &links.needed).unique();
        for name in linked.filter(|name| !own.contains(name.as_str())) {
            add(
                Why::Linked,
                &mut self.files_called(name).map(|held| held.package),
            );
        }
        let opened = member.links().flat_map(|links| &links.opened);
        let opened = opened.map(String::as_str).chain(member.opens());
        for file in opened.unique().filter_map(LibraryFile::parse) {
            add(Why::Opened, &mut holders(file.library));
        }
        for fact in member.facts() {
            if let Fact::SameVersionAs(name)
            | Fact::OnlyWith(name, _)
            | Fact::SameToolkitAs(name)
            | Fact::SameCudaMajorAs(name)
            | Fact::KernelsIn(name) = fact
            {
                add(Why::Stated, &mut self.named(name));
            }
        }
        edges
    }

    fn module_owners(&self, name: &str) -> &[PackageId] {
        let outermost = name.split('.').next().unwrap_or_default();
        let ids = self.by_module.get(name).or(self.by_module.get(outermost));
        ids.map_or(&[], Vec::as_slice)
    }

    /// Whether `user` imports `other`, and always in a way that it can do without.
    pub(crate) fn only_tries(&self, user: &Member, other: PackageId) -> bool {
        let is_of_it = |name: &&String| self.module_owners(name).contains(&other);
        let mut imports = user.python_code.imports.iter().filter(is_of_it).peekable();
        imports.peek().is_some() && imports.all(|name| user.python_code.guarded.contains(name))
    }

    /// Each environment has its own, and so has each package file. The host's libraries come after `own` members.
    fn note_runtimes(&mut self, own: usize) {
        let packaged = self.members[..own]
            .iter_mut()
            .filter(|member| member.kind != PackageKind::File);
        let groups = packaged.into_group_map_by(|member| member.site.clone().ok_or(member.id));
        for group in groups.into_values() {
            let found = runtimes::among(group.iter().map(|member| &***member));
            for member in group {
                member.runtimes = found.clone();
            }
        }
    }

    /// A package is dispensable if the tables say so of each of its users, or if that user is so itself.
    fn note_what_is_required(&mut self) {
        let mut waiting = Vec::from_iter(self.members.iter().map(|member| member.id));
        while let Some(id) = waiting.pop() {
            let member = self.member(id);
            let requiring = self
                .users(member)
                .filter(|(_, why)| matches!(why, Why::Required { .. } | Why::RequiredByExtra));
            let users = Vec::from_iter(requiring.map(|(user, _)| user));
            let does_without = |user: &&Member| {
                let is_stated = |fact: &Fact| match fact {
                    Fact::OptionalFor(names) => {
                        names.iter().any(|name| name.matches(&user.canonical))
                    }
                    _ => false,
                };
                user.is_dispensable || member.facts().any(is_stated)
            };
            let is_required = !users.is_empty();
            let is_dispensable =
                is_required && member.framework.is_none() && users.iter().all(does_without);
            if is_dispensable && !member.is_dispensable {
                waiting.extend(self.needs(member).map(|(other, _)| other.id));
            }
            let guards_it = |(user, why): (&Member, Why)| {
                !matches!(why, Why::Linked | Why::Stated) && self.only_tries(user, id)
            };
            let is_guarded = self
                .users(member)
                .any(|(_, why)| matches!(why, Why::Required { .. }))
                && member.framework.is_none()
                && self.users(member).all(guards_it);
            let member = &mut self.members[id.0];
            member.is_guarded = is_guarded;
            (member.is_required, member.is_dispensable) = (is_required, is_dispensable);
        }
    }

    fn note_imported_frameworks(&mut self) {
        let of = |member: &Member| Some((member.id, member.framework?));
        let mut waiting = self.frameworks().filter_map(of).collect_vec();
        while let Some((id, framework)) = waiting.pop() {
            if self.members[id.0].imported_frameworks.insert(framework) {
                // A part of a package that is only tried comes after the part that it cannot do without.
                let is_sure =
                    |user: &Member| user.framework.is_none() && !self.only_tries(user, id);
                let users = self
                    .users(self.member(id))
                    .filter(|(user, why)| *why == Why::Imported && is_sure(user));
                waiting.extend(users.map(|(user, _)| (user.id, framework)));
            }
        }
    }

    /// Whether a package lists a library of this name that was not read.
    pub(crate) fn lists(&self, name: &str) -> bool {
        self.unread.contains(name)
    }

    pub(crate) fn trial_of(&self, member: &Member) -> Option<&Trial> {
        let mut trials = self.trials.iter().flatten();
        trials.find(|trial| trial.package == member.name)
    }

    /// All its packages.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Those with GPU code or a compiler, and those that were named by themselves.
    pub fn packages(&self) -> &[Member] {
        &self.members[..self.packages]
    }

    /// The package with this id.
    pub fn member(&self, id: PackageId) -> &Member {
        &self.members[id.0]
    }

    /// The packages that a requirement of this canonical name means.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Member> + Clone + use<'_> {
        let ids = self.by_name.get(name).into_iter().flatten();
        ids.map(|id| self.member(*id))
    }

    pub(crate) fn frameworks(&self) -> impl Iterator<Item = &Member> {
        self.frameworks.iter().map(|id| self.member(*id))
    }

    /// The packages that `member` needs, each as often as there are reasons.
    pub fn needs(&self, member: &Member) -> impl Iterator<Item = (&Member, Why)> + use<'_> {
        self.ends(&self.edges[member.id.0][0])
    }

    /// Those that need it.
    pub fn users(&self, member: &Member) -> impl Iterator<Item = (&Member, Why)> + use<'_> {
        self.ends(&self.edges[member.id.0][1])
    }

    fn ends<'a>(&'a self, edges: &'a [Edge]) -> impl Iterator<Item = (&'a Member, Why)> {
        edges.iter().map(|(other, why)| (self.member(*other), *why))
    }

    /// The reasons for which `user` needs `used`.
    pub fn why<'a>(
        &'a self,
        user: &Member,
        used: &'a Member,
    ) -> impl Iterator<Item = Why> + use<'a> {
        let edges = &self.edges[user.id.0][0];
        let from = &edges[edges.partition_point(|(other, _)| *other < used.id)..];
        from.iter()
            .map_while(|(other, why)| (*other == used.id).then_some(*why))
    }

    /// Whether the metadata of `user` requires `used`, whichever extras are chosen.
    pub fn requires(&self, user: &Member, used: &Member) -> bool {
        self.why(user, used)
            .any(|why| matches!(why, Why::Required { .. }))
    }

    /// Whether it admits only one release of that.
    pub fn pins(&self, user: &Member, used: &Member) -> bool {
        self.why(user, used)
            .any(|why| why == Why::Required { is_pinned: true })
    }

    fn at<'a>(
        &'a self,
        places: Option<&'a Vec<Place>>,
    ) -> impl Iterator<Item = Held<'a>> + Clone + use<'a> {
        places
            .into_iter()
            .flatten()
            .map(|(id, position)| self.member(*id).binary(*position))
    }

    /// The libraries that can be asked for under `name`.
    pub(crate) fn files_called(
        &self,
        name: &str,
    ) -> impl Iterator<Item = Held<'_>> + Clone + use<'_> {
        self.at(self.files_by_name.get(&name.to_lowercase()))
    }

    /// The files of a known library, in any version.
    pub(crate) fn files_of(
        &self,
        library: &Library,
    ) -> impl Iterator<Item = Held<'_>> + Clone + use<'_> {
        self.at(self.files_by_library.get(library.name))
    }

    /// The folder or image that `member` is installed in.
    pub fn input_of(&self, member: &Member) -> Option<&Input> {
        let site = member.site.as_ref()?;
        self.inputs.iter().find(|input| input.path == site.input)
    }

    pub(crate) fn is_in_an_image(&self, member: &Member) -> bool {
        self.input_of(member).map(|input| input.kind) == Some(InputKind::Image)
    }

    /// The libraries and programs of all its packages.
    pub fn held(&self) -> impl Iterator<Item = Held<'_>> + Clone {
        self.members.iter().flat_map(Member::held)
    }

    /// Whether a program in `user`'s environment could get at `other`'s files.
    pub(crate) fn can_see(&self, user: &Member, other: &Member) -> bool {
        let is_the_systems =
            |prefix: &str| matches!(prefix, "usr/" | "usr/local/" | "root/.local/");
        match (&user.site, &other.site) {
            (Some(own), Some(its)) if own.input == its.input => {
                own.prefix == its.prefix
                    || !other.is_installable()
                    || (is_the_systems(&own.prefix) && is_the_systems(&its.prefix))
            }
            _ => !(self.is_in_an_image(user) && self.is_in_an_image(other)),
        }
    }
}

/// ROCm's wheels for single GPUs each bring some files of one folder.
fn by_folder(parts: &[SideFiles]) -> Vec<SideFiles> {
    let mut folders = BTreeMap::new();
    for part in parts {
        let whole = folders.entry(&part.folder).or_insert_with(|| part.clone());
        whole.processors.extend(part.processors.iter().cloned());
        whole.packages.extend(part.packages.iter().cloned());
    }
    folders.into_values().collect()
}
