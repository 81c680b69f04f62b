//! The report of `unused kernels`, for people.

use kernfit_report::{Block, Cell, Document, Finding, Report, Table, Tone, words};

use super::{KernelsReport, Tally, sum};
use crate::add_table;

const NAME_WIDTH: usize = 52;

impl Report for KernelsReport {
    fn findings(&self) -> &[Finding] {
        &self.findings
    }

    fn findings_mut(&mut self) -> &mut Vec<Finding> {
        &mut self.findings
    }

    fn document(&self) -> Document {
        let mut document = Document::new(format!("Kernels observed in {}", self.subject));
        self.summarise(&mut document);
        if self.files.len() > 1 {
            document.heading("By file");
            add_table(&mut document, self.tallies("file", &self.files), self.all);
        }
        if !self.families.is_empty() {
            document.heading("By template family");
            add_table(
                &mut document,
                self.tallies("family", &self.families),
                self.all,
            );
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
    fn name(&self, name: &str, width: usize) -> Cell {
        Cell::new(words::shorten(
            name,
            if self.all { usize::MAX } else { width },
        ))
    }

    fn summarise(&self, document: &mut Document) {
        let total = self.observed.len() + self.not_observed.len();
        if total == 0 {
            let text = format!("Found no kernel in {}.", self.subject);
            return document.headline(Tone::Caution, "no kernels", text);
        }
        let text = format!(
            "{} of {} in {}, with {} of {}.",
            words::number(self.observed.len()),
            words::count(total, "kernel"),
            self.subject,
            words::bytes(sum(self.files.iter().map(|it| it.observed_bytes))),
            words::bytes(sum(self
                .files
                .iter()
                .flat_map(|it| [it.observed_bytes, it.not_observed_bytes]))),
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
                "Not observed does not mean dead: other inputs, shapes, data types or GPUs launch \
                 other kernels.",
            );
        }
    }

    fn tallies(&self, title: &str, tallies: &[Tally]) -> Table {
        let mut table = Table::new([title, ">observed", ">bytes", ">not observed", ">bytes"]);
        for tally in tallies {
            table.row([
                self.name(&tally.name, NAME_WIDTH),
                Cell::new(words::number(tally.observed)),
                Cell::new(words::bytes(tally.observed_bytes)),
                Cell::new(words::number(tally.not_observed)),
                Cell::new(words::bytes(tally.not_observed_bytes)),
            ]);
        }
        table
    }

    fn list_units(&self, document: &mut Document) {
        if self.untouched_units.is_empty() {
            return;
        }
        document.heading(format!(
            "Never touched: {}, {}",
            words::count(self.untouched_units.len(), "unit"),
            words::bytes(sum(self.untouched_units.iter().map(|it| it.bytes)))
        ));
        let mut table = Table::new(["file", "largest kernel", ">kernels", ">bytes"]);
        for unit in &self.untouched_units {
            table.row([
                self.name(&unit.file, 30),
                self.name(&unit.family, 44),
                Cell::new(words::number(unit.kernels)),
                Cell::new(words::bytes(unit.bytes)),
            ]);
        }
        add_table(document, table, self.all);
    }

    fn list_kernels(&self, document: &mut Document) {
        for (heading, kernels) in [
            ("Observed", &self.observed),
            ("Not observed", &self.not_observed),
        ] {
            let mut table = Table::new([">bytes", "file", "kernel"]);
            for kernel in kernels {
                let bytes = words::bytes(kernel.stored_bytes);
                table.row([&bytes, &kernel.file, &kernel.name].map(Cell::new));
            }
            if !kernels.is_empty() {
                document.heading(heading);
                document.table(table);
            }
        }
        if !self.unmatched.is_empty() {
            document.heading("Names that match nothing");
            document.push(Block::Code(self.unmatched.join("\n")));
        }
    }
}
