//! `--trace`, for `check` and `unused kernels`.

use std::path::PathBuf;

use kernfit_unused::{kernels::Workload, trace::Trace};

use crate::{Error, ErrorKind, error::Classify, files};

/// One unreadable trace ends the command, since its kernels would otherwise pass for unobserved.
pub(super) fn read(paths: &[PathBuf]) -> Result<Workload, Error> {
    let mut workload = Workload::default();
    for path in paths {
        let trace = Trace::read(files::open(path)?).about(ErrorKind::Input, path.display())?;
        workload.traces.push((path.display().to_string(), trace));
    }
    Ok(workload)
}
