//! `check`'s question and result.

use std::collections::HashSet;

use kernfit_config::{Component, Config, Policy};
use kernfit_judge::Extent;
use kernfit_report::{Finding, SCHEMA, rules};
use kernfit_scan::{Inventory, listing::input_findings};
use kernfit_target::{Gpu, Target, Verdict, list::TargetList, verdict::Scope};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Focus, GpuResult, policy};

/// What `check` is asked about an inventory.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The GPUs, in the order of the results.
    pub gpus: Vec<Gpu>,
    /// The kernels that count, if not all do.
    pub focus: Focus,
    /// The list that the input should have been built for.
    pub expected: Option<TargetList>,
    /// The components, the budget and the allowances.
    pub config: Config,
    /// What finding the GPUs or reading traces brought up.
    pub findings: Vec<Finding>,
    /// Whether a document shows every finding, and not just the telling ones.
    pub all: bool,
}

/// Whether an input runs on each GPU, and whether it is what was asked for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// The worst verdict of all GPUs. Null if none was named.
    pub verdict: Option<Verdict>,
    /// One for each GPU, in the order given. Of several stacks, it is that of the one which fares worst there.
    pub results: Vec<GpuResult>,
    /// Each stack's own results, where there are several. An image, an environment and a lock file are one each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<StackResult>,
    /// The targets that the input was held against, if any.
    pub expected: Option<Vec<Target>>,
    /// The configuration file that was used, if any.
    pub config: Option<String>,
    #[serde(skip)]
    pub(crate) subject: String,
    #[serde(skip)]
    pub(crate) scope: Scope,
    #[serde(skip)]
    pub(crate) all: bool,
    /// Whether the GPUs' hosts are machines, and not the names of a configuration's entries.
    #[serde(skip)]
    pub(crate) counts_nodes: bool,
}

impl Question {
    /// How its findings are weighed. A question about a few kernels leaves most allowances unused.
    pub fn policy(&self, strict: bool) -> Policy {
        let policy = Policy::new(&self.config, &self.gpus, strict);
        match self.focus.is_set() {
            true => policy,
            false => policy.noting_unused_allowances_of("check"),
        }
    }
}

/// Judges `inventory` for each GPU of `question`, and against its list and budget.
pub fn check(inventory: &Inventory, question: &Question) -> CheckReport {
    let Question {
        config,
        gpus,
        focus,
        ..
    } = question;
    let mut findings = input_findings(inventory);
    findings.extend(question.findings.iter().cloned());
    let narrowed = focus.is_set().then(|| focus.narrow(inventory));
    let scope = if focus.is_set() {
        Scope::Exact
    } else {
        Scope::Package
    };
    let ask = |gpu| match &narrowed {
        Some(narrowed) => answer_exactly(inventory, narrowed, gpu),
        None => match without_unsupported(inventory, gpu, config) {
            Some((rest, notes)) => {
                let mut result = GpuResult::of(&rest, gpu, Extent::Stack);
                notes.into_iter().for_each(|note| result.report(note));
                result
            }
            None => GpuResult::of(inventory, gpu, Extent::Stack),
        },
    };
    let mut results: Vec<_> = gpus.par_iter().map(ask).collect();
    if let Some(finding) = narrowed
        .as_ref()
        .and_then(|narrowed| no_such_kernel(inventory, narrowed, focus))
    {
        for result in &mut results {
            if result.verdict == Verdict::NoGpuCode {
                result.findings.clear();
            }
            if result.verdict != Verdict::Fails {
                (result.verdict, result.reason) = (Verdict::Unknown, "no such kernel".to_owned());
            }
        }
        findings.push(finding);
    }
    findings.extend(
        results
            .iter_mut()
            .flat_map(|result| std::mem::take(&mut result.findings)),
    );

    // Components are planned for the project's fleet, whichever GPU is being asked about.
    let plan = kernfit_plan::plan(&config.fleet, question.expected.as_ref(), config);
    if inventory.problems.is_empty() {
        findings.extend(policy::targets(inventory, &plan, config));
    }
    let has_code = inventory
        .files()
        .any(|file| !file.code.units.is_empty() || file.code.kpack.is_some())
        || inventory
            .all_packages()
            .flat_map(|package| &package.compiles)
            .any(|way| way.is_its_purpose);
    if gpus.is_empty() && question.expected.is_none() && inventory.problems.is_empty() && !has_code
    {
        let message = format!("{} holds no GPU code.", inventory.subject());
        findings.push(Finding::new(
            rules::NO_GPU_CODE,
            message,
            "See that the build found its GPU toolkit.",
        ));
    }
    findings.extend(policy::sizes(inventory, config.budget));
    let about_the_list = [
        rules::EMPTY_TARGET_LIST,
        rules::ASSUMED_SPELLING,
        rules::UNKNOWN_TARGET,
    ];
    findings.extend(
        plan.findings
            .into_iter()
            .filter(|finding| about_the_list.contains(&finding.kind())),
    );

    CheckReport {
        schema: SCHEMA,
        findings,
        verdict: results.iter().map(|result| result.verdict).max(),
        results,
        stacks: Vec::new(),
        expected: question.expected.as_ref().map(|list| list.targets.clone()),
        config: config.path.is_some().then(|| config.name()),
        subject: match scope {
            Scope::Exact => format!(
                "the code {} in {}",
                focus.description(),
                inventory.subject()
            ),
            Scope::Package => inventory.subject(),
        },
        scope,
        all: question.all,
        counts_nodes: *gpus != config.fleet && gpus.iter().all(|gpu| !gpu.hosts.is_empty()),
    }
}

