//! Remembers what was followed, since most cells of a matrix run most steps in the same state, and
//! most steps source the same scripts.

use std::hash::Hash;

use super::machine::{Outcome, Shell};
use super::state::Flow;
use crate::text::hash;

impl Shell {
    /// Follows `body`, unless it was followed in the same state and with the same `inputs`.
    pub fn once(&mut self, inputs: impl Hash, body: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let (state, has_streams) = (&self.state, self.input.is_some() || self.output.is_some());
        // None of these is part of the key.
        if has_streams || !state.functions.is_empty() || !self.containers.is_empty() {
            return body(self);
        }
        let values = (&state.variables, &state.script, &state.arguments);
        let folders = (
            &state.site,
            &state.folder,
            &state.pushed_folders,
            &self.files,
        );
        let modes = [
            state.has_unseen_variables,
            state.has_pipefail,
            state.ignores_errors,
        ];
        let context = (self.platform, self.doubts(), self.may_fail, self.is_tested);
        let key = hash((inputs, values, folders, modes, context));
        let is_valid = |known: &&Outcome| known.events.is_empty() || known.step == self.step;
        if let Some(known) = self.outcomes.get(&key).filter(is_valid) {
            self.events.extend_from_slice(&known.events);
            (self.state, self.files) = (known.state.clone(), known.files.clone());
            self.fuel_spent += known.events.len() as u64;
            return known.flow;
        }
        let (start, before) = (self.events.len(), (self.trigger_reads, self.doubts()));
        let flow = body(self);
        let is_general = before == (self.trigger_reads, self.doubts());
        if is_general && self.containers.is_empty() && !self.is_out_of_fuel() {
            let outcome = Outcome {
                step: self.step.clone(),
                events: self.events[start..].to_vec(),
                files: self.files.clone(),
                state: self.state.clone(),
                flow,
            };
            self.outcomes.insert(key, outcome);
        }
        flow
    }
}
