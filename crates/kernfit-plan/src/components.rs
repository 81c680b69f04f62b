//! Each component's part of the list.

use itertools::Itertools;
use kernfit_config::{Component, Pattern};
use kernfit_report::{Finding, rules, words};
use kernfit_target::{
    Fit, Gpu, Target, Toolkits,
    amd::{self, TargetId},
    list::TargetList,
    nvidia::{Arch, Suffix},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::cover::{fits, own_target};

/// What one component is built for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ComponentPlan {
    /// Its name in `kernfit.toml`.
    pub name: String,
    /// Whether any target is left for it.
    pub enabled: bool,
    /// Its own list.
    pub targets: Vec<Target>,
    /// Why it is off, or why its list is not the whole one.
    pub reason: Option<String>,
    /// The fleet's GPUs that it has no code for.
    pub skipped_gpus: Vec<String>,
}

impl ComponentPlan {
    pub(crate) fn finding(&self) -> Option<Finding> {
        let (name, reason) = (&self.name, self.reason.as_deref().unwrap_or_default());
        let gpus = words::some_of(&self.skipped_gpus, 6);
        match (self.enabled, self.skipped_gpus.is_empty()) {
            (true, true) => None,
            (true, false) => Some(Finding::new(
                rules::COMPONENT_SKIPS_GPU,
                format!("{name} is not built for {gpus}."),
                format!("Make sure that the program does not need {name} on those GPUs."),
            )),
            (false, _) => Some(Finding::new(
                rules::COMPONENT_OFF,
                format!("{name} is switched off: {reason}."),
                "Do not compile its sources, and do not define the macros that make other code call it.",
            )),
        }
    }
}

struct Filter<'a> {
    component: &'a Component,
    requested: &'a [Target],
    toolkits: Toolkits,
}

impl Filter<'_> {
    /// What the component builds in the place of `target`, or why it builds nothing.
    fn apply(&self, target: &Target) -> Result<Vec<Target>, String> {
        let whole = self.apply_whole(target);
        let Target::Gfx(generic) = target else {
            return whole;
        };
        // A generic target stands for members that the component may not all take.
        let members = amd::processors()
            .iter()
            .filter(|row| row.generic == Some(&generic.processor))
            .map(|row| TargetId {
                processor: row.name.to_owned(),
                ..generic.clone()
            })
            .filter(|member| member.unsupported_feature().is_none())
            .map(Target::Gfx);
        let members: Vec<_> = members.collect();
        if whole.is_ok() && members.iter().all(|member| self.refusal(member).is_none()) {
            return whole;
        }
        let is_buildable = |member: &&Target| self.toolkits.lack(member).is_none();
        let buildable = members.iter().filter(is_buildable);
        let taken = buildable
            .flat_map(|member| self.apply_whole(member))
            .collect_vec();
        match (taken.is_empty(), whole) {
            (false, _) => Ok(taken.concat()),
            (true, Ok(_)) => Err(format!("it excludes every GPU of {target}")),
            (true, refused) => refused,
        }
    }

    fn apply_whole(&self, target: &Target) -> Result<Vec<Target>, String> {
        if let Some(reason) = self.refusal(target) {
            return Err(reason);
        }
        let Some(supports) = &self.component.supports else {
            return Ok(vec![target.clone()]);
        };
        let named = supports.iter().filter_map(Pattern::target);
        let listed = named.filter(|listed| self.refusal(listed).is_none());
        let mut groups = supports.iter().filter(|pattern| pattern.target().is_none());
        let found = match target {
            _ if groups.any(|group| group.names(target)) => vec![target.clone()],
            Target::Sm(arch) | Target::Compute(arch) => {
                let buildable = listed.filter(|listed| self.toolkits.lack(listed).is_none());
                self.nearest_cuda(target, *arch, &buildable.collect::<Vec<_>>())
            }
            Target::Gfx(id) => listed
                .filter_map(|other| common_features(id, other))
                .collect(),
            _ => listed.filter(|other| *other == target).cloned().collect(),
        };
        match (found.is_empty(), supports.is_empty()) {
            (false, _) => Ok(found),
            (true, true) => Err("it supports no target".to_owned()),
            (true, false) => Err(format!("it supports only {}", words::some_of(supports, 8))),
        }
    }

    fn refusal(&self, target: &Target) -> Option<String> {
        let (component, vendor) = (self.component, target.vendor()?);
        let lowest_toolkit = component.min_toolkits.of(vendor);
        if let Some((stated, lowest)) = self.toolkits.of(vendor).zip(lowest_toolkit)
            && stated < lowest
        {
            let platform = vendor.platform();
            return Some(format!("it needs {platform} {lowest}, not {stated}"));
        }
        let mut lowest = component.min_targets.iter();
        if let Some(lowest) = lowest.find(|lowest| is_below(target, lowest)) {
            return Some(format!("it needs {lowest} or later"));
        }
        // Excluding sm_90 excludes that GPU's PTX and `a` code too.
        let plain = target.cuda_arch().map(|arch| Arch::plain(arch.capability));
        let forms = [Some(target.clone()), plain.map(Target::Sm)];
        let excludes = |pattern: &&Pattern| forms.iter().flatten().any(|form| pattern.names(form));
        let excluded = component.excludes.iter().find(excludes)?;
        Some(format!("it excludes {excluded}"))
    }

    /// The supported code that serves the GPU which `target` was asked for: the nearest lower of its
    /// major version, or else PTX that the component offers.
    fn nearest_cuda(&self, target: &Target, wanted: Arch, supported: &[&Target]) -> Vec<Target> {
        let nearest = |is_ptx: bool| {
            let of_kind = supported
                .iter()
                .filter(|other| matches!(other, Target::Compute(_)) == is_ptx);
            let archs = of_kind.filter_map(|other| other.cuda_arch());
            archs
                .filter(|arch| arch.admits(wanted.capability, is_ptx))
                .max()
        };
        let as_offered = |arch: Arch| -> Vec<Target> {
            let forms = [Target::Sm(arch), Target::Compute(arch)].into_iter();
            forms.filter(|form| supported.contains(&form)).collect()
        };
        if matches!(target, Target::Compute(_)) {
            // PTX beside machine code is for later GPUs, which the component has not promised.
            let is_alone = !self.requested.contains(&Target::Sm(wanted));
            let arch = nearest(true).or(nearest(false).filter(|_| is_alone));
            return arch.map(Target::Compute).into_iter().collect();
        }
        let mut found = match nearest(false) {
            Some(arch) if wanted.suffix > arch.suffix => vec![target.clone()],
            Some(arch) => as_offered(arch),
            None => nearest(true).map(as_offered).unwrap_or_default(),
        };
        if wanted.suffix == Suffix::Family {
            let later = supported.iter().filter_map(|other| other.cuda_arch());
            let later = later.filter(|arch| {
                arch.capability > wanted.capability && wanted.admits(arch.capability, false)
            });
            found.extend(later.flat_map(as_offered));
        }
        found
    }
}

