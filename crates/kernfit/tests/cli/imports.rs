//! Which file of a crate takes names from which, read from the text of its sources.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

type Module = Vec<String>;

#[derive(Default)]
struct Source {
    /// What it offers from elsewhere, by the name under which it does.
    offers: BTreeMap<String, Vec<String>>,
    /// The modules all of whose names it offers.
    offers_all_of: Vec<Vec<String>>,
    uses: Vec<Vec<String>>,
}

/// The paths of a `use` tree such as `a::{b, c::d}`.
fn paths(tree: &str) -> Vec<Vec<String>> {
    let (mut all, mut prefixes) = (Vec::new(), vec![String::new()]);
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let path =
            prefixes.last().unwrap().clone() + piece.trim_end_matches(['{', '}', ',']).trim();
        if piece.ends_with('{') {
            prefixes.push(path);
            continue;
        }
        if !path.is_empty() && !path.ends_with("::") {
            let path = path
                .split(" as ")
                .next()
                .unwrap()
                .trim_end_matches("::self");
            all.push(path.split("::").map(str::to_owned).collect());
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    all
}

fn parse(text: &str) -> Source {
    let text = text.split("#[cfg(test)]\nmod tests").next().unwrap();
    let mut lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with("//"));
    let mut source = Source::default();
    while let Some(line) = lines.next() {
        let statement = ["use ", "pub use ", "pub(crate) use ", "pub(super) use "]
            .iter()
            .find_map(|start| line.strip_prefix(start));
        let Some(mut tree) = statement.map(str::to_owned) else {
            let words = line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
            source
                .uses
                .extend(words.filter(|word| word.contains("::")).flat_map(paths));
            continue;
        };
        while !tree.ends_with(';') {
            tree += lines.next().unwrap();
        }
        for mut path in paths(tree.trim_end_matches(';')) {
            match path.last().unwrap().clone() {
                _ if line.starts_with("use ") => source.uses.push(path),
                name if name == "*" => source
                    .offers_all_of
                    .push(path.drain(..path.len() - 1).collect()),
                name => drop(source.offers.insert(name, path)),
            }
        }
    }
    // After `use crate::words`, `words::list` means `crate::words::list`.
    let through_an_import = |path: &Vec<String>| {
        let import = source
            .uses
            .iter()
            .find(|import| import.len() > 1 && import.last() == path.first())?;
        Some([&import[..], &path[1..]].concat())
    };
    let whole_paths: Vec<_> = source.uses.iter().filter_map(through_an_import).collect();
    source.uses.extend(whole_paths);
    source
}

fn read(folder: &Path, module: &Module, sources: &mut BTreeMap<Module, Source>) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let is_the_folders_own = ["lib", "mod"].contains(&&*name);
        let inner = [
            module.clone(),
            Vec::from_iter((!is_the_folders_own).then_some(name)),
        ]
        .concat();
        if path.is_dir() {
            read(&path, &inner, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(inner, parse(&fs::read_to_string(path).unwrap()));
        }
    }
}

/// The module that defines what `path` means in `from`. `None` for another crate's.
fn home(path: &[String], from: &Module, sources: &BTreeMap<Module, Source>) -> Option<Module> {
    let mut module = from.clone();
    for (position, name) in path.iter().enumerate() {
        let inner = [module.clone(), vec![name.clone()]].concat();
        match name.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if sources.contains_key(&inner) => module = inner,
            _ => {
                return match sources[&module].offers.get(name) {
                    Some(offered) if offered != path || module != *from => {
                        home(offered, &module, sources)
                    }
                    _ => (position > 0 && sources[&module].offers_all_of.is_empty())
                        .then_some(module),
                };
            }
        }
    }
    Some(module)
}

/// The imports in `folder` that are part of a circle, a line for each file.
pub fn circles(folder: &Path) -> BTreeSet<String> {
    let mut sources = BTreeMap::new();
    read(folder, &Vec::new(), &mut sources);
    let used_by = |(module, source): (&Module, &Source)| {
        let homes = source
            .uses
            .iter()
            .filter_map(|path| home(path, module, &sources));
        (
            module.clone(),
            BTreeSet::from_iter(homes.filter(|home| home != module)),
        )
    };
    let uses: BTreeMap<_, _> = sources.iter().map(used_by).collect();
    let reaches = |start: &Module, goal: &Module| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
        while let Some(module) = open.pop() {
            open.extend(uses[module].iter().filter(|next| seen.insert(*next)));
        }
        seen.contains(goal)
    };
    let name = |module: &Module| format!("/{}", module.join("/"));
    let in_a_circle = |(module, used): (&Module, &BTreeSet<Module>)| {
        let back: Vec<_> = used
            .iter()
            .filter(|other| reaches(other, module))
            .map(name)
            .collect();
        (!back.is_empty()).then(|| format!("{} uses {}", name(module), back.join(" ")))
    };
    uses.iter().filter_map(in_a_circle).collect()
}
