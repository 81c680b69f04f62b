//! Saying whose each file is.

mod builder;
mod distribution;
mod leftovers;
pub(crate) mod metadata;
mod missing;
mod ownership;
mod place;
mod releases;

use std::{collections::BTreeSet, path::Path};

use builder::Builder;
use distribution::Surroundings;
use kernfit_archive::split;
use kernfit_model::{
    Input, InputKind, Inventory, Package, PackageKind, Preload, Problem, WheelName, saved,
};
use kernfit_target::statements::Tool;
use metadata::Record;
use place::Place;

use crate::{
    layers::{self, Flattened},
    options::Options,
    search_paths::{self, Root},
    tree::{Container, Content, Members, Node, Tree, Unread, text_at},
};

/// The place, the builder and the `Input` that the reading of a whole input begins with.
fn begin<'a>(path: &str, bytes: u64, options: &'a Options) -> (Place, Builder<'a>, Input) {
    let relative = Path::new(path)
        .file_name()
        .map_or(path.into(), |name| name.to_string_lossy())
        .into_owned();
    let place = Place {
        path: path.to_owned(),
        member: None,
        relative,
        is_folder: false,
    };
    let builder = Builder {
        inventory: Inventory::default(),
        options,
    };
    let input = Input {
        path: path.to_owned(),
        bytes,
        ..Input::default()
    };
    (place, builder, input)
}

/// An image whose layers came one by one, and not in a layout.
pub(crate) fn attribute_image(
    path: &str,
    bytes: u64,
    image: Flattened,
    options: &Options,
) -> Inventory {
    let (place, mut builder, mut input) = begin(path, bytes, options);
    builder.image(&place, image, &mut input);
    builder.inventory.inputs.push(input);
    builder.inventory
}

pub(crate) fn attribute(path: &str, node: Node, options: &Options) -> Inventory {
    let (place, mut builder, mut input) = begin(path, node.size, options);
    match &*node.content {
        Content::Text(json) => match saved::load(json) {
            Ok(inventory) => return inventory,
            Err(cause) => builder.problem(&place, cause),
        },
        Content::Tree(tree) => builder.tree(&place, tree, &mut input),
        Content::Code(_) => builder.lone_file(&place, &node.content),
        Content::Unreadable(cause) => builder.problem(&place, cause.clone()),
        Content::Unopened(kind) => builder.unopened(&place, *kind),
        _ if node.size == 0 => builder.problem(&place, "the file is empty".to_owned()),
        _ => builder.problem(&place, "it is not a library, program, object file, file of GPU code, package or container image that kernfit reads".to_owned()),
    }
    let inner = builder.inventory.inputs.iter().map(|inner| inner.bytes);
    input.bytes = input.bytes.saturating_sub(inner.sum());
    builder.inventory.inputs.insert(0, input);
    builder.inventory
}

/// A library of this machine, which goes by its absolute path.
pub(crate) fn attribute_outside_file(path: &str, node: &Node, options: &Options) -> Inventory {
    let place = Place {
        path: path.to_owned(),
        member: None,
        relative: path.to_owned(),
        is_folder: false,
    };
    let mut builder = Builder {
        inventory: Inventory::default(),
        options,
    };
    builder.lone_file(&place, &node.content);
    builder.inventory
}

fn preloads_among(members: &Members) -> Vec<Preload> {
    let lists = members.keys().filter(|path| split(path).1 == Preload::LIST);
    lists
        .flat_map(|path| Preload::listed(path, text_at(members, path).unwrap_or_default()))
        .collect()
}

fn tools_among(members: &Members) -> BTreeSet<Tool> {
    let tool = |path: &String| {
        let (folder, name) = split(path);
        Tool::called(name).filter(|tool| match tool {
            // Other projects have headers of that name too.
            Tool::PythonHeader => {
                split(folder).1.starts_with("python3") || split(folder).1 == "include"
            }
            _ => true,
        })
    };
    members.keys().filter_map(tool).collect()
}

