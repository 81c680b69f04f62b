//! One definition of a function or variable, in one configuration.

use super::{
    build::{Build, Definition},
    object::Binding,
};

#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    /// The position of its configuration.
    pub build: usize,
    pub definition: &'a Definition,
    pub is_live: bool,
}

impl Instance<'_> {
    pub fn is_local(&self) -> bool {
        self.definition.shape.binding == Binding::Local
    }
}

pub(super) fn instances(builds: &[Build]) -> impl Iterator<Item = Instance<'_>> {
    builds.iter().enumerate().flat_map(|(position, build)| {
        build.definitions.iter().map(move |definition| Instance {
            build: position,
            definition,
            is_live: build.is_live[definition.node as usize],
        })
    })
}
