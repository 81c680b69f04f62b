//! Going on without an index that cannot be reached.

use std::collections::BTreeMap;

use super::{Indexes, fetching::Answer};
use crate::{
    requirement::Wanted,
    settings::{Index, Strategy, torch_packages},
};

impl Indexes {
    /// Why `index` cannot be reached, if so. It is asked once, for a `name` that it would hear anyway.
    fn failure_of(&self, index: &Index, name: &str) -> Option<String> {
        self.failures.get(&index.location.to_string(), || {
            let is_asked = index.address().is_some() && self.settings.would_ask(index);
            let failed = match is_asked.then(|| self.ask(index, name))?.as_deref() {
                Ok(Answer::Refused(status, _)) => *status >= 500,
                Ok(_) => false,
                Err(_) => self.fetcher.client.is_some(),
            };
            failed.then(|| index.to_string())
        })
    }

    /// The indexes that the answer can do without, and that do not answer. uv would stop at one that
    /// it asks first, so the next is asked only if the first is PyTorch's, which has no private names.
    pub fn unreached(&self) -> Vec<&Index> {
        let settings = &self.settings;
        let further = settings.further_indexes();
        let further = further.filter(|index| {
            settings.strategy != Strategy::FirstIndex || index.is_flat || index.is_torchs()
        });
        further
            .filter(|index| {
                self.first_name
                    .get()
                    .is_some_and(|name| self.failure_of(index, name).is_some())
            })
            .collect()
    }

    /// The packages that may have to come from an index that cannot be reached, each with that index.
    pub fn out_of_reach(&self, requirements: &[Wanted]) -> BTreeMap<String, String> {
        let mut from_indexes = requirements.iter().filter(|one| one.is_from_an_index());
        if let Some(first) = from_indexes.find(|one| !self.settings.pinned.contains_key(&one.name))
        {
            self.first_name.get_or_init(|| first.name.clone());
        }
        let pinned = self.settings.pinned.iter();
        let pinned =
            pinned.filter_map(|(name, index)| Some((name.clone(), self.failure_of(index, name)?)));
        let mut lost: BTreeMap<_, _> = pinned.collect();
        for index in self.unreached() {
            let is_nowhere_else = |one: &&Wanted| {
                let fits = |listed: std::sync::Arc<super::Listed>| {
                    listed
                        .candidates
                        .iter()
                        .any(|file| one.versions.contains(&file.version))
                };
                one.is_from_an_index()
                    && !lost.contains_key(&one.name)
                    && self.listed(&one.name).is_ok_and(|listed| !fits(listed))
            };
            let own = torch_packages()
                .filter(|_| index.is_torchs())
                .map(str::to_owned);
            let names: Vec<_> = requirements
                .iter()
                .filter(is_nowhere_else)
                .map(|one| one.name.clone())
                .chain(own)
                .collect();
            lost.extend(names.into_iter().map(|name| (name, index.to_string())));
        }
        lost
    }
}
