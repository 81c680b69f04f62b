//! One definition of a function or variable, in one configuration.

use super::{
    build::{Build, Definition, Member},
    object::Binding,
};

#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    /// The position of its configuration.
    pub build: usize,
    pub definition: &'a Definition,
    pub is_live: bool,
    /// Whether anything refers to it, live or not.
    pub is_referenced: bool,
}

impl<'a> Instance<'a> {
    pub fn member(&self, builds: &'a [Build]) -> &'a Member {
        &builds[self.build].members[self.definition.member]
    }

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
            is_referenced: build.is_referenced[definition.node as usize],
        })
    })
}
