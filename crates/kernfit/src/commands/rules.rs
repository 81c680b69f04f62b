//! `kernfit rules`.

use kernfit_report::manual::RuleManual;

use crate::{Error, ErrorKind, error::Classify};

/// The options of [`rules`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct RulesOptions {
    /// The rule's name, as a finding shows it [default: every rule]
    pub name: Option<String>,
}

/// What one rule, or each, means, and its usual fix.
pub fn rules(options: &RulesOptions) -> Result<RuleManual, Error> {
    RuleManual::new(options.name.as_deref()).of_kind(ErrorKind::Usage)
}
