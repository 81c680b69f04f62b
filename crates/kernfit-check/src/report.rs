//! `check`'s question and result.

use std::collections::HashSet;

use itertools::Itertools;
use kernfit_config::{Component, Config, Policy};
use kernfit_judge::{Cause, Doubt, Extent, Graph, Scope, Tried, judge, judge_in_doubt};
use kernfit_model::{Host, Inventory};
use kernfit_report::{Finding, SCHEMA, Severity, rules};
use kernfit_target::{Gpu, Target, Verdict, list::TargetList};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Focus, GpuResult,
    advice::{Advice, Advisor},
    inspect::input_findings,
    policy,
};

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
    /// For a pasted report, the rules that could explain the errors in it, if it has any.
    pub reported: Option<Vec<&'static str>>,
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
    /// With `--try`, each package that was loaded for real.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials: Option<Vec<TrialResult>>,
    /// With `--what-if`, what would change. The verdicts are then those after the change, and the findings are only the new ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub what_if: Option<crate::WhatIf>,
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
    /// For a report without a GPU or without packages, what to say if nothing is wrong.
    #[serde(skip)]
    pub(crate) passed: Option<String>,
}

impl Question {
    /// A program that is reported to fail does not pass, even where kernfit finds nothing wrong.
    fn doubt_about(&self, graph: &Graph) -> Option<Doubt> {
        let rules = self.reported.as_ref()?;
        let explains = |cause: &Cause<'_>| {
            cause.severity != Severity::Note && rules.contains(&cause.problem.rule().name)
        };
        let is_explained = rules.is_empty()
            || self
                .gpus
                .iter()
                .any(|gpu| judge(graph, gpu, Extent::Stack).causes.iter().any(explains));
        let is_open = |finding: &Finding| finding.kind().level == rules::Level::Undecided;
        (!is_explained || self.findings.iter().any(is_open)).then_some(Doubt::NotShown)
    }

    /// How its findings are weighed. A question about a few kernels leaves most allowances unused.
    pub fn policy(&self, strict: bool) -> Policy {
        let policy = Policy::new(&self.config, &self.gpus, strict);
        match self.focus.is_set() {
            true => policy,
            false => policy.noting_unused_allowances_of("check"),
        }
    }
}

/// One GPU's part of a question.
#[derive(Default)]
struct Asked {
    /// What is judged, where that is not the whole stack.
    part: Option<Graph>,
    doubt: Option<Doubt>,
    findings: Vec<Finding>,
}

