//! The runner of one matrix cell: its shell, its variables, and a fingerprint of all that it is told.

use std::hash::Hash;

use super::expression::Scope;
use crate::builds::model::Work;
use crate::shell::machine::Shell;
use crate::shell::state::{DONE, Flow, State, Status};
use crate::text::{Text, hash};
use crate::trace::{GapKind, Variables, WORKSPACE, join};
use crate::{names::mentions, platform::Platform};

/// The file through which a step sets variables for later steps.
pub const ENVIRONMENT_FILE: &str = "/github/file_commands/env";
/// The file through which a step sets its outputs.
pub const OUTPUT_FILE: &str = "/github/file_commands/output";
const VARIABLES: [(&str, &str); 7] = [
    ("CI", "true"),
    ("GITHUB_ACTIONS", "true"),
    ("HOME", "/github/home"),
    ("RUNNER_TEMP", "/github/temp"),
    ("GITHUB_WORKSPACE", WORKSPACE),
    ("GITHUB_ENV", ENVIRONMENT_FILE),
    ("GITHUB_OUTPUT", OUTPUT_FILE),
];

/// Between steps, the shell's state is that with which the next one starts.
#[derive(Default)]
pub struct Runner {
    pub shell: Shell,
    /// What is known of its work before the trace is read.
    pub work: Work,
}

impl Runner {
    /// Becomes the machine that has these labels, and sets the `runner` context of `scope`.
    pub fn boot(&mut self, labels: Text, image: &Text, scope: &mut Scope) {
        self.depends_on([&labels, image], ());
        let Shell {
            platform, state, ..
        } = &mut self.shell;
        (*platform, self.work.runner) = (Platform::of_runner(&labels), labels);
        if !image.shown().is_empty() {
            (*state, platform.system) = (State::of_image(image), "Linux");
        }
        state.folder = WORKSPACE.to_owned();
        for (name, value) in VARIABLES {
            state.export(name, value.into());
        }
        scope.set_member("runner", "temp", "/github/temp");
        for (name, value) in [("os", platform.system), ("arch", platform.processor)] {
            if !value.is_empty() {
                state.export(&format!("RUNNER_{name}").to_uppercase(), value.into());
                scope.set_member("runner", name, value);
            }
        }
        for name in ["event_name", "ref", "ref_name"] {
            let value = scope.template(&format!("${{{{ github.{name} }}}}")).text();
            let name = format!("GITHUB_{name}").to_uppercase();
            self.shell.trigger_variables.insert(name, value);
        }
    }

    /// Adds to the fingerprint.
    pub fn depends_on<'t>(&mut self, texts: impl IntoIterator<Item = &'t Text>, more: impl Hash) {
        let (work, texts) = (&mut self.work, Vec::from_iter(texts));
        let mut holes = texts.iter().flat_map(|text| text.unknowns());
        work.uses_other_jobs |= holes.any(|hole| mentions(hole, "needs. matrix inputs. env."));
        work.fingerprint = hash((work.fingerprint, &texts, more));
    }

    /// Shows the repository, or another, at a path in the workspace.
    pub fn check_out(&mut self, path: &Text, is_own: bool) {
        let mount = (join(WORKSPACE, path), is_own.then(String::new));
        self.shell.state.site().mounts.push(mount);
    }

    /// Follows `body` as a process of its own, with `variables` added. It depends on them and on `inputs` alone.
    pub fn process(
        &mut self,
        variables: &Variables,
        inputs: impl Hash,
        body: impl FnOnce(&mut Shell) -> Flow,
    ) {
        let process = |shell: &mut Shell| {
            for (name, value) in variables {
                shell.state.export(name, value.clone());
            }
            if body(shell) == Flow::Exit(Status::Decided(false)) {
                let what = "an `exit` that seems to fail the job on every run";
                shell.gap(GapKind::NotUnderstood, what);
            }
            DONE
        };
        let key = (
            variables,
            inputs,
            self.shell.step.clone(),
            self.shell.place(),
        );
        self.shell.once(key, |shell| shell.subshell(process));
    }
}
