//! Unreachable functions that cannot be deleted, because something that stays refers to them and
//! the link would break. A virtual table is the usual cause.

use foldhash::{HashMap, HashSet};
use kernfit_code::names::demangle;

use super::{
    build::Build,
    instance::{Instance, instances},
    naming,
    object::Binding,
    report::{Doubt, Function},
};

/// Whether an unreachable definition stays in its object once the unused functions are deleted.
fn stays(instance: &Instance<'_>) -> bool {
    let (name, shape) = (&instance.definition.name, instance.definition.shape);
    let is_made_on_demand = match shape.binding {
        Binding::Local => shape.is_function || naming::is_compiler_made(name),
        Binding::Comdat => true,
        Binding::Strong | Binding::Weak => false,
    };
    naming::is_virtual_table(name) || !is_made_on_demand || !instance.is_referenced
}

/// Gives such `functions` the doubt `Held`. One that is held in one configuration holds its callees in all.
pub(super) fn mark<'a>(builds: &'a [Build], mut functions: Vec<(&mut Function, &[Instance<'a>])>) {
    // The positions in `functions`, by build and node.
    let mut deletable: HashMap<_, Vec<_>> = HashMap::default();
    let mut staying = Vec::new();
    for (position, (function, instances)) in functions.iter().enumerate() {
        for instance in *instances {
            let node = (instance.build, instance.definition.node);
            match function.doubt {
                None => deletable.entry(node).or_default().push(position),
                Some(_) => staying.push(*instance),
            }
        }
    }
    let live_names: HashSet<_> = instances(builds)
        .filter(|instance| instance.is_live && instance.is_local())
        .map(|instance| &instance.definition.name)
        .collect();
    for instance in instances(builds).filter(|instance| !instance.is_live) {
        let name = &instance.definition.name;
        let is_needed_elsewhere = live_names.contains(name) && !naming::is_compiler_made(name);
        if (is_needed_elsewhere || stays(&instance))
            && !deletable.contains_key(&(instance.build, instance.definition.node))
        {
            staying.push(instance);
        }
    }
    let mut marked: Vec<_> = builds.iter().map(|build| build.is_live.clone()).collect();
    while let Some(holder) = staying.pop() {
        let build = holder.build;
        builds[build].spread(holder.definition.node, &mut marked[build], |node| {
            for position in deletable.remove(&(build, node)).unwrap_or_default() {
                let (function, instances) = &mut functions[position];
                if function.doubt.replace(Doubt::Held).is_none() {
                    function.held_by = Some(demangle(&holder.definition.name));
                    staying.extend_from_slice(instances);
                }
            }
        });
    }
}
