//! From what was measured to comparable seconds, and from passes to targets.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_target::Target;
use schemars::JsonSchema;
use serde::Serialize;

use crate::record::{Clock, Compile, Pass, Record, is_gpu_file, is_object};

/// Wall time per CPU second from which the CPUs count as too few. A quiet build has 1.0 to 1.1.
const OVERLOADED: f64 = 1.25;
/// Starting processes is most of a build that is shorter than this, which tells nothing of load.
const TELLING_SECONDS: f64 = 1.0;

/// What the seconds count. The best sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// Each file's CPU time was measured.
    Cpu,
    /// nvcc's wall times, scaled down where the whole build took less CPU time than they add up to.
    ScaledWall,
    /// nvcc's wall times, which are CPU time only on a quiet machine.
    Wall,
    /// Each step's wall time in equal parts: one for each target, and one shared.
    RoughGuess,
}

pub(crate) struct Calibration {
    pub basis: Basis,
    /// Wall time per CPU second, where that is too much.
    pub overload: Option<f64>,
}

/// LTO's code is the same work as the machine code that it becomes.
pub(crate) fn as_timed(target: &Target) -> Target {
    match target {
        Target::Lto(arch) => Target::Sm(*arch),
        _ => target.clone(),
    }
}

/// Rewrites the finished compiles' figures as CPU seconds, as far as the record allows.
pub(crate) fn calibrate(record: &mut Record) -> Calibration {
    if record.build.is_none() && record.compiles.is_empty() && record.ninja.is_some() {
        guess(record);
        return Calibration {
            basis: Basis::RoughGuess,
            overload: None,
        };
    }
    let whole = whole_build(record);
    let (mut basis, mut wall, mut cpu) = (Basis::Cpu, 0.0, 0.0);
    for compile in &mut record.compiles {
        if !compile.finished {
            continue;
        }
        let logged = compile.seconds();
        let measured = compile
            .usage
            .and_then(|usage| Some((usage.wall_seconds, usage.cpu_seconds?)));
        if let Some((own_wall, own_cpu)) = measured {
            // The rows of --threads overlap, and wait for cores as those of other compiles do.
            wall += own_wall.max(logged);
            cpu += own_cpu;
        }
        match (compile.clock, measured, whole) {
            // What clang's rows leave out is the driver, and hipcc around it.
            (Clock::Cpu, Some((_, cpu)), _) => compile.shared_seconds += (cpu - logged).max(0.0),
            (Clock::Cpu, None, _) => {}
            (Clock::Wall, Some((_, cpu)), _) => scale(compile, ratio(cpu, logged)),
            (Clock::Wall, None, Some((wall, cpu))) => {
                scale(compile, ratio(cpu, wall).min(1.0));
                basis = basis.max(Basis::ScaledWall);
            }
            (Clock::Wall, None, None) => basis = Basis::Wall,
        }
    }
    share_idle_links(&mut record.compiles);
    let (wall, cpu) = whole.filter(|_| cpu == 0.0).unwrap_or((wall, cpu));
    let slowdown = ratio(wall, cpu);
    Calibration {
        basis,
        overload: (slowdown > OVERLOADED && wall > TELLING_SECONDS).then_some(slowdown),
    }
}

pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 1e-9 { part / whole } else { 1.0 }
}

/// How long compilers were running, added up, and the CPU time of the build that they are part of.
/// Other steps are left out, since they may wait for a network.
fn whole_build(record: &Record) -> Option<(f64, f64)> {
    let cpu = record.build.as_ref()?.usage.cpu_seconds?;
    let objects = record.steps().iter().filter(|step| is_object(&step.output));
    let by_ninja: f64 = objects.filter_map(|step| Some(step.ran?.1)).sum();
    let by_compilers: f64 = record.compiles.iter().map(Compile::seconds).sum();
    Some((by_ninja.max(by_compilers) + record.probe_seconds, cpu))
}

