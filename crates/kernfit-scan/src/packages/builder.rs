//! The inventory of one input while it is being made.

use kernfit_model::{Inventory, Problem};

use super::place::Place;
use crate::{options::Options, unopened::Unopened};

pub(super) struct Builder<'a> {
    pub inventory: Inventory,
    pub options: &'a Options,
}

impl Builder<'_> {
    pub fn problem(&mut self, place: &Place, cause: String) {
        self.inventory.problems.push(Problem {
            path: place.path.clone(),
            member: place.member.clone(),
            cause,
            fix: None,
        });
    }

    pub fn unopened(&mut self, place: &Place, kind: Unopened) {
        self.inventory.problems.push(Problem {
            path: place.path.clone(),
            member: place.member.clone(),
            cause: kind.cause(),
            fix: Some(kind.fix()),
        });
    }
}
