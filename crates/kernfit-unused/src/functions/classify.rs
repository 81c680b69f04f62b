//! From the unreachable symbols of each configuration to three lists of functions in the source:
//! unused, sometimes unused, and uncertain.

use std::{cmp::Reverse, collections::BTreeSet};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use kernfit_code::names::demangle;
use rayon::prelude::*;

use super::{
    build::Build,
    debug::{self, Inlining, Written},
    elf::Elf,
    instance::{Instance, instances},
    naming,
    object::Binding,
    report::{Doubt, Function},
    still_linked,
};

/// A template may have thousands of live instances.
const MOST_OVERLOADS: usize = 20;

/// The largest first.
pub(super) struct Lists {
    pub unused: Vec<Function>,
    pub sometimes_unused: Vec<Function>,
    pub uncertain: Vec<Function>,
}

/// A function in the source.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity<'a> {
    /// Demangled, so that a constructor's variants share it.
    name: Box<str>,
    /// Its source file, if it is known to be private to that.
    private_to: Option<&'a str>,
}

/// The functions that share a name in one scope: a source file, or with `None` the whole program.
type LiveOverloads<'a> = HashMap<(String, Option<&'a str>), BTreeSet<&'a str>>;

/// An object, by the positions of its build and of itself in that.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ObjectId {
    build: usize,
    member: usize,
}

impl ObjectId {
    fn of(instance: &Instance<'_>) -> Self {
        Self {
            build: instance.build,
            member: instance.definition.member,
        }
    }
}

/// The part of an object's debug information that matters.
struct Facts {
    inlining: Inlining,
    written: HashMap<u64, Written>,
}

struct Classifier<'a> {
    builds: &'a [Build],
    /// Only for the objects that matter.
    facts: HashMap<ObjectId, Facts>,
    /// The source files that some configuration optimises.
    optimised_sources: HashSet<&'a str>,
}

