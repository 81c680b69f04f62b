//! The steps of one matrix cell, through composite actions, with what each leaves for the next.

use std::hash::Hash;

use super::{
    expression::Scope,
    value::{Members, Value, members},
};
use crate::{
    arguments::program_name,
    names::{is_among, mentions},
    shell::{
        flow::Body,
        machine::Shell,
        state::{DONE, Flow, Status},
        windows::as_shell,
    },
    text::Text,
    trace::{GapKind, Kind, Variables, WORKSPACE, join},
    yaml::Node,
};

/// The file through which a step sets variables for later steps.
pub const ENVIRONMENT_FILE: &str = "/github/file_commands/env";
/// The file through which a step sets its outputs.
pub const OUTPUT_FILE: &str = "/github/file_commands/output";
/// GitHub's own limit.
const MAX_ACTION_DEPTH: usize = 10;

/// What a list of steps stands in: the job, or a composite action.
#[derive(Clone, Default)]
pub struct Frame {
    pub scope: Scope,
    /// The variables of the step, and of the steps that use the action.
    pub variables: Variables,
    /// `defaults.run` of the job and the workflow.
    pub defaults: [Node; 2],
    pub depth: usize,
}

/// Between steps, the shell's state is that with which the next one starts.
impl Shell {
    /// The variables of an `env` block.
    pub fn variables(&mut self, block: &Node, scope: &Scope) -> Variables {
        let values = match scope.value(block) {
            Value::Object(values) => values,
            Value::Null => Members::new(),
            computed => members([("env", computed)]),
        };
        let variables = values.into_iter().map(|(name, own)| (name, own.text()));
        let variables = Variables::from_iter(variables);
        for [name, node] in block.entries() {
            self.at = node.at.clone();
            self.see_variable(name.text(), &variables[name.text()]);
        }
        self.depends_on(variables.values(), &variables);
        variables
    }

    fn set_environment(&self, frame: &mut Frame) {
        let mut all = members(self.state.environment());
        all.extend(members(frame.variables.clone()));
        match self.state.has_unseen_variables {
            true => frame.scope.set("env", Value::Open(all)),
            false => frame.scope.set("env", Value::Object(all)),
        }
    }

    /// Follows a list of steps.
    pub fn steps(&mut self, steps: &Node, frame: &mut Frame) {
        frame.scope.set("steps", Value::UNKNOWN_OBJECT);
        for step in steps.items() {
            self.fuel_spent += 20 + self.state.variables.len() as u64;
            if self.is_out_of_fuel() {
                return;
            }
            self.set_environment(frame);
            let result = Value::Open(self.step(step, frame.clone()));
            let id = step.get("id").text();
            frame.scope.set_member("steps", id, result);
        }
    }

    fn step(&mut self, step: &Node, mut frame: Frame) -> Members {
        let Some(conditions) = frame.scope.condition(step.get("if")) else {
            return members([("outcome", "skipped".into()), ("outputs", Value::Null)]);
        };
        if step.get("env").exists() {
            let own = self.variables(step.get("env"), &frame.scope);
            frame.variables.extend(own);
            self.set_environment(&mut frame);
        }
        if frame.depth == 0 {
            self.step = step.at.clone();
        }
        self.at = step.get("run").or(step.get("uses")).or(step).at.clone();
        let outer = (self.branches, self.may_fail);
        self.branches += usize::from(!conditions.is_empty());
        self.may_fail |= frame.scope.may_fail(step);
        let doubts: Vec<_> = conditions.iter().map(Text::unknown).collect();
        self.depends_on(&doubts, (&conditions, self.may_fail));
        let mut outputs = match step.get("uses").exists() {
            true => self.action(step, frame),
            false => self.run_step(step, &frame),
        };
        (self.branches, self.may_fail) = outer;
        outputs.retain(|_, _| conditions.is_empty());
        members([("outputs", Value::Open(outputs))])
    }

