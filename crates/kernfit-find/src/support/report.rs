//! What `support` answers.

use kernfit_report::{Document, Finding, Report, SCHEMA, Severity, rules};
use schemars::JsonSchema;
use serde::Serialize;

use super::{document, row::Row};

/// Which GPUs some files or releases work on, and from which driver.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SupportReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// One for each file, and for each release of a package, the newest first.
    pub rows: Vec<Row>,
    /// The text that `--emit` asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub emitted: Option<String>,
}

impl SupportReport {
    #[doc(hidden)]
    pub fn new(rows: Vec<Row>, mut findings: Vec<Finding>) -> Self {
        let severity = match rows.iter().all(|row| row.gpus.is_empty()) {
            true => Severity::Error,
            false => Severity::Note,
        };
        let without_code = rows.iter().filter(|row| row.gpus.is_empty());
        findings.extend(without_code.map(|row| {
            let message = format!("{} has no GPU code.", row.label());
            Finding::new(
                rules::NO_GPU_CODE,
                message,
                "If its kernels come in another package, ask about that one.",
            )
            .with_severity(severity)
        }));
        Self {
            schema: SCHEMA,
            findings,
            rows,
            emitted: None,
        }
    }
}

impl Report for SupportReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        document::of(&self.rows, &self.findings)
    }
}
