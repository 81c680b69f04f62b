//! Giving each member of a package, folder or image to its package.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use kernfit_archive::split;
use kernfit_code::Depth;
use kernfit_model::{Binary, File, FileCode, Links, Package, PackageKind, Site, is_system_library};
use kernfit_target::alternatives;

use super::{
    builder::Builder,
    metadata::{Record, is_library},
    ownership,
    place::Place,
    releases,
};
use crate::{
    kernels, python_code,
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
        let installed = installed_paths(path);
        let place = installed.first().unwrap_or(&path);
        let expand = |folders| search_paths::expand(folders, place, &self.root, self.members);
        let aliases = names.map(String::as_str).chain(installed.iter().copied());
        Some(Binary {
            path: path.to_owned(),
            aliases: aliases
                .filter(|name| *name != path)
                .map(str::to_owned)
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

/// Where an installer puts what a wheel has under `NAME.data`. A wheel's paths begin at site-packages,
/// so a search path that climbs from there to the environment's `lib` comes out as the root or as
/// `lib`. A library there goes by both.
fn installed_paths(path: &str) -> Vec<&str> {
    let moved = path
        .split_once(".data/")
        .filter(|(name, _)| !name.contains('/'));
    match moved.and_then(|(_, rest)| rest.split_once('/')) {
        Some(("platlib" | "purelib", path)) => vec![path],
        Some(("data", path)) => [path]
            .into_iter()
            .chain(path.strip_prefix("lib/"))
            .collect(),
        _ => Vec::new(),
    }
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
            .filter(|record| record.package.kind == PackageKind::Conda);
        let caches: BTreeSet<_> = conda
            .map(|record| format!("{}pkgs/", record.environment))
            .collect();
        let mut packages: Vec<_> = records
            .iter()
            .map(|record| record.package.clone())
            .collect();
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
        let owned = packages.into_iter().zip(owns_a_file).zip(lost);
        for (((mut package, owns_a_file), overwritten), record) in owned.zip(records) {
            let paths = &record.paths;
            let own: HashSet<_> = package.binaries.iter().flat_map(Binary::paths).collect();
            let others = paths.iter().filter(|path| {
                (is_library(path) || path.ends_with(".dylib")) && !own.contains(path.as_str())
            });
            let others: BTreeSet<_> = others.map(|path| split(path).1.to_owned()).collect();
            package.other_libraries = others.into_iter().collect();
            package.has_cuda_sources = paths.iter().any(|path| path.ends_with(".cu"));
            package.stated_runtimes = releases::stated_runtimes(paths, members);
            let is_a_wheel = package.kind == PackageKind::Python;
            package.python_code = python_code::of(paths, members, is_a_wheel);
            package.overwritten = overwritten;
            package.site = site(&record.environment);
            package.artifact = is_package_file.then(|| place.relative.clone());
            let was_named =
                is_package_file && place.member.is_none() && package.kind != PackageKind::File;
            // conda's Python packages have a second record, which lists the files of the first.
            if owns_a_file || was_named || paths.is_empty() {
                self.keep(package, was_named);
            }
        }
        for mut package in strays.into_values() {
            if let ([file], PackageKind::File) = (&package.files[..], package.kind) {
                package.name = file.relative.clone();
            }
            if !package.binaries.is_empty() || package.is_about_gpus() {
                package.site = site("");
                self.keep(package, false);
            }
        }
        let owner_name = |path: &str| {
            owners
                .get(path)
                .map(|owner| records[*owner].package.name.clone())
        };
        self.inventory.side_files.extend(side_files::find(
            members.keys().map(String::as_str),
            owner_name,
        ));
    }

    /// The names of the symbols that files take are most of an inventory, so they are kept only for
    /// the packages that have to do with GPUs, and for wheels that link another package, which may.
    pub(super) fn keep(&mut self, mut package: Package, was_named: bool) {
        let is_foreign = |name: &String| {
            !is_system_library(name) && !package.binaries.iter().any(|own| own.is_called(name))
        };
        let links_another = package.kind == PackageKind::Python
            && package
                .links()
                .flat_map(|links| &links.needed)
                .any(is_foreign);
        if !package.is_about_gpus() && !links_another {
            package
                .binaries
                .iter_mut()
                .for_each(|binary| binary.links.imports.clear());
        }
        forget_inner_imports(&mut package.binaries);
        self.inventory.add(package, was_named);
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
            .extend(releases::compiler(&place.relative, code));
        if !code.units.is_empty() || code.kpack.is_some() {
            package.files.push(self.file(place, code));
        }
    }

    pub(super) fn file(&self, place: &Place, code: &FileCode) -> File {
        let has_kernels = self.options.depth == Depth::Kernels;
        // Each unit of a kpack archive has a key of its own.
        let is_by_unit = has_kernels || !code.kpack_keys.is_empty();
        let units = if is_by_unit {
            code.units.clone()
        } else {
            code.grouped_units()
        };
        File {
            path: place.path.clone(),
            member: place.member.clone(),
            relative: place.relative.clone(),
            kernels: has_kernels.then(|| kernels::of(&units)),
            code: FileCode {
                units,
                links: None,
                host: code.host.clone(),
                kpack: code.kpack.clone(),
                kpack_keys: code.kpack_keys.clone(),
                damage: None,
                ..*code
            },
        }
    }
}

/// What one of a package's files takes from another cannot be missing, and is most of what they import.
fn forget_inner_imports(binaries: &mut [Binary]) {
    let mut all_imports: Vec<_> = binaries
        .iter_mut()
        .map(|binary| std::mem::take(&mut binary.links.imports))
        .collect();
    for (binary, imports) in binaries.iter().zip(&mut all_imports) {
        let needed = || binary.links.needed.iter().filter(|_| !imports.is_empty());
        let is_linked = |other: &&Binary| needed().any(|name| other.is_called(name));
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
