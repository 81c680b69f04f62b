//! All objects of one configuration as one graph, and what its roots reach.

use std::{hash::BuildHasher, path::Path, sync::Arc};

use foldhash::{HashMap, HashSet, quality::FixedState};
use itertools::Itertools;
use kernfit_code::names::demangle;
use rayon::prelude::*;
use wildmatch::WildMatch;

use super::{
    error::ReadError,
    folder::{self, Content, Linked, Place},
    naming,
    object::{self, Binding, Link, Object, Shape},
    options::{Exports, Options},
};

/// Objects are read in parallel, this many at a time, while those before them go into the graph.
const BATCH: usize = 128;
/// The node that refers to every root.
const ROOT: u32 = 0;

pub(super) struct Definition {
    pub name: Arc<str>,
    pub node: u32,
    /// A position in [`Build::members`].
    pub member: usize,
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    from: u32,
    to: u32,
}

pub(super) struct Member {
    pub place: Place,
    pub source: String,
    pub looks_unoptimised: bool,
}

/// A node is an atom, or a global name, which refers to every atom that defines it.
#[derive(Default)]
pub(super) struct Build {
    pub name: String,
    pub members: Vec<Member>,
    /// Of a COMDAT symbol, only the first.
    pub definitions: Vec<Definition>,
    pub problems: Vec<(String, ReadError)>,
    pub opaque: Vec<(String, &'static str)>,
    pub linked: Vec<String>,
    /// The functions that are roots only because nothing says that they are not exported.
    pub assumed_exports: usize,
    /// Whether each `--keep` pattern names anything.
    pub kept: Vec<bool>,
    pub is_live: Vec<bool>,
    /// Whether anything refers to a node, live or not.
    pub is_referenced: Vec<bool>,
    nodes: u32,
    edges: Vec<Edge>,
    globals: HashMap<Arc<str>, Global>,
    /// An archive holds copies of the objects beside it.
    seen: HashSet<u64>,
    stripped: Vec<Linked>,
}

#[derive(Clone, Copy, Default)]
struct Global {
    node: u32,
    is_defined: bool,
    is_dynamic: bool,
    is_linked: bool,
}

impl Build {
    fn new(name: String) -> Self {
        Self {
            name,
            nodes: ROOT + 1,
            ..Self::default()
        }
    }

    pub fn read(root: &Path, options: &Options) -> Self {
        let mut build = Self::new(root.display().to_string());
        let listed: Vec<_> = folder::files(root)
            .into_par_iter()
            .map(|path| path.and_then(|path| folder::places(&path).map_err(|cause| (path, cause))))
            .collect();
        let mut places = Vec::new();
        for file in listed {
            match file {
                Ok(found) => places.extend(found),
                Err((path, cause)) => build.problems.push((path.display().to_string(), cause)),
            }
        }
        // Loose objects first, so that reports name them and not their copies.
        places.sort_by_key(|place| place.member.is_some());
        let (mut batches, mut read) = (places.chunks(BATCH), Vec::new());
        loop {
            let batch = batches.next().unwrap_or_default();
            let contents = batch.par_iter().map(|place| (place, folder::read(place)));
            ((), read) = rayon::join(|| build.add_all(read), || contents.collect());
            if read.is_empty() {
                break;
            }
        }
        if build.members.is_empty() && build.opaque.is_empty() && build.problems.is_empty() {
            build.problems = vec![(build.name.clone(), ReadError::NoObjects)];
        }
        build.finish(options);
        build
    }

    pub fn of_bytes(bytes: &[u8], options: &Options) -> Result<Self, ReadError> {
        let mut build = Self::new(String::new());
        build.add(&Place::file(Path::new("")), folder::content(bytes)?);
        build.finish(options);
        Ok(build)
    }

    fn global(&mut self, name: &str) -> &mut Global {
        if !self.globals.contains_key(name) {
            let global = self.globals.entry(name.into()).or_default();
            global.node = self.nodes;
            self.nodes += 1;
        }
        self.globals.get_mut(name).expect("it was just added")
    }

    fn link(&mut self, from: u32, to: u32) {
        self.edges.push(Edge { from, to });
    }

    fn add_all(&mut self, contents: Vec<(&Place, Result<Content, ReadError>)>) {
        for (place, content) in contents {
            match content {
                Ok(content) => self.add(place, content),
                Err(cause) => self.problems.push((place.name(), cause)),
            }
        }
    }

    fn add(&mut self, place: &Place, content: Content) {
        match content {
            Content::Object(object) => self.add_object(place, object),
            Content::Linked(linked) => {
                self.linked.push(place.name());
                for name in &linked.dynamic {
                    self.global(name).is_dynamic = true;
                }
                for name in &linked.functions {
                    self.global(name).is_linked = true;
                }
                if linked.functions.is_empty() {
                    self.stripped.push(linked);
                }
            }
            Content::Opaque(why) => self.opaque.push((place.name(), why)),
            Content::Other => {}
        }
    }

