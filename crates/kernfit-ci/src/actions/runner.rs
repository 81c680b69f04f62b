//! The runner of one matrix cell: its shell, its variables, and the work that is read from its trace.

use std::{collections::BTreeMap, hash::Hash, rc::Rc, sync::Arc};

use kernfit_report::Place;

use super::{
    expression::Scope,
    value::{Value, members},
};
use crate::{
    builds::{model::Work, project::Project, reader::Reader},
    platform::Platform,
    repository::{Cache, Repository},
    shell::{
        replay::Memory,
        state::{Context, DONE, Flow, Shell, State, Status},
        syntax::Statement,
    },
    text::{Text, hash},
    trace::{GapKind, Variables, WORKSPACE, join},
};

/// The file through which a step sets variables for later steps.
pub const ENVIRONMENT_FILE: &str = "/github/file_commands/env";
/// The file through which a step sets its outputs.
pub const OUTPUT_FILE: &str = "/github/file_commands/output";

/// The repository, and what is parsed from it once for all jobs.
#[derive(Default)]
pub struct Sources {
    pub repository: Repository,
    pub scripts: Cache<Arc<Statement>>,
    pub projects: Cache<Arc<Project>>,
}

/// Between steps, the shell's state is that with which the next one starts.
pub struct Runner<'a> {
    pub shell: Shell<'a>,
    sources: &'a Sources,
    memory: &'a mut Memory,
    labels: Text,
    fingerprint: u64,
    has_outside_values: bool,
}

impl<'a> Runner<'a> {
    /// A runner with these labels, for the job at `at`. It sets the `runner` context of `scope`.
    pub fn new(
        sources: &'a Sources,
        memory: &'a mut Memory,
        labels: Text,
        image: Text,
        at: &Place,
        scope: &mut Scope,
    ) -> Self {
        let mut platform = Platform::of_runner(&labels);
        let mut state = State::default();
        if !image.shown().is_empty() {
            (state, platform.system) = (State::of_image(&image), Some("Linux"));
        }
        state.folder = WORKSPACE.to_owned();
        let or_unknown =
            |value: Option<&str>, name| value.map_or_else(|| Text::unknown(name), Text::from);
        let (system, processor) = (
            or_unknown(platform.system, "runner.os"),
            or_unknown(platform.architecture, "runner.arch"),
        );
        for (name, value) in [
            ("os", system),
            ("arch", processor),
            ("temp", "/github/temp".into()),
        ] {
            state.export(&format!("RUNNER_{}", name.to_uppercase()), value);
        }
        let own = ["os", "arch", "temp"].map(|name| {
            (
                name,
                Text::join(&state.get(&format!("RUNNER_{}", name.to_uppercase())), ""),
            )
        });
        scope.set("runner", Value::Open(members(own)));
        for (name, value) in [
            ("CI", "true"),
            ("GITHUB_ACTIONS", "true"),
            ("HOME", "/github/home"),
            ("GITHUB_WORKSPACE", WORKSPACE),
            ("GITHUB_ENV", ENVIRONMENT_FILE),
            ("GITHUB_OUTPUT", OUTPUT_FILE),
        ] {
            state.export(name, value.into());
        }
        for name in ["event_name", "ref", "ref_name", "sha"] {
            let value = scope.template(&format!("${{{{ github.{name} }}}}"));
            state.export(&format!("GITHUB_{}", name.to_uppercase()), value.text());
        }
        let shell = Shell {
            repository: &sources.repository,
            scripts: &sources.scripts,
            platform,
            state,
            events: Vec::new(),
            files: BTreeMap::new(),
            containers: BTreeMap::new(),
            fuel_spent: 0,
            now: Context {
                step: at.clone(),
                origin: at.clone(),
                ..Context::default()
            },
        };
        let mut runner = Self {
            shell,
            sources,
            memory,
            labels: labels.clone(),
            fingerprint: 0,
            has_outside_values: false,
        };
        runner.depends_on([&labels, &image], ());
        runner
    }

    /// Adds to the fingerprint.
    pub fn depends_on<'t>(&mut self, texts: impl IntoIterator<Item = &'t Text>, more: impl Hash) {
        for text in texts {
            let is_outside = |source: &str| {
                ["needs.", "matrix", "inputs.", "env."]
                    .iter()
                    .any(|name| source.contains(name))
            };
            self.has_outside_values |= text.unknowns().any(is_outside);
            self.fingerprint = hash((self.fingerprint, text));
        }
        self.fingerprint = hash((self.fingerprint, more));
    }

    /// Shows the repository, or another, at a path in the workspace.
    pub fn check_out(&mut self, path: &Text, is_own: bool) {
        let mount = (join(WORKSPACE, path), is_own.then(String::new));
        Rc::make_mut(&mut self.shell.state.site).mounts.push(mount);
    }

    /// Follows `body` as a process of its own, with `variables` added. It depends on them and on `inputs` alone.
    pub fn process(
        &mut self,
        variables: &Variables,
        inputs: impl Hash,
        body: impl FnOnce(&mut Shell) -> Flow,
    ) {
        let process = |shell: &mut Shell| {
            variables
                .iter()
                .for_each(|(name, value)| shell.state.export(name, value.clone()));
            if body(shell) == Flow::Exit(Status::Decided(false)) {
                shell.gap(
                    GapKind::NotUnderstood,
                    "an `exit` that seems to fail the job on every run",
                );
            }
            DONE
        };
        self.shell.once(self.memory, (variables, inputs), |shell| {
            _ = shell.subshell(process)
        });
    }

    /// Reads the trace. Also returns the fuel that was spent.
    pub fn finish(mut self) -> (Work, u64) {
        if self.shell.is_out_of_fuel() {
            self.shell.gap(
                GapKind::NotUnderstood,
                "the rest of the job, which is past the limit on loops, depth and length",
            );
        }
        let Sources {
            repository,
            projects,
            ..
        } = self.sources;
        let mut work = Reader::new(repository, projects, self.labels, self.shell.platform)
            .read(&self.shell.events);
        (work.fingerprint, work.has_outside_values) = (self.fingerprint, self.has_outside_values);
        (work, self.shell.fuel_spent)
    }
}
