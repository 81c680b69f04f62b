//! Giving each member of a package, folder or image to its package, and keeping those of interest.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use kernfit_archive::split;
use kernfit_code::{Depth, FileCode, Links};
use kernfit_target::{Vendor, alternatives, libraries::LibraryFile};

use super::{
    builder::Builder, compiling, demand::Demand, metadata::Record, ownership, place::Place, traits,
};
use crate::{
    inventory::Inventory,
    kernels::Kernels,
    package::{Binary, File, Package, PackageKind, Site, canonical},
    search_paths::{self, Root},
    side_files,
    tree::{Container, Content, Members},
};

/// The tree that members lie in, which gives their search paths and links a meaning.
pub(super) struct Surroundings<'a> {
    members: &'a Members,
    root: Root,
    /// Every name of each library, by the address of its content.
    names: HashMap<*const Content, Vec<String>>,
}

impl<'a> Surroundings<'a> {
    pub fn new(members: &'a Members, root: Root) -> Self {
        let mut names: HashMap<_, Vec<_>> = HashMap::new();
        for (path, node) in members {
            let content = match &*node.content {
                Content::Symlink(_) => members
                    .get(&search_paths::resolve(members, path))
                    .map(|node| &node.content),
                _ => Some(&node.content),
            };
            if let Some(content) = content.filter(|content| matches!(***content, Content::Code(_)))
            {
                names
                    .entry(Arc::as_ptr(content))
                    .or_default()
                    .push(path.clone());
            }
        }
        Self {
            members,
            root,
            names,
        }
    }

    fn binary(&self, path: &str, content: &Content, code: &FileCode) -> Option<Binary> {
        let (host, links) = (code.host.as_ref()?, code.links.as_deref()?);
        let names = self
            .names
            .get(&std::ptr::from_ref(content))
            .into_iter()
            .flatten();
        let expand =
            |folders| search_paths::expand(folders, installed_path(path), &self.root, self.members);
        Some(Binary {
            path: path.to_owned(),
            aliases: names
                .filter(|name| *name != path)
                .cloned()
                .chain((installed_path(path) != path).then(|| installed_path(path).to_owned()))
                .collect(),
            format: host.format.clone(),
            machine: host.machine.clone(),
            links: Links {
                rpath: expand(&links.rpath),
                runpath: expand(&links.runpath),
                ..links.clone()
            },
        })
    }
}

/// An installer moves what a wheel has under `NAME.data/platlib` up beside its other files.
fn installed_path(path: &str) -> &str {
    let moved = [".data/platlib/", ".data/purelib/"]
        .iter()
        .find_map(|folder| path.split_once(folder));
    moved
        .filter(|(name, _)| !name.contains('/'))
        .map_or(path, |(_, rest)| rest)
}