fn scale(compile: &mut Compile, factor: f64) {
    let passes = compile.passes.iter_mut().map(|pass| &mut pass.seconds);
    let own = [
        &mut compile.shared_seconds,
        &mut compile.unattributed_seconds,
    ];
    for seconds in passes.chain(own).chain(&mut compile.unnamed_seconds) {
        *seconds *= factor;
    }
}

/// A link without `-arch` runs nvlink for nvcc's default target, which no source was compiled for.
fn share_idle_links(compiles: &mut [Compile]) {
    let compiled: BTreeSet<_> = compiles.iter().flat_map(Compile::own_targets).collect();
    let is_idle = |pass: &mut Pass| pass.link && !compiled.contains(&pass.targets[0]);
    for compile in compiles {
        let idle = compile.passes.extract_if(.., is_idle);
        compile.shared_seconds += idle.map(|pass| pass.seconds).sum::<f64>();
    }
}

/// Makes up a compile for each GPU step. The host's part takes about as long as one target's.
fn guess(record: &mut Record) {
    for step in record.ninja.iter_mut().flat_map(|ninja| &mut ninja.steps) {
        let Some((_, seconds)) = step.ran.filter(|_| is_object(&step.output)) else {
            continue;
        };
        let targets = match &step.targets[..] {
            [] if is_gpu_file(&step.output) => &record.asked,
            [] => continue,
            targets => targets,
        };
        let mut passes: Vec<Pass> = Vec::new();
        for target in targets.iter().map(as_timed) {
            let front_end = target.cuda_arch().map(Target::Compute);
            let same = |pass: &&mut Pass| front_end.is_some() && pass.front_end == front_end;
            match passes.iter_mut().find(same) {
                Some(pass) => pass.targets.push(target),
                None => passes.push(Pass {
                    front_end,
                    ..Pass::new(target, 0.0)
                }),
            }
        }
        let part = seconds / (passes.len() + 1) as f64;
        passes.iter_mut().for_each(|pass| pass.seconds = part);
        let (shared_seconds, unattributed_seconds) = match passes.len() {
            0 => (0.0, seconds),
            _ => (part, 0.0),
        };
        step.compile = Some(record.compiles.len());
        record.compiles.push(Compile {
            output: step.output.clone(),
            finished: true,
            shared_seconds,
            unattributed_seconds,
            passes,
            ..Compile::default()
        });
    }
}

impl Pass {
    /// The PTX of a front end that ran can be had for nothing, whether it was kept or not.
    pub(crate) fn is_needed_by(&self, list: &[Target]) -> bool {
        let mut served = self.targets.iter().chain(&self.front_end);
        served.any(|target| list.contains(target))
    }

    /// The targets that bear its cost, in equal parts. PTX is a by-product of machine code.
    pub(crate) fn payers(&self) -> impl Iterator<Item = &Target> {
        let is_ptx = |target: &Target| matches!(target, Target::Compute(_));
        let only_ptx = self.targets.iter().all(is_ptx);
        self.targets
            .iter()
            .filter(move |target| only_ptx || !is_ptx(target))
    }
}

impl Compile {
    /// Each of its targets once, with its part of the time.
    pub(crate) fn by_target(&self) -> BTreeMap<&Target, f64> {
        let mut parts = BTreeMap::new();
        for pass in &self.passes {
            let part = pass.seconds / pass.payers().count() as f64;
            for target in &pass.targets {
                parts.entry(target).or_default();
            }
            for target in pass.payers() {
                *parts.entry(target).or_default() += part;
            }
        }
        parts
    }

    /// What it would take for `list`. Time that no target could be given stays in.
    pub(crate) fn seconds_for(&self, list: &[Target]) -> f64 {
        let kept = self.passes.iter().filter(|pass| pass.is_needed_by(list));
        self.shared_seconds + self.untargeted_seconds() + kept.map(|pass| pass.seconds).sum::<f64>()
    }
}
