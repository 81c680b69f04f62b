//! Which of a compile's targets are kept.

use itertools::Itertools;
use kernfit_config::{Component, Config, Pattern, matches_path};
use kernfit_target::{Fit, Gpu, Kind, Target, Toolkits, Unit, fit, route};

use crate::call::Asked;

/// What narrowing needs to know of a compile.
pub struct Compile<'a> {
    pub asked: &'a [Asked],
    pub is_nvcc: bool,
    pub is_relocatable: bool,
    pub toolkits: Toolkits,
    /// The component that its source belongs to.
    pub component: Option<&'a Component>,
}

pub struct Narrowed<'a> {
    pub kept: Vec<Asked>,
    /// The GPUs that get code from it.
    pub served: Vec<&'a Gpu>,
    /// The GPUs of its vendor that get none, though its list is one for general code.
    pub left_out: Vec<&'a Gpu>,
}

/// The component whose `sources` name one of `paths`.
pub fn component_of<'a>(config: &'a Config, paths: &[&str]) -> Option<&'a Component> {
    config.components.iter().find(|component| {
        let mut pairs = component.sources.iter().cartesian_product(paths);
        pairs.any(|(pattern, path)| matches_path(pattern, &path.replace('\\', "/")))
    })
}

impl Compile<'_> {
    fn fit(&self, target: &Target, gpu: &Gpu) -> Fit {
        fit(Kind::of(target), target, &gpu.device, self.toolkits.cuda)
    }

    fn planned(&self, gpus: &[Gpu], targets: Option<&[Target]>) -> Option<Vec<Target>> {
        let mut config = Config::default();
        config.build.toolkits = self.toolkits;
        config.components.push(self.component?.clone());
        let list = targets.map(|targets| targets.iter().cloned().collect());
        let mut plan = kernfit_plan::plan(gpus, list.as_ref(), &config);
        Some(plan.components.pop()?.targets)
    }

    /// The positions of the targets that `gpu` needs, if it is to behave as with all of them.
    fn needed_by(&self, gpu: &Gpu) -> Vec<usize> {
        let targets = self.asked.iter().map(|asked| asked.target.clone());
        let targets = targets.collect_vec();
        let picked = |targets: &[Target]| {
            let unit = Unit::planned(targets, self.toolkits.of(gpu.vendor()));
            route(&unit, &gpu.device).images
        };
        let is_open = |target: &Target| match (self.fit(target, gpu), target) {
            (Fit::Unsure, _) => true,
            // The link decides among these, and other files may have fewer.
            (Fit::Native, _) => self.is_relocatable,
            (_, Target::Lto(arch)) => self.fit(&Target::Compute(*arch), gpu) != Fit::No,
            _ => false,
        };
        let mut needed = picked(&targets);
        // A device link needs machine code, even where the GPU takes the PTX.
        let is_linked_from =
            |asked: &Asked, at: &usize| asked.source.as_ref() == Some(&targets[*at]);
        let linked = self.asked.iter().positions(|asked| {
            self.is_relocatable && needed.iter().any(|at| is_linked_from(asked, at))
        });
        needed.extend(linked.collect_vec());
        needed.extend(targets.iter().positions(is_open));
        needed
    }

    /// The cheapest target with which a file that serves no GPU of `fleet` still links.
    fn cheapest(&self, fleet: &[Gpu]) -> Vec<Asked> {
        let is_supported = |asked: &&Asked| {
            let own = std::slice::from_ref(&asked.target);
            self.planned(&[], Some(own))
                .is_none_or(|planned| planned.contains(&asked.target))
        };
        let supports = self
            .component
            .iter()
            .flat_map(|one| one.supports.iter().flatten());
        let vendor = self.asked[0].target.vendor();
        let named = supports
            .filter_map(Pattern::target)
            .filter(|target| target.vendor() == vendor);
        let stand_in = named.filter_map(|target| Asked::plainly(target, self.is_nvcc));
        let supported = self
            .asked
            .iter()
            .filter(is_supported)
            .cloned()
            .chain(stand_in);
        let can_be_built = |asked: &Asked| self.toolkits.lack(&asked.target).is_none();
        let Some(one) = supported
            .filter(can_be_built)
            .min_by_key(|asked| asked.target.clone())
        else {
            return self.asked[..1].to_vec();
        };
        // PTX spares the assembler, but must not give a GPU code that the full build would not.
        let ptx = one.source.as_ref().filter(|ptx| {
            !self.is_relocatable && fleet.iter().all(|gpu| self.fit(ptx, gpu) == Fit::No)
        });
        vec![ptx.and_then(|ptx| Asked::plainly(ptx, true)).unwrap_or(one)]
    }

    /// `asked` must not be empty.
    pub fn narrow<'a>(&self, fleet: &'a [Gpu], adds_targets: bool) -> Narrowed<'a> {
        let is_meant = |gpu: &&Gpu| {
            let planned = self.planned(std::slice::from_ref(gpu), None);
            self.asked[0].target.vendor() == Some(gpu.vendor())
                && planned.is_none_or(|targets| !targets.is_empty())
        };
        let is_general =
            self.component.is_none() && self.asked.iter().any(|asked| !asked.target.is_suffixed());
        let (mut positions, mut added) = (Vec::new(), Vec::new());
        let (mut served, mut left_out) = (Vec::new(), Vec::new());
        for gpu in fleet.iter().filter(is_meant) {
            let needed = self.needed_by(gpu);
            if !needed.is_empty() {
                positions.extend(needed);
                served.push(gpu);
            } else if is_general && adds_targets {
                let own = kernfit_plan::own_target(gpu, self.toolkits);
                added.extend(Asked::plainly(&own, self.is_nvcc));
                served.push(gpu);
            } else if is_general {
                left_out.push(gpu);
            }
        }
        let kept = positions
            .into_iter()
            .sorted()
            .dedup()
            .map(|at| self.asked[at].clone());
        let mut kept = kept.chain(added).collect_vec();
        // For NVIDIA, clang may add PTX that its flags do not show.
        let may_hide_ptx = !self.is_nvcc && self.asked[0].target.cuda_arch().is_some();
        if may_hide_ptx && !left_out.is_empty() {
            (kept, left_out) = (self.asked.to_vec(), Vec::new());
        } else if kept.is_empty() {
            kept = self.cheapest(fleet);
        }
        Narrowed {
            kept,
            served,
            left_out,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};

    use super::*;

    const TARGETS: [&str; 12] = [
        "sm_70",
        "compute_70",
        "sm_75",
        "sm_80",
        "compute_80",
        "sm_86",
        "sm_90",
        "sm_90a",
        "compute_90",
        "sm_100f",
        "sm_120",
        "compute_120",
    ];
    const GPUS: [&str; 8] = [
        "P100", "T4", "A100", "L4", "H100", "B200", "sm_87", "RTX 5090",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(29), ..ProptestConfig::default() })]

        #[test]
        fn each_gpu_picks_what_it_would_from_the_full_list(
            names in subsequence(&TARGETS[..], 1..=8),
            gpus in subsequence(&GPUS[..], 1..=3),
            is_relocatable: bool,
        ) {
            let asked = names.iter().filter_map(|name| Asked::plainly(&Target::from_name(name), true)).collect_vec();
            let fleet = gpus.iter().map(|name| name.parse::<Gpu>().expect("it is in the table")).collect_vec();
            let compile = Compile { asked: &asked, is_nvcc: true, is_relocatable, toolkits: Toolkits::default(), component: None };
            let kept = compile.narrow(&fleet, false).kept;
            let picked = |from: &[Asked], gpu: &Gpu| {
                let targets = from.iter().map(|asked| asked.target.clone()).collect_vec();
                let images = route(&Unit::planned(&targets, None), &gpu.device).images;
                images.into_iter().map(|at| targets[at].clone()).collect_vec()
            };
            prop_assert!(!kept.is_empty() && kept.len() <= asked.len());
            for gpu in &fleet {
                prop_assert_eq!(picked(&kept, gpu), picked(&asked, gpu));
            }
        }
    }
}