    fn add_object(&mut self, place: &Place, object: Object) {
        if !self.seen.insert(FixedState::default().hash_one(&object)) {
            return;
        }
        let first = self.nodes;
        self.nodes += object.atoms;
        self.link(ROOT, first + object::ROOT);
        let node_of = |name| self.global(name).node;
        let names = object
            .names
            .iter()
            .map(Box::as_ref)
            .map(node_of)
            .collect_vec();
        for (from, to) in object.links {
            match to {
                Link::Atom(atom) => self.link(first + from, first + atom),
                Link::Name(position) => self.link(first + from, names[position as usize]),
            }
        }
        for defined in object.defined {
            let node = first + defined.atom;
            if defined.shape.binding != Binding::Local {
                let global = self.global(&defined.name);
                let (name, is_repeat) = (global.node, global.is_defined);
                global.is_defined = true;
                self.link(name, node);
                if is_repeat && defined.shape.binding == Binding::Comdat {
                    continue;
                }
            }
            let shared = self.globals.get_key_value(&*defined.name);
            self.definitions.push(Definition {
                name: shared.map_or_else(|| defined.name.into(), |(name, _)| Arc::clone(name)),
                node,
                member: self.members.len(),
                shape: defined.shape,
            });
        }
        self.members.push(Member {
            place: place.clone(),
            source: object.source,
            looks_unoptimised: object.looks_unoptimised,
        });
    }

    /// Whether each object is part of a linked file, which then shows what it exports.
    fn linked_members(&self) -> Vec<bool> {
        let has_main = self.globals.get("main").is_some_and(|main| main.is_defined);
        let is_strong = |definition: &&Definition| definition.shape.binding == Binding::Strong;
        let strong = || self.definitions.iter().filter(is_strong);
        let own: HashSet<_> = strong().map(|definition| &*definition.name).collect();
        // A stripped file does not say which objects it has, only whether it is made of these.
        let is_made_here = |file: &Linked| {
            (file.is_program && has_main) || file.dynamic.iter().any(|name| own.contains(&**name))
        };
        let mut linked = vec![self.stripped.iter().any(is_made_here); self.members.len()];
        for definition in strong().filter(|definition| self.globals[&definition.name].is_linked) {
            linked[definition.member] = true;
        }
        linked
    }

    fn add_roots(&mut self, options: &Options) {
        let linked = self.linked_members();
        let as_root = |definition: &Definition| {
            let (name, shape) = (&*definition.name, definition.shape);
            let is_global = shape.binding != Binding::Local;
            let global = self.globals.get(name).filter(|_| is_global);
            let is_certain = global.is_some_and(|global| {
                is_entry(name) || (global.is_dynamic && options.exports != Exports::None)
            });
            let may_be_exported = shape.is_visible
                && match options.exports {
                    Exports::Auto => !linked[definition.member] || !options.scripts.is_empty(),
                    Exports::Visible => true,
                    Exports::None => false,
                };
            let is_scripted =
                may_be_exported && options.scripts.iter().any(|script| script.exports(name));
            let is_assumed = may_be_exported && options.scripts.is_empty() && !is_certain;
            let keeps = keeping(name, options);
            let is_root = is_certain || is_scripted || is_assumed || !keeps.is_empty();
            let counts = is_assumed && shape.is_function && shape.binding == Binding::Strong;
            let node = global.map_or(definition.node, |global| global.node);
            is_root.then_some((node, counts, keeps))
        };
        let roots: Vec<_> = self.definitions.par_iter().filter_map(as_root).collect();
        self.kept = vec![false; options.keep.len()];
        for (node, is_assumed, keeps) in roots {
            self.link(ROOT, node);
            self.assumed_exports += usize::from(is_assumed && options.exports == Exports::Auto);
            for pattern in keeps {
                self.kept[pattern] = true;
            }
        }
    }

    fn finish(&mut self, options: &Options) {
        self.add_roots(options);
        self.edges.par_sort_unstable();
        let mut is_live = vec![false; self.nodes as usize];
        self.spread(ROOT, &mut is_live, |_| {});
        self.is_live = is_live;

        let mut is_name = vec![false; self.nodes as usize];
        std::mem::take(&mut self.globals)
            .values()
            .for_each(|global| is_name[global.node as usize] = true);
        self.is_referenced = vec![false; self.nodes as usize];
        for through_names in [false, true] {
            for &Edge { from, to } in &self.edges {
                if is_name[from as usize] == through_names {
                    self.is_referenced[to as usize] |=
                        !through_names || self.is_referenced[from as usize];
                }
            }
        }
    }

    /// Marks all that `start` reaches, and shows each node that was not yet marked.
    pub fn spread(&self, start: u32, marked: &mut [bool], mut visit: impl FnMut(u32)) {
        let mut waiting = vec![start];
        while let Some(node) = waiting.pop() {
            if std::mem::replace(&mut marked[node as usize], true) {
                continue;
            }
            visit(node);
            let edges = &self.edges[self.edges.partition_point(|edge| edge.from < node)..];
            let own = edges.iter().take_while(|edge| edge.from == node);
            let targets = own.map(|edge| edge.to);
            waiting.extend(targets.filter(|target| !marked[*target as usize]));
        }
    }
}

/// Names that the start-up code, the linker or the C++ library calls, and versioned exports.
fn is_entry(name: &str) -> bool {
    const PREFIXES: [&str; 5] = ["__wrap_", "_Znw", "_Zna", "_Zdl", "_Zda"];
    ["main", "_start", "_init", "_fini"].contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.contains('@')
}

/// The positions of the `--keep` patterns that name `mangled`.
fn keeping(mangled: &str, options: &Options) -> Vec<usize> {
    if options.keep.is_empty() {
        return Vec::new();
    }
    let name = demangle(mangled);
    let spellings = [mangled, &name, &naming::overload_set(&name)];
    let fits = |pattern: &WildMatch| spellings.iter().any(|name| pattern.matches(name));
    options.keep.iter().positions(fits).collect()
}
