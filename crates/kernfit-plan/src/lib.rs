//! Target lists for a fleet and its components, and their lint.
//!
//! Internal to kernfit: this interface may change in any release.

#![warn(missing_docs)]

mod cmake_module;
mod components;
mod consumer;
mod cover;
pub mod emit;
mod forgone;
mod lint;
mod public;
mod table;

pub use components::ComponentPlan;
pub use consumer::Torch;
pub use cover::own_target;
pub use forgone::Forgone;
use itertools::{Itertools, chain};
use kernfit_config::{Config, Pattern};
use kernfit_report::Finding;
use kernfit_target::{
    Gpu, Target, Toolkits,
    list::{Dialect, TargetList},
    route,
};
pub use lint::{lint, redundant};
pub use public::{buildable_gpus, current_gpus};
use schemars::JsonSchema;
use serde::Serialize;

/// The targets to build, for the whole and for each component.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The whole list.
    pub targets: Vec<Target>,
    /// Whether the list was worked out from the fleet, and not given.
    pub from_fleet: bool,
    /// The releases that build it.
    pub toolkits: Toolkits,
    /// The list for PyTorch's variables, where a planned list has targets that do not belong there.
    pub torch_targets: Vec<Target>,
    /// The release of PyTorch's extension builder that lists are written for. `None` for its CMake files, which take any.
    pub torch: Option<Torch>,
    /// The GPUs that each target is there for.
    pub purposes: Vec<Purpose>,
    /// The GPUs that run code which was compiled for less than they can do.
    pub forgone: Vec<Forgone>,
    /// Each component's own list.
    pub components: Vec<ComponentPlan>,
    /// What is wrong with the list, or worth knowing about it.
    pub findings: Vec<Finding>,
}

/// What a target is in the list for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Purpose {
    /// One target of the list.
    pub target: Target,
    /// The fleet's GPUs that would load its code.
    pub gpus: Vec<String>,
}

/// Takes `given` as the list, or else plans one for `fleet` as `config` prefers.
pub fn plan(fleet: &[Gpu], given: Option<&TargetList>, config: &Config) -> Plan {
    let is_for_torch = config.build.dialect == Some(Dialect::Torch);
    plan_for(fleet, given, config, is_for_torch.then(Torch::default))
}

/// The same, where `torch` says that PyTorch's extension builder is to read the list.
pub fn plan_for(
    fleet: &[Gpu],
    given: Option<&TargetList>,
    config: &Config,
    torch: Option<Torch>,
) -> Plan {
    let toolkits = config.build.toolkits;
    let (targets, mut findings) = match given {
        Some(list) => (list.targets.clone(), lint(list, toolkits)),
        None => cover::cover(fleet, &config.build, torch),
    };
    let objections = targets.iter().filter_map(|target| torch?.objection(target));
    // Machine code and PTX have one name there.
    findings.extend(objections.unique_by(|objection| objection.message.clone()));
    let forgone = forgone::forgone(&targets, fleet, toolkits);
    findings.extend(forgone::finding(&forgone, given.is_none()));
    let torch_targets = match given.is_none() && targets.iter().any(consumer::is_generic) {
        true => cover::cover(fleet, &config.build, Some(Torch::default())).0,
        false => targets.clone(),
    };
    let patterns = config
        .components
        .iter()
        .flat_map(|component| chain(component.supports.iter().flatten(), &component.excludes));
    let named = patterns.filter_map(Pattern::target);
    let planned = targets.iter().filter(|_| given.is_none());
    findings.extend(planned.chain(named).filter_map(lint::unknown));
    let part = |component| components::plan(component, &targets, fleet, given.is_none(), toolkits);
    let components = config.components.iter().map(part).collect_vec();
    if !targets.is_empty() {
        findings.extend(components.iter().flat_map(ComponentPlan::finding));
    }
    Plan {
        purposes: purposes(&targets, fleet, toolkits),
        forgone,
        torch_targets,
        torch: torch.or((config.build.dialect != Some(Dialect::TorchCmake)).then(Torch::default)),
        targets,
        from_fleet: given.is_none(),
        toolkits,
        components,
        findings,
    }
}

/// One for each of `targets`, in their order.
pub fn purposes(targets: &[Target], fleet: &[Gpu], toolkits: Toolkits) -> Vec<Purpose> {
    let unused = |target: &Target| Purpose {
        target: target.clone(),
        gpus: Vec::new(),
    };
    let mut purposes = targets.iter().map(unused).collect_vec();
    for gpu in fleet {
        for position in route(&cover::unit_for(targets, gpu, toolkits), &gpu.device).images {
            let gpus = &mut purposes[position].gpus;
            if !gpus.contains(&gpu.name) {
                gpus.push(gpu.name.clone());
            }
        }
    }
    purposes
}
