//! What a sentence is about, and the sentences that make one finding.

use kernfit_judge::{Answer, Cause, Graph, JudgedUnit, Judgement, Member, Scope};
use kernfit_report::{Finding, Severity};
use kernfit_target::Gpu;

use crate::evidence::{Group, Uncovered};

const MOST_FILES: usize = 3;

/// A package, a list of targets, or a whole input, on one GPU.
pub(crate) struct Subject<'s, 'a> {
    /// `None` for a list of targets, and for the whole input.
    pub package: Option<&'a Member>,
    /// `None` for a list of targets.
    pub graph: Option<&'a Graph>,
    pub gpu: &'s Gpu,
    /// All its units, of which a cause names some.
    pub code: Option<&'s Judgement<'a>>,
    pub scope: Scope,
}

impl<'s, 'a> Subject<'s, 'a> {
    pub fn in_answer(
        answer: &'s Answer<'a>,
        package: Option<&'a Member>,
        graph: &'a Graph,
        gpu: &'s Gpu,
        scope: Scope,
    ) -> Self {
        let judged = package.and_then(|package| answer.of(package));
        Self {
            package,
            graph: Some(graph),
            gpu: judged.map_or(gpu, |judged| &judged.gpu),
            code: judged.map(|judged| &judged.code),
            scope,
        }
    }

    /// A list of targets that has not been built yet.
    pub fn list(code: &'s Judgement<'a>, gpu: &'s Gpu) -> Self {
        Self {
            package: None,
            graph: None,
            gpu,
            code: Some(code),
            scope: Scope::Package,
        }
    }

    pub fn is_list(&self) -> bool {
        self.graph.is_none()
    }

    /// What to call it within a sentence.
    pub fn name(&self) -> String {
        match (self.package, self.graph) {
            (Some(package), _) => package.label(),
            (None, Some(graph)) => graph.subject.clone(),
            (None, None) => "the list".to_owned(),
        }
    }

    /// What to call it at the start of a sentence. A package's name keeps its case.
    pub fn opening(&self) -> String {
        if self.is_list() {
            "The list".to_owned()
        } else {
            self.name()
        }
    }

    /// The name without its version, as an installer takes it.
    pub fn bare_name(&self) -> String {
        self.package
            .map_or_else(|| self.name(), |package| package.name.clone())
    }

    pub fn group<'g>(&'g self, units: &'g [JudgedUnit<'a>]) -> Group<'g, 'a> {
        Group::among(self.code.map_or(units, |code| &code.units), units)
    }
}

/// The line that counts the files which are left out stays as it is.
fn as_a_sentence(line: String) -> String {
    if line.starts_with("and ") {
        line
    } else {
        format!("This concerns {line}.")
    }
}

/// The text of a finding.
#[derive(Default)]
pub(crate) struct Words {
    message: String,
    fix: String,
    files: Vec<String>,
    details: Vec<String>,
    /// The package at fault, where that is another than the one that is kept from working.
    culprit: Option<String>,
}

impl Words {
    pub fn new(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            fix: fix.into(),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn in_files<S: Into<String>>(self, files: impl IntoIterator<Item = S>) -> Self {
        let mut files: Vec<_> = files.into_iter().map(S::into).collect();
        files.dedup();
        Self { files, ..self }
    }

    #[must_use]
    pub fn with_details(self, details: Vec<String>) -> Self {
        Self { details, ..self }
    }

    #[must_use]
    pub fn blaming(self, package: &Member) -> Self {
        Self {
            culprit: Some(package.name.clone()),
            ..self
        }
    }

    /// A note on a toolkit's library is no reason to change its release, which its users have chosen.
    #[must_use]
    pub fn unless_by_design(self, cause: &Cause<'_>) -> Self {
        match cause.severity == Severity::Note && cause.package.is_some_and(|one| one.is_toolkit) {
            true => Self {
                fix: "None is needed unless a call of that library fails or is slow to start. Its vendor builds it so.".to_owned(),
                ..self
            },
            false => self,
        }
    }

    /// Adds a line for each of the first files. A list of targets has none.
    #[must_use]
    pub fn with_shares(self, subject: &Subject<'_, '_>, files: &[Uncovered]) -> Self {
        match subject.is_list() {
            true => self,
            false => self
                .in_files(files.iter().map(|share| &share.file))
                .with_details(
                    Uncovered::lines(files, subject.scope, MOST_FILES)
                        .into_iter()
                        .map(as_a_sentence)
                        .collect(),
                ),
        }
    }

    pub fn into_finding(self, cause: &Cause<'_>, package: Option<&Member>) -> Finding {
        let mut finding = Finding::new(cause.problem.rule(), self.message, self.fix)
            .with_severity(cause.severity)
            .in_files(self.files)
            .with_details(self.details);
        if let Some(message) = cause
            .really
            .filter(|message| !finding.message.contains(message))
        {
            finding.message += &format!(" Loading it really failed, with \"{message}\".");
        }
        finding.package = self.culprit.or(package.map(|package| package.name.clone()));
        finding
    }
}