/// Judges the kernels in focus, but not in alternative files that the runtime does not load.
fn answer_exactly(whole: &Inventory, narrowed: &Inventory, gpu: &Gpu) -> GpuResult {
    let judged = whole
        .packages
        .iter()
        .map(|package| package.judge(gpu, Scope::Package));
    let selections = judged
        .flat_map(|judgement| judgement.selections)
        .filter(|selection| selection.by_runtime.is_some());
    let unloaded: HashSet<_> = selections.flat_map(|selection| selection.others).collect();
    let mut loaded = narrowed.clone();
    for package in &mut loaded.packages {
        package.files.retain(|file| !unloaded.contains(file.name()));
    }
    let has_code = |inventory: &Inventory| {
        inventory
            .packages
            .iter()
            .any(|package| package.has_code_for(gpu.vendor()))
    };
    let mut result = GpuResult::of(&loaded, gpu, Extent::EveryUnit);
    if has_code(narrowed) && !has_code(&loaded) {
        (result.verdict, result.reason) = (Verdict::Unknown, "no such kernel".to_owned());
        (result.findings, result.packages) = Default::default();
        let platform = gpu.vendor().platform();
        let message = format!(
            "Those kernels are only in files for other {platform} releases, which are not loaded."
        );
        result.report(Finding::new(
            rules::UNKNOWN_COMPATIBILITY,
            message,
            format!("Use a {platform} release whose file has them."),
        ));
    }
    result
}

/// A component that is declared not to support `gpu` is not meant to run there. `None` where that
/// concerns no file, or all.
fn without_unsupported(
    inventory: &Inventory,
    gpu: &Gpu,
    config: &Config,
) -> Option<(Inventory, Vec<Finding>)> {
    let plan = kernfit_plan::plan(std::slice::from_ref(gpu), None, config);
    let components = config.components.iter().zip(&plan.components);
    let is_shipped = |component| inventory.files().any(|file| policy::is_of(component, file));
    let unsupported: Vec<_> = components
        .filter(|(declared, planned)| {
            !planned.enabled && !plan.targets.is_empty() && is_shipped(declared)
        })
        .map(|(declared, _)| declared)
        .collect();
    unsupported.first()?;
    let mut rest = inventory.clone();
    for package in &mut rest.packages {
        package.files.retain(|file| {
            !unsupported
                .iter()
                .any(|component| policy::is_of(component, file))
        });
    }
    let note = |component: &Component| {
        let (name, config) = (&component.name, config.name());
        let message = format!(
            "Component {name} is left out of the verdict: by {config} it is not for {gpu}."
        );
        let fix = format!("Make sure that the program does without {name} there.");
        Finding::new(rules::COMPONENT_SKIPS_GPU, message, fix).for_gpu(&gpu.name)
    };
    let has_code = rest
        .packages
        .iter()
        .any(|package| package.has_code_for(gpu.vendor()));
    has_code.then(|| (rest, unsupported.into_iter().map(note).collect()))
}

fn no_such_kernel(whole: &Inventory, narrowed: &Inventory, focus: &Focus) -> Option<Finding> {
    let description = match &focus.unmatched(narrowed)[..] {
        [] if narrowed.packages.is_empty() => focus.description(),
        [] => return None,
        [text, ..] => format!("named `{text}`"),
    };
    let message = format!(
        "{} has no registered kernel {description}.",
        whole.subject()
    );
    let fix = if whole.files().any(|file| file.kernels.is_none()) {
        "Save the inventory with `kernfit inspect --kernels`."
    } else {
        "List its kernels with `kernfit inspect --kernels --all`; case matters."
    };
    Some(Finding::new(rules::UNKNOWN_COMPATIBILITY, message, fix))
}

/// How one of several stacks fares.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StackResult {
    /// The image, environment or lock file, or else the other inputs together.
    pub input: String,
    /// Its worst verdict of all GPUs. Null if none was named.
    pub verdict: Option<Verdict>,
    /// One for each GPU, in the order given.
    pub results: Vec<GpuResult>,
}

impl CheckReport {
    /// Takes back each verdict that says that it runs.
    #[doc(hidden)]
    pub fn leave_undecided(&mut self, reason: &str) {
        for result in self
            .results
            .iter_mut()
            .filter(|result| result.verdict < Verdict::Unknown)
        {
            (result.verdict, result.reason) = (Verdict::Unknown, reason.to_owned());
        }
        self.verdict = self.results.iter().map(|result| result.verdict).max();
    }
}
