use std::path::PathBuf;

use anyhow::ensure;
use kernfit_check::{Focus, Question};
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::{
    Depth, Inventory, Options,
    gpus::{self, Found},
};
use kernfit_target::Gpu;

use crate::shared::{
    building::Building,
    fleet::{FleetArgs, none_here},
    output::{Detail, Output},
    reading::{Reading, RequirementFiles},
    traces,
    weighing::Weighing,
};

/// Will this run on that GPU and driver? If not, why, and what do I do?
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit check                                        this Python environment on this machine's GPUs
  kernfit check some.whl --gpu H100 --driver 570
  kernfit check torch==2.7.1 --gpu 5090                a package and its dependencies, before you install them
  kernfit check -r uv.lock --gpu H100
  kernfit check image.tar --gpus-from nodes.json       which nodes can take an image
  kernfit check dist/*.whl --expect '8.0;9.0+PTX'      whether a build has what it was asked for")]
pub struct Args {
    /// Files, folders, URLs, requirements such as torch==2.7.1, docker://IMAGE, or - for standard input [default: the active Python environment]
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,
    /// Count only the kernels whose demangled name holds this text; repeatable
    #[arg(long = "kernel", value_name = "TEXT")]
    kernels: Vec<String>,
    /// Count only the kernels that this profiler trace launched (PyTorch, Nsight Systems or rocprof); repeatable
    #[arg(long = "trace", value_name = "FILE")]
    traces: Vec<PathBuf>,
    /// The targets that the input should have, in any spelling [default: [build] targets]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    expect: Option<String>,
    #[command(flatten)]
    building: Building,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    requirements: RequirementFiles,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    weighing: Weighing,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    fleet: FleetArgs,
}

impl Args {
    pub fn run(mut self) -> anyhow::Result<u8> {
        let mut config = self.fleet.narrow_config(self.weighing.config.read()?);
        let mut found = self.fleet.fleet(&config)?;
        if self.paths.is_empty() && self.requirements.files.is_empty() {
            self.paths = kernfit_scan::active_environment();
            ensure!(
                !self.paths.is_empty(),
                "found no active Python environment; activate one, or give a path"
            );
            // The list and the budget are for what the project builds, not for all that is installed.
            (config.build.targets, config.budget) = Default::default();
            config.components.clear();
        }
        let expected = self.building.list(self.expect.as_deref(), &mut config)?;
        let has_budget = config.budget.artifact.or(config.budget.gpu_code).is_some();
        let is_about_kernels = !self.kernels.is_empty() || !self.traces.is_empty();
        // A list is a question of its own, whichever GPU the machine that checks it has.
        let is_local = found.gpus.is_empty() && (expected.is_none() || is_about_kernels);
        if is_local {
            found = gpus::local();
            found.gpus = self.fleet.narrow(found.gpus);
            if found.gpus.is_empty() && (is_about_kernels || !has_budget) {
                return Err(none_here(&found));
            }
        }
        let workload = traces::read(&self.traces)?;
        let mut focus = Focus {
            texts: self.kernels,
            launched: None,
        };
        let depth = if is_about_kernels {
            Depth::Kernels
        } else {
            Depth::Verdict
        };
        let mut inventory = self
            .reading
            .read(&self.paths, &self.requirements.files, depth);
        if found.gpus.iter().any(|gpu| gpu.is_local) {
            kernfit_scan::add_machine_libraries(&mut inventory, &Options::new(depth));
        }
        found
            .findings
            .extend(self.fleet.flags_without_effect(&found.gpus));
        if is_local {
            leave_out_bystanders(&mut found, &inventory);
        }
        if !self.traces.is_empty() {
            let (launched, findings) = workload.launched(&inventory, &found.gpus);
            focus.launched = Some(launched);
            found.findings.extend(findings);
        }
        let question = Question {
            gpus: found.gpus,
            focus,
            expected: expected.map(|list| self.fleet.narrow_list(list)),
            config,
            findings: found.findings,
            all: self.detail.all,
        };
        let report = kernfit_check::check(&inventory, &question);
        self.output
            .report(&question.policy(self.weighing.strict).applied_to(report))
    }
}

/// A laptop's integrated GPU is not what its CUDA environment is meant for.
fn leave_out_bystanders(found: &mut Found, inventory: &Inventory) {
    let is_meant = |gpu: &Gpu| {
        inventory
            .packages
            .iter()
            .any(|it| it.has_code_for(gpu.vendor()))
    };
    let (meant, others): (Vec<_>, Vec<_>) = found.gpus.iter().cloned().partition(is_meant);
    if meant.is_empty() || others.is_empty() {
        return;
    }
    let names = words::list(others.iter().map(|gpu| &gpu.name));
    let message = format!("{names} is left out: nothing here has code for its vendor.");
    found.findings.push(
        Finding::new(
            rules::GPU_SKIPPED,
            message,
            "Add --local to check every GPU.",
        )
        .with_severity(Severity::Note),
    );
    found.gpus = meant;
}