pub(super) fn classify(builds: &[Build]) -> Lists {
    let candidates: Vec<_> = instances(builds).filter(is_candidate).collect();
    let classifier = Classifier::new(builds, &candidates);
    let (identities, related) = classifier.related(candidates);
    let mut rest = &related[..];
    let same_function = identities.chunk_by(|first, second| first == second);
    let groups = same_function.map(|alike| {
        let own;
        (own, rest) = rest.split_at(alike.len());
        (&*alike[0].name, own)
    });
    let mut groups: Vec<_> = groups.collect();
    let overloads = classifier.live_overloads(&groups);
    groups.retain(|(_, instances)| classifier.shown_instance(instances).is_some());

    // Indexed, so that the functions are made where they stay.
    let describe = |(name, instances): &(&str, &[Instance<'_>])| {
        classifier.describe(name, instances, &overloads)
    };
    let mut functions: Vec<_> = groups.par_iter().map(describe).collect();
    drop(classifier);
    let is_unreachable = |function: &Function| function.used_in.is_empty();
    let unreachable = (functions.iter_mut().zip(&groups))
        .filter_map(|(function, (_, instances))| Some((function.as_mut()?, *instances)))
        .filter(|(function, _)| is_unreachable(function));
    still_linked::mark(builds, unreachable.collect());

    let mut unused: Vec<_> = functions.into_iter().flatten().collect();
    unused.retain(|function| !function.unused_in.is_empty());
    unused.sort_by_cached_key(|function| Reverse(function.bytes));
    let is_uncertain = |function: &mut Function| function.doubt.is_some();
    Lists {
        sometimes_unused: unused
            .extract_if(.., |function| !is_unreachable(function))
            .collect(),
        uncertain: unused.extract_if(.., is_uncertain).collect(),
        unused,
    }
}

/// Whether it is an unreachable function that someone may have written out. An inline function or
/// a template instance is made because something refers to it, and goes when that goes.
fn is_candidate(instance: &Instance<'_>) -> bool {
    let definition = instance.definition;
    if instance.is_live
        || !definition.shape.is_function
        || naming::is_compiler_made(&definition.name)
    {
        return false;
    }

    definition.shape.binding != Binding::Comdat
        || (!instance.is_referenced && naming::is_function_template(&demangle(&definition.name)))
}

fn candidates<'i>(instances: &'i [Instance<'i>]) -> impl Iterator<Item = &'i Instance<'i>> {
    instances.iter().filter(|instance| is_candidate(instance))
}

impl<'a> Classifier<'a> {
    fn new(builds: &'a [Build], candidates: &[Instance<'a>]) -> Self {
        let mut wanted: HashMap<_, HashSet<_>> = HashMap::default();
        let mut private_sources = HashSet::default();
        for candidate in candidates {
            let addresses = wanted.entry(ObjectId::of(candidate)).or_default();
            addresses.insert(candidate.definition.shape.address);
            if candidate.is_local() {
                private_sources.insert(&candidate.member(builds).source);
            }
        }
        // Another configuration may have inlined a static function so fully that no symbol is left.
        for (build, objects) in builds.iter().map(|build| &build.members).enumerate() {
            for (member, object) in objects.iter().enumerate() {
                if private_sources.contains(&object.source) {
                    wanted.entry(ObjectId { build, member }).or_default();
                }
            }
        }
        let member_of = |id: &ObjectId| &builds[id.build].members[id.member];
        let read = |(id, addresses): (ObjectId, HashSet<u64>)| {
            let member = member_of(&id);
            let info =
                (member.place).with_bytes(|bytes| Ok(debug::read(&Elf::parse(bytes)?, &addresses)));
            let info = info.ok().flatten().unwrap_or_default();
            let by_looks = match member.looks_unoptimised {
                true => Inlining::None,
                false => Inlining::Any,
            };
            let facts = Facts {
                written: info.functions,
                inlining: info.inlining.unwrap_or(by_looks),
            };
            (id, facts)
        };
        let facts: HashMap<_, _> = wanted.into_par_iter().map(read).collect();
        let optimised = facts
            .iter()
            .filter(|(_, facts)| facts.inlining != Inlining::None);
        Self {
            builds,
            optimised_sources: optimised.map(|(id, _)| &*member_of(id).source).collect(),
            facts,
        }
    }

    fn source(&self, instance: &Instance<'_>) -> &'a str {
        &self.builds[instance.build].members[instance.definition.member].source
    }

    fn written(&self, instance: &Instance<'_>) -> Option<&Written> {
        let facts = self.facts.get(&ObjectId::of(instance))?;
        facts.written.get(&instance.definition.shape.address)
    }

    /// Whether it is written in its object's own source file, and not in a header.
    fn is_in_own_source(&self, instance: &Instance<'_>) -> Option<bool> {
        let written = self.written(instance)?;
        Some(kernfit_archive::split(&written.file).1 == self.source(instance))
    }

    /// The definitions of the candidates and of their overloads, each with its identity and in the
    /// order of that. Only these are demangled.
    fn related(&self, candidates: Vec<Instance<'a>>) -> (Vec<Identity<'a>>, Vec<Instance<'a>>) {
        let stem = |instance: &Instance<'a>| naming::stem(&instance.definition.name);
        let stems: HashSet<_> = candidates.iter().map(stem).collect();
        let is_related = |instance: &Instance<'a>| {
            instance.definition.shape.is_function
                && stems.contains(stem(instance))
                && !naming::is_compiler_made(&instance.definition.name)
        };
        let key =
            |instance: Instance<'a>| (demangle(&instance.definition.name), self.source(&instance));
        let private: HashSet<_> = (candidates.into_par_iter())
            .filter(|candidate| {
                candidate.is_local() && self.is_in_own_source(candidate) == Some(true)
            })
            .map(key)
            .collect();
        let identify = |instance: Instance<'a>| {
            let key = key(instance);
            let is_private = instance.is_local() && private.contains(&key);
            let (name, source) = key;
            let identity = Identity {
                name: name.into(),
                private_to: is_private.then_some(source),
            };
            (identity, instance)
        };
        let related: Vec<_> = instances(self.builds).filter(is_related).collect();
        let mut identified: Vec<_> = related.into_par_iter().map(identify).collect();
        identified.par_sort_by(|(first, _), (second, _)| first.cmp(second));
        identified.into_iter().unzip()
    }

    fn live_overloads<'n>(&self, groups: &[(&'n str, &[Instance<'_>])]) -> LiveOverloads<'n>
    where
        'a: 'n,
    {
        let mut overloads = LiveOverloads::default();
        for (name, instances) in groups {
            let live = || instances.iter().filter(|instance| instance.is_live);
            let is_shared = live().any(|instance| !instance.is_local());
            let sources = live().map(|instance| Some(self.source(instance)));
            for scope in sources.chain(is_shared.then_some(None)) {
                let names = overloads.entry((naming::overload_set(name), scope));
                names.or_default().insert(name);
            }
        }
        overloads
    }

    fn may_be_inlined(&self, instance: &Instance<'_>) -> bool {
        let shape = instance.definition.shape;
        let facts = self.facts.get(&ObjectId::of(instance));
        let by_flags = match facts.map(|facts| facts.inlining) {
            Some(Inlining::None) => false,
            Some(Inlining::ExceptPreemptible) => {
                !shape.is_preemptible || shape.binding == Binding::Comdat
            }
            Some(Inlining::Any) | None => true,
        };
        let was_inlined = |written: &Written| written.was_inlined;
        by_flags || self.written(instance).is_some_and(was_inlined)
    }

    fn doubt(&self, instances: &[Instance<'_>]) -> Option<Doubt> {
        let has_gaps = |build: &Build| !build.opaque.is_empty() || !build.problems.is_empty();
        let is_doubtful = |instance: &Instance<'_>| {
            let vanishes_elsewhere =
                instance.is_local() && self.optimised_sources.contains(self.source(instance));
            vanishes_elsewhere || self.may_be_inlined(instance)
        };
        if self.builds.iter().any(has_gaps) {
            return Some(Doubt::CallersUnreadable);
        }
        let may_be_inlined = instances.iter().any(is_doubtful);
        may_be_inlined.then_some(Doubt::MaybeInlined)
    }

    /// The definition that stands for a function in the report. `None` for what is live everywhere,
    /// and for what is not the project's to delete.
    fn shown_instance<'i>(&self, instances: &'i [Instance<'i>]) -> Option<&'i Instance<'i>> {
        let shown =
            candidates(instances).min_by_key(|instance| self.written(instance).is_none())?;
        let is_foreign = (self.written(shown)).is_some_and(|written| {
            written.is_artificial || naming::is_system_header(&written.file)
        });
        // A header's static function is made anew for each source file that includes it.
        let is_from_header = shown.is_local() && self.is_in_own_source(shown) == Some(false);
        (!is_foreign && !is_from_header).then_some(shown)
    }

    /// `None` for a name that the language reserves.
    fn describe(
        &self,
        name: &str,
        instances: &[Instance<'_>],
        overloads: &LiveOverloads<'_>,
    ) -> Option<Function> {
        let shown = self
            .shown_instance(instances)
            .filter(|_| !naming::is_reserved(name))?;
        let live = instances.iter().filter(|instance| instance.is_live);
        let used: BTreeSet<_> = live.map(|instance| instance.build).collect();
        let is_known_unused = |instance: &&Instance<'_>| {
            used.is_empty()
                || !(used.contains(&instance.build)
                    || self.may_be_inlined(instance)
                    || !self.builds[instance.build].opaque.is_empty())
        };
        let unused = candidates(instances).filter(is_known_unused);
        let names = |builds: &BTreeSet<usize>| -> Vec<_> {
            let mut names = Vec::with_capacity(builds.len());
            names.extend(builds.iter().map(|build| self.builds[*build].name.clone()));
            names
        };
        let overload_set = naming::overload_set(name);
        let scopes = [None, Some(self.source(&instances[0]))].into_iter();
        let siblings = scopes.filter_map(|scope| overloads.get(&(overload_set.clone(), scope)));
        let siblings = siblings.flat_map(|names| {
            let others = names.iter().filter(|other| **other != name);
            others.take(MOST_OVERLOADS)
        });
        let siblings = siblings.sorted().dedup().take(MOST_OVERLOADS);
        let sizes = candidates(instances).map(|instance| instance.definition.shape.size);
        let written = self.written(shown);
        Some(Function {
            name: name.to_owned(),
            mangled: shown.definition.name.to_string(),
            bytes: sizes.max()?,
            object: shown.member(self.builds).place.name(),
            file: written.map(|written| written.file.to_string()),
            line: written.and_then(|written| written.line),
            unused_in: names(&unused.map(|instance| instance.build).collect()),
            used_in: names(&used),
            live_overloads: siblings.map(|name| (*name).to_owned()).collect(),
            doubt: self.doubt(instances).filter(|_| used.is_empty()),
            held_by: None,
        })
    }
}
