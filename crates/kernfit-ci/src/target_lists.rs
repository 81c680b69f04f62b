//! Which variables and options hold GPU targets.

use kernfit_report::Place;
use kernfit_target::{
    Version,
    list::{self, Dialect, ListError, TargetList, VARIABLES},
    nvidia::Capability,
};

use crate::{arguments::has_word, text::Text, toolkit::vendor_named};

/// A target list where it is set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sighting {
    pub name: String,
    pub value: Text,
    pub at: Place,
}

/// Whether a build system gives the name its meaning, and not the project.
pub fn is_standard(name: &str) -> bool {
    VARIABLES.iter().any(|(variable, _)| *variable == name) && !name.ends_with("FLAGS")
}

/// Whether the name says that the value is a list of targets and nothing else.
pub fn names_a_list(name: &str) -> bool {
    let is_list = || has_word(name, "arch archs arches architectures targets gencode");
    is_standard(name.trim_start_matches('$'))
        || has_word(name, "capability capabilities") && has_word(name, "compute")
        || is_list()
            && (has_word(name, "gpu amd") || vendor_named(name).is_some())
            && !has_word(name, "type version")
}

impl Sighting {
    /// The list that a setting holds, by its name or by the compiler flags in its value.
    pub fn of(name: &str, value: &Text, at: &Place) -> Option<Self> {
        let flags = ["-gencode", "--offload-arch", "-arch=sm_"];
        let has_flags =
            name.ends_with("FLAGS") && flags.iter().any(|flag| value.shown().contains(flag));
        (value.is_empty() != Some(true) && (has_flags || names_a_list(name))).then(|| Self {
            name: name.trim_start_matches('$').to_owned(),
            value: value.clone(),
            at: at.clone(),
        })
    }

    /// The target of a switch such as `Kokkos_ARCH_AMPERE80` or `ARCH_AMD_GFX90A`.
    pub fn of_switch(name: &str, at: &Place) -> Option<Self> {
        let last = name
            .rsplit('_')
            .next()
            .filter(|_| has_word(name, "arch"))?
            .to_lowercase();
        let (generation, number) = last.split_at(last.find(|c: char| c.is_ascii_digit())?);
        let target = match generation {
            "gfx" => last.clone(),
            _ if Capability::parse(number)?
                .architecture()?
                .name
                .eq_ignore_ascii_case(generation) =>
            {
                format!("sm_{number}")
            }
            _ => return None,
        };
        Some(Self {
            name: name.to_owned(),
            value: target.into(),
            at: at.clone(),
        })
    }

    /// `None` if the value is not known.
    pub fn read(&self, cuda: Option<Version>) -> Option<Result<TargetList, ListError>> {
        // Quotes may be meant for a shell further on.
        let value = self.value.known()?.trim_matches(['\'', '"', ' ']);
        let standard = VARIABLES
            .iter()
            .find(|(variable, _)| *variable == self.name);
        // A project's own list of bare numbers promises machine code, and perhaps no more.
        let own = (!value.contains(['.', '-'])).then_some(Dialect::Nvcc);
        Some(list::parse(
            value,
            standard.map_or(own, |(_, dialect)| *dialect),
            cuda,
        ))
    }
}
