//! The libraries that a package's Python code loads by their paths, where the loader would not look.
//! That a library is installed or required finds nothing by itself.

use std::{cell::OnceCell, collections::HashSet};

use kernfit_model::PackageKind;
use kernfit_target::statements::Fact;

use crate::{Graph, Held, Member, PackageId, Why};

/// What one package's Python code gets at. Few look-ups come this far, so it is worked out late.
pub(crate) struct Reach<'a> {
    graph: &'a Graph,
    package: &'a Member,
    sets: OnceCell<Sets>,
}

struct Sets {
    /// The packages that are imported with it.
    imported: HashSet<PackageId>,
    /// All that it requires.
    required: HashSet<PackageId>,
    /// What it or one of those requires, where that one has code which loads libraries.
    known_to_a_loader: HashSet<PackageId>,
}

impl<'a> Reach<'a> {
    pub fn new(graph: &'a Graph, package: &'a Member) -> Self {
        Self {
            graph,
            package,
            sets: OnceCell::new(),
        }
    }

    /// `start`, and all that edges of a kind lead to. What a framework loads is known exactly, so the way ends there.
    fn closure(&self, start: Vec<&'a Member>, follows: fn(Why) -> bool) -> HashSet<PackageId> {
        let (mut waiting, mut reached) = (start, HashSet::new());
        while let Some(member) = waiting.pop() {
            if (member.framework.is_none() || member == self.package) && reached.insert(member.id) {
                let needs = self.graph.needs(member).filter(|(_, why)| follows(*why));
                waiting.extend(needs.map(|(other, _)| other));
            }
        }
        reached
    }

    fn sets(&self) -> Sets {
        let is_required = |why| {
            matches!(
                why,
                Why::Required { .. } | Why::RequiredByExtra | Why::Stated
            )
        };
        let imported = self.closure(vec![self.package], |why| why == Why::Imported);
        let loads = |one: &&Member| {
            one.python_code.loads_libraries && one.loading_call().is_none() && one.is_about_gpus()
        };
        let loaders = imported
            .iter()
            .map(|id| self.graph.member(*id))
            .filter(loads);
        Sets {
            known_to_a_loader: self.closure(loaders.collect(), is_required),
            required: self.closure(vec![self.package], is_required),
            imported,
        }
    }

    /// Whether `library` is loaded by its path before it is needed. One that `is_stated` to be opened
    /// by name is so only where that is stated too.
    pub fn fetches(&self, library: Held<'a>, is_stated: bool) -> bool {
        let (package, provider) = (self.package, library.package);
        let mut facts = package.facts_of_required().chain(package.facts());
        // Files that are named one by one have no place yet.
        if facts.any(|fact| *fact == Fact::FindsLibraries)
            || (package.site.is_none() && package.kind == PackageKind::File)
        {
            return true;
        }
        let sets = self.sets.get_or_init(|| self.sets());
        // Importing a package loads its own libraries, but a toolkit's wheel has no code for that.
        let is_loaded_by_its_own = sets.imported.contains(&provider.id) && !provider.is_toolkit;
        // The import may lie in a file that was not read, and only GPU libraries are often installed and not found.
        let stands_for = |id: &PackageId| {
            let mut lost = self.graph.member(*id).overwritten.iter();
            *id == provider.id || lost.any(|one| one.file == library.binary.path)
        };
        let is_in_doubt = library.known.is_none() && sets.required.iter().any(stands_for);
        // Nobody looks for a toolkit's library among another package's private copies.
        let is_offered = provider.is_toolkit
            || provider.framework.is_some()
            || library
                .known
                .is_none_or(|file| !file.library.is_third_party());
        !is_stated
            && (is_loaded_by_its_own
                || is_in_doubt
                || (is_offered && sets.known_to_a_loader.contains(&provider.id)))
    }
}
