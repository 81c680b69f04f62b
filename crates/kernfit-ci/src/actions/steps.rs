//! The steps of one matrix cell, through composite actions, with what each leaves for the next.

use std::mem::replace;

use super::expression::Scope;
use super::runner::{ENVIRONMENT_FILE, OUTPUT_FILE, Runner};
use super::value::{Members, Value, members};
use crate::trace::{GapKind, Kind, Variables, WORKSPACE, join, place};
use crate::{arguments::program_name, names::is_among, shell::windows::as_shell};
use crate::{text::Text, yaml::Node};

/// GitHub's own limit.
const MAX_ACTION_DEPTH: usize = 10;

/// What a list of steps stands in: the job, or a composite action.
#[derive(Clone, Default)]
struct Frame {
    scope: Scope,
    /// The variables of the step, and of the steps that use the action.
    variables: Variables,
    /// `defaults.run` of the job and the workflow.
    defaults: [Node; 2],
    depth: usize,
}

/// The inputs that a step or a job gives to what it `uses`.
pub fn given_inputs(user: &Node, scope: &Scope) -> Variables {
    let input = |[name, value]: &[Node; 2]| (name.text().to_lowercase(), scope.text(value));
    user.get("with").entries().map(input).collect()
}

impl Runner {
    /// Follows a job's steps, and returns its outputs.
    pub fn job(&mut self, document: &Node, job: &Node, scope: Scope) -> Value {
        for key in ["container", "services", "environment"] {
            let value = scope.text(job.get(key));
            self.depends_on([&value], ());
            if key != "container" && job.get(key).exists() {
                self.shell
                    .act(Kind::Change, &format!("has the {key} "), &value);
            }
        }
        for holder in [document, job.get("container"), job] {
            for (name, value) in self.variables(holder.get("env"), &scope) {
                self.shell.state.export(&name, value);
            }
        }
        self.shell.may_fail = scope.value(job.get("continue-on-error")).truth() != Some(false);
        let defaults = [job, document].map(|holder| holder.get("defaults").get("run").clone());
        let mut frame = Frame {
            scope,
            defaults,
            ..Frame::default()
        };
        self.steps(job.get("steps"), &mut frame);
        if job.get("outputs").exists() {
            self.shell.act(Kind::Delivery, "sets outputs", &"".into());
        }
        frame.scope.value(job.get("outputs"))
    }

    fn go_to(&mut self, node: &Node) {
        (self.shell.origin.line, self.shell.row) = (node.line, 0);
    }

    fn variables(&mut self, block: &Node, scope: &Scope) -> Variables {
        let values = match scope.value(block) {
            Value::Object(values) => values,
            Value::Null => Members::new(),
            computed => members([("env", computed)]),
        };
        let mut variables = Variables::new();
        for (name, value) in values {
            self.go_to(block.get(&name).or(block));
            self.shell.see_variable(&name, &value.text());
            self.depends_on([&value.text()], &name);
            variables.insert(name, value.text());
        }
        variables
    }

    fn set_environment(&self, frame: &mut Frame) {
        let mut all = members(self.shell.state.environment());
        all.extend(members(frame.variables.clone()));
        match self.shell.state.has_unseen_variables {
            true => frame.scope.set("env", Value::Open(all)),
            false => frame.scope.set("env", Value::Object(all)),
        }
    }

