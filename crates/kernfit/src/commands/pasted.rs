//! `kernfit check --pasted`.

use std::path::Path;

use kernfit_check::{CheckReport, Installer, Question};
use kernfit_find::{
    Setting,
    pasted::{self, Pasted, Reported},
};
use kernfit_model::{Inventory, Stack, canonical};
use kernfit_report::{Finding, rules};
use kernfit_scan::Depth;
use kernfit_target::{Gpu, libraries::Library, statements};

use super::{check_options::CheckOptions, judging::judged};
use crate::{Error, ErrorKind, error::Classify, files};

/// A bug report with its whole log takes less than a megabyte.
const MOST_PASTED_MEGABYTES: u64 = 10;

/// The machine is the reporter's, so the configuration's fleet and list have no say.
pub(super) fn check_pasted(path: &Path, options: &CheckOptions) -> Result<CheckReport, Error> {
    let reading = &options.reading;
    let text = files::read_text(path, MOST_PASTED_MEGABYTES)?;
    if text.trim().is_empty() {
        return Err(Error::usage(format!(
            "{}: the text is empty",
            path.display()
        )));
    }
    let (mut pasted, reported) = (Pasted::read(&text), Reported::in_text(&text));
    apply_flags(&mut pasted, options)?;
    let unknown = |name| {
        let message = format!("kernfit cannot tell which GPU `{name}` is, so it is not checked.");
        Finding::new(rules::UNKNOWN_COMPATIBILITY, message, pasted::WITH_GPU)
    };
    let question = |(question, answer): &(String, &str)| {
        Finding::new(rules::PASTED_TWO_WAYS, question, *answer)
    };
    let mut findings = Vec::from_iter(
        pasted
            .unknown_gpus
            .iter()
            .map(unknown)
            .chain(pasted.questions.iter().map(question)),
    );
    let environment = pasted::Environment::of(&pasted, &reading.reader(Depth::Verdict));
    reading.monitor.ensure_running()?;
    findings.extend(environment.findings);
    let report = match (environment.inventory, &pasted.gpus[..]) {
        (None, _) => CheckReport::of_findings(
            "the pasted machine",
            findings,
            "every finding is allowed.".to_owned(),
        ),
        (Some(inventory), gpus) => {
            let question = Question {
                gpus: if gpus.is_empty() {
                    assumed_gpu(&inventory)
                } else {
                    gpus.to_vec()
                },
                findings,
                reported: Some(reported.rules()),
                all: options.all,
                ..Question::default()
            };
            let setting = Setting {
                platform: Some(pasted.platform),
                ..Setting::default()
            };
            let stacks = [Stack::of(vec![inventory])];
            let report = judged(&stacks, &question, Some(setting), |_| Installer::default());
            if gpus.is_empty() {
                report.for_any_gpu()
            } else {
                report
            }
        }
    };
    let mut report = options.weighing.read_policy()?.applied_to(report);
    reported.explain(&mut report);
    Ok(report)
}

/// What a flag says counts for more than the text, and answers the text's question about it.
fn apply_flags(pasted: &mut Pasted, options: &CheckOptions) -> Result<(), Error> {
    let (fleet, reading) = (&options.fleet, &options.reading);
    if fleet.names_gpus() {
        let with_its_driver = |gpu: Gpu| gpu.with_versions(pasted.driver.as_ref(), None, None);
        pasted.gpus = fleet
            .gpus(&Default::default())?
            .gpus
            .into_iter()
            .map(with_its_driver)
            .collect();
        pasted.unknown_gpus.clear();
        pasted
            .questions
            .retain(|(_, answer)| *answer != pasted::WITH_GPU);
    }
    if fleet.driver.is_some() || fleet.driver_cuda.is_some() {
        pasted
            .questions
            .retain(|(_, answer)| *answer != pasted::WITH_DRIVER);
    }
    pasted.gpus = fleet.narrow(std::mem::take(&mut pasted.gpus))?;
    pasted.python = reading.python.clone().or(pasted.python.take());
    if reading.platform.is_some() {
        let target = reading
            .options(Depth::Verdict)
            .target()
            .of_kind(ErrorKind::Usage)?;
        pasted.platform = match target.platform() {
            platform if platform.contains("windows") => "windows",
            platform if platform.starts_with("aarch64") => "linux/arm64",
            _ => "linux",
        };
    }
    let is_among = |names: &[String], name: &str| names.iter().any(|one| canonical(one) == name);
    let is_wanted = |name: &str| {
        let is_beside =
            statements::framework_named(name).is_some() || !Library::supplied_by(name).is_empty();
        options.packages.is_empty() || is_among(&options.packages, name) || is_beside
    };
    pasted
        .packages
        .retain(|name, _| is_wanted(name) && !is_among(&reading.skip, name));
    Ok(())
}

/// One that these packages are made for, so that what is left is wrong between the packages themselves.
fn assumed_gpu(inventory: &Inventory) -> Vec<Gpu> {
    let common = ["A100", "MI250", "Arc A770"]
        .into_iter()
        .flat_map(str::parse::<Gpu>);
    Vec::from_iter(common.min_by_key(|gpu| !inventory.has_code_for(gpu.vendor())))
}
