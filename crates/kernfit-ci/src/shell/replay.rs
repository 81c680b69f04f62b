//! Remembers what a step did, since most cells of a matrix run most steps in the same state.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    rc::Rc,
};

use super::state::Shell;
use crate::{
    text::{Text, hash},
    trace::Event,
};

/// The events of each step and the files after it, by a hash of all that it depends on.
pub type Memory = HashMap<u64, (Vec<Rc<Event>>, BTreeMap<String, Text>)>;

/// Whether the variable differs between triggers. Few scripts read one.
pub fn is_about_the_trigger(name: &str) -> bool {
    name.starts_with("GITHUB_REF") || name == "GITHUB_EVENT_NAME"
}

impl Shell<'_> {
    /// Follows `step`, which leaves the state as it is, unless it was followed with the same `inputs`.
    pub fn once(&mut self, memory: &mut Memory, inputs: impl Hash, step: impl FnOnce(&mut Self)) {
        let (state, now) = (&self.state, &self.now);
        let variables: Vec<_> = state
            .variables
            .iter()
            .filter(|(name, _)| !is_about_the_trigger(name))
            .collect();
        let surroundings = (
            &state.site,
            state.has_unseen_variables,
            &self.files,
            self.platform,
        );
        let key = hash((
            inputs,
            variables,
            surroundings,
            &now.step,
            &now.origin,
            now.branches,
            now.may_fail,
        ));
        if let Some((events, files)) = memory.get(&key).filter(|_| self.containers.is_empty()) {
            self.events.extend_from_slice(events);
            self.files.clone_from(files);
            self.fuel_spent += events.len() as u64;
            return;
        }
        let start = self.events.len();
        self.now.has_read_the_trigger = false;
        step(self);
        if self.containers.is_empty() && !self.now.has_read_the_trigger && !self.is_out_of_fuel() {
            memory.insert(key, (self.events[start..].to_vec(), self.files.clone()));
        }
    }
}
