//! The findings and the report of `unused functions`, for people.

use kernfit_report::{Block, Cell, Document, Finding, Report, Table, Tone, rules, words};

use super::{Doubt, Function, FunctionsReport, Options, build::Build, claims::Claims};
use crate::{MOST_ROWS, add_table};

const NAME_WIDTH: usize = 56;

fn total(functions: &[Function]) -> String {
    let bytes = functions
        .iter()
        .fold(0u64, |sum, it| sum.saturating_add(it.bytes));
    format!(
        "{} ({})",
        words::count(functions.len(), "function"),
        words::bytes(bytes)
    )
}

fn of_build(build: &Build) -> Vec<Finding> {
    let unreadable = build.problems.iter().map(|(path, cause)| {
        let fix =
            "Give the folder of a finished build. No function is claimed until all of it reads.";
        Finding::new(rules::UNREADABLE_INPUT, format!("{path}: {cause}"), fix).in_file(path)
    });
    let mut findings: Vec<_> = unreadable.collect();
    if !build.opaque.is_empty() {
        let message = format!(
            "The calls in {} of {} cannot be read, so no function is claimed.",
            words::count(build.opaque.len(), "object"),
            build.name
        );
        let fix = "Build this configuration without -flto, for a 64-bit little-endian machine.";
        let lines = build
            .opaque
            .iter()
            .map(|(path, why)| format!("{path} holds {why}"));
        let finding = Finding::new(rules::CALLERS_UNREADABLE, message, fix);
        findings.push(finding.with_details(words::first_lines(lines.collect(), 3, "object")));
    }
    if build.assumed_exports > 0 {
        let message = format!(
            "In {}, nothing shows whether {} of default visibility will be exported, so all count as used.",
            build.name,
            words::count(build.assumed_exports, "function")
        );
        let fix = "Link the build, give its --version-script, or say --exports none for a program.";
        findings.push(Finding::new(rules::EXPORTS_ASSUMED, message, fix));
    }
    findings
}

pub(super) fn findings(builds: &[Build], claims: &Claims, options: &Options) -> Vec<Finding> {
    let mut findings: Vec<_> = builds.iter().flat_map(of_build).collect();
    if !claims.unused.is_empty() {
        let message = format!("Nothing in these builds reaches {}.", total(&claims.unused));
        let fix = "Look for callers in other repositories, in configurations that are not here, and \
                   through dlsym. Then delete the code, or name it with --keep.";
        findings.push(Finding::new(rules::UNUSED_FUNCTION, message, fix));
    }
    let inlined = claims
        .uncertain
        .iter()
        .filter(|it| it.doubt == Some(Doubt::MaybeInlined))
        .count();
    if inlined > 0 {
        let message = format!(
            "No claim is made about {} in objects that may be optimised: a call that was inlined \
             leaves no reference.",
            words::count(inlined, "unreachable function")
        );
        findings.push(Finding::new(
            rules::MAYBE_INLINED,
            message,
            "Build each configuration with -O0 -g.",
        ));
    }
    for (position, pattern) in options.keep.iter().enumerate() {
        if !builds.iter().any(|build| build.kept[position]) {
            let message = format!("--keep `{pattern}` names nothing in these builds.");
            let fix = "A pattern matches a whole name, with its namespaces; add `*` for the rest.";
            findings.push(Finding::new(rules::KEEP_UNMATCHED, message, fix));
        }
    }
    findings
}

impl Function {
    fn place(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (file, _) => file.as_ref().unwrap_or(&self.object).clone(),
        }
    }
}

impl FunctionsReport {
    fn is_undecided(&self) -> bool {
        let is_gap = |it: &Finding| {
            [rules::CALLERS_UNREADABLE, rules::UNREADABLE_INPUT].contains(&it.kind())
        };
        self.findings.iter().any(is_gap)
    }

    fn summarise(&self, document: &mut Document) {
        let objects = self.configurations.iter().map(|it| it.objects).sum();
        let scope = format!(
            "{} ({})",
            words::count(self.configurations.len(), "configuration"),
            words::count(objects, "object")
        );
        if self.is_undecided() {
            document.headline(Tone::Caution, "unknown", "Not every object could be read.");
        } else if !self.unused.is_empty() {
            document.headline(
                Tone::Caution,
                "unused",
                format!("{} in {scope}.", total(&self.unused)),
            );
        } else if self.uncertain.is_empty() {
            document.headline(
                Tone::Good,
                "none",
                format!("Found no unused function in {scope}."),
            );
        } else {
            let text = format!(
                "No function is certainly unused in {scope}; {} may be.",
                total(&self.uncertain)
            );
            document.headline(Tone::Caution, "uncertain", text);
        }
    }

    fn list_unused(&self, document: &mut Document) {
        let shown = if self.all { usize::MAX } else { MOST_ROWS };
        let mut lines = Vec::new();
        for function in self.unused.iter().take(shown) {
            lines.push((words::bytes(function.bytes), function.name.clone()));
            lines.push((String::new(), format!("at {}", function.place())));
            if !function.live_overloads.is_empty() {
                let overloads = words::some_of(&function.live_overloads, 2);
                lines.push((String::new(), format!("overloads in use: {overloads}")));
            }
        }
        if !lines.is_empty() {
            document.push(Block::Facts(lines));
        }
        if self.unused.len() > shown {
            let more = words::number(self.unused.len() - shown);
            document.paragraph(format!("And {more} more; --all shows them."));
        }
    }

    fn list(
        &self,
        document: &mut Document,
        [heading, column]: [&str; 2],
        functions: &[Function],
        why: fn(&Function) -> String,
    ) {
        if functions.is_empty() {
            return;
        }
        let width = if self.all { usize::MAX } else { NAME_WIDTH };
        let mut table = Table::new(["function", ">bytes", column]);
        for function in functions {
            let cells = [
                words::shorten(&function.name, width),
                words::bytes(function.bytes),
                words::shorten(&why(function), width),
            ];
            table.row(cells.map(Cell::new));
        }
        document.heading(heading);
        add_table(document, table, self.all);
    }
}

impl Report for FunctionsReport {
    fn findings(&self) -> &[Finding] {
        &self.findings
    }

    fn findings_mut(&mut self) -> &mut Vec<Finding> {
        &mut self.findings
    }

    fn document(&self) -> Document {
        let mut document = Document::new("Unused functions");
        self.summarise(&mut document);
        self.list_unused(&mut document);
        let titles = ["Needed by some configurations only", "used in"];
        self.list(&mut document, titles, &self.sometimes_unused, |it| {
            words::some_of(&it.used_in, 3)
        });
        let titles = ["Unreachable, but not claimed", "why"];
        self.list(&mut document, titles, &self.uncertain, |it| {
            match (&it.held_by, it.doubt) {
                (Some(holder), _) => format!("held by {holder}"),
                (None, Some(Doubt::MaybeInlined)) => "may have been inlined".to_owned(),
                (None, _) => "its callers may be unreadable".to_owned(),
            }
        });
        document.findings(&self.findings);
        document
    }
}