    fn steps(&mut self, steps: &Node, frame: &mut Frame) {
        frame.scope.set("steps", Value::Open(Members::new()));
        for step in steps.items() {
            self.shell.fuel_spent += 20 + self.shell.state.variables.len() as u64;
            if self.shell.is_out_of_fuel() {
                return;
            }
            self.set_environment(frame);
            let result = Value::Open(self.step(step, frame.clone()));
            frame
                .scope
                .set_member("steps", step.get("id").text(), result);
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
        self.go_to(step);
        let shell = &mut self.shell;
        if frame.depth == 0 {
            shell.step = shell.place();
        }
        let outer = (shell.branches, shell.may_fail);
        shell.branches += usize::from(!conditions.is_empty());
        shell.may_fail |= frame.scope.value(step.get("continue-on-error")).truth() != Some(false);
        let doubts: Vec<_> = conditions.iter().map(Text::unknown).collect();
        self.depends_on(&doubts, (&conditions, self.shell.may_fail));
        let mut outputs = match step.get("uses").exists() {
            true => self.action(step, frame),
            false => self.run(step, &frame),
        };
        (self.shell.branches, self.shell.may_fail) = outer;
        outputs.retain(|_, _| conditions.is_empty());
        members([("outputs", Value::Open(outputs))])
    }

    fn run(&mut self, step: &Node, frame: &Frame) -> Members {
        let [of_job, of_all] = &frame.defaults;
        let setting = |key| step.get(key).or(of_job.get(key)).or(of_all.get(key));
        let settings = ["shell", "working-directory", "run"].map(setting);
        let settings @ [program, folder, text] = &settings.map(|node| frame.scope.text(node));
        self.depends_on(settings, ());
        self.go_to(step.get("run"));
        let language = match program.words(" ").first() {
            Some(path) => program_name(path),
            None if self.shell.platform.system == "Windows" => "pwsh".to_owned(),
            None => "bash".to_owned(),
        };
        if !is_among(&language, "bash sh zsh msys2 pwsh powershell cmd") {
            let shell = &mut self.shell;
            shell.state.has_unseen_variables |= text.shown().contains("GITHUB_ENV");
            shell.gap(GapKind::MayBuild, format!("a step that {language} runs"));
            shell.act(Kind::Check, &format!("has {language} run "), text);
            return Members::new();
        }
        self.process(&frame.variables, settings, |shell| {
            shell.state.folder = join(WORKSPACE, folder);
            shell.state.has_pipefail = program.is("bash") || program.shown().contains("pipefail");
            shell.evaluate(&as_shell(text.clone(), &language))
        });
        for (name, value) in self.settings(ENVIRONMENT_FILE) {
            self.shell.export(&name, value);
        }
        members(self.settings(OUTPUT_FILE))
    }

    /// Takes what a step wrote to `GITHUB_ENV` or `GITHUB_OUTPUT`.
    fn settings(&mut self, file: &str) -> Variables {
        let (shell, mut variables) = (&mut self.shell, Variables::new());
        let written = shell.files.remove(file).unwrap_or_default();
        let mut lines = written.split("\n").into_iter();
        while let Some(line) = lines.next() {
            let block = line.shown().split_once("<<");
            if let Some((name, end)) = block.filter(|(name, _)| !name.contains('=')) {
                let value = Vec::from_iter(lines.by_ref().take_while(|line| line.shown() != end));
                variables.insert(name.to_owned(), Text::join(&value, "\n"));
            } else if let Some((name, value)) = line.setting() {
                variables.insert(name.to_owned(), value);
            } else if file == ENVIRONMENT_FILE && !line.shown().is_empty() {
                shell.state.has_unseen_variables = true;
                shell.gap(GapKind::SetUp, "what a program writes to GITHUB_ENV");
                shell.act(Kind::Change, "sets the variables ", &line);
            }
        }
        variables
    }

    fn action(&mut self, step: &Node, mut frame: Frame) -> Members {
        let (uses, with) = (step.get("uses").text(), given_inputs(step, &frame.scope));
        self.go_to(step.get("uses"));
        self.depends_on(with.values(), (uses, &with));
        let is_shallow = frame.depth < MAX_ACTION_DEPTH;
        let Some((path, action)) = self.composite(uses).filter(|_| is_shallow) else {
            self.remote_action(uses, with, &frame.variables);
            return Members::new();
        };
        let (scope, folder) = (&mut frame.scope, join(WORKSPACE, &uses.into()));
        let defaults = scope.members(action.get("inputs"), |input| input.get("default"));
        let defaults = defaults
            .iter()
            .map(|(name, value)| (name.to_lowercase(), value.text()));
        scope.set("inputs", Value::Object(members(defaults.chain(with))));
        scope.set_member("github", "action_path", &folder);
        frame
            .variables
            .insert("GITHUB_ACTION_PATH".into(), folder.into());
        (frame.defaults, frame.depth) = (Default::default(), frame.depth + 1);
        let outer = replace(&mut self.shell.origin, place(&path, 1));
        self.steps(action.get("runs").get("steps"), &mut frame);
        self.shell.origin = outer;
        let outputs = action.get("outputs");
        frame.scope.members(outputs, |output| output.get("value"))
    }

    /// The file of a composite action of this repository.
    fn composite(&self, uses: &str) -> Option<(String, Node)> {
        let local = uses.strip_prefix("./")?;
        let folder = self.shell.locate(&local.into()).unwrap_or(local.into());
        ["yml", "yaml"].into_iter().find_map(|ending| {
            let path = kernfit_archive::normalise(&format!("{folder}/action.{ending}"));
            let action = self.shell.repository.yaml(&path).ok()?;
            (action.get("runs").get("using").text() == "composite").then_some((path, action))
        })
    }
}
