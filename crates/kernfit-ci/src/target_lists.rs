//! Which variables and options hold GPU targets.

use std::collections::BTreeSet;

use kernfit_report::Place;
use kernfit_target::{
    Target,
    list::{self, Dialect, ListError, TargetList, VARIABLES},
    nvidia::Capability,
};

use crate::{
    names::{has_word, is_among, mentions},
    text::Text,
    toolkit::{Toolkit, vendor_named},
};

/// A target list where it is set, and the toolkit that gets it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sighting {
    pub name: String,
    pub value: Text,
    pub at: Place,
    pub toolkit: Toolkit,
}

/// What a build is compiled for. With neither field set, it has its default targets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Targets {
    pub sure: BTreeSet<Target>,
    /// Some list could not be read to its end.
    pub may_have_more: bool,
}

/// Whether a build system gives the name its meaning, and not the project.
pub fn is_standard(name: &str) -> bool {
    VARIABLES.iter().any(|(variable, _)| *variable == name) && !name.ends_with("FLAGS")
}

/// Whether the name says that the value is a list of targets and nothing else.
pub fn names_a_list(name: &str) -> bool {
    let is_for_gpus = || has_word(name, "gpu amd") || vendor_named(name).is_some();
    let words = "arch archs arches architectures targets gencode";
    is_standard(name.trim_start_matches('$'))
        || name.to_ascii_lowercase().contains("compute_capabilit")
        || has_word(name, words) && is_for_gpus() && !has_word(name, "type version")
}

/// The target of a switch such as `Kokkos_ARCH_AMPERE80`, `_AMD_GFX90A` or `_VEGA908`.
pub fn target_of_switch(name: &str) -> Option<Text> {
    let last = name.rsplit('_').next()?.to_lowercase();
    let (generation, number) = last.split_at(last.find(char::is_numeric)?);
    let known = Capability::parse(number).and_then(Capability::architecture);
    match known.filter(|row| row.name.eq_ignore_ascii_case(generation)) {
        _ if !has_word(name, "arch") => None,
        Some(_) => Some(format!("sm_{number}").into()),
        None => is_among(generation, "gfx vega navi").then(|| format!("gfx{number}").into()),
    }
}

/// Whether a setting holds a list, by its name or by the compiler flags in its value.
pub fn holds_a_list(name: &str, value: &Text) -> bool {
    let flags = "-gencode --offload-arch -arch=sm_";
    let has_flags = name.ends_with("FLAGS") && mentions(value.shown(), flags);
    value.is_empty() != Some(true) && (has_flags || names_a_list(name))
}

impl Sighting {
    /// A list whose toolkit is not known yet.
    pub fn new(name: &str, value: &Text, at: &Place) -> Self {
        Self {
            name: name.trim_start_matches('$').to_owned(),
            value: value.clone(),
            at: at.clone(),
            toolkit: Toolkit::default(),
        }
    }

    /// The list, as far as it is known.
    pub fn read(&self) -> Result<TargetList, ListError> {
        // Quotes may be meant for a shell further on.
        let value = self.value.sure_entries().trim_matches(['\'', '"', ' ']);
        let standard = VARIABLES.iter().find(|(name, _)| *name == self.name);
        // A project's own list of bare numbers promises machine code, and perhaps no more.
        let own = (!value.contains(['.', '-'])).then_some(Dialect::Nvcc);
        let dialect = standard.map_or(own, |(_, dialect)| *dialect);
        list::parse(value, dialect, self.toolkit.versions().cuda)
    }
}

impl Targets {
    /// The targets of all these lists.
    pub fn of<'a>(lists: impl IntoIterator<Item = &'a Sighting>) -> Self {
        let mut all = Self::default();
        for list in lists {
            let read = list.read();
            all.may_have_more |= read.is_err() || list.value.known().is_none();
            all.sure.extend(read.unwrap_or_default().targets);
        }
        all
    }

    /// Whether the build names its targets, and all of them are known.
    pub fn are_complete(&self) -> bool {
        !self.sure.is_empty() && !self.may_have_more
    }
}
