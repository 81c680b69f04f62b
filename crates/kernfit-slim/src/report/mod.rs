//! The result of `slim`.

mod data;
mod document;
mod findings;

use std::{ffi::OsStr, path::Path};

use data::FileChange;
use kernfit_judge::{Graph, Member, Scope};
use kernfit_model::Inventory;
use kernfit_report::{Finding, SCHEMA, rules, words};
use kernfit_target::{Target, Verdict, products};

use crate::{
    error::{Error, Result},
    job::FileResult,
    options::Options,
    outcome::{Outcome, runs},
};

pub use data::SlimReport;
pub(crate) use data::{ImageChange, LayerChange, TargetChange};

impl SlimReport {
    pub(crate) fn new(input: &Path, options: &Options) -> Self {
        let fleet = &options.policy.fleet;
        Self {
            schema: SCHEMA,
            findings: Vec::new(),
            input: kernfit_report::secrets::without_secrets(&input.to_string_lossy()),
            output: None,
            dry_run: options.output.is_none(),
            gpus: fleet.iter().map(|gpu| gpu.name.clone()).collect(),
            bytes_before: 0,
            bytes_after: 0,
            lost_gpus: Vec::new(),
            jit_gpus: Vec::new(),
            targets: Vec::new(),
            files: Vec::new(),
            image: None,
        }
    }

    /// Makes a finding of a fault in the input, and passes on any other.
    pub(crate) fn refuse(&mut self, error: Error) -> Result<()> {
        self.findings.push(match error {
            Error::Unreadable(cause) => Finding::new(
                rules::UNREADABLE_INPUT,
                cause,
                "Check the path, or download or build the file again.",
            ),
            Error::Compression(cause) => Finding::new(
                rules::COMPRESSION_UNSUPPORTED,
                cause,
                "Leave out --compress.",
            ),
            Error::Mismatch(cause) => Finding::new(
                rules::VERIFICATION_FAILED,
                format!(
                    "kernfit read its own output again, and it is not what was planned: {cause}."
                ),
                "Use the input as it is, and report this as a fault of kernfit.",
            ),
            other => return Err(other),
        });
        Ok(())
    }

    pub(crate) fn warn_of_wheel_name(&mut self, given: &OsStr, proper: &OsStr) {
        self.findings.push(Finding::new(
            rules::WHEEL_MISNAMED,
            format!(
                "Installers take a wheel's name, version and platform from its file name, so they may refuse {}.",
                given.display()
            ),
            format!("Name it {}, or give -o a folder.", proper.display()),
        ));
    }

    pub(crate) fn describe_image(&mut self, input: &Inventory, image: ImageChange) {
        let others = input.inputs.iter().flat_map(|input| &input.other_platforms);
        if others.clone().next().is_some() {
            let message = format!(
                "The output holds only the image for {}. The input also has {}.",
                image.platform,
                words::list(others)
            );
            let fix = "If nodes need another platform, slim it too with --platform, and publish the outputs under one index.";
            self.findings
                .push(Finding::new(rules::PLATFORMS_LEFT_OUT, message, fix));
        }
        self.image = Some(image);
    }

    pub(crate) fn describe(
        &mut self,
        input: &Graph,
        files: &[FileResult],
        bytes_after: u64,
        options: &Options,
    ) {
        let mut total = Outcome::default();
        for file in files.iter().filter(|file| !file.is_skipped) {
            total.absorb(&file.outcome);
        }
        for gpu in products::one_per_architecture() {
            let target = gpu.device.own_target();
            // One file's code for a GPU is no loss if its package never ran there.
            let ran_there = |package: &Member| runs(package.judge(&gpu, Scope::Package).verdict);
            let ran = || input.packages().iter().any(ran_there);
            match total.worse.get(&target).filter(|_| ran()) {
                Some(Verdict::Jit) => self.jit_gpus.push(target),
                Some(_) => self.lost_gpus.push(target),
                None => {}
            }
        }
        self.lost_gpus.sort_by_key(Target::display_order);
        self.jit_gpus.sort_by_key(Target::display_order);
        self.bytes_after = bytes_after;
        self.targets = TargetChange::all(&total);
        self.files = files.iter().map(FileChange::new).collect();
        self.findings.extend(findings::all(files, &total, options));
    }
}
