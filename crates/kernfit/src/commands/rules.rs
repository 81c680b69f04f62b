use kernfit_report::manual::RuleManual;

use crate::shared::output::Output;

/// What does a finding's rule mean, and what is its usual fix?
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit rules
  kernfit rules no-code-for-gpu")]
pub struct Args {
    /// The rule's name, as a finding shows it [default: every rule]
    name: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        self.output.report(&RuleManual::new(self.name.as_deref())?)
    }
}
