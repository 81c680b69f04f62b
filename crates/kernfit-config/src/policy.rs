//! The one step between a command's findings and its exit status: `[[allow]]` and `--strict`.

use kernfit_report::{
    Finding, Place, Report, Severity,
    manual::suggestion,
    rules::{self, Rule},
};
use kernfit_target::Gpu;

use crate::{Allowance, Config, matches_name, matches_path};

/// How a project weighs findings.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    config: Config,
    /// The GPUs that the findings may be about.
    gpus: Vec<Gpu>,
    strict: bool,
    /// The command whose allowances are expected to match a finding.
    audited_command: Option<&'static str>,
}

impl Policy {
    /// `strict` makes warnings errors.
    pub fn new(config: &Config, gpus: &[Gpu], strict: bool) -> Self {
        Self {
            config: config.clone(),
            gpus: gpus.to_vec(),
            strict,
            audited_command: None,
        }
    }

    /// Also notes the allowances that match nothing, if their rule is `command`'s own or no rule at
    /// all. An allowance for another command's rule has had no chance to match.
    #[must_use]
    pub fn noting_unused_allowances_of(self, command: &'static str) -> Self {
        Self {
            audited_command: Some(command),
            ..self
        }
    }

    /// `report` with its findings weighed, the gravest first.
    pub fn applied_to<R: Report>(&self, mut report: R) -> R {
        self.apply(report.findings_mut());
        report
    }

    /// Makes notes of the allowed findings, and errors of the other warnings if it is strict. The
    /// gravest come first, and equals keep their order.
    pub fn apply(&self, findings: &mut Vec<Finding>) {
        let mut unused = Vec::new();
        for allowance in &self.config.allowances {
            let mut is_used = false;
            for finding in findings.iter_mut() {
                if self.covers(allowance, finding) {
                    finding.severity = Severity::Note;
                    finding.allowed = Some(allowance.reason.clone());
                    is_used = true;
                }
            }
            if !is_used {
                unused.extend(self.unused_note(allowance));
            }
        }
        findings.extend(unused);
        for finding in findings.iter_mut() {
            if self.strict && finding.severity == Severity::Warning {
                finding.severity = Severity::Error;
            }
        }
        findings.sort_by_key(|finding| finding.severity);
    }

    fn covers(&self, allowance: &Allowance, finding: &Finding) -> bool {
        let concerned = || {
            self.gpus
                .iter()
                .filter(|gpu| finding.gpu.as_ref() == Some(&gpu.name))
                .filter(|gpu| finding.hosts.is_empty() || finding.hosts == gpu.hosts)
        };
        let in_gpu = |stated: &str| {
            concerned().next().is_some() && concerned().all(|gpu| is_meant(stated, gpu))
        };
        let in_package = |stated: &str| {
            let package = finding.package.as_ref();
            package.is_some_and(|name| matches_name(stated, name))
        };
        let in_files = |stated: &str| {
            let mut files = finding.file.iter().chain(&finding.other_files);
            finding.file.is_some() && files.all(|file| matches_path(stated, file))
        };
        allowance.rule == finding.rule
            && finding.kind().level.can_be_allowed()
            && allowance.gpu.as_deref().is_none_or(in_gpu)
            && allowance.package.as_deref().is_none_or(in_package)
            && allowance.file.as_deref().is_none_or(in_files)
    }

    fn unused_note(&self, allowance: &Allowance) -> Option<Finding> {
        let command = self.audited_command?;
        let place = Place {
            file: self.config.name().into(),
            line: allowance.line,
        };
        let name = &allowance.rule;
        // An allowance for a GPU that was not asked about has had no chance to match either.
        let was_asked = |stated: &str| {
            self.gpus.iter().any(|gpu| is_meant(stated, gpu))
                || !self.config.fleet.iter().any(|gpu| is_meant(stated, gpu))
        };
        let (message, fix) = match Rule::named(name) {
            None => (
                format!(
                    "The allowance at {place} names `{name}`, which is no rule.{}",
                    suggestion(name)
                ),
                "Correct the name. `kernfit rules` lists them all.",
            ),
            Some(rule) if !rule.level.can_be_allowed() => (
                format!(
                    "The allowance at {place} has no effect, because `{name}` cannot be allowed."
                ),
                "Remove it.",
            ),
            Some(rule)
                if rule.command == command && allowance.gpu.as_deref().is_none_or(was_asked) =>
            {
                (
                    format!("The allowance of `{name}` at {place} matches no finding."),
                    "Remove it, or correct its rule, gpu, package or file.",
                )
            }
            Some(_) => return None,
        };
        Some(Finding::new(rules::UNUSED_ALLOWANCE, message, fix).at([place]))
    }
}

/// Whether an allowance's `gpu` names this GPU, its architecture or one of its fleet entries.
fn is_meant(stated: &str, gpu: &Gpu) -> bool {
    let mut names = gpu.hosts.iter().chain([&gpu.name]);
    let same_architecture = |named: Gpu| named.device.own_target() == gpu.device.own_target();
    names.any(|name| name.eq_ignore_ascii_case(stated.trim()))
        || stated.parse().is_ok_and(same_architecture)
}
