//! A stack as one graph: its packages, and why each needs another. No GPU is asked about here.

use std::collections::{BTreeMap, HashMap, HashSet};

use kernfit_model::{
    Binary, Host, Input, InputKind, Inventory, PackageKind, Requirement, SideFiles, Site,
    marker::Conditions, paths::split,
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

/// One package's need of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    /// The package at its other end.
    pub other: PackageId,
    /// Why it exists.
    pub why: Why,
}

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
            ..Self::default()
        };
        for input in &mut graph.inputs {
            if let Some(folders) = host.and_then(|host| host.folders.get(&input.path)) {
                [input.library_path, input.system_folders] = folders.clone();
            }
        }
        graph.index();
        graph.connect();
        graph.note_runtimes(inventory.all_packages().count());
        graph.note_what_is_required();
        graph
    }

    fn index(&mut self) {
        for member in &self.members {
            let family = member
                .framework
                .filter(|family| *family != member.canonical);
            for name in [&*member.canonical].into_iter().chain(family) {
                self.by_name
                    .entry(name.to_owned())
                    .or_default()
                    .push(member.id);
            }
            self.frameworks.extend(member.framework.map(|_| member.id));
            let conda_site = member
                .site
                .as_ref()
                .filter(|_| member.kind == PackageKind::Conda);
            self.conda_sites.extend(conda_site.cloned());
            // A stub is there for the linker, and does nothing.
            for held in member
                .held()
                .filter(|held| !split(&held.binary.path).0.ends_with("stubs"))
            {
                let place = (member.id, held.position);
                for name in HashSet::<_>::from_iter(held.binary.names().map(str::to_lowercase)) {
                    self.files_by_name.entry(name).or_default().push(place);
                }
                if let Some(file) = held.known {
                    self.files_by_library
                        .entry(file.library.name)
                        .or_default()
                        .push(place);
                }
            }
        }
    }

    fn connect(&mut self) {
        let needs: Vec<_> = self
            .members
            .iter()
            .map(|member| self.needs_of(member))
            .collect();
        self.edges = vec![Default::default(); needs.len()];
        for (position, needs) in needs.into_iter().enumerate() {
            for Edge { other, why } in &needs {
                self.edges[other.0][1].push(Edge {
                    other: PackageId(position),
                    why: *why,
                });
            }
            self.edges[position][0] = needs;
        }
    }

    fn needs_of(&self, member: &Member) -> Vec<Edge> {
        let mut found: Vec<(&Member, Why)> = Vec::new();
        let holders = |library: &Library| self.files_of(library).map(|held| held.package);
        for required in member
            .requirements
            .iter()
            .filter(|one| applies(one, member))
        {
            let why = Why::Required {
                is_pinned: required.is_pinned(),
            };
            found.extend(self.named(&required.name).map(|other| (other, why)));
            let supplied = Library::supplied_by(&required.name)
                .iter()
                .flat_map(|library| holders(library));
            found.extend(
                supplied
                    .filter(|other| other.is_toolkit)
                    .map(|other| (other, Why::Stated)),
            );
        }
        let of_extras = member
            .extra_requirements
            .iter()
            .flat_map(|required| self.named(&required.name));
        found.extend(of_extras.map(|other| (other, Why::RequiredByExtra)));
        let links = || member.binaries.iter().map(|binary| &binary.links);
        let own: HashSet<_> = member.binaries.iter().flat_map(Binary::names).collect();
        let linked: HashSet<_> = links().flat_map(|links| &links.needed).collect();
        let linked = linked
            .into_iter()
            .filter(|name| !own.contains(name.as_str()));
        found.extend(
            linked
                .flat_map(|name| self.files_called(name))
                .map(|held| (held.package, Why::Linked)),
        );
        let mut opened: HashSet<_> = links()
            .flat_map(|links| &links.opened)
            .map(String::as_str)
            .collect();
        for fact in member.facts() {
            match fact {
                Fact::Opens(names) => opened.extend(names),
                Fact::SameVersionAs(name) | Fact::SameToolkitAs(name) | Fact::KernelsIn(name) => {
                    found.extend(self.named(name).map(|other| (other, Why::Stated)));
                }
                _ => {}
            }
        }
        let opened = opened.into_iter().filter_map(LibraryFile::parse);
        found.extend(
            opened
                .flat_map(|file| holders(file.library))
                .map(|other| (other, Why::Opened)),
        );
        found.retain(|(other, _)| *other != member && self.can_see(member, other));
        let mut edges = Vec::from_iter(found.into_iter().map(|(other, why)| Edge {
            other: other.id,
            why,
        }));
        edges.sort();
        edges.dedup();
        edges
    }

    /// Each environment has its own, and so has each package file. The host's libraries come after `own` members.
    fn note_runtimes(&mut self, own: usize) {
        let mut groups: HashMap<_, Vec<_>> = HashMap::new();
        for member in self.members[..own]
            .iter()
            .filter(|member| member.kind != PackageKind::File)
        {
            groups
                .entry(member.site.clone().ok_or(member.id))
                .or_default()
                .push(member.id);
        }
        for ids in groups.into_values() {
            let found = runtimes::among(ids.iter().map(|id| &**self.member(*id)));
            ids.iter()
                .for_each(|id| self.members[id.0].runtimes = found.clone());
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
                let is_stated = |fact: &Fact| matches!(fact, Fact::OptionalFor(users) if users.iter().any(|name| name.matches(&user.canonical)));
                user.is_dispensable || member.facts().any(is_stated)
            };
            let is_required = !users.is_empty();
            let is_dispensable =
                is_required && member.framework.is_none() && users.iter().all(does_without);
            if is_dispensable && !member.is_dispensable {
                waiting.extend(self.needs(member).map(|(other, _)| other.id));
            }
            let member = &mut self.members[id.0];
            (member.is_required, member.is_dispensable) = (is_required, is_dispensable);
        }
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
        self.by_name
            .get(name)
            .into_iter()
            .flatten()
            .map(|id| self.member(*id))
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
        edges.iter().map(|edge| (self.member(edge.other), edge.why))
    }

    /// The reasons for which `user` needs `used`.
    pub fn why<'a>(
        &'a self,
        user: &Member,
        used: &'a Member,
    ) -> impl Iterator<Item = Why> + use<'a> {
        let edges = &self.edges[user.id.0][0];
        let from = &edges[edges.partition_point(|edge| edge.other < used.id)..];
        from.iter()
            .take_while(|edge| edge.other == used.id)
            .map(|edge| edge.why)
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

    /// Whether a program in `user`'s environment could get at `other`'s files.
    pub(crate) fn can_see(&self, user: &Member, other: &Member) -> bool {
        let is_image = |member| {
            self.input_of(member)
                .is_some_and(|input| input.kind == InputKind::Image)
        };
        let is_the_systems =
            |prefix: &str| matches!(prefix, "usr/" | "usr/local/" | "root/.local/");
        match (&user.site, &other.site) {
            (Some(own), Some(its)) if own.input == its.input => {
                own.prefix == its.prefix
                    || !other.is_installable()
                    || (is_the_systems(&own.prefix) && is_the_systems(&its.prefix))
            }
            _ => !(is_image(user) && is_image(other)),
        }
    }
}

/// Whether a requirement of `member` holds where that is installed. One may, if that is not known.
pub(crate) fn applies(required: &Requirement, member: &Member) -> bool {
    let meets = |marker: &String| {
        let binary = member.binaries.first();
        let is_linux = binary.map(|binary| binary.format == "elf");
        let conditions = Conditions {
            python: member.python.clone(),
            system: is_linux.map(|is_linux| if is_linux { "Linux" } else { "Windows" }),
            machine: binary
                .filter(|_| is_linux == Some(true))
                .map(|binary| binary.machine.clone()),
            ..Conditions::default()
        };
        conditions.meet(Some(marker)) != Ok(false)
    };
    required.marker.as_ref().is_none_or(meets)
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
