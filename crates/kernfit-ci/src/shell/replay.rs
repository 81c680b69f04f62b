//! Remembers what was followed, since most cells of a matrix run most steps in the same state, and
//! most steps source the same scripts.

use std::hash::Hash;

use super::{flow::Body, machine::Shell, state::Flow};
use crate::text::hash;

impl Shell {
    /// Follows `body`, unless it was followed in the same state and with the same `inputs`.
    pub fn once(&mut self, inputs: impl Hash, body: impl Body) -> Flow {
        // These are too rare or too large to be part of the key.
        let has_streams = self.input.is_some() || self.output.is_some();
        if has_streams || !self.state.functions.is_empty() || !self.containers.is_empty() {
            return body(self);
        }
        let context = (self.platform, self.doubts(), self.may_fail, self.is_tested);
        let general = hash((inputs, &self.state, &self.files, context));
        // A report names its step, so it serves no other.
        let keys = [general, hash((general, &self.step))];
        let known = keys
            .iter()
            .find_map(|key| self.outcomes.borrow().get(key).cloned());
        if let Some((reports, files, state, flow)) = known {
            self.fuel_spent += reports.len() as u64;
            self.reports.extend(reports);
            (self.files, self.state) = (files, state);
            return flow;
        }
        let (start, before) = (self.reports.len(), (self.trigger_reads, self.doubts()));
        let flow = body(self);
        let is_general = before == (self.trigger_reads, self.doubts());
        if is_general && self.containers.is_empty() && !self.is_out_of_fuel() {
            let reports = self.reports[start..].to_vec();
            let key = keys[usize::from(!reports.is_empty())];
            let outcome = (reports, self.files.clone(), self.state.clone(), flow);
            self.outcomes.borrow_mut().insert(key, outcome);
        }
        flow
    }
}