    fn run_step(&mut self, step: &Node, frame: &Frame) -> Members {
        let [of_job, of_all] = &frame.defaults;
        let setting = |key| step.get(key).or(of_job.get(key)).or(of_all.get(key));
        let settings = ["shell", "working-directory", "run"].map(setting);
        let settings @ [program, folder, text] = &settings.map(|node| frame.scope.text(node));
        self.depends_on(settings, ());
        let language = match program.words(" ").first() {
            Some(path) => program_name(path),
            None if self.platform.system == "Windows" => "pwsh".to_owned(),
            None => "bash".to_owned(),
        };
        if !is_among(&language, "bash sh zsh msys2 pwsh powershell cmd") {
            self.state.has_unseen_variables |= text.shown().contains("GITHUB_ENV");
            self.gap(GapKind::MayBuild, format!("a step that {language} runs"));
            self.act(Kind::Check, &format!("has {language} run "), text);
            return Members::new();
        }
        // A login shell, MSYS2's and the old Windows PowerShell each bring programs of their own.
        let is_login = mentions(program.shown(), "-l -el -il -xl -exl");
        if is_login || !is_among(&language, "bash sh pwsh cmd") {
            self.act(Kind::Change, "uses the shell ", program);
        }
        self.step_process(&frame.variables, settings, |shell| {
            shell.state.folder = join(WORKSPACE, folder);
            shell.state.has_pipefail = program.is("bash") || program.shown().contains("pipefail");
            shell.evaluate(&as_shell(text.clone(), &language))
        });
        for (name, value) in self.settings(ENVIRONMENT_FILE) {
            self.export(&name, value);
        }
        members(self.settings(OUTPUT_FILE))
    }

    /// Follows `body` as the process of a step, with `variables` added. It depends on them and on `inputs` alone.
    pub fn step_process(&mut self, variables: &Variables, inputs: impl Hash, body: impl Body) {
        let process = |shell: &mut Self| {
            for (name, value) in variables {
                shell.state.export(name, value.clone());
            }
            if body(shell) == Flow::Exit(Status::Decided(false)) {
                let what = "an `exit` that seems to fail the job on every run";
                shell.gap(GapKind::NotUnderstood, what);
            }
            DONE
        };
        let key = (variables, inputs, self.at.clone());
        self.once(key, |shell| shell.subshell(process));
    }

    /// Takes what a step wrote to `GITHUB_ENV` or `GITHUB_OUTPUT`.
    fn settings(&mut self, file: &str) -> Variables {
        let mut variables = Variables::new();
        let written = self.files.remove(file).unwrap_or_default();
        let mut lines = written.split("\n").into_iter();
        while let Some(line) = lines.next() {
            let block = line.shown().split_once("<<");
            if let Some((name, end)) = block.filter(|(name, _)| !name.contains('=')) {
                let value = Vec::from_iter(lines.by_ref().take_while(|line| line.shown() != end));
                variables.insert(name.to_owned(), Text::join(&value, "\n"));
            } else if let Some((name, value)) = line.setting() {
                variables.insert(name.to_owned(), value);
            } else if file == ENVIRONMENT_FILE && !line.shown().is_empty() {
                self.state.has_unseen_variables = true;
                self.gap(GapKind::SetUp, "what a program writes to GITHUB_ENV");
                self.act(Kind::Change, "sets the variables ", &line);
            }
        }
        variables
    }

    fn action(&mut self, step: &Node, mut frame: Frame) -> Members {
        let (uses, with) = (step.get("uses").text(), frame.scope.inputs(step));
        self.depends_on(with.values(), (uses, &with));
        let is_shallow = frame.depth < MAX_ACTION_DEPTH;
        let Some(action) = self.composite(uses).filter(|_| is_shallow) else {
            self.remote_action(uses, with, &frame.variables);
            return Members::new();
        };
        let (scope, folder) = (&mut frame.scope, join(WORKSPACE, &uses.into()));
        let defaults = scope.members(action.get("inputs"), |input| input.get("default"));
        let as_given = |(name, value): (String, Value)| (name.to_lowercase(), value.text());
        let inputs = members(defaults.into_iter().map(as_given).chain(with));
        scope.set("inputs", Value::Object(inputs));
        scope.set_member("github", "action_path", &folder);
        let variable = "GITHUB_ACTION_PATH".to_owned();
        frame.variables.insert(variable, folder.into());
        (frame.defaults, frame.depth) = (Default::default(), frame.depth + 1);
        self.steps(action.get("runs").get("steps"), &mut frame);
        frame.scope.outputs(&action)
    }

    /// The file of a composite action of this repository.
    fn composite(&self, uses: &str) -> Option<Node> {
        let local = uses.strip_prefix("./")?;
        let folder = self.locate(&local.into()).unwrap_or(local.into());
        ["yml", "yaml"].into_iter().find_map(|ending| {
            let path = kernfit_archive::normalise(&format!("{folder}/action.{ending}"));
            let action = self.repository.yaml(&path).ok()?;
            (action.get("runs").get("using").text() == "composite").then_some(action)
        })
    }
}
