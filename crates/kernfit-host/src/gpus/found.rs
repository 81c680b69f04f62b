//! The GPUs that were found.

use kernfit_model::machine::Machine;
use kernfit_report::{Finding, Severity, rules};
use kernfit_target::{Gpu, Vendor, fault::Fault};

/// GPUs, and what has to be said about those that are not among them.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// Each kind of GPU once.
    pub gpus: Vec<Gpu>,
    /// Why others were left out.
    pub findings: Vec<Finding>,
    /// What was seen of this machine, or saved of others.
    pub machines: Vec<Machine>,
    /// What is wrong with cards whose model cannot be told.
    pub unnamed_faults: Vec<(Vendor, Fault)>,
}

impl Found {
    /// Adds those of `other`, and counts equal GPUs once.
    pub fn absorb(&mut self, other: Self) {
        let gpus = std::mem::take(&mut self.gpus);
        self.gpus = Gpu::merge(gpus.into_iter().chain(other.gpus));
        self.findings.extend(other.findings);
        self.machines.extend(other.machines);
        self.unnamed_faults.extend(other.unnamed_faults);
    }

    /// A GPU of this machine is left out.
    pub(super) fn skipped(&mut self, message: String, fix: &str) {
        self.findings
            .push(Finding::new(rules::GPU_SKIPPED, message, fix));
    }

    /// The same where nothing is broken.
    pub(super) fn note(&mut self, message: String, fix: &str) {
        let finding = Finding::new(rules::GPU_SKIPPED, message, fix);
        self.findings.push(finding.with_severity(Severity::Note));
    }

    /// A member of the fleet that is left out makes the answer for the fleet undecided.
    pub(super) fn unidentified(&mut self, what: &str, fix: &str) {
        let message = format!("kernfit cannot tell which GPU {what}, so it is not checked.");
        let finding = Finding::new(rules::UNKNOWN_COMPATIBILITY, message, fix);
        self.findings.push(finding);
    }
}
