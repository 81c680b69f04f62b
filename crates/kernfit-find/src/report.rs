//! What `find` answers, and how people read it.

use std::str::FromStr;

use kernfit_check::GpuResult;
use kernfit_judge::Action;
use kernfit_report::{
    Block, Cell, Document, Finding, Layout, Report, SCHEMA, Severity, Table, Tone, words,
};
use kernfit_target::{Vendor, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Question;

const MOST_ROWS: usize = 8;

/// The newest set of packages that works on some GPUs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FindReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// The verdict of `check` on the set. It is `fails` where no set works.
    pub verdict: Verdict,
    /// The command that installs the set. Null where there is none.
    pub install: Option<String>,
    /// The packages that the command names. Empty where no set works.
    pub pins: Vec<Pin>,
    /// The other GPU packages that were judged with them.
    pub dependencies: Vec<Pin>,
    /// The vendor's index that they come from. Null for the configured one.
    #[serde(serialize_with = "without_login")]
    pub index: Option<String>,
    /// The newer releases that were not taken.
    pub passed_over: Vec<PassedOver>,
    /// Newer sets in vendors' own indexes.
    pub alternatives: Vec<Alternative>,
    /// The verdict of `check` on each GPU.
    pub results: Vec<GpuResult>,
    /// The text that `--emit` asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub emitted: Option<String>,
    #[serde(skip)]
    pub(crate) actions: Vec<Action>,
    #[serde(skip)]
    question: Question,
}

fn without_login<S: serde::Serializer>(
    address: &Option<String>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    address
        .as_deref()
        .map(kernfit_report::secrets::without_secrets)
        .serialize(serializer)
}

/// One release of a package.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Pin {
    /// The package's name.
    pub name: String,
    /// Its version, with its local part: `2.7.1+cu128`.
    pub version: String,
    /// The extras that were asked for, in their brackets.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub extras: String,
    /// Its own worst verdict. It is `not-judged` for a package without GPU code.
    pub verdict: Verdict,
    /// How its code is known.
    pub basis: Basis,
    /// The catalogue's wheel for another Python that was judged in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stand_in: Option<String>,
}

impl Pin {
    /// As an installer takes it.
    pub fn requirement(&self) -> String {
        // Which of its releases a vendor's build has is declared only for those that name the build.
        match self.basis == Basis::Declared && !self.version.contains('+') {
            true => format!("{}{}", self.name, self.extras),
            false => format!("{}{}=={}", self.name, self.extras, self.version),
        }
    }
}

/// How a release's code is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Basis {
    /// Its wheel was read, now or in an earlier run.
    Read,
    /// Its wheel was read when kernfit's catalogue was made.
    Catalogue,
    /// Its vendor's release scripts say so. No wheel was read.
    Declared,
}

/// A release that was not taken.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PassedOver {
    /// The package's name.
    pub name: String,
    /// The release.
    pub version: String,
    /// Why, as the rest of a sentence that begins with the release.
    pub reason: String,
    /// False where it lies between two releases that fail, and was not read itself.
    pub was_judged: bool,
}

/// A newer set that a vendor declares for its own index.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Alternative {
    /// Whose index has it.
    pub vendor: String,
    /// The command that installs it.
    pub install: String,
    /// The packages that the command names.
    pub pins: Vec<Pin>,
}

/// A file in which pip and uv take versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PinFile {
    /// For `-r`: what the command installs.
    Requirements,
    /// For `-c`: the version of every GPU package that was judged.
    Constraints,
}

impl FromStr for PinFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "requirements" => Ok(Self::Requirements),
            "constraints" => Ok(Self::Constraints),
            _ => Err(format!(
                "`{text}` is no form; write requirements or constraints"
            )),
        }
    }
}

impl FindReport {
    pub(crate) fn empty(question: &Question) -> Self {
        Self {
            schema: SCHEMA,
            findings: Vec::new(),
            verdict: Verdict::Unknown,
            install: None,
            pins: Vec::new(),
            dependencies: Vec::new(),
            index: None,
            passed_over: Vec::new(),
            alternatives: Vec::new(),
            results: Vec::new(),
            emitted: None,
            actions: Vec::new(),
            question: question.clone(),
        }
    }

