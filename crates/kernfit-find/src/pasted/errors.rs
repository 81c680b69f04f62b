//! The error messages that people paste, and the rules that explain each.

use kernfit_report::{Finding, Severity, rules};
use kernfit_target::table::rows;

/// The telling part of each message, with the names of the rules that explain it, the likeliest first.
pub fn known_errors() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    rows(include_str!("../../data/errors.tsv"))
        .map(|[text, rules]| (text, rules.split(' ').collect()))
}

/// Those of the known errors that `text` has.
pub fn errors_in(text: &str) -> Vec<(&'static str, Vec<&'static str>)> {
    let text = Vec::from_iter(text.split_whitespace())
        .join(" ")
        .replace(" :", ":")
        .to_lowercase();
    known_errors()
        .filter(|(error, _)| text.contains(&error.to_lowercase()))
        .collect()
}

/// Puts first the finding that explains one of `errors`, or else says that none does.
pub fn explain(errors: &[(&str, Vec<&str>)], findings: &mut Vec<Finding>) {
    let explanation = errors.iter().find_map(|(error, rules)| {
        let explains = |rule: &&str| {
            findings
                .iter()
                .position(|finding| finding.rule == *rule && finding.severity != Severity::Note)
        };
        Some((error, rules.iter().find_map(explains)?))
    });
    match (explanation, errors.first()) {
        (Some((error, position)), _) => {
            let root = findings[position].follows.and_then(|rule| findings.iter().position(|root| root.rule == rule));
            let mut finding = findings.remove(root.unwrap_or(position));
            finding.message = format!("This explains the pasted error \"{error}\". {}", finding.message);
            findings.insert(0, finding);
        }
        (None, Some((error, _))) => findings.push(Finding::new(
            rules::PASTED_ERROR_UNEXPLAINED,
            format!("The text has the error \"{error}\", and the packages that kernfit read do not explain it."),
            "Ask the reporter to run `kernfit check`, which also sees packages that were built from source, and that machine's own libraries.",
        )),
        (None, None) => {}
    }
}
