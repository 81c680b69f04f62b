//! Which findings a reader is shown without `--all`.

use std::collections::{HashMap, HashSet};

use kernfit_report::{Document, Finding, Severity, rules, words};
use kernfit_target::Verdict;

use crate::CheckReport;

/// More findings of one rule than this say nothing new.
const MOST_ALIKE: usize = 3;

/// The findings that are shown, and those that are left for `--all`.
pub(super) struct Selection<'a> {
    pub shown: Vec<&'a Finding>,
    pub hidden: Vec<&'a Finding>,
}

impl<'a> Selection<'a> {
    /// Those that `is_telling`, a few of each rule, and one for each command that mends them.
    pub fn of(
        findings: &'a [Finding],
        all: bool,
        mut is_telling: impl FnMut(&Finding) -> bool,
    ) -> Self {
        let mut alike: HashMap<_, usize> = HashMap::new();
        let (mut said, mut commands) = (HashSet::new(), HashSet::new());
        let distinct = findings
            .iter()
            .filter(|finding| said.insert((&finding.message, finding.severity)));
        let (shown, hidden) = distinct.partition(|finding| {
            let count = alike.entry((finding.rule, finding.severity)).or_default();
            let mut has_a_new_fix = || {
                finding
                    .command
                    .as_ref()
                    .is_none_or(|command| commands.insert((command, &finding.gpu, &finding.hosts)))
            };
            let is_shown = all || (*count < MOST_ALIKE && is_telling(finding) && has_a_new_fix());
            *count += usize::from(is_shown);
            is_shown
        });
        Self { shown, hidden }
    }

    /// The sentence that says how many are left out.
    pub fn invitation(&self) -> Option<String> {
        let counts = [Severity::Error, Severity::Warning, Severity::Note]
            .into_iter()
            .filter_map(|severity| {
                let count = self
                    .hidden
                    .iter()
                    .filter(|finding| finding.severity == severity)
                    .count();
                let is_further = self
                    .shown
                    .iter()
                    .any(|finding| finding.severity == severity);
                (count > 0).then(|| {
                    words::count(
                        count,
                        &format!("{}{severity}", if is_further { "more " } else { "" }),
                    )
                })
            });
        (!self.hidden.is_empty()).then(|| format!("Add --all to see {}.", words::list(counts)))
    }
}

/// Shows the findings that `is_telling`, and says how many others there are.
pub(crate) fn findings(
    document: &mut Document,
    findings: &[Finding],
    all: bool,
    is_telling: impl FnMut(&Finding) -> bool,
) {
    let selection = Selection::of(findings, all, is_telling);
    document.findings(selection.shown.iter().copied());
    selection
        .invitation()
        .into_iter()
        .for_each(|sentence| document.paragraph(sentence));
}

/// Findings on vendors' libraries matter where those decide, and notes where there is room.
pub(super) fn telling(report: &CheckReport) -> impl Fn(&Finding) -> bool {
    let results = report.results.iter().rev();
    let results: HashMap<_, _> = results
        .map(|result| {
            let asides = result
                .packages
                .iter()
                .filter(|package| package.vendor_dependency);
            let asides: HashSet<_> = asides.map(|package| &package.name).collect();
            ((Some(&result.gpu), &result.hosts), (result, asides))
        })
        .collect();
    let errors = report
        .findings
        .iter()
        .filter(|one| one.severity == Severity::Error);
    let roots: HashSet<_> = errors
        .map(|error| (error.rule, &error.gpu, &error.hosts))
        .collect();
    move |finding| {
        let Some((result, asides)) = results.get(&(finding.gpu.as_ref(), &finding.hosts)) else {
            return !finding.is(rules::CATALOGUE_STAND_IN) || report.verdict < Some(Verdict::Fails);
        };
        let is_aside = finding.package.iter().any(|name| asides.contains(name));
        let is_there = |root| roots.contains(&(root, &finding.gpu, &finding.hosts));
        match finding.severity {
            Severity::Error => !finding.follows.is_some_and(is_there),
            Severity::Warning => {
                result.verdict < Verdict::Fails
                    && (!is_aside || finding.is(rules::COMPILER_TOO_OLD))
                    || finding.is(rules::RUNTIME_UNUSED)
            }
            Severity::Note if finding.allowed.is_some() || finding.is(rules::RUNTIME_UNUSED) => {
                true
            }
            // The table of packages says the same.
            Severity::Note if finding.is(rules::NOT_JUDGED) => result.verdict == Verdict::Unknown,
            Severity::Note if finding.is(rules::LIBRARY_NEEDED) => {
                result.packages.len() == 1
                    && report.results.len() == 1
                    && result.verdict < Verdict::Fails
            }
            Severity::Note => {
                !is_aside
                    && result.verdict < Verdict::Fails
                    && (report.results.len() == 1 || finding.is(rules::SPECIALISED_UNCOVERED))
            }
        }
    }
}