    /// The text of that file. `None` where no set works.
    pub fn emit(&self, file: PinFile) -> Option<String> {
        self.install.as_ref()?;
        let of_vendor = self.index.iter();
        let of_vendor = of_vendor
            .filter_map(|address| kernfit_packaging::IndexFlag::of("--extra-index-url", address));
        let flags = self
            .question
            .installer
            .flags
            .iter()
            .cloned()
            .chain(of_vendor.map(|flag| flag.to_string()));
        let index = flags.map(|flag| format!("{flag}\n"));
        // A constraint may not have extras.
        let constraint = |pin: &Pin| format!("{}=={}\n", pin.name, pin.version);
        Some(match file {
            PinFile::Requirements => index
                .chain(self.pins.iter().map(|pin| pin.requirement() + "\n"))
                .collect(),
            PinFile::Constraints => index
                .chain(self.pins.iter().chain(&self.dependencies).map(constraint))
                .collect(),
        })
    }

    /// Releases in a row that have one reason share a line.
    fn passed_over_table(&self) -> Table {
        let mut table = Table::new(["passed over", "because it"]).with_layout(Layout::Wrapped);
        let alike = |first: &PassedOver, second: &PassedOver| {
            (&first.name, &first.reason) == (&second.name, &second.reason)
        };
        let runs: Vec<_> = self.passed_over.chunk_by(alike).collect();
        let shown = if self.question.all {
            runs.len()
        } else {
            runs.len().min(MOST_ROWS)
        };
        for run in &runs[..shown] {
            let (newest, oldest) = (&run[0], &run[run.len() - 1]);
            let releases = match run.len() {
                1 => format!("{} {}", newest.name, newest.version),
                _ => format!("{} {} to {}", newest.name, oldest.version, newest.version),
            };
            let unread = run.iter().filter(|release| !release.was_judged).count();
            let assumed = match unread {
                0 => String::new(),
                _ => format!(
                    " (kernfit read {} of them, and takes the rest to be the same)",
                    run.len() - unread
                ),
            };
            table.row([
                Cell::new(releases),
                Cell::new(newest.reason.clone() + &assumed),
            ]);
        }
        if shown < runs.len() {
            table.row([Cell::toned("and more; add --all", Tone::Muted)]);
        }
        table
    }
}

impl Report for FindReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        let names = words::list(&self.question.wanted);
        let mut document = Document::new(format!("kernfit find: {names}"));
        let gpus = words::some_of(&self.question.gpus, 3);
        let python = self
            .question
            .python
            .as_ref()
            .map_or(String::new(), |python| format!(" with Python {python}"));
        document
            .blocks
            .extend(self.install.clone().map(Block::Command));
        let text = match self.verdict {
            Verdict::Fails => format!("no release of {names} works on {gpus}{python}."),
            Verdict::Unknown => {
                format!("kernfit cannot tell which release of {names} works on {gpus}{python}.")
            }
            Verdict::Jit => format!(
                "this is the newest set that runs on {gpus}{python}. It compiles kernels at first use."
            ),
            Verdict::Partial => format!(
                "this is the newest set that runs on {gpus}{python}, though a part of it does not."
            ),
            _ => format!("this is the newest set that runs on {gpus}{python}."),
        };
        document.headline(
            kernfit_check::tone(self.verdict),
            self.verdict.to_string(),
            text,
        );
        document.table(self.passed_over_table());
        let mut said = std::collections::HashSet::new();
        for finding in self
            .findings
            .iter()
            .filter(|finding| said.insert(&finding.message))
        {
            match finding.severity {
                Severity::Note if !self.question.all => {
                    document.paragraph(format!("{} {}", finding.message, finding.fix))
                }
                _ => document.findings([finding]),
            }
        }
        for alternative in &self.alternatives {
            document.paragraph(format!(
                "{0}'s own index has a newer build that {0} declares for this hardware. kernfit has not read it; add --vendor-index to have it read.",
                alternative.vendor
            ));
            document.push(Block::Code(alternative.install.clone()));
        }
        let floors = self
            .results
            .iter()
            .filter(|result| result.vendor == Vendor::Nvidia && result.driver_is_unstated())
            .filter_map(|result| result.needs());
        if let Some(needs) = floors.max() {
            document.paragraph(format!(
                "This set needs {needs}. If yours may be older, ask again with --driver."
            ));
        }
        document
    }
}
