//! The report of `unused kernels`, for people.

use kernfit_report::{Block, Document, Report, Tone, words};

use super::report::{KernelsReport, Tally};
use crate::tables::{add_table, shorten, sum};

const LONGEST_NAME: usize = 52;
const LONGEST_FILE: usize = 30;
const LONGEST_KERNEL: usize = 44;

impl Report for KernelsReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        let mut document = Document::new(format!("Kernels observed in {}", self.subject));
        self.summarise(&mut document);
        if self.files.len() > 1 {
            document.heading("By file");
            self.list_tallies(&mut document, "file", &self.files);
        }
        if !self.families.is_empty() {
            document.heading("By template");
            self.list_tallies(&mut document, "template", &self.families);
        }
        self.list_units(&mut document);
        if self.all {
            self.list_kernels(&mut document);
        }
        document.findings(&self.findings);
        document
    }
}

impl KernelsReport {
    fn summarise(&self, document: &mut Document) {
        let total = self.observed.len() + self.not_observed.len();
        if total == 0 {
            let text = format!("Found no kernel in {}.", self.subject);
            return document.headline(Tone::Caution, "no kernels", text);
        }
        let observed = sum(self.files.iter().map(|file| file.observed_bytes));
        let not_observed = sum(self.files.iter().map(|file| file.not_observed_bytes));
        let text = format!(
            "{} of {} in {} ran. That is {} of {}.",
            words::number(self.observed.len()),
            words::count(total, "kernel"),
            self.subject,
            words::bytes(observed),
            words::bytes(observed.saturating_add(not_observed)),
        );
        document.headline(Tone::Plain, "observed", text);
        let lines = self.traces.iter().map(|trace| {
            let launches = words::number(usize::try_from(trace.launches).unwrap_or(usize::MAX));
            let place = match &trace.devices[..] {
                [] => String::new(),
                devices => format!(" on {}", words::some_of(devices, 3)),
            };
            let names = words::count(trace.names, "kernel");
            let ending = if trace.launches == 1 { "" } else { "es" };
            format!(
                "{}: {launches} launch{ending} of {names}{place}",
                trace.path
            )
        });
        let lines = words::first_lines(lines.collect(), 4, "trace");
        let names = std::iter::once("trace").chain(std::iter::repeat(""));
        document.push(Block::Facts(names.map(str::to_owned).zip(lines).collect()));
        if !self.not_observed.is_empty() {
            document.paragraph(
                "A kernel that did not run here may still be needed: other inputs, shapes, data \
                 types or GPUs launch other kernels.",
            );
        }
    }

    fn list_tallies(&self, document: &mut Document, title: &str, tallies: &[Tally]) {
        let titles = [title, ">observed", ">bytes", ">not observed", ">bytes"];
        add_table(document, titles, tallies, self.all, |tally| {
            [
                shorten(&tally.name, LONGEST_NAME, self.all),
                words::number(tally.observed),
                words::bytes(tally.observed_bytes),
                words::number(tally.not_observed),
                words::bytes(tally.not_observed_bytes),
            ]
        });
    }

    fn list_units(&self, document: &mut Document) {
        let units = &self.untouched_units;
        if units.is_empty() {
            return;
        }
        document.heading(format!(
            "No kernel ran from {} ({})",
            words::count(units.len(), "compiled source file"),
            words::bytes(sum(units.iter().map(|unit| unit.bytes)))
        ));
        let titles = ["inside", "largest kernel", ">kernels", ">bytes"];
        add_table(document, titles, units, self.all, |unit| {
            [
                shorten(&unit.file, LONGEST_FILE, self.all),
                shorten(&unit.family, LONGEST_KERNEL, self.all),
                words::number(unit.kernels),
                words::bytes(unit.bytes),
            ]
        });
    }

    fn list_kernels(&self, document: &mut Document) {
        for (heading, kernels) in [
            ("Observed", &self.observed),
            ("Not observed", &self.not_observed),
        ] {
            if !kernels.is_empty() {
                document.heading(heading);
                let titles = [">bytes", "file", "kernel"];
                add_table(document, titles, kernels, true, |kernel| {
                    let bytes = words::bytes(kernel.stored_bytes);
                    [bytes, kernel.file.clone(), kernel.name.clone()]
                });
            }
        }
        if !self.unmatched.is_empty() {
            document.heading("Names that match nothing");
            document.push(Block::Code(self.unmatched.join("\n")));
        }
    }
}
