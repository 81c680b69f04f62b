//! Lists and tables: `nvidia-smi`'s CSV and `-L`, spreadsheets, and what people type.

use kernfit_target::Gpu;
use lazy_regex::regex;

use super::{
    cells::{self, Look, Names, look},
    error::FleetError,
    heading::Heading,
    splitting::{split, without_comment},
};

/// Reads one line after another. A heading holds for the rows that have as many cells.
#[derive(Default)]
pub(super) struct Table {
    heading: Option<Heading>,
    /// The line before, if it was a heading or may have been a title.
    above: Option<String>,
    /// What is wrong with an earlier line, unless a heading follows and shows it to be a title.
    unless_title: Option<FleetError>,
    names: Names,
}

impl Table {
    /// The GPUs on the line of this `number`.
    pub(super) fn read(&mut self, line: &str, number: usize) -> Result<Vec<Gpu>, FleetError> {
        let at_line = |cause| FleetError::at(number, cause);
        match self.gpus(line) {
            Ok(gpus) if gpus.is_empty() => Ok(gpus),
            Err(cause) if self.may_be_title(line) => {
                self.unless_title.get_or_insert(at_line(cause));
                self.above = Some(without_comment(line).to_owned());
                Ok(Vec::new())
            }
            gpus => {
                self.finish()?;
                gpus.map_err(|cause| match self.heading {
                    None if number == 1 => {
                        format!("{cause}. If the line is a title, begin it with `#`")
                    }
                    _ => cause,
                })
                .map_err(at_line)
            }
        }
    }

    /// Fails if a line that names no GPU has had no heading after it.
    pub(super) fn finish(&mut self) -> Result<(), FleetError> {
        self.above = None;
        self.unless_title.take().map_or(Ok(()), Err)
    }

    /// False for a row, a mistyped GPU, a driver, and what a machine printed in place of its GPUs.
    fn may_be_title(&mut self, line: &str) -> bool {
        let gpu_or_version =
            regex!(r"(?i)\b[a-z]\d\d+\b|\b(rtx|gtx|rx|mi|sm|gfx|driver|cuda|rocm)[ _:=]*\d");
        let failure = regex!(r"(?i)fail|error|unable|\bnot? |denied|refused|timed out|\bssh\b");
        let name_of_a_list = regex!(
            r#"(?i)^[^,;|\t]*\b(cluster|fleet|inventory|pool|nodes|servers)\b[^,;|\t]*[,;|\t"\s]*$"#
        );
        // As in `H100 cluster`, a title may name a GPU. It then stands before any heading.
        if self.heading.is_none() && name_of_a_list.is_match(line) {
            return true;
        }
        let mut words =
            line.split(|letter: char| letter.is_whitespace() || ",;|\"".contains(letter));
        let row = self.heading.as_ref().and_then(|heading| heading.row(line));
        !row.is_some_and(|row| row.has_several_cells())
            && !gpu_or_version.is_match(line)
            && !failure.is_match(line)
            && !words.any(|word| match look(word) {
                Look::Name => self.names.recognised(word).is_some(),
                look => look == Look::Driver,
            })
    }

    fn gpus(&mut self, line: &str) -> Result<Vec<Gpu>, String> {
        // `uniq -c` pads its count to 7 places, or to 4 on BSD.
        let counted = regex!(r"^(?: {2,}\d+| \d{3,}) +([^\s,;|].*)");
        let counted = counted.captures(line).and_then(|parts| parts.get(1));
        let line = counted.map_or(line, |rest| rest.as_str());
        let (host, line) = self.without_host(line);
        let mut gpus = self.row(line)?;
        for gpu in &mut gpus {
            gpu.hosts.extend(host.map(str::to_owned));
        }
        Ok(gpus)
    }

    /// `pdsh` and `clush` start each line with the host.
    fn without_host<'a>(&mut self, line: &'a str) -> (Option<&'a str>, &'a str) {
        let is_word = |host: &str| {
            host.chars()
                .all(|letter| letter.is_alphanumeric() || "-_.[]".contains(letter))
        };
        match line.trim_start().split_once(": ") {
            Some((host, rest)) if is_word(host) && self.names.recognised(host).is_none() => {
                (Some(host), rest)
            }
            _ => (None, line),
        }
    }

    fn row(&mut self, line: &str) -> Result<Vec<Gpu>, String> {
        let listed = regex!(r"^GPU \d+: (.*?)(?: \(UUID: .*)?$");
        let plain = without_comment(line).trim();
        if plain.starts_with("MIG ") && plain.contains("Device")
            || plain.chars().all(|letter| ",;\"\t ".contains(letter))
        {
            return Ok(Vec::new());
        }
        if let Some(listed) = listed.captures(plain) {
            return cells::gpus(&[&listed[1]], &mut self.names);
        }
        if let Some(heading) = Heading::of(without_comment(line), self.above.as_deref()) {
            (self.heading, self.unless_title) = (Some(heading), None);
            self.above = Some(without_comment(line).to_owned());
            return Ok(Vec::new());
        }
        if let Some(heading) = &self.heading
            && let Some(row) = heading.row(line)
        {
            return row.gpus(&mut self.names);
        }
        if Heading::lacks_only_gpus(plain) {
            return Err("the heading has no column of GPUs. Call that column `gpu`".to_owned());
        }
        let plain = plain
            .strip_prefix("- ")
            .or(plain.strip_prefix("* "))
            .unwrap_or(plain);
        let row = split(&plain.replace([';', '\t', '|'], ","), ",");
        let row: Vec<_> = row
            .iter()
            .flat_map(|cell| cell.split(','))
            .map(|cell| self.names.without_count(cell.trim()))
            .collect();
        cells::gpus(&row, &mut self.names)
    }
}
