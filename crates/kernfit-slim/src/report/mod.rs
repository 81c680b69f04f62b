//! The result of `slim`.

mod document;
mod findings;

use std::path::Path;

use kernfit_report::{Document, Finding, Report, SCHEMA, rules};
use kernfit_scan::Inventory;
use kernfit_target::{Target, Verdict, products, verdict::Scope};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Options, Outcome, Result, Untouched, job::FileResult};

#[derive(Debug, Serialize, JsonSchema)]
pub struct SlimReport {
    schema: u32,
    pub(crate) findings: Vec<Finding>,
    input: String,
    /// Where the output is; null after a dry run or a refusal.
    pub(crate) output: Option<String>,
    dry_run: bool,
    /// The fleet, by the names that were given.
    gpus: Vec<String>,
    /// The input as it is stored; for a folder, its files.
    pub(crate) bytes_before: u64,
    /// The same of the output. After a refusal it equals `bytes_before`.
    pub(crate) bytes_after: u64,
    /// Architectures on which a rewritten file ran, and now fails or runs in part.
    lost_gpus: Vec<Target>,
    /// Architectures that had machine code, and now have to compile it at first use.
    jit_gpus: Vec<Target>,
    /// The sums over the files that are not skipped.
    targets: Vec<TargetChange>,
    /// Every file with device code.
    files: Vec<FileChange>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct TargetChange {
    #[schemars(with = "String")]
    target: Target,
    images_before: usize,
    images_after: usize,
    bytes_before: u64,
    bytes_after: u64,
}

impl TargetChange {
    pub(crate) fn all(outcome: &Outcome) -> Vec<Self> {
        let changes = outcome
            .targets
            .iter()
            .map(|(target, [before, after])| Self {
                target: target.clone(),
                images_before: before.images,
                images_after: after.images,
                bytes_before: before.bytes,
                bytes_after: after.bytes,
            });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by_key(|change| change.target.display_order());
        changes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Slimmed,
    /// Slimmed, but some freed bytes stay in the file as zeros.
    InPlace,
    /// It holds nothing that slim removes.
    Unchanged,
    /// Its licence forbids modification.
    Skipped,
}

#[derive(Debug, Serialize, JsonSchema)]
struct FileChange {
    /// Its path from the root of the wheel or folder; alone, its file name.
    path: String,
    package: String,
    action: Action,
    /// Unpacked, for a member of a wheel.
    bytes_before: u64,
    bytes_after: u64,
    /// For a skipped file, the size that it would have.
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_possible: Option<u64>,
    /// Empty for a skipped file.
    targets: Vec<TargetChange>,
    left_whole: Vec<LeftWhole>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct LeftWhole {
    reason: Untouched,
    bytes: u64,
}

impl FileChange {
    fn new(file: &FileResult) -> Self {
        let action = match file.bytes_after {
            None => Action::Unchanged,
            Some(_) if file.is_skipped => Action::Skipped,
            Some(_) if file.outcome.in_place.is_empty() => Action::Slimmed,
            Some(_) => Action::InPlace,
        };
        let untouched = file.outcome.untouched.iter();
        Self {
            path: file.name.clone(),
            package: file.package.clone(),
            action,
            bytes_before: file.bytes_before,
            bytes_after: file
                .bytes_after
                .filter(|_| !file.is_skipped)
                .unwrap_or(file.bytes_before),
            bytes_possible: file.bytes_after.filter(|_| file.is_skipped),
            targets: if file.is_skipped {
                Vec::new()
            } else {
                TargetChange::all(&file.outcome)
            },
            left_whole: untouched
                .map(|(reason, bytes)| LeftWhole {
                    reason: *reason,
                    bytes: *bytes,
                })
                .collect(),
        }
    }
}

impl SlimReport {
    pub(crate) fn new(input: &Path, options: &Options) -> Self {
        Self {
            schema: SCHEMA,
            findings: Vec::new(),
            input: input.to_string_lossy().into_owned(),
            output: None,
            dry_run: options.output.is_none(),
            gpus: options
                .policy
                .fleet
                .iter()
                .map(|gpu| gpu.name.clone())
                .collect(),
            bytes_before: 0,
            bytes_after: 0,
            lost_gpus: Vec::new(),
            jit_gpus: Vec::new(),
            targets: Vec::new(),
            files: Vec::new(),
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
                format!("the output, read again, is not what was planned: {cause}"),
                "Use the input as it is, and report this as a fault of kernfit.",
            ),
            other => return Err(other),
        });
        Ok(())
    }

    pub(crate) fn expect_wheel_name(&mut self, proper: &Path, output: &Path) {
        let proper = proper.file_name().unwrap_or_default();
        if !output.is_dir() && output.file_name() != Some(proper) {
            let output = output.display();
            self.findings.push(Finding::new(
                rules::WHEEL_MISNAMED,
                format!("installers take a wheel's name, version and platform from its file name, and may refuse {output}"),
                format!("Name it {}, or give -o a folder.", proper.display()),
            ));
        }
    }

    pub(crate) fn describe(
        &mut self,
        input: &Inventory,
        files: &[FileResult],
        bytes_after: u64,
        options: &Options,
    ) {
        let mut total = Outcome::default();
        files
            .iter()
            .filter(|file| !file.is_skipped)
            .for_each(|file| total.absorb(&file.outcome));
        for gpu in products::one_per_architecture() {
            let target = gpu.device.own_target();
            // One file's code for a GPU is no loss if its package never ran there.
            let ran = || {
                let mut verdicts = input
                    .packages
                    .iter()
                    .map(|package| package.judge(&gpu, Scope::Package).verdict);
                verdicts.any(|verdict| {
                    matches!(verdict, Verdict::Native | Verdict::Jit | Verdict::Partial)
                })
            };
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
        self.findings
            .extend(findings::all(input, files, &total, &options.policy));
    }
}

impl Report for SlimReport {
    fn findings(&self) -> &[Finding] {
        &self.findings
    }

    fn findings_mut(&mut self) -> &mut Vec<Finding> {
        &mut self.findings
    }

    fn document(&self) -> Document {
        document::of(self)
    }
}
