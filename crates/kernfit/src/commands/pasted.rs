//! `kernfit check --pasted`.

use std::path::Path;

use kernfit_check::{CheckReport, Installer, Question};
use kernfit_find::{
    Setting,
    pasted::{self, Pasted},
};
use kernfit_model::Stack;
use kernfit_report::{Finding, rules};
use kernfit_scan::Depth;
use kernfit_target::Gpu;

use super::judging::judged;
use crate::{
    Error, ErrorKind, files,
    options::{Fleet, Reading, Weighing},
};

/// A bug report with its whole log takes less than a megabyte.
const MOST_PASTED_MEGABYTES: u64 = 10;

/// The machine is the reporter's, so the configuration's fleet and list have no say.
pub(super) fn check_pasted(
    path: &Path,
    fleet: &Fleet,
    reading: &Reading,
    weighing: &Weighing,
    all: bool,
) -> Result<CheckReport, Error> {
    let text = files::read_text(path, MOST_PASTED_MEGABYTES)?;
    let mut pasted = Pasted::read(&text);
    let mut findings = Vec::new();
    let gpus = if fleet.names_gpus() {
        let with_its_driver = |gpu: Gpu| gpu.with_versions(pasted.driver.as_ref(), None, None);
        fleet
            .gpus(&Default::default())?
            .gpus
            .into_iter()
            .map(with_its_driver)
            .collect()
    } else {
        let fix = "Name it with --gpu.";
        let unknown = |name| {
            Finding::new(
                rules::UNKNOWN_COMPATIBILITY,
                format!("kernfit cannot tell which GPU `{name}` is, so it is not checked."),
                fix,
            )
        };
        findings.extend(pasted.unknown_gpus.iter().map(unknown));
        pasted.gpus.clone()
    };
    if gpus.is_empty() {
        let names: String = pasted
            .unknown_gpus
            .iter()
            .map(|name| format!(", only `{name}`"))
            .collect();
        let message = format!(
            "{}: the text names no GPU that kernfit can tell{names}. Name it with --gpu",
            path.display()
        );
        return Err(Error::new(ErrorKind::Gpu, message));
    }
    pasted.python = reading.python.clone().or(pasted.python);
    let environment = pasted::Environment::of(&pasted, &reading.reader(Depth::Verdict));
    reading.monitor.ensure_running()?;
    let environment = environment.map_err(kernfit_find::Error::from)?;
    let errors = pasted::errors_in(&text);
    findings.extend(environment.findings);
    let question = Question {
        gpus: fleet.narrow(gpus)?,
        findings,
        reported: Some(errors.iter().flat_map(|(_, rules)| rules.clone()).collect()),
        all,
        ..Question::default()
    };
    let setting = Setting {
        platform: Some(pasted.platform),
        ..Setting::default()
    };
    let stacks = [Stack::of(vec![environment.inventory])];
    let report = judged(&stacks, &question, Some(setting), |_| Installer::default());
    let mut report = weighing.read_policy()?.applied_to(report);
    pasted::explain(&errors, &mut report.findings);
    Ok(report)
}
