//! The table that `nvcc --time=FILE` appends to: a row for each phase, in wall milliseconds.
//!
//! Rows are classified by phase, since nvcc labels `cudafe++` and the host compile with a target
//! although every list needs them.

use std::collections::HashMap;

use itertools::Itertools;
use kernfit_target::Target;

use super::lines::{Read, each_line, seconds, split, unquoted};
use crate::record::{Compile, MAX_PASSES, Pass};

const HEADER: &str = "source file name";
/// How far back a row looks for its process among the open compiles of one source.
const MAX_CONCURRENT: usize = 256;

struct Row<'a> {
    source: &'a str,
    phase: &'a str,
    inputs: &'a str,
    output: &'a str,
    arch: &'a str,
    tool: &'a str,
    seconds: f64,
}

/// `None` for the header.
fn row(line: &str) -> Result<Option<Row<'_>>, &'static str> {
    // Nothing is quoted, so only the padding tells a separator from a comma in a file's name.
    let fields = split(line, b',')
        .collect_array()
        .or_else(|| line.split(" ,").collect_array())
        .ok_or("does not have the 8 comma-separated columns of nvcc --time")?;
    let [source, phase, inputs, output, arch, tool, time, unit] = fields.map(unquoted);
    if source.eq_ignore_ascii_case(HEADER) {
        return Ok(None);
    }
    if !unit.eq_ignore_ascii_case("ms") {
        return Err("does not give its time in ms");
    }
    Ok(Some(Row {
        source,
        phase,
        inputs,
        output,
        arch,
        tool,
        seconds: seconds(time, 1e3)?,
    }))
}

pub(super) fn is_line(line: &str) -> bool {
    row(line).is_ok()
}

impl<'a> Row<'a> {
    /// The process id, which only the names of temporary files carry.
    fn process(&self) -> Option<&'a str> {
        let within = |path: &'a str| {
            let slash = memchr::memrchr2(b'/', b'\\', path.as_bytes());
            path[slash.map_or(0, |at| at + 1)..]
                .strip_prefix("tmpxft_")?
                .get(..8)
        };
        within(self.output).or_else(|| within(self.inputs))
    }

    fn target(&self) -> Option<Target> {
        let named = (!self.arch.is_empty()).then(|| Target::from_name(self.arch));
        named.filter(|target| target.cuda_arch().is_some())
    }
}

struct FrontEnd<'a> {
    arch: Target,
    /// What `cicc` wrote, by which later rows name this pass.
    output: Option<&'a str>,
    users: Vec<Target>,
    seconds: f64,
}

#[derive(Default)]
struct Open<'a> {
    process: Option<&'a str>,
    output: &'a str,
    /// Whether `fatbinary` has run, so that the host compile is next.
    packed: bool,
    front_ends: Vec<FrontEnd<'a>>,
    compile: Compile,
}

