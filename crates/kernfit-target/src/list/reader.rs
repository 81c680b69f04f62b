//! What is known so far while a list is read.

use super::{Dialect, TargetList, VARIABLES};
use crate::{Target, Version};

pub(super) struct Reader {
    /// The one that the caller stated, which beats a variable's.
    pub stated: Option<Dialect>,
    pub dialect: Option<Dialect>,
    pub cuda: Option<Version>,
    /// What each word of the current variable stood for, to notice a word that adds nothing.
    pub named: Vec<Vec<Target>>,
    pub list: TargetList,
}

impl Reader {
    pub fn add(&mut self, targets: Vec<Target>) {
        if self.named.contains(&targets) {
            self.list.repeated.extend(targets.first().cloned());
        }
        for target in &targets {
            self.list.include(target.clone());
        }
        self.named.push(targets);
    }

    pub fn assume(&mut self, sentence: String) {
        if !self.list.assumptions.contains(&sentence) {
            self.list.assumptions.push(sentence);
        }
    }

    /// Reads `CUDAARCHS` and `-DCMAKE_CUDA_ARCHITECTURES:STRING`.
    pub fn starts_variable(&mut self, word: &str) -> bool {
        let name = word.trim_start_matches("-d").trim_start_matches("$env:");
        let name = name.split(':').next().unwrap_or(name);
        let found = VARIABLES
            .iter()
            .find(|(variable, _)| variable.eq_ignore_ascii_case(name));
        if let Some((_, dialect)) = found {
            self.dialect = self.stated.or(*dialect);
            self.named.clear();
        }
        found.is_some()
    }
}