fn is_below(target: &Target, lowest: &Target) -> bool {
    match (target, lowest) {
        (Target::Gfx(id), Target::Gfx(lowest)) => id.numbers() < lowest.numbers(),
        (Target::Intel(ip), Target::Intel(lowest)) => ip < lowest,
        _ => (target.cuda_arch().zip(lowest.cuda_arch()))
            .is_some_and(|(arch, lowest)| arch.capability < lowest.capability),
    }
}

/// `wanted` with its own features and those that `supported` insists on, unless they clash.
fn common_features(wanted: &TargetId, supported: &Target) -> Option<Target> {
    let Target::Gfx(supported) = supported else {
        return None;
    };
    let both = |a: Option<bool>, b: Option<bool>| match a.zip(b) {
        Some((a, b)) if a != b => None,
        _ => Some(a.or(b)),
    };
    let id = TargetId {
        processor: wanted.processor.clone(),
        sramecc: both(wanted.sramecc, supported.sramecc)?,
        xnack: both(wanted.xnack, supported.xnack)?,
    };
    wanted.is_within(supported).then_some(Target::Gfx(id))
}

/// `from_fleet` says that the list only stands for the fleet, so a GPU that it serves with code
/// which the component cannot use may have a target of its own here.
pub(crate) fn plan(
    component: &Component,
    requested: &[Target],
    fleet: &[Gpu],
    from_fleet: bool,
    toolkits: Toolkits,
) -> ComponentPlan {
    let filter = Filter {
        component,
        requested,
        toolkits,
    };
    let fits = |target: &Target, gpu: &Gpu| fits(target, gpu, toolkits);
    let (mut found, mut reasons) = (Vec::new(), Vec::new());
    for target in requested {
        match filter.apply(target) {
            Ok(targets) if targets.contains(target) || !from_fleet => found.extend(targets),
            // Of a generic target's members, only the fleet's are wanted.
            Ok(targets) => found.extend(targets.into_iter().filter(|target| {
                target.cuda_arch().is_some()
                    || fleet.iter().any(|gpu| fits(target, gpu) == Fit::Native)
            })),
            Err(reason) => reasons.push(reason),
        }
    }
    for gpu in fleet.iter().filter(|_| from_fleet) {
        let own = own_target(gpu, toolkits);
        if toolkits.lack(&own).is_none()
            && !found.iter().any(|target| fits(target, gpu) == Fit::Native)
        {
            found.extend(filter.apply(&own).unwrap_or_default());
        }
    }
    let targets = TargetList::from_iter(found).targets;
    let has_code = |targets: &[Target], gpu: &Gpu| {
        let mut fits = targets.iter().map(|target| fits(target, gpu));
        fits.any(|fit| matches!(fit, Fit::Native | Fit::Jit))
    };
    let is_skipped = |gpu: &&Gpu| has_code(requested, gpu) && !has_code(&targets, gpu);
    let skipped = fleet.iter().filter(is_skipped);
    let reason = match (targets.is_empty(), reasons.iter().unique().join("; ")) {
        _ if requested.is_empty() => Some("the list is empty".to_owned()),
        (true, why) if why.is_empty() => Some("it supports none of the fleet".to_owned()),
        (true, why) => Some(format!(
            "the list is {}, and {why}",
            words::some_of(requested, 8)
        )),
        (false, why) => Some(why).filter(|why| !why.is_empty()),
    };
    ComponentPlan {
        name: component.name.clone(),
        enabled: !targets.is_empty(),
        skipped_gpus: skipped.map(|gpu| gpu.name.clone()).collect(),
        targets,
        reason,
    }
}