impl<'a> Open<'a> {
    fn add(&mut self, row: &Row<'a>) -> Result<(), &'static str> {
        if self.front_ends.len() + self.compile.passes.len() >= MAX_PASSES {
            return Err("takes one compile past the limit of 1,000 passes");
        }
        self.output = row.output;
        // The host compiler's name comes first: `g++ (preprocessing 1)`.
        let step = row.phase.rsplit('(').next().unwrap_or_default();
        let is_front_end = step == "cicc" || step.starts_with("preprocessing");
        match (row.phase, row.target()) {
            (_, Some(arch)) if is_front_end => {
                let is_its = |front_end: &FrontEnd<'_>| front_end.arch == arch;
                let front_end = match self.front_ends.iter().position(is_its) {
                    Some(position) => &mut self.front_ends[position],
                    None => self.front_ends.push_mut(FrontEnd {
                        arch,
                        output: None,
                        users: Vec::new(),
                        seconds: 0.0,
                    }),
                };
                front_end.seconds += row.seconds;
                if row.phase == "cicc" {
                    front_end.output = Some(row.output);
                }
            }
            ("ptxas" | "nvlink", Some(target)) => {
                for front_end in self.read_by(row) {
                    front_end.users.push(target.clone());
                }
                self.compile.passes.push(Pass {
                    link: row.phase == "nvlink",
                    ..Pass::new(target, row.seconds)
                });
            }
            (phase, _) => {
                if phase == "fatbinary" && !self.packed {
                    self.packed = true;
                    for front_end in self.read_by(row) {
                        front_end.users.push(front_end.own_target());
                    }
                }
                self.compile.shared_seconds += row.seconds;
            }
        }
        Ok(())
    }

    fn read_by(&mut self, row: &Row<'a>) -> impl Iterator<Item = &mut FrontEnd<'a>> {
        let inputs = row.inputs;
        let is_input = move |output: &str| {
            let mut ends = memchr::memchr_iter(b' ', inputs.as_bytes()).chain([inputs.len()]);
            ends.any(|end| inputs[..end].ends_with(output))
        };
        let front_ends = self.front_ends.iter_mut();
        front_ends.filter(move |front_end| front_end.output.is_some_and(is_input))
    }

    fn close(self) -> Compile {
        let mut compile = self.compile;
        compile.output = self.output.to_owned();
        for mut front_end in self.front_ends {
            // Without cicc, the source was only read for its dependencies.
            if front_end.output.is_none() {
                compile.shared_seconds += front_end.seconds;
                continue;
            }
            if front_end.users.is_empty() {
                front_end.users.push(front_end.own_target());
            }
            compile.passes.push(Pass {
                targets: front_end.users.into_iter().sorted().dedup().collect(),
                front_end: Some(front_end.arch),
                link: false,
                seconds: front_end.seconds,
            });
        }
        compile
    }
}

impl FrontEnd<'_> {
    /// What its output is when it is kept as it is. LTO's code becomes machine code at the link.
    fn own_target(&self) -> Target {
        match (self.output, self.arch.cuda_arch()) {
            (Some(output), Some(arch)) if output.ends_with(".ltoir") => Target::Sm(arch),
            _ => self.arch.clone(),
        }
    }
}

#[derive(Default)]
struct Reader<'a> {
    compiles: Vec<Open<'a>>,
    /// For each source, the compiles that have not come to their host compile.
    open: HashMap<&'a str, Vec<usize>>,
    latest: Option<usize>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, row: &Row<'a>) -> Result<(), &'static str> {
        // With -dlto, nvlink's own rows lie within nvcc's row for nvlink.
        if row.tool == "nvlink" {
            return Ok(());
        }
        // The driver's row ends a run that succeeded, and names no source.
        if row.phase.ends_with("(driver)") {
            if let Some(latest) = self.latest {
                let compile = &mut self.compiles[latest].compile;
                compile.shared_seconds += row.seconds;
                compile.finished = true;
            }
            return Ok(());
        }
        let process = row.process();
        let is_last = row.phase.ends_with("(compiling)") || row.phase.ends_with("(linking)");
        let open = self.open.entry(row.source).or_default();
        let recent = || open.iter().enumerate().rev().take(MAX_CONCURRENT);
        let latest_that = |suits: &dyn Fn(&Open<'a>) -> bool| {
            recent().find_map(|(slot, position)| suits(&self.compiles[*position]).then_some(slot))
        };
        let slot = match process {
            Some(_) => latest_that(&|open| open.process == process),
            None => latest_that(&|open| is_last && open.packed && !open.compile.finished)
                .or_else(|| latest_that(&|open| !open.compile.finished)),
        };
        let slot = slot.unwrap_or_else(|| {
            open.push(self.compiles.len());
            let new = self.compiles.push_mut(Open::default());
            new.process = process;
            new.compile.source = row.source.to_owned();
            open.len() - 1
        });
        let position = open[slot];
        if is_last {
            open.remove(slot);
        }
        self.latest = Some(position);
        self.compiles[position].compile.finished |= is_last;
        self.compiles[position].add(row)
    }
}

/// Reads nvcc's table as one compile for each run of nvcc.
pub fn parse(text: &str) -> Read<Vec<Compile>> {
    let mut reader = Reader::default();
    let damage = each_line(text, |line| {
        row(line)?.map_or(Ok(()), |row| reader.read(&row))
    });
    Read {
        found: reader.compiles.into_iter().map(Open::close).collect(),
        damage,
    }
}
