//! A fleet from what tools printed and people wrote. One file may mix all the formats, so each line
//! goes to the reader that knows it, and a line that none knows is an error.

use std::borrow::Cow;

use kernfit_target::Gpu;
use lazy_regex::regex;

use super::{
    error::{FleetError, WHAT_TO_SAVE},
    found::Found,
    json,
    nvidia_smi::NvidiaSmi,
    rocminfo::Rocminfo,
    slurm,
    splitting::row_length,
    sycl_ls::SyclLs,
    table::Table,
};

/// No tool's line comes near it, so a longer one is of another kind of file.
const LONGEST_LINE: usize = 10_000;

/// The text as a terminal showed it.
fn without_colour(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') {
        regex!(r"\x1b\[[0-9;]*m").replace_all(text, "")
    } else {
        text.into()
    }
}

/// What stands between outputs: a comment, a prompt, `tail`'s file name, a rule or a code fence.
fn is_between_outputs(line: &str) -> bool {
    let prompt = regex!(r"^(\(\S+\) )?\[?[\w.-]+@[\w.-]+[: ][^$#]*[$#]( |$)");
    ["#", "//", "$ ", "==> ", "```", "sep="]
        .iter()
        .any(|start| line.starts_with(start))
        || line.chars().all(|letter| "-=*+|: \t".contains(letter))
        || (line.contains('@') && prompt.is_match(line))
}

#[derive(Default)]
struct Readers {
    nvidia_smi: NvidiaSmi,
    rocminfo: Rocminfo,
    sycl_ls: SyclLs,
    table: Table,
}

impl Readers {
    fn read(&mut self, line: &str, number: usize, found: &mut Found) -> Result<(), FleetError> {
        let text = line.trim();
        if self.nvidia_smi.read(text, number, found)? {
            self.rocminfo.finish(found);
            self.sycl_ls.finish(found);
            return Ok(());
        }
        if is_between_outputs(text) {
            return Ok(());
        }
        if self.rocminfo.read(text, found) {
            self.sycl_ls.finish(found);
        } else if !self.sycl_ls.read(text, found) {
            self.sycl_ls.finish(found);
            found.gpus.extend(self.table.read(line, number)?);
        }
        Ok(())
    }

    fn finish(&mut self, found: &mut Found) -> Result<(), FleetError> {
        self.rocminfo.finish(found);
        self.sycl_ls.finish(found);
        self.table.finish()?;
        self.nvidia_smi.finish()
    }
}

/// Reads every GPU in `text`, and counts equal ones once.
pub fn read_fleet(text: &str) -> Result<Found, FleetError> {
    if text.contains('\0') {
        return Err(FleetError::NotText);
    }
    let (mut found, mut readers) = (Found::default(), Readers::default());
    let text = without_colour(text);
    if !json::begins(text.trim_start_matches([' ', '\n', '\r', '\u{feff}']))
        && slurm::is_slurms(&text)
    {
        return slurm::read(&text);
    }
    let (mut rest, mut number) = (&*text, 1);
    while !rest.is_empty() {
        let start = rest.trim_start_matches([' ', '\t', '\u{feff}']);
        if json::begins(start) {
            readers.finish(&mut found)?;
            let (value, after) = start.split_at(json::read(start, number, &mut found)?);
            number += value.matches('\n').count();
            rest = after;
            continue;
        }
        let (line, after) = rest.split_at(row_length(rest));
        if line.len() > LONGEST_LINE {
            let cause = format!("it is too long to name GPUs. {WHAT_TO_SAVE}");
            return Err(FleetError::at(number, cause));
        }
        // Files that were joined keep their byte order marks.
        let row = line
            .replace(['\u{feff}', '\r'], "")
            .replace(['\u{a0}', '\n'], " ");
        readers.read(&row, number, &mut found)?;
        rest = after
            .strip_prefix("\r\n")
            .or(after.get(1..))
            .unwrap_or_default();
        number += 1 + line.matches('\n').count();
    }
    readers.finish(&mut found)?;
    found.gpus = Gpu::merge(found.gpus);
    if found.gpus.is_empty() && found.findings.is_empty() && found.unnamed_faults.is_empty() {
        return Err(FleetError::Empty);
    }
    Ok(found)
}
