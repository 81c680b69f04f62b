//! The error messages that people paste, and what explains each.

use itertools::Itertools;
use kernfit_check::CheckReport;
use kernfit_report::{
    Finding, Severity,
    rules::{self, Rule},
    words,
};
use kernfit_target::table::rows;
use lazy_regex::regex;

use super::plain::{pattern, plain};

const ASK: &str = "Ask the reporter to run `kernfit check` where it fails, which also sees that machine's driver and libraries, and packages that were built from source.";

/// A row of `data/errors.tsv`.
pub struct KnownError {
    /// The telling part of the message, in which `*` stands for what varies.
    pub text: &'static str,
    /// The names of the rules that explain it, the likeliest first.
    pub rules: Vec<&'static str>,
    /// What it means, as far as the message alone says.
    meaning: &'static str,
    /// What mends it. Empty unless the message settles its cause.
    fix: &'static str,
}

/// Causes come before the messages that follow from them.
pub fn known_errors() -> impl Iterator<Item = KnownError> {
    rows(include_str!("../../data/errors.tsv")).map(|[text, rules, meaning, fix, _source]| {
        KnownError {
            text,
            rules: rules.split_whitespace().collect(),
            meaning,
            fix,
        }
    })
}

/// The failure that a text tells of.
pub struct Reported {
    /// Each with its words as the text has them.
    known: Vec<(KnownError, String)>,
    /// The last line that raises an error.
    raised: Option<String>,
    complains: bool,
}

impl Reported {
    /// What `text` says has gone wrong, if anything.
    pub fn in_text(text: &str) -> Self {
        let text = plain(text);
        let tidy = |text: &str| {
            text.split_whitespace()
                .join(" ")
                .replace(" :", ":")
                .to_lowercase()
        };
        let whole = tidy(&text);
        let found = |error: KnownError| {
            let words = match error.text.contains('*') {
                // A message may be broken over lines, but a wildcard must not join two messages.
                true => pattern(&format!("(?i){}", error.text.replace('*', ".*?")))
                    .find(&text)
                    .map(|found| words::shorten(found.as_str(), 120)),
                false => whole
                    .contains(&error.text.to_lowercase())
                    .then(|| error.text.to_owned()),
            };
            Some((error, words?))
        };
        let raised = regex!(r"\w(Error|Exception): ");
        let complaint = regex!(
            r"(?i)\b(error|errors|fail(s|ed|ure|ing)?|fault|crash\w*|abort\w*|panic\w*|traceback|hangs?|unable|cannot|can.t|couldn.t|(does|do|is|will|was)(n.t| not)|won.t|not (be )?(work|us|detect|found|availab|recogni|support|compatib)\w*|no (\w+ )?(gpus?|devices?)|fall\w* back|(only|on|uses|using)( the)? cpu|cpu only|slow\w*|wrong|bug|problem|issue)\b"
        );
        Self {
            known: known_errors().filter_map(found).collect(),
            raised: text
                .lines()
                .rfind(|line| raised.is_match(line))
                .map(|line| words::shorten(line, 160)),
            complains: complaint.is_match(&text),
        }
    }

    /// Whether the text tells of a failure at all.
    pub fn is_a_failure(&self) -> bool {
        self.complains || self.raised.is_some() || !self.known.is_empty()
    }

    /// The rules that could explain it. Nothing explains a message that is not known.
    pub fn rules(&self) -> Vec<&'static str> {
        let known = self.known.iter().flat_map(|(error, _)| error.rules.clone());
        known
            .chain(
                self.is_a_failure()
                    .then_some(rules::PASTED_ERROR_UNEXPLAINED.name),
            )
            .collect()
    }

    /// Puts first the finding that explains the failure, or the cause that a message itself settles, or else says that there is none.
    pub fn explain(&self, report: &mut CheckReport) {
        for (
            KnownError {
                rules,
                meaning,
                fix,
                ..
            },
            text,
        ) in &self.known
        {
            let findings = &mut report.findings;
            let explains = |rule: &&str| {
                findings
                    .iter()
                    .position(|finding| finding.rule == *rule && finding.severity != Severity::Note)
            };
            if let Some(position) = rules.iter().find_map(explains) {
                let root = findings[position]
                    .follows
                    .and_then(|rule| findings.iter().position(|root| root.rule == rule));
                let mut finding = findings.remove(root.unwrap_or(position));
                finding.message = format!(
                    "This explains the pasted error \"{text}\". {}",
                    finding.message
                );
                return findings.insert(0, finding);
            }
            if let Some(rule) = rules
                .first()
                .filter(|_| !fix.is_empty())
                .and_then(|name| Rule::named(name))
            {
                let message = format!("The text has the error \"{text}\". {meaning}");
                return report
                    .fail_by(Finding::new(rule, message, *fix).with_severity(Severity::Error));
            }
        }
        let message = match (self.known.first(), &self.raised) { (Some((KnownError { meaning, .. }, text)), _) => format!(
                "The text has the error \"{text}\". {meaning} The text does not show enough to settle the cause."
            ),
            (None, Some(line)) => format!(
                "The text says \"{line}\". That is no message that kernfit knows, so the text does not settle its cause, which may not lie in the installation."
            ),
            (None, None) if self.complains => "The text tells of a failure with no message that kernfit knows, so it does not settle its cause.".to_owned(),
            (None, None) if report.verdict.is_none() => "The text does not give both a GPU and its packages, nor an error that kernfit knows, so it settles nothing.".to_owned(),
            (None, None) => return,
        };
        report.findings.insert(
            0,
            Finding::new(rules::PASTED_ERROR_UNEXPLAINED, message, ASK),
        );
        report.conclude();
    }
}
