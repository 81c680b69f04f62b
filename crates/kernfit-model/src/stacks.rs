//! Putting inputs together as stacks, so that none vouches for another.

use std::collections::BTreeSet;

use crate::{
    host::Host,
    inventory::{Input, InputKind, Inventory},
    kpack,
    package::{Package, PackageKind, Site},
    requirement::canonical,
};

/// All that has to fit together for one program to run.
#[derive(Clone, Debug)]
pub struct Stack {
    /// The input that it is, or the inputs.
    pub name: String,
    /// What it holds.
    pub inventory: Inventory,
    /// The machine that it is on, where that is known.
    pub host: Option<Host>,
}

impl Stack {
    /// Its name, or those of all the images that it stands for.
    pub fn names(&self) -> &[String] {
        match self.inventory.inputs.first() {
            Some(input) if !input.images.is_empty() => &input.images,
            _ => std::slice::from_ref(&self.name),
        }
    }

    /// Takes `parts` as one stack, whatever they are.
    pub fn of(parts: Vec<Inventory>) -> Self {
        let inventory = combine(parts);
        let paths = inventory.inputs.iter().map(|input| &*input.path);
        Self {
            name: Vec::from_iter(paths).join(" + "),
            inventory,
            host: None,
        }
    }
}

/// Makes one inventory of several. What a reader gives is ready to be judged only after this.
pub fn combine(parts: Vec<Inventory>) -> Inventory {
    let mut inventory = Inventory::default();
    parts.into_iter().for_each(|part| inventory.absorb(part));
    inventory.tell_namesakes_apart();
    kpack::link(&mut inventory);
    inventory
}

/// Takes `wheels` as installed together for `python` in one environment, which goes by `name`.
pub fn as_environment(name: &str, python: Option<&str>, wheels: Vec<Inventory>) -> Inventory {
    let mut whole = combine(wheels);
    whole.inputs = vec![Input {
        path: name.to_owned(),
        kind: InputKind::Environment,
        is_resolved: true,
        bytes: whole.inputs.iter().map(|wheel| wheel.bytes).sum(),
        ..Input::default()
    }];
    let mut packages = std::mem::take(&mut whole.packages);
    packages.append(&mut whole.neighbours);
    packages.sort_by_cached_key(|package| canonical(&package.name));
    for mut package in packages {
        let (input, prefix) = (name.to_owned(), String::new());
        (package.site, package.artifact) = (Some(Site { input, prefix }), None);
        package.python = python.map(str::to_owned);
        whole.add(package, false);
    }
    whole
}

fn stands_alone(input: &Input) -> bool {
    matches!(input.kind, InputKind::Image | InputKind::Environment) && !input.is_requested
}

/// Each image, environment and lock file among `parts`, and the rest together, in their order.
pub fn stacks(parts: Vec<Inventory>) -> Vec<Stack> {
    let (mut stacks, mut loose, mut place) = (Vec::new(), Vec::new(), None);
    for part in parts.into_iter().flat_map(by_input) {
        if part.inputs.iter().any(stands_alone) {
            stacks.extend(by_environment(Stack::of(vec![part])));
        } else {
            place.get_or_insert(stacks.len());
            loose.push(part);
        }
    }
    if let Some(place) = place {
        stacks.insert(place, Stack::of(loose));
    }
    stacks
}

/// What `whole` has of the packages that `is_kept`.
fn only(whole: &Inventory, is_kept: impl Fn(&Package) -> bool) -> Inventory {
    let kept = |all: &[Package]| all.iter().filter(|one| is_kept(one)).cloned().collect();
    let mut part = Inventory {
        inputs: whole.inputs.clone(),
        packages: kept(&whole.packages),
        neighbours: kept(&whole.neighbours),
        side_files: Vec::new(),
        problems: whole.problems.clone(),
    };
    let side_files = whole.side_files.iter().filter(|files| {
        let brings_them = |package: &Package| files.is_of(package);
        part.all_packages().any(brings_them) || !whole.all_packages().any(brings_them)
    });
    part.side_files = side_files.cloned().collect();
    part
}

/// A saved inventory may be that of several inputs, and a folder may hold images.
fn by_input(whole: Inventory) -> Vec<Inventory> {
    let alone = whole.inputs.iter().filter(|input| stands_alone(input));
    let alone: BTreeSet<_> = alone.map(|input| input.path.clone()).collect();
    if whole.inputs.len() < 2 || alone.is_empty() {
        return vec![whole];
    }
    let owner = |path: &str| {
        let above = std::path::Path::new(path).ancestors();
        above.into_iter().find_map(|path| alone.get(path.to_str()?))
    };
    let owner_of = |package: &Package| owner(&package.site.as_ref()?.input);
    let part = |own: Option<&String>| {
        let mut part = only(&whole, |package| owner_of(package) == own);
        part.inputs.retain(|input| alone.get(&input.path) == own);
        part.problems.retain(|problem| owner(&problem.path) == own);
        part
    };
    let rest = Some(part(None)).filter(|rest| {
        let is_a_mere_folder = rest
            .inputs
            .iter()
            .all(|input| input.kind == InputKind::Folder);
        !is_a_mere_folder || !rest.packages.is_empty() || !rest.problems.is_empty()
    });
    alone.iter().map(Some).map(part).chain(rest).collect()
}

/// A folder may hold several environments. They share what belongs to none of them.
fn by_environment(stack: Stack) -> Vec<Stack> {
    fn environment_of(package: &Package) -> Option<&str> {
        let prefix = &package.site.as_ref()?.prefix;
        let is_installed = matches!(package.kind, PackageKind::Python | PackageKind::Conda);
        let is_the_systems = prefix.starts_with("usr/") || prefix.ends_with(".local/");
        (is_installed && !is_the_systems && !prefix.is_empty()).then_some(prefix)
    }
    let whole = &stack.inventory;
    let prefixes: BTreeSet<_> = whole.packages.iter().filter_map(environment_of).collect();
    if prefixes.len() < 2 || whole.inputs[0].kind == InputKind::Image {
        return vec![stack];
    }
    let part = |prefix: &str| Stack {
        name: format!(
            "{}/{}",
            stack.name.trim_end_matches('/'),
            prefix.trim_end_matches('/')
        ),
        inventory: combine(vec![only(whole, |package| {
            environment_of(package).is_none_or(|own| own == prefix)
        })]),
        host: None,
    };
    prefixes.into_iter().map(part).collect()
}