/// Judges `inventory` for each GPU of `question`, and against its list and budget.
pub fn check(
    inventory: &Inventory,
    host: Option<&Host>,
    question: &Question,
    advisor: &Advisor<'_>,
) -> CheckReport {
    let Question {
        config,
        gpus,
        focus,
        ..
    } = question;
    let graph = &Graph::new(inventory, host);
    let mut findings = input_findings(inventory);
    findings.extend(question.findings.iter().cloned());
    let narrowed = focus.is_set().then(|| focus.narrow(inventory, graph));
    let unmatched = narrowed
        .as_ref()
        .and_then(|narrowed| no_such_kernel(inventory, narrowed, focus));
    let extent = if focus.is_set() {
        Extent::EveryUnit
    } else {
        Extent::Stack
    };
    let doubt =
        (unmatched.as_ref().map(|_| Doubt::NoSuchKernel)).or_else(|| question.doubt_about(graph));
    findings.extend(unmatched);
    let ask = |gpu| match &narrowed {
        Some(narrowed) => loaded_kernels(graph, narrowed, gpu),
        None => without_unsupported(inventory, host, gpu, config).unwrap_or_default(),
    };
    let asked: Vec<_> = gpus.par_iter().map(ask).collect();
    let answers = gpus.par_iter().zip(&asked).map(|(gpu, asked)| {
        let graph = asked.part.as_ref().unwrap_or(graph);
        (
            graph,
            judge_in_doubt(graph, gpu, extent, asked.doubt.or(doubt)),
        )
    });
    let answers: Vec<_> = answers.collect();
    let tried = answers.iter().flat_map(|(_, answer)| &answer.tried);
    let tried = tried
        .unique_by(|tried| &tried.trial.package)
        .map(TrialResult::of);
    let trials = host
        .and_then(|host| host.trials.as_ref())
        .map(|_| tried.collect());
    let advice = Advice::new(advisor, gpus, &answers);
    let scope = extent.scope();
    let in_words = gpus
        .par_iter()
        .zip(&answers)
        .map(|(gpu, (graph, answer))| GpuResult::new(answer, graph, gpu, scope, &advice));
    let mut results: Vec<_> = in_words.collect();
    GpuResult::tell_apart(&mut results);
    for (result, asked) in results.iter_mut().zip(&asked) {
        asked
            .findings
            .iter()
            .for_each(|finding| result.report(finding.clone()));
        findings.append(&mut result.findings);
    }

    // Components are planned for the project's fleet, whichever GPU is being asked about.
    let plan = kernfit_plan::plan(&config.fleet, question.expected.as_ref(), config);
    if inventory.problems.is_empty() {
        findings.extend(policy::targets(graph, &plan, config));
    }
    let has_code = inventory
        .files()
        .any(|file| !file.code.units.is_empty() || file.code.kpack.is_some())
        || graph
            .members()
            .iter()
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
    findings.extend(policy::sizes(graph, config.budget));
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
        trials,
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
        passed: None,
        what_if: None,
        counts_nodes: *gpus != config.fleet && gpus.iter().all(|gpu| !gpu.hosts.is_empty()),
    }
}

/// The kernels in focus, but not those in alternative files that the runtime does not load.
fn loaded_kernels(whole: &Graph, narrowed: &Inventory, gpu: &Gpu) -> Asked {
    let judged = whole
        .packages()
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
    let mut asked = Asked {
        part: Some(Graph::of(&loaded)),
        ..Asked::default()
    };
    if narrowed.has_code_for(gpu.vendor()) && !loaded.has_code_for(gpu.vendor()) {
        let platform = gpu.vendor().platform();
        let message = format!(
            "Those kernels are only in files for other {platform} releases, which are not loaded."
        );
        let fix = format!("Use a {platform} release whose file has them.");
        asked
            .findings
            .push(Finding::new(rules::UNKNOWN_COMPATIBILITY, message, fix));
        (asked.part, asked.doubt) = (Some(Graph::default()), Some(Doubt::NoSuchKernel));
    }
    asked
}

/// A component that is declared not to support `gpu` is not meant to run there. `None` where that
/// concerns no file, or all.
fn without_unsupported(
    inventory: &Inventory,
    host: Option<&Host>,
    gpu: &Gpu,
    config: &Config,
) -> Option<Asked> {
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
    rest.has_code_for(gpu.vendor()).then(|| Asked {
        part: Some(Graph::new(&rest, host)),
        doubt: None,
        findings: unsupported.into_iter().map(note).collect(),
    })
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

/// What happened when one package was loaded for real.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TrialResult {
    /// The package's name.
    pub package: String,
    /// Whether it loaded. Null where it needs a GPU or a driver that this machine lacks, or took too long.
    pub loaded: Option<bool>,
    /// Whether it would have been said to load without trying.
    pub predicted: bool,
    /// The real message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The rule of the finding that explains the failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<&'static str>,
    /// Whether it failed in Python alone, with no complaint of the loader or the driver.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_in_python: bool,
}

impl TrialResult {
    fn of(
        Tried {
            trial,
            predicted,
            rule,
        }: &Tried<'_>,
    ) -> Self {
        Self {
            package: trial.package.clone(),
            loaded: trial.loaded,
            predicted: *predicted,
            message: trial.message().map(str::to_owned),
            rule: *rule,
            is_in_python: trial.loaded == Some(false) && trial.complaints.is_empty(),
        }
    }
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
