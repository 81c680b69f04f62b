//! Telling how far a build is, while it runs.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use kernfit_report::words;
use kernfit_time::logs::ninja_file;

use crate::folder::{Event, Folder};

const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// The lines stand between those of the build, so they are few.
const BETWEEN_LINES: Duration = Duration::from_secs(20);

/// The GPU objects that Ninja has yet to make in `folder`. Other build tools do not tell.
fn waiting_in(folder: &Path) -> Option<Vec<PathBuf>> {
    let read =
        |name: &str| fs::read_to_string(folder.join(name)).map_err(|cause| cause.to_string());
    let graph = ninja_file::parse(&read("build.ninja").ok()?, &read).ok()?;
    let for_gpus = graph
        .edges
        .into_iter()
        .filter(|edge| !edge.invocation.targets.is_empty());
    let outputs = for_gpus.filter_map(|edge| Some(folder.join(edge.outputs.first()?)));
    Some(outputs.filter(|output| !output.exists()).collect())
}

fn line(done: usize, waiting: Option<usize>, elapsed: Duration) -> String {
    match waiting {
        Some(waiting @ 1..) => format!(
            "{done} of {} are compiled, and about {} are left.",
            words::count(done + waiting, "GPU file"),
            words::duration(elapsed.as_secs_f64() / done as f64 * waiting as f64)
        ),
        _ => format!(
            "Compiled {} in {}.",
            words::count(done, "GPU file"),
            words::duration(elapsed.as_secs_f64())
        ),
    }
}

/// Says each warning at once, since an installer hides what its compilers print. Ends when `running` is closed.
pub fn follow(folder: &Folder, running: &Receiver<()>, shows_progress: bool, say: &dyn Fn(&str)) {
    let (mut warned, mut waiting, mut outputs) = (HashSet::new(), HashMap::new(), HashSet::new());
    let (mut read, mut shown, mut last_line) = (0, 0, Instant::now());
    let mut first_compile = None;
    while running.recv_timeout(LOOK_AGAIN) == Err(RecvTimeoutError::Timeout) {
        if folder.has("lists") {
            first_compile.get_or_insert_with(Instant::now);
        }
        for event in folder.events().into_iter().skip(read) {
            read += 1;
            match event {
                Event::Warned(said) if warned.insert(said.gpu.clone()) => {
                    say(&format!("{} {}", said.message, said.advice))
                }
                Event::Killed(file) => say(&format!(
                    "The system killed the compile of {file}, so it runs again alone."
                )),
                Event::Compiled(seen) if shows_progress => {
                    waiting
                        .entry(seen.folder)
                        .or_insert_with_key(|folder| waiting_in(folder));
                    outputs.insert(seen.output);
                }
                _ => {}
            }
        }
        if let Some(start) =
            first_compile.filter(|_| outputs.len() > shown && last_line.elapsed() >= BETWEEN_LINES)
        {
            let left = |all: &Option<Vec<_>>| {
                Some(
                    all.as_ref()?
                        .iter()
                        .filter(|one| !outputs.contains(*one))
                        .count(),
                )
            };
            say(&line(
                outputs.len(),
                waiting.values().map(left).sum(),
                start.elapsed(),
            ));
            (shown, last_line) = (outputs.len(), Instant::now());
        }
    }
}