impl Builder<'_> {
    /// Gives each member to its record's package, or else makes it a package of its own. `root` is
    /// `None` where the members are those of one package file.
    pub(super) fn distribute(
        &mut self,
        place: &Place,
        members: &Members,
        records: &[Record],
        root: Option<Root>,
    ) {
        let is_package_file = root.is_none();
        let surroundings = Surroundings::new(members, root.unwrap_or(Root::Elsewhere));
        let ownership::Ownership { owners, lost } =
            ownership::of(members, records, &surroundings.root);
        let conda = records
            .iter()
            .filter(|record| record.kind == PackageKind::Conda);
        let caches: BTreeSet<_> = conda
            .map(|record| format!("{}pkgs/", record.environment))
            .collect();
        let mut packages: Vec<_> = records.iter().map(package_of).collect();
        let mut owns_a_file = vec![false; records.len()];
        let mut strays: BTreeMap<String, Package> = BTreeMap::new();
        // Of a file's several names, one that a package owns is the one that counts.
        let (owned, unowned): (Vec<_>, Vec<_>) = members
            .iter()
            .partition(|(path, _)| owners.contains_key(path.as_str()));
        let mut seen = HashSet::new();
        for (path, node) in owned.into_iter().chain(unowned) {
            let owner = owners.get(path.as_str()).copied();
            owner
                .into_iter()
                .for_each(|owner| owns_a_file[owner] = true);
            if !seen.insert(Arc::as_ptr(&node.content))
                || (owner.is_none() && caches.iter().any(|cache| path.starts_with(cache)))
            {
                continue;
            }
            let place = place.child(path);
            match (owner, &*node.content) {
                (Some(owner), content) => {
                    self.add(&mut packages[owner], &place, content, &surroundings)
                }
                (None, Content::Tree(tree)) => self.inner_tree(&place, tree, node.size),
                (None, Content::Unopened(kind)) => self.unopened(&place, *kind),
                (None, content) => {
                    let (name, kind) = stray_package(path, content);
                    let stray = strays.entry(name.clone()).or_insert_with(|| Package {
                        name,
                        kind,
                        ..Package::default()
                    });
                    self.add(stray, &place, content, &surroundings);
                }
            }
        }

        let site = |prefix: &str| {
            (!is_package_file).then(|| Site {
                input: place.path.clone(),
                prefix: prefix.to_owned(),
            })
        };
        let demand = Demand::of(
            packages
                .iter()
                .zip(records.iter().map(|record| &record.requires)),
        );
        let mut runtimes = HashMap::new();
        for (index, ((mut package, record), overwritten)) in
            packages.into_iter().zip(records).zip(lost).enumerate()
        {
            demand.mark(&mut package, traits::is_vendors_library(record));
            package.cpu_only = !Vendor::ALL
                .iter()
                .any(|vendor| package.has_code_for(*vendor))
                && traits::is_cpu_build(record);
            package.overwritten = overwritten;
            package.site = site(&record.environment);
            package.artifact = is_package_file.then(|| place.relative.clone());
            let installed = runtimes.entry(&record.environment);
            package.runtimes = installed
                .or_insert_with(|| traits::runtimes(&record.environment, records, members))
                .clone();
            let was_named =
                is_package_file && place.member.is_none() && record.kind != PackageKind::File;
            if owns_a_file[index] || was_named || package.cpu_only {
                self.keep(package, &record.paths, was_named);
            }
        }
        for mut package in strays.into_values() {
            if let ([file], PackageKind::File) = (&package.files[..], package.kind) {
                package.name = file.relative.clone();
            }
            self.keep(
                Package {
                    site: site(""),
                    ..package
                },
                &[],
                false,
            );
        }
        let owner_name = |path: &str| owners.get(path).map(|owner| records[*owner].name.clone());
        self.inventory.side_files.extend(side_files::find(
            members.keys().map(String::as_str),
            owner_name,
        ));
    }

    /// Keeps a package with GPU code, and beside those the ones that GPU code links or works with.
    pub(super) fn keep(&mut self, mut package: Package, paths: &[String], was_named: bool) {
        package.compiles = compiling::ways(&package, paths);
        forget_inner_imports(&mut package.binaries);
        shelve(&mut self.inventory, package, was_named);
    }

    pub(super) fn add(
        &mut self,
        package: &mut Package,
        place: &Place,
        content: &Content,
        surroundings: &Surroundings<'_>,
    ) {
        match content {
            Content::Code(code) => {
                package
                    .binaries
                    .extend(surroundings.binary(&place.relative, content, code));
                self.add_code(package, place, code);
            }
            Content::Unreadable(cause) => self.problem(place, cause.clone()),
            Content::Tree(archive) if archive.container == Container::Ar => {
                archive
                    .damage
                    .iter()
                    .for_each(|cause| self.problem(place, cause.clone()));
                for (name, node) in &archive.members {
                    let place = Place {
                        relative: format!("{}/{name}", place.relative),
                        ..place.child(name)
                    };
                    self.add(package, &place, &node.content, surroundings);
                }
            }
            _ => {}
        }
    }

    fn add_code(&mut self, package: &mut Package, place: &Place, code: &FileCode) {
        code.damage
            .iter()
            .for_each(|cause| self.problem(place, cause.clone()));
        package
            .compilers
            .extend(traits::compiler(&place.relative, code));
        let mut needed = code.links.iter().flat_map(|links| &links.needed);
        package.uses_torch |=
            needed.any(|name| LibraryFile::parse(name).is_some_and(|file| file.stem == "c10"));
        if !code.units.is_empty() || code.kpack.is_some() {
            package.files.push(self.file(place, code));
        }
    }

    pub(super) fn file(&self, place: &Place, code: &FileCode) -> File {
        let code = FileCode {
            links: None,
            ..code.clone()
        };
        let mut file = File::new(
            place.path.clone(),
            place.member.clone(),
            place.relative.clone(),
            code,
        );
        file.kernels =
            (self.options.depth == Depth::Kernels).then(|| Kernels::of(&file.code.units));
        file
    }
}

