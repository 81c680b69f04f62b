//! clang's process statistics: `"tool","output",total µs,user µs,peak kB`, in CPU time.
//!
//! No column names the target. A HIP compile is known by the order of its tools:
//!
//! | compile | rows |
//! |---|---|
//! | ordinary | clang and lld for each target, the bundler, clang for the host |
//! | `-fgpu-rdc` | clang for each target, clang for the host, the bundler |
//! | its link | lld for each target, the bundler |
//! | new driver | clang for each target, the packager, the linker wrapper, clang for the host |

use std::collections::HashMap;

use itertools::Itertools;
use kernfit_target::Target;

use super::lines::{Read, each_line, seconds, unquoted};
use crate::record::{Clock, Compile, MAX_PASSES, file_name};

struct Row<'a> {
    tool: &'a str,
    output: &'a str,
    seconds: f64,
    peak_bytes: u64,
}

fn row(line: &str) -> Result<Row<'_>, &'static str> {
    const COLUMNS: &str = "does not have the 5 comma-separated columns of clang's statistics";
    let mut fields = line.rsplitn(4, ',');
    let mut next = || fields.next().ok_or(COLUMNS);
    let (peak, user, total) = (next()?, next()?, next()?);
    let (tool, output) = next()?.split_once(',').ok_or(COLUMNS)?;
    let peak = unquoted(peak).parse::<u64>();
    seconds(unquoted(user), 1e6)?;
    Ok(Row {
        tool: unquoted(tool).trim_end_matches(".exe"),
        output: unquoted(output),
        seconds: seconds(unquoted(total), 1e6)?,
        peak_bytes: peak.map_err(|_| COLUMNS)?.saturating_mul(1024),
    })
}

pub(super) fn is_line(line: &str) -> bool {
    row(line).is_ok()
}

/// Without `-o`, each row names its own temporary file: `k-gfx942-1d2ce8.o`, or
/// `k-1d2ce8/k-gfx942.o`. Gives the source's stem, and the target if there is one.
fn temporary(path: &str) -> Option<(&str, Option<Target>)> {
    fn untagged(name: &str) -> Option<&str> {
        let (rest, tag) = name.rsplit_once('-')?;
        (tag.len() == 6 && tag.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(rest)
    }
    let name = file_name(path);
    let folder = file_name(path[..path.len() - name.len()].trim_end_matches(['/', '\\']));
    let name = name.rsplit_once('.')?.0;
    let name = untagged(name).or_else(|| {
        let stem = untagged(folder)?;
        name.starts_with(stem).then_some(name)
    })?;
    if let Some((stem, _)) = name.split_once("-amdgcnspirv") {
        return Some((stem, Some(Target::AmdSpirv)));
    }
    Some(match name.rfind("-gfx") {
        Some(at) => (&name[..at], Some(Target::from_name(&name[at + 1..]))),
        None => (name, None),
    })
}

#[derive(Default)]
struct Open {
    /// Rows of clang that no back end has followed yet.
    front_ends: Vec<f64>,
    named: Vec<Target>,
    /// Whether a back end has followed clang, which it does not in a link.
    has_source: bool,
    /// Whether bitcode has been linked, after which clang is the back end for SPIR-V.
    is_linked: bool,
    /// Whether the device code is packed, so that the host compile is next.
    packed: bool,
    compile: Compile,
}

impl Open {
    /// Returns whether the compile is complete.
    fn add(&mut self, row: &Row<'_>) -> bool {
        let compile = &mut self.compile;
        compile.peak_bytes = compile.peak_bytes.max(Some(row.peak_bytes));
        let passes = &mut compile.unnamed_seconds;
        match row.tool {
            "clang-offload-bundler" => {
                let is_link = !self.has_source && !passes.is_empty();
                let host = self.front_ends.pop();
                passes.append(&mut self.front_ends);
                compile.shared_seconds += row.seconds + host.unwrap_or(0.0);
                self.packed = true;
                return host.is_some() || is_link || passes.is_empty();
            }
            "clang-offload-packager" | "llvm-offload-binary" => {
                passes.append(&mut self.front_ends);
                compile.shared_seconds += row.seconds;
                self.packed = true;
            }
            "clang-linker-wrapper" if self.packed => compile.unattributed_seconds += row.seconds,
            "lld" | "llvm-spirv" | "amd-llvm-spirv" => self.end_pass(row),
            "llvm-link" | "opt" | "llc" => {
                self.is_linked = true;
                self.front_ends.push(row.seconds);
            }
            "clang-linker-wrapper" => {}
            // clang goes by many names: clang++-22, amdclang, or that of a link to it.
            _ if self.is_linked => self.end_pass(row),
            _ if self.packed => {
                compile.shared_seconds += row.seconds;
                return true;
            }
            _ => self.front_ends.push(row.seconds),
        }
        false
    }

    fn end_pass(&mut self, row: &Row<'_>) {
        self.has_source |= !self.front_ends.is_empty();
        self.is_linked = false;
        let seconds = row.seconds + self.front_ends.drain(..).sum::<f64>();
        self.compile.unnamed_seconds.push(seconds);
    }

    /// `None` if no device code was made.
    fn close(self, output: String) -> Option<Compile> {
        let mut compile = Compile {
            output,
            clock: Clock::Cpu,
            finished: self.packed,
            ..self.compile
        };
        let is_for_gpus = !compile.unnamed_seconds.is_empty() || !self.named.is_empty();
        compile.name_passes(&self.named);
        is_for_gpus.then_some(compile)
    }
}

/// Leaves out what clang compiled for the host alone.
pub fn parse(text: &str) -> Read<Vec<Compile>> {
    let mut open: HashMap<String, Open> = HashMap::new();
    let mut found = Vec::new();
    let damage = each_line(text, |line| {
        let row = row(line)?;
        // The linker wrapper's row includes the linkers that it runs.
        if row.tool.starts_with("ld") {
            return Ok(());
        }
        let (output, target) = match temporary(row.output) {
            Some((stem, target)) => (format!("{stem}.o"), target),
            None => (row.output.to_owned(), None),
        };
        let mut compile = open.remove(&output).unwrap_or_default();
        if compile.compile.unnamed_seconds.len() + compile.named.len() >= MAX_PASSES {
            return Err("takes one compile past the limit of 1,000 passes");
        }
        // Without -o the bundler's row names a.out, so only the host's row shows that it ran.
        compile.packed |= target.is_none() && compile.has_source && !compile.named.is_empty();
        compile.named.extend(target);
        if compile.add(&row) {
            found.extend(compile.close(output));
        } else {
            open.insert(output, compile);
        }
        Ok(())
    });
    let rest = open.into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
    found.extend(rest.filter_map(|(output, open)| open.close(output)));
    Read { found, damage }
}
