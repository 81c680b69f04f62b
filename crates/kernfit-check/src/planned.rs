//! `plan`'s result: a plan, and the verdicts that a build of it would get.

use kernfit_judge::judge_list;
use kernfit_plan::{ComponentPlan, Forgone, Plan, Purpose, emit::for_torch};
use kernfit_report::{
    Block, Cell, Document, Finding, Report, SCHEMA, Severity, Table, Tone, words,
};
use kernfit_target::{
    Device, Fit, Gpu, Kind, Target, Toolkits, Unit, Verdict, fit, list::spell, products,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    GpuResult, PackageResult, document,
    evidence::{listed, spelt},
    wording::{self, Subject},
};

/// Which targets to build, for the whole and for each component.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PlanReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// The worst verdict that a build of the list would get. Null if no GPU was named.
    pub verdict: Option<Verdict>,
    /// The list, in the order given.
    pub targets: Vec<Target>,
    /// The GPUs that each target is there for.
    pub purposes: Vec<Purpose>,
    /// The GPUs that an older or a generic target serves, and what they give up.
    pub forgone: Vec<Forgone>,
    /// The verdict that a build of the list would get on each GPU.
    pub results: Vec<GpuResult>,
    /// Each component's own list.
    pub components: Vec<ComponentPlan>,
    /// The text that `--emit` asked for. It is left out where the list is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub emitted: Option<String>,
    #[serde(skip)]
    toolkits: Toolkits,
    #[serde(skip)]
    spellings: String,
    #[serde(skip)]
    all: bool,
}

/// The unit that each vendor's compiler would make of the list.
fn as_built(plan: &Plan) -> Vec<Unit> {
    let unit = |vendor| {
        let mut targets = plan.targets.clone();
        targets.retain(|target| {
            target.vendor() == Some(vendor) && plan.toolkits.lack(target).is_none()
        });
        Unit::planned(&targets, plan.toolkits.of(vendor))
    };
    spell::vendors(&plan.targets)
        .into_iter()
        .map(unit)
        .collect()
}

/// The verdict that a build of `units` would get on `gpu`, with the list in the place of a package.
fn result_of(units: &[Unit], gpu: &Gpu) -> GpuResult {
    let (verdict, code, causes) = judge_list(units, gpu);
    let list = PackageResult::new(
        &Subject::list(&code, gpu),
        &code,
        verdict,
        &Vec::from_iter(&causes),
    );
    let mut result = GpuResult::bare(gpu, verdict, code.floor());
    for finding in wording::findings(&causes, |_| Subject::list(&code, gpu), |_| None) {
        result.report(finding);
    }
    result.reason.clone_from(&list.reason);
    result.packages.extend((!units.is_empty()).then_some(list));
    result
}

impl PlanReport {
    #[doc(hidden)]
    pub fn new(plan: &Plan, fleet: &[Gpu], all: bool) -> Self {
        let units = as_built(plan);
        let mut results: Vec<_> = fleet.iter().map(|gpu| result_of(&units, gpu)).collect();
        let mut findings = plan.findings.clone();
        for result in &mut results {
            // The toolkit's lack is the cause, and has been named.
            let is_explained = plan
                .findings
                .iter()
                .any(|finding| finding.gpu.as_ref() == Some(&result.gpu));
            findings.extend(result.findings.drain(..).filter(|_| !is_explained));
        }
        Self {
            schema: SCHEMA,
            findings,
            verdict: results.iter().map(|result| result.verdict).max(),
            targets: plan.targets.clone(),
            purposes: plan.purposes.clone(),
            forgone: plan.forgone.clone(),
            spellings: spellings(plan),
            results,
            components: plan.components.clone(),
            emitted: None,
            toolkits: plan.toolkits,
            all,
        }
    }

    fn headline(&self) -> (Tone, String, String) {
        let list = listed(&self.targets);
        let errors = self
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error);
        let worst = self.results.iter().map(|result| result.verdict).max();
        if errors.filter(|finding| finding.gpu.is_none()).count() > 0 {
            return (
                Tone::Bad,
                "rejected".to_owned(),
                "this list will not build.".to_owned(),
            );
        }
        if worst > Some(Verdict::Native) {
            let subject = if list.is_empty() {
                "a build".to_owned()
            } else {
                format!("a build for {list}")
            };
            return document::summary(&self.results, &subject, false);
        }
        let covered = match self.results.len() {
            0 => String::new(),
            count => format!(", with machine code for {}", words::count(count, "GPU")),
        };
        (
            Tone::Good,
            words::count(self.targets.len(), "target"),
            format!("{list}{covered}."),
        )
    }

    /// Without a fleet, a few products say what a target is.
    fn purpose(&self, purpose: &Purpose) -> Cell {
        if !purpose.gpus.is_empty() {
            return Cell::new(words::some_of(&purpose.gpus, 6));
        }
        let target = &purpose.target;
        let is_served = |device: &Device| {
            fit(Kind::of(target), target, device, self.toolkits.cuda) == Fit::Native
        };
        let all = products::one_per_architecture();
        let served = all.iter().filter(|gpu| is_served(&gpu.device));
        let examples = served.filter_map(|gpu| products::examples(&gpu.device).first().copied());
        let text = match Kind::of(target) {
            Kind::Ptx => "later GPUs, which compile it at first use".to_owned(),
            Kind::Spirv => "any other GPU, which compiles it at first use".to_owned(),
            _ if !self.results.is_empty() => "none of the fleet".to_owned(),
            _ => words::some_of(examples, 4),
        };
        Cell::toned(text, Tone::Muted)
    }
}

/// The list in each variable whose reader accepts it.
fn spellings(plan: &Plan) -> String {
    let mut lines = String::new();
    for vendor in spell::vendors(&plan.targets) {
        let torch = (
            Some(spell::torch_variable(vendor)),
            for_torch(plan, &plan.torch_targets, vendor).ok(),
        );
        let cmake = (
            spell::cmake_variable(vendor),
            spell::cmake(&plan.targets, vendor).ok(),
        );
        for (variable, value) in [torch, cmake] {
            let setting = variable.zip(value).filter(|(_, value)| !value.is_empty());
            lines.extend(setting.map(|(variable, value)| format!("{variable}=\"{value}\"\n")));
        }
    }
    lines
}

impl Report for PlanReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        let mut document = Document::new("kernfit plan");
        let (tone, label, text) = self.headline();
        document.headline(tone, label, text);
        let mut targets = Table::new(["target", "for"]);
        for purpose in &self.purposes {
            targets.row([Cell::new(spelt(&purpose.target)), self.purpose(purpose)]);
        }
        document.table(targets);
        if self
            .results
            .iter()
            .any(|result| result.verdict != Verdict::Native)
        {
            document.table(document::gpu_table(&self.results, &self.findings));
        }
        let mut components = Table::new(["component", "switch", "targets"]);
        for component in &self.components {
            let (switch, tone) = if component.enabled {
                ("on", Tone::Good)
            } else {
                ("off", Tone::Caution)
            };
            components.row([
                Cell::new(&component.name),
                Cell::toned(switch, tone),
                Cell::new(listed(&component.targets)),
            ]);
        }
        document.table(components);
        if tone != Tone::Bad {
            document.push(Block::Code(self.spellings.clone()));
        }
        document::findings(&mut document, &self.findings, self.all, |_| true);
        document
    }
}
