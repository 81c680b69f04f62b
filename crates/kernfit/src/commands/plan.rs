use std::io::{self, Write};

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kernfit_check::PlanReport;
use kernfit_config::Prefer;
use kernfit_plan::{
    Torch,
    emit::{Form, Part, emit},
};
use kernfit_report::{Report, Severity, rules, words::printable};
use kernfit_target::{Version, list::Dialect};

use crate::shared::{
    building::Building,
    fleet::FleetArgs,
    output::{Detail, Output, print},
    weighing::Weighing,
};

/// Which targets do I build, for each component?
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit plan --gpu A100 --gpu \"RTX 4090\" --gpu H100 --toolkit 12.8
  kernfit plan --gpu current --toolkit 12.8 --ptx        for a public project
  kernfit plan --targets '8.0;9.0a' --gpu B200           what a list covers, before it is built
  export TORCH_CUDA_ARCH_LIST=\"$(kernfit plan --emit torch)\"
  kernfit plan --emit cmake-module > kernfit.cmake")]
pub struct Args {
    /// The list, in any spelling [default: [build] targets, or else planned from the GPUs]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    targets: Option<String>,
    /// What a planned list aims at: the fewest targets, or each GPU's own [default: size]
    #[arg(long, value_parser = ["size", "speed"], ignore_case = true, conflicts_with = "targets")]
    prefer: Option<String>,
    /// Give a planned list PTX (and SPIR-V) for future GPUs
    #[arg(long, conflicts_with = "targets")]
    ptx: bool,
    /// The PyTorch release whose extension builder reads the list [default: the newest]
    #[arg(long, value_name = "VERSION")]
    torch: Option<Version>,
    /// Print only the list, as a build system takes it
    #[arg(long, value_name = "FORM", ignore_case = true, conflicts_with = "format",
          value_parser = PossibleValuesParser::new(Form::NAMES.map(|(name, _)| name)).try_map(|name| name.parse::<Form>()))]
    emit: Option<Form>,
    /// Emit this component's list, which is empty if it is off
    #[arg(long, value_name = "NAME", requires = "emit")]
    component: Option<String>,
    #[command(flatten)]
    building: Building,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    weighing: Weighing,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    fleet: FleetArgs,
}

impl Args {
    /// PyTorch's extension builder, if it is to read the list. The forms that fill several variables
    /// are planned with it in mind, and leave its variable out where it refuses a given list.
    fn torch_reader(&self, dialect: Option<Dialect>, is_planned: bool) -> Option<Torch> {
        let is_emitted_for = match self.emit {
            Some(Form::Torch) => true,
            Some(Form::Env | Form::GithubMatrix) => is_planned,
            _ => false,
        };
        let is_reader = self.torch.is_some()
            || dialect == Some(Dialect::Torch)
            || is_emitted_for && dialect != Some(Dialect::TorchCmake);
        is_reader.then_some(Torch {
            version: self.torch,
        })
    }

    pub fn run(mut self) -> anyhow::Result<u8> {
        if let Some(Form::Flags(vendor)) = self.emit {
            self.fleet.vendor = Some(vendor);
        }
        let mut config = self.fleet.narrow_config(self.weighing.config.read()?);

        if let Some(prefer) = &self.prefer {
            config.build.prefer = if prefer.eq_ignore_ascii_case("speed") {
                Prefer::Speed
            } else {
                Prefer::Size
            };
        }
        config.build.ptx |= self.ptx;
        // These flags ask for a new list.
        if self.ptx || self.prefer.is_some() {
            config.build.targets = None;
        }
        let list = self.building.list(self.targets.as_deref(), &mut config)?;
        let list = list.map(|list| self.fleet.narrow_list(list));
        let found = self.fleet.fleet(&config)?;
        ensure!(
            list.is_some() || !found.gpus.is_empty(),
            "there is nothing to plan from; give --gpu (`--gpu current` for a public project) or --targets, or write a kernfit.toml with `kernfit init`"
        );
        let torch = self.torch_reader(config.build.dialect, list.is_none());
        let mut plan = kernfit_plan::plan_for(&found.gpus, list.as_ref(), &config, torch);
        plan.findings.extend(found.findings);
        let report = PlanReport::new(&plan, &found.gpus, self.detail.all);
        let report = self
            .weighing
            .policy(&config, &found.gpus)
            .applied_to(report);
        let Some(form) = self.emit else {
            return self.output.report(&report);
        };
        let is_news = |finding: &&kernfit_report::Finding| {
            let telling = [
                rules::ASSUMED_SPELLING,
                rules::GENERIC_TARGET,
                rules::OLDER_TARGET,
            ];
            finding.severity != Severity::Note || telling.into_iter().any(|rule| finding.is(rule))
        };
        for finding in report.findings.iter().filter(is_news) {
            let line = format!(
                "{}[{}]: {} {}",
                finding.severity,
                finding.rule,
                [std::slice::from_ref(&finding.message), &finding.details]
                    .concat()
                    .join(" "),
                finding.fix
            );
            let _ = writeln!(io::stderr(), "kernfit: {}", printable(&line));
        }
        // A build that ignores the exit status should not go on with a list that is wrong.
        if report.status() != 1 {
            let part = Part {
                vendor: self.fleet.vendor,
                component: self.component.as_deref(),
            };
            print(&emit(&plan, form, part)?)?;
        }
        Ok(report.status())
    }
}