impl Builder<'_> {
    /// A file that was named is listed even if it has no GPU code.
    fn lone_file(&mut self, place: &Place, content: &Content) {
        let mut package = Package {
            name: place.relative.clone(),
            ..Package::default()
        };
        self.add(
            &mut package,
            place,
            content,
            &Surroundings::new(&Members::new(), Root::Elsewhere),
        );
        if let (Content::Code(code), []) = (content, &package.files[..]) {
            package.files.push(self.file(place, code));
        }
        self.keep(package, true);
    }

    fn tree(&mut self, place: &Place, tree: &Tree, input: &mut Input) {
        let place = &Place {
            is_folder: tree.container == Container::Folder,
            ..place.clone()
        };
        if let Some(cause) = &tree.damage {
            self.problem(place, cause.clone());
        }
        match layers::flatten(tree, self.options.platform.as_deref()) {
            Err(error) => self.problem(place, error.to_string()),
            Ok(Some(image)) => self.image(place, image, input),
            Ok(None) => {
                input.kind = match self.as_one_package(place, tree) {
                    Some((record, members)) => {
                        let record = Record {
                            paths: members.keys().cloned().collect(),
                            ..record
                        };
                        self.distribute(place, &members, &[record], None);
                        InputKind::Package
                    }
                    None if self.installed(place, &tree.members, place.root(), &|_| false) => {
                        input.tools = Some(tools_among(&tree.members));
                        input.preloads = preloads_among(&tree.members);
                        InputKind::Environment
                    }
                    None if place.is_folder => InputKind::Folder,
                    None => InputKind::Archive,
                }
            }
        }
    }

    /// An image or a packed environment that lies in a folder is an input of its own.
    fn inner_tree(&mut self, place: &Place, tree: &Tree, bytes: u64) {
        let mut input = Input {
            path: place.path.clone(),
            bytes,
            ..Input::default()
        };
        self.tree(place, tree, &mut input);
        if place.member.is_none() && matches!(input.kind, InputKind::Image | InputKind::Environment)
        {
            self.inventory.inputs.push(input);
        }
    }

    fn image(&mut self, place: &Place, image: Flattened, input: &mut Input) {
        for Unread { path: layer, cause } in image.problems {
            self.problem(&place.child(&layer), cause);
        }
        let place = Place {
            is_folder: false,
            ..place.clone()
        };
        self.installed(&place, &image.members, Root::Image, &|path| {
            image.hidden.contains(path)
        });
        let (library_path, system_folders) =
            search_paths::of_image(&image.members, &image.variables);
        *input = Input {
            kind: InputKind::Image,
            platform: Some(image.platform),
            other_platforms: image.other_platforms,
            waste: image.waste,
            variables: image.variables,
            compat_folder: Some(search_paths::resolve(
                &image.members,
                "usr/local/cuda/compat",
            )),
            library_path,
            system_folders,
            tools: Some(tools_among(&image.members)),
            preloads: preloads_among(&image.members),
            ..input.clone()
        };
    }

    /// The record and files of a wheel, a conda or Debian package, or a static archive.
    fn as_one_package(&mut self, place: &Place, tree: &Tree) -> Option<(Record, Members)> {
        let file_name = split(&place.relative).1;
        let has = |prefix: &str| {
            tree.members
                .keys()
                .any(|path| path.starts_with(prefix) && metadata::is_part_of_package(path))
        };
        let is_deb = tree.container == Container::Ar && tree.members.contains_key("debian-binary");
        let is_conda = tree.container == Container::Zip && has("pkg-");
        if is_deb && !has("data.tar") && tree.damage.is_none() {
            self.problem(
                place,
                "the Debian package is truncated: it has no data.tar".to_owned(),
            );
        }
        let members = if is_deb || is_conda {
            self.unwrap_parts(place, tree)
        } else {
            tree.members.clone()
        };
        let tops = members
            .keys()
            .filter_map(|path| path.split_once('/'))
            .map(|(top, _)| top);
        let dist_infos: BTreeSet<_> = tops.filter(|top| top.ends_with(".dist-info")).collect();
        let unnamed = |kind| {
            Record::of(Package {
                kind,
                name: file_name.to_owned(),
                ..Package::default()
            })
        };
        let mut record = match (
            tree.container,
            text_at(&members, "info/index.json"),
            dist_infos.first(),
        ) {
            (Container::Ar, ..) if is_deb => text_at(&members, "control")
                .map_or_else(|| unnamed(PackageKind::Debian), metadata::debian),
            (Container::Ar, ..) => unnamed(PackageKind::File),
            (_, Some(json), _) => metadata::conda(json, "").ok()?,
            _ if is_conda => unnamed(PackageKind::Conda),
            (Container::Zip, _, Some(dist_info)) if dist_infos.len() == 1 => {
                metadata::python(&members, dist_info)
            }
            (Container::Zip, ..) if file_name.to_lowercase().ends_with(".whl") => {
                metadata::python_by_name(file_name)
            }
            _ => return None,
        };
        record.package.python = WheelName::parse(file_name).and_then(|wheel| wheel.python());
        Some((record, members))
    }

    fn unwrap_parts(&mut self, place: &Place, tree: &Tree) -> Members {
        let mut members = Members::new();
        for (name, node) in tree
            .members
            .iter()
            .filter(|(name, _)| metadata::is_part_of_package(name))
        {
            let cause = match &*node.content {
                Content::Tree(part) => {
                    members.extend(part.members.clone());
                    part.damage.clone()
                }
                Content::Unreadable(cause) => Some(cause.clone()),
                Content::EmptyTar(_) => None,
                _ => Some(
                    "it is not a tar archive, plain or compressed with gzip, bzip2, xz or zstd"
                        .to_owned(),
                ),
            };
            cause
                .into_iter()
                .for_each(|cause| self.problem(&place.child(name), cause));
        }
        members
    }

    /// Says whether any package is installed among `members`. `was_removed` tells the files that
    /// are gone on purpose.
    fn installed(
        &mut self,
        place: &Place,
        members: &Members,
        root: Root,
        was_removed: &dyn Fn(&str) -> bool,
    ) -> bool {
        let members = &*leftovers::remove(members, &root);
        let (records, unreadable) = metadata::installed(members);
        for Unread { path, cause } in unreadable {
            self.problem(&place.child(&path), cause);
        }
        for record in &records {
            if let Some(Unread { path, cause }) = missing::library(record, members, was_removed) {
                let Place { path, member, .. } = place.child(&path);
                let fix = Some(format!(
                    "Uninstall {}, and install the same release again.",
                    record.package.name
                ));
                self.inventory.problems.push(Problem {
                    path,
                    member,
                    cause,
                    fix,
                });
            }
        }
        self.distribute(place, members, &records, Some(root));
        !records.is_empty()
    }
}
