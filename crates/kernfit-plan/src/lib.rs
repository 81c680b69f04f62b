//! Target lists for a fleet and its components, and their lint.
//!
//! Internal to kernfit: this interface may change in any release.

mod cmake_module;
mod components;
mod cover;
pub mod emit;
mod lint;

pub use components::ComponentPlan;
use kernfit_config::{Config, Pattern};
use kernfit_report::Finding;
use kernfit_target::{Gpu, Target, Toolkits, Unit, list::TargetList, route};
pub use lint::{lint, redundant};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug)]
pub struct Plan {
    pub targets: Vec<Target>,
    /// Whether the list was worked out from the fleet, and not given.
    pub from_fleet: bool,
    pub toolkits: Toolkits,
    pub purposes: Vec<Purpose>,
    pub components: Vec<ComponentPlan>,
    pub findings: Vec<Finding>,
}

/// What a target is in the list for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Purpose {
    pub target: Target,
    /// The fleet's GPUs that would load its code.
    pub gpus: Vec<String>,
}

/// Takes `given` as the list, or else plans one for `fleet` as `config` prefers.
pub fn plan(fleet: &[Gpu], given: Option<&TargetList>, config: &Config) -> Plan {
    let toolkits = config.build.toolkits;
    let (targets, mut findings) = match given {
        Some(list) => (list.targets.clone(), lint(list, toolkits)),
        None => cover::cover(fleet, &config.build),
    };
    let patterns = config
        .components
        .iter()
        .flat_map(|it| it.supports.iter().flatten().chain(&it.excludes));
    let named = patterns.filter_map(|pattern| match pattern {
        Pattern::Target(target) => Some(target),
        _ => None,
    });
    let planned = targets.iter().filter(|_| given.is_none());
    findings.extend(planned.chain(named).filter_map(lint::unknown));
    let components: Vec<_> = config
        .components
        .iter()
        .map(|component| components::plan(component, &targets, fleet, given.is_none(), toolkits))
        .collect();
    if !targets.is_empty() {
        findings.extend(components.iter().flat_map(ComponentPlan::finding));
    }
    Plan {
        purposes: purposes(&targets, fleet, toolkits),
        targets,
        from_fleet: given.is_none(),
        toolkits,
        components,
        findings,
    }
}

/// The unit that a build of `targets` would give `gpu`.
fn unit_for(targets: &[Target], gpu: &Gpu, toolkits: Toolkits) -> Unit {
    Unit::planned(targets, toolkits.of(gpu.vendor()))
}

/// One for each of `targets`, in their order.
pub fn purposes(targets: &[Target], fleet: &[Gpu], toolkits: Toolkits) -> Vec<Purpose> {
    let mut purposes: Vec<_> = targets
        .iter()
        .map(|target| Purpose {
            target: target.clone(),
            gpus: Vec::new(),
        })
        .collect();
    for gpu in fleet {
        for position in route(&unit_for(targets, gpu, toolkits), &gpu.device).images {
            let gpus = &mut purposes[position].gpus;
            if !gpus.contains(&gpu.name) {
                gpus.push(gpu.name.clone());
            }
        }
    }
    purposes
}
