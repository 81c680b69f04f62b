//! `kernfit check --try`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use kernfit_host::{Python, interpreter_in};
use kernfit_judge::{Extent, Graph, judge};
use kernfit_model::{InputKind, Stack};
use kernfit_scan::Progress;
use kernfit_target::{Gpu, Vendor};
use rayon::prelude::*;

use crate::{Error, ErrorKind};

/// Importing TensorFlow or vLLM for the first time takes about half a minute.
pub(super) const USUAL_SECONDS: u64 = 180;
/// Each process may take a gigabyte.
const MOST_AT_ONCE: usize = 4;

/// What is tried, and where.
pub(super) struct Trying<'a> {
    /// The inputs as they were given. Only a folder among those is ever run.
    pub arguments: &'a [PathBuf],
    /// The interpreter for folders of packages that belong to no environment.
    pub interpreter: Option<PathBuf>,
    pub seconds: u64,
    pub progress: &'a Progress,
}

impl Trying<'_> {
    /// Loads the GPU packages of `stack`, and notes in its host what came of that.
    pub fn run(&self, stack: &mut Stack, gpus: &[Gpu]) -> Result<(), Error> {
        let graph = Graph::new(&stack.inventory, stack.host.as_ref());
        let is_here = |path: &str| {
            self.arguments
                .iter()
                .any(|given| given == Path::new(path) && given.is_dir())
        };
        let input = graph
            .inputs
            .first()
            .filter(|input| input.kind == InputKind::Environment && is_here(&input.path));
        let sites = graph
            .members()
            .iter()
            .filter_map(|package| package.site.as_ref());
        let mut prefixes = sites
            .filter(|site| is_here(&site.input))
            .map(|site| Path::new(&site.input).join(&site.prefix));
        let program = prefixes
            .find_map(|prefix| interpreter_in(&prefix))
            .or(self.interpreter.clone());
        let (Some(_), Some(program), Some(host)) = (input, program, &mut stack.host) else {
            return Err(Error::usage(format!(
                "--try needs an environment on this machine, with its own Python, and {} is none. Install it, and name its folder",
                stack.name
            )));
        };
        let mut attempts = Vec::new();
        for gpu in Vendor::ALL
            .iter()
            .filter_map(|vendor| gpus.iter().find(|gpu| gpu.vendor() == *vendor))
        {
            // The driver is asked about its first GPU, which has to stand for all.
            let is_typical = gpus.iter().all(|other| other.device == gpu.device);
            for mut attempt in judge(&graph, gpu, Extent::Stack).attempts(&graph, gpu) {
                attempt.kernels.retain(|_| is_typical);
                attempts.push((attempt, gpu));
            }
        }
        let try_one = |(attempt, gpu): &(kernfit_model::Attempt, &Gpu)| {
            let package = graph
                .named(&kernfit_model::canonical(&attempt.package))
                .next();
            let root = package
                .and_then(|package| package.site.as_ref())
                .map_or("", |site| &site.input);
            let python = Python {
                program: program.clone(),
                root: Path::new(root),
                limit: Duration::from_secs(self.seconds),
                progress: self.progress,
            };
            python.try_loading(attempt, gpu)
        };
        let together = attempts.len().div_ceil(MOST_AT_ONCE).max(1);
        let trials: Result<_, _> = attempts
            .par_iter()
            .with_min_len(together)
            .map(try_one)
            .collect();
        let not_run = |error| {
            Error::new(
                ErrorKind::Input,
                format!("{} could not be run: {error}", program.display()),
            )
        };
        host.trials = Some(trials.map_err(not_run)?);
        Ok(())
    }
}
