//! Measures how well a demangler's spellings find their own kernels.
//!
//!     cargo run -p kernfit-unused --example spellings MANGLED SPELT...
//!
//! MANGLED has a kernel a line, and each SPELT is what a demangler makes of that file.
#![allow(clippy::print_stdout, reason = "a measuring tool")]

use std::{collections::BTreeMap, env, fs, io};

use kernfit_unused::trace::Index;

fn main() -> io::Result<()> {
    let mut paths = env::args().skip(1);
    let mangled = fs::read_to_string(paths.next().unwrap_or_default())?;
    let mangled: Vec<_> = mangled.lines().collect();
    let index = Index::new(&mangled);
    for path in paths {
        let mut counts = BTreeMap::new();
        for (kernel, name) in fs::read_to_string(&path)?.lines().enumerate() {
            let own = index
                .find(name)
                .filter(|found| found.kernels.contains(&kernel));
            let lines: &mut Vec<_> = counts.entry(own.map(|found| found.precision)).or_default();
            lines.push(kernel + 1);
        }
        for (precision, lines) in counts {
            let outcome = precision.map_or("Missed".to_owned(), |it| format!("{it:?}"));
            let sample: Vec<_> = lines.iter().step_by(lines.len().div_ceil(8)).collect();
            println!("{path}: {outcome} {}, as on lines {sample:?}", lines.len());
        }
    }
    Ok(())
}
