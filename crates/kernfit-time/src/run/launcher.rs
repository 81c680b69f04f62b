//! One compile, in the place of a compiler launcher such as ccache.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, Write},
    path::{self, Path, PathBuf},
    process::Command,
};

use super::{Error, FOLDER, LAUNCHES, Logs, command, process::Ended, run, texts};
use crate::{
    logs::commands::Invocation,
    record::{Compile, Record, Usage, is_gpu_file},
};

/// Runs the compiler and returns its exit status. The record goes to `file`, or else to the wrapper
/// above. With neither it only compiles, so that the launcher can stay configured.
pub fn launch(words: &[OsString], file: Option<PathBuf>) -> Result<u8, Error> {
    let mut command = command(words)?;
    if file.is_none() && env::var_os(FOLDER).is_none() {
        return Ok(run(&mut command)?.status);
    }
    let (ended, record) = measure(&mut command)?;
    keep(&record, file)?;
    Ok(ended.status)
}

/// Runs one compile, with its logs switched on.
pub fn measure(command: &mut Command) -> Result<(Ended, Record), Error> {
    let logs = Logs::attach(command)?;
    let ended = run(command)?;
    let words = Vec::from_iter(command.get_args().map(ToOwned::to_owned));
    let record = measured(
        logs.read().record,
        &Invocation::of_words(&texts(&words)),
        &ended,
    );
    Ok((ended, record))
}

/// Adds `record` to `file`, and to that of the wrapper above.
pub fn keep(record: &Record, file: Option<PathBuf>) -> Result<(), Error> {
    let for_wrapper = env::var_os(FOLDER).map(|folder| Path::new(&folder).join(LAUNCHES));
    let files = file.into_iter().chain(for_wrapper);
    let mut files = files.filter(|_| *record != Record::default());
    files.try_for_each(|file| append(&file, record).map_err(|cause| Error::Write(file, cause)))
}

fn measured(mut record: Record, invocation: &Invocation, ended: &Ended) -> Record {
    let compiles = &mut record.compiles;
    let is_for_gpus = !invocation.targets.is_empty() || is_gpu_file(&invocation.source);
    let has_device_work =
        |compile: &Compile| !compile.passes.is_empty() || !compile.unnamed_seconds.is_empty();
    if is_for_gpus && !compiles.iter().any(has_device_work) {
        let compile = Compile {
            source: invocation.source.clone(),
            output: invocation.output.clone(),
            ..Compile::default()
        };
        if ended.status != 0 {
            *compiles = vec![compile];
        } else if is_gpu_file(&compile.source) && !compile.is_probe() {
            compiles.clear();
            record.cached.push(compile.source);
        }
    }
    // One command may compile several sources.
    let total: f64 = compiles.iter().map(Compile::seconds).sum();
    let count = compiles.len();
    let mut started = ended.usage.started;
    for compile in compiles {
        let share = if total > 0.0 {
            compile.seconds() / total
        } else {
            1.0
        };
        let wall_seconds = ended.usage.wall_seconds * share;
        compile.usage = Some(Usage {
            started,
            wall_seconds,
            cpu_seconds: ended.usage.cpu_seconds.map(|cpu| cpu * share),
        });
        started += wall_seconds;
        compile.peak_bytes = ended.peak_bytes.or(compile.peak_bytes);
        compile.finished = ended.status == 0;
        compile.name_passes(&invocation.targets);
        if count == 1 && compile.source.is_empty() {
            compile.source.clone_from(&invocation.source);
        }
        // A failed compile's last output is a temporary file, and a cache has its own.
        if count == 1 && !invocation.output.is_empty() {
            compile.output.clone_from(&invocation.output);
        }
        if let Ok(output) = path::absolute(&compile.output) {
            compile.output = output.display().to_string();
        }
    }
    record
}

fn append(path: &Path, record: &Record) -> io::Result<()> {
    // Windows locks only a file that is open for reading too.
    let mut file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    file.lock()?;
    file.write_all(record.to_line().as_bytes())
}
