//! `kernfit plan`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kernfit_check::PlanReport;
use kernfit_config::Prefer;
use kernfit_plan::{
    Torch,
    emit::{Form, Part, emit},
};
use kernfit_report::Report;
use kernfit_target::{Version, list::Dialect};

use crate::{
    Error, ErrorKind,
    error::Classify,
    options::{Building, Fleet, Weighing, parsed},
};

/// The options of [`plan`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The list, in any spelling [default: that of the configuration, or else planned from the GPUs]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub targets: Option<String>,
    /// What a planned list aims at: the fewest targets, or each GPU's own [default: size]
    #[arg(long, ignore_case = true, conflicts_with = "targets",
          value_parser = PossibleValuesParser::new(["size", "speed"]).map(|aim| if aim.eq_ignore_ascii_case("speed") { Prefer::Speed } else { Prefer::Size }))]
    pub prefer: Option<Prefer>,
    /// Give a planned list PTX (and SPIR-V) for future GPUs
    #[arg(long, conflicts_with = "targets")]
    pub ptx: bool,
    /// The PyTorch release whose extension builder reads the list [default: the newest]
    #[arg(long, value_name = "VERSION")]
    pub torch: Option<Version>,
    /// Print only the list, as a build system takes it
    #[arg(long, value_name = "FORM", ignore_case = true, conflicts_with = "format",
          value_parser = PossibleValuesParser::new(Form::NAMES.map(|(name, _)| name)).try_map(|name| name.parse::<Form>()))]
    #[serde(deserialize_with = "parsed")]
    pub emit: Option<Form>,
    /// Emit this component's list, which is empty if it is off
    #[arg(long, value_name = "NAME", requires = "emit")]
    pub component: Option<String>,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// What decides the meaning of the list
    #[command(flatten)]
    #[serde(flatten)]
    pub building: Building,
    /// How the findings are weighed
    #[command(flatten)]
    #[serde(flatten)]
    pub weighing: Weighing,
    /// The GPUs
    #[command(flatten)]
    #[serde(flatten)]
    pub fleet: Fleet,
}

impl PlanOptions {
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
}

/// Which targets are to be built, for the whole and for each component?
pub fn plan(options: &PlanOptions) -> Result<PlanReport, Error> {
    let mut fleet = options.fleet.clone();
    if let Some(Form::Flags(vendor)) = options.emit {
        fleet.vendor = Some(vendor);
    }
    let mut config = fleet.narrow_config(options.weighing.configuration.read()?)?;
    config.build.prefer = options.prefer.unwrap_or(config.build.prefer);
    config.build.ptx |= options.ptx;
    // These options ask for a new list.
    if options.ptx || options.prefer.is_some() {
        config.build.forget_lists();
    }
    let list = options
        .building
        .list(options.targets.as_deref(), &mut config)?;
    let list = list.map(|list| fleet.narrow_list(list));
    if list.is_none() && !config.build.targets_for.is_empty() {
        let known = config
            .build
            .targets_for
            .keys()
            .map(|(vendor, release)| format!("{} {release}", vendor.platform()));
        return Err(Error::usage(format!(
            "{} has a list for each of {}; name one of them with --toolkit",
            config.name(),
            kernfit_report::words::list(known)
        )));
    }
    let found = fleet.gpus(&config)?;
    if list.is_none() && found.gpus.is_empty() {
        return Err(Error::usage(
            "there is nothing to plan from; give --gpu (`--gpu current` for a public project) or --targets, or write a kernfit.toml with `kernfit init`",
        ));
    }
    let torch = options.torch_reader(config.build.dialect, list.is_none());
    let mut plan = kernfit_plan::plan_for(&found.gpus, list.as_ref(), &config, torch);
    plan.findings.extend(found.findings);
    let report = PlanReport::new(&plan, &found.gpus, options.all);
    let mut report = options
        .weighing
        .policy(&config, &found.gpus)
        .applied_to(report);
    // A build that ignores the exit status should not go on with a list that is wrong.
    if let Some(form) = options.emit.filter(|_| report.status() != 1) {
        let part = Part {
            vendor: fleet.vendor,
            component: options.component.as_deref(),
        };
        report.emitted = Some(emit(&plan, form, part).of_kind(ErrorKind::Usage)?);
    }
    Ok(report)
}
