//! The findings and the report of `unused functions`, for people.

use kernfit_report::{Block, Document, Finding, Report, Tone, rules, words};

use super::{
    build::Build,
    classify::Lists,
    options::Options,
    report::{Doubt, Function, FunctionsReport},
};
use crate::tables::{add_remainder, add_table, shorten, shown, sum};

const LONGEST_NAME: usize = 56;

fn total(functions: &[Function]) -> String {
    let bytes = words::bytes(sum(functions.iter().map(|function| function.bytes)));
    format!("{} ({bytes})", words::count(functions.len(), "function"))
}

fn of_build(build: &Build) -> Vec<Finding> {
    let unreadable = build.problems.iter().map(|(path, cause)| {
        let fix =
            "Give the folder of a finished build. Until all of it can be read, no function is listed as unused.";
        Finding::new(rules::UNREADABLE_INPUT, format!("{path}: {cause}"), fix).in_file(path)
    });
    let mut findings: Vec<_> = unreadable.collect();
    if !build.opaque.is_empty() {
        let message = format!(
            "The calls in {} of {} cannot be read, so no function is listed as unused.",
            words::count(build.opaque.len(), "object"),
            build.name
        );
        let fix = "Build this configuration without -flto, for a 64-bit little-endian machine.";
        let line = |(path, why): &(String, &str)| format!("{path} holds {why}");
        let lines = build.opaque.iter().map(line);
        let finding = Finding::new(rules::CALLERS_UNREADABLE, message, fix);
        findings.push(finding.with_details(words::first_lines(lines.collect(), 3, "object")));
    }
    if build.assumed_exports > 0 {
        let message = format!(
            "In {}, {} could be exported, and nothing shows which are. So all of them count as used.",
            build.name,
            words::count(build.assumed_exports, "function")
        );
        let fix =
            "Link the build, or give its --version-script. For a program, pass --exports none.";
        findings.push(Finding::new(rules::EXPORTS_ASSUMED, message, fix));
    }
    findings
}

pub(super) fn findings(builds: &[Build], lists: &Lists, options: &Options) -> Vec<Finding> {
    let mut findings: Vec<_> = builds.iter().flat_map(of_build).collect();
    if !lists.unused.is_empty() {
        let message = format!("Nothing in these builds calls {}.", total(&lists.unused));
        let fix = "Look for callers in other repositories, in configurations that are not here, and \
                   through dlsym. Then delete the code, or name it with --keep.";
        findings.push(Finding::new(rules::UNUSED_FUNCTION, message, fix));
    }
    let may_be_inlined = |function: &&Function| function.doubt == Some(Doubt::MaybeInlined);
    let inlined = lists.uncertain.iter().filter(may_be_inlined).count();
    if inlined > 0 {
        let message = format!(
            "Found no call to {}, but the objects may be optimised, and a call that was inlined \
             cannot be seen.",
            words::count(inlined, "function")
        );
        let fix = "Build each configuration with -O0 -g.";
        findings.push(Finding::new(rules::MAYBE_INLINED, message, fix));
    }
    for (position, pattern) in options.keep.iter().enumerate() {
        if !builds.iter().any(|build| build.kept[position]) {
            let message = format!("--keep `{pattern}` matches no function in these builds.");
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
        let is_gap = |finding: &Finding| {
            [rules::CALLERS_UNREADABLE, rules::UNREADABLE_INPUT].contains(&finding.kind())
        };
        self.findings.iter().any(is_gap)
    }

    fn summarise(&self, document: &mut Document) {
        let objects = self
            .configurations
            .iter()
            .map(|configuration| configuration.objects)
            .sum();
        let scope = format!(
            "{} ({})",
            words::count(self.configurations.len(), "configuration"),
            words::count(objects, "object")
        );
        if self.is_undecided() {
            document.headline(Tone::Caution, "unknown", "Not every object could be read.");
        } else if !self.unused.is_empty() {
            let text = format!("{} in {scope}.", total(&self.unused));
            document.headline(Tone::Caution, "unused", text);
        } else if self.uncertain.is_empty() {
            let text = format!("Found no unused function in {scope}.");
            document.headline(Tone::Good, "none", text);
        } else {
            let uncertain = total(&self.uncertain);
            let text = format!("No function is certainly unused in {scope}; {uncertain} may be.");
            document.headline(Tone::Caution, "uncertain", text);
        }
    }

    fn list_unused(&self, document: &mut Document) {
        let mut lines = Vec::new();
        // An overload beside ones that are in use is the likeliest to be really dead, however small it is.
        let mut unused = self.unused.clone();
        unused.sort_by_key(|function| function.live_overloads.is_empty());
        for function in shown(&unused, self.all) {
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
        add_remainder(document, &unused, self.all);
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
        document.heading(heading);
        let titles = ["function", ">bytes", column];
        add_table(document, titles, functions, self.all, |function| {
            [
                shorten(&function.name, LONGEST_NAME, self.all),
                words::bytes(function.bytes),
                shorten(&why(function), LONGEST_NAME, self.all),
            ]
        });
    }
}

impl Report for FunctionsReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        let mut document = Document::new("Unused functions");
        self.summarise(&mut document);
        self.list_unused(&mut document);
        let titles = ["Needed by some configurations only", "used in"];
        self.list(&mut document, titles, &self.sometimes_unused, |function| {
            words::some_of(&function.used_in, 3)
        });
        let titles = ["Not called, but perhaps not safe to delete", "why"];
        self.list(&mut document, titles, &self.uncertain, |function| {
            match (&function.held_by, function.doubt) {
                (Some(holder), _) => format!("{holder} refers to it"),
                (None, Some(Doubt::MaybeInlined)) => "may have been inlined".to_owned(),
                (None, _) => "an unreadable object may call it".to_owned(),
            }
        });
        document.findings(&self.findings);
        document
    }
}