/// Adds `package` to the packages or the neighbours of `inventory`, if it is either.
pub(super) fn shelve(inventory: &mut Inventory, package: Package, was_named: bool) {
    let is_gpu_library = |name: &String| LibraryFile::parse(name).is_some();
    let touches_gpu_libraries = |binary: &Binary| {
        is_gpu_library(&binary.path) || binary.links.needed.iter().any(is_gpu_library)
    };
    if was_named || !package.files.is_empty() || !package.compilers.is_empty() || package.cpu_only {
        inventory.packages.push(package);
    } else if package.binaries.iter().any(touches_gpu_libraries)
        || !package.compiles.is_empty()
        || !package.overwritten.is_empty()
        || !package.statements().is_empty()
    {
        inventory.neighbours.push(package);
    }
}

/// What one of a package's files takes from another cannot be missing, and is most of what they import.
fn forget_inner_imports(binaries: &mut [Binary]) {
    let mut all_imports: Vec<_> = binaries
        .iter_mut()
        .map(|binary| std::mem::take(&mut binary.links.imports))
        .collect();
    for (binary, imports) in binaries.iter().zip(&mut all_imports) {
        let is_linked = |other: &&Binary| {
            let name = other
                .links
                .soname
                .as_deref()
                .unwrap_or(split(&other.path).1);
            binary
                .links
                .needed
                .iter()
                .any(|needed| needed.eq_ignore_ascii_case(name))
        };
        let linked: Vec<_> = binaries.iter().filter(is_linked).collect();
        for group in imports.iter_mut() {
            let version = group.version.as_deref();
            group.symbols.retain(|symbol| {
                !linked
                    .iter()
                    .any(|other| other.links.defines(symbol, version))
            });
        }
        imports.retain(|group| !group.symbols.is_empty());
    }
    for (binary, imports) in binaries.iter_mut().zip(all_imports) {
        binary.links.imports = imports;
        // Nothing links a Python module, so what it exports is of no use.
        if binary.links.is_python_module
            && binary
                .links
                .soname
                .as_deref()
                .is_none_or(|name| !name.starts_with("lib"))
        {
            binary
                .links
                .exports
                .iter_mut()
                .for_each(|exports| exports.keep_only(&HashSet::new()));
        }
    }
}

fn package_of(record: &Record) -> Package {
    let mut package = Package {
        name: record.name.clone(),
        version: record.version.clone(),
        kind: record.kind,
        licence: record.licence.clone(),
        requirements: record.requirements.clone(),
        ..Package::default()
    };
    let mut related = record
        .requires
        .iter()
        .cloned()
        .chain([canonical(&record.name)]);
    package.uses_torch = related.any(|name| traits::is_torch(&name));
    package
}

/// A file outside every package is its own, but alternatives and side files belong together.
fn stray_package(path: &str, content: &Content) -> (String, PackageKind) {
    let is_kpack = matches!(content, Content::Code(code) if !code.kpack_keys.is_empty());
    match side_files::folder_of(path).or(is_kpack.then(|| split(path).0)) {
        Some(folder) => (format!("{folder}/"), PackageKind::SideFiles),
        None => (
            alternatives::tag(path).map_or_else(|| path.to_owned(), |tag| tag.family),
            PackageKind::File,
        ),
    }
}
