//! The steps of one matrix cell, through composite actions, with what each leaves for the next.

use kernfit_report::Place;

use super::{
    expression::Scope,
    runner::{ENVIRONMENT_FILE, OUTPUT_FILE, Runner},
    value::{Members, Value, members},
};
use crate::{
    shell::windows::{Language, as_shell},
    text::Text,
    trace::{GapKind, Kind, Variables, WORKSPACE, join},
    yaml::Node,
};

/// GitHub's own limit.
const MAX_ACTION_DEPTH: usize = 10;

/// What a list of steps stands in: the job, or a composite action.
#[derive(Clone)]
struct Frame<'a> {
    scope: Scope,
    /// The variables of the step, and of the steps that use the action.
    variables: Variables,
    /// `defaults.run` of the job and the workflow.
    defaults: &'a [&'a Node],
    depth: usize,
}

impl Runner<'_> {
    /// Follows a job's steps, and returns its outputs.
    pub fn job(&mut self, document: &Node, job: &Node, mut scope: Scope) -> Value {
        for key in ["container", "services", "environment"] {
            let value = scope.text(job.get(key));
            self.depends_on([&value], ());
            if key != "container" && job.get(key).exists() {
                self.shell
                    .act(Kind::Change, value.within(&format!("has the {key} "), ""));
            }
        }
        for block in [
            document.get("env"),
            job.get("container").get("env"),
            job.get("env"),
        ] {
            for (name, value) in self.variables(block, &scope) {
                self.shell.state.export(&name, value);
            }
        }
        self.shell.now.may_fail = scope.value(job.get("continue-on-error")).truth() != Some(false);
        scope.set("steps", Value::Open(Members::new()));
        let defaults = [job, document].map(|holder| holder.get("defaults").get("run"));
        let mut frame = Frame {
            scope,
            variables: Variables::new(),
            defaults: &defaults,
            depth: 0,
        };
        self.steps(job.get("steps"), &mut frame);
        if job.get("outputs").exists() {
            self.shell
                .act(Kind::Delivery, "sets outputs for other jobs".into());
        }
        frame.scope.value(job.get("outputs"))
    }

    fn go_to(&mut self, node: &Node) {
        (self.shell.now.origin.line, self.shell.now.row) = (node.line, 0);
    }

    fn variables(&mut self, block: &Node, scope: &Scope) -> Variables {
        let mut variables = Variables::new();
        match scope.value(block) {
            Value::Object(values) => {
                variables.extend(values.into_iter().map(|(name, value)| (name, value.text())))
            }
            Value::Null => {}
            computed => drop(variables.insert("env".to_owned(), computed.text())),
        }
        for (name, value) in &variables {
            self.go_to(if block.get(name).exists() {
                block.get(name)
            } else {
                block
            });
            self.shell.see_variable(name, value);
            self.depends_on([value], name);
        }
        variables
    }

    fn steps(&mut self, steps: &Node, frame: &mut Frame) {
        for step in steps.items() {
            self.shell.fuel_spent += 20 + self.shell.state.variables.len() as u64;
            if self.shell.is_out_of_fuel() {
                return;
            }
            let environment = self
                .shell
                .state
                .environment()
                .into_iter()
                .chain(frame.variables.clone());
            let environment = members(environment);
            frame.scope.set(
                "env",
                if self.shell.state.has_unseen_variables {
                    Value::Open(environment)
                } else {
                    Value::Object(environment)
                },
            );
            let result = self.step(step, frame.clone());
            if step.get("id").exists() {
                frame
                    .scope
                    .set_member("steps", step.get("id").text(), Value::Open(result));
            }
        }
    }

    fn step(&mut self, step: &Node, mut frame: Frame) -> Members {
        let conditions = frame.scope.condition(step.get("if"));
        let Some(conditions) = conditions.map(|conditions| Vec::from_iter(conditions).join(" && "))
        else {
            return members([("outcome", "skipped".into()), ("outputs", Value::Null)]);
        };
        let own = self.variables(step.get("env"), &frame.scope);
        if !own.is_empty() {
            frame.variables.extend(own);
            let all = self
                .shell
                .state
                .environment()
                .into_iter()
                .chain(frame.variables.clone());
            frame.scope.set("env", Value::Open(members(all)));
        }
        self.go_to(step);
        if frame.depth == 0 {
            self.shell.now.step = self.shell.place();
        }
        let outer = (self.shell.now.branches, self.shell.now.may_fail);
        self.shell.now.branches += usize::from(!conditions.is_empty());
        self.shell.now.may_fail |=
            frame.scope.value(step.get("continue-on-error")).truth() != Some(false);
        self.depends_on(
            [&Text::unknown(&conditions)],
            (&conditions, self.shell.now.may_fail),
        );
        let outputs = if step.get("uses").exists() {
            self.action(step, frame)
        } else {
            self.run(step, &frame)
        };
        (self.shell.now.branches, self.shell.now.may_fail) = outer;
        members([(
            "outputs",
            Value::Open(if conditions.is_empty() {
                outputs
            } else {
                Members::new()
            }),
        )])
    }

    fn run(&mut self, step: &Node, frame: &Frame) -> Members {
        let setting = |key| {
            let mut nodes = [&step]
                .into_iter()
                .chain(frame.defaults)
                .map(|holder| holder.get(key));
            nodes
                .find(|node| node.exists())
                .map(|node| frame.scope.text(node))
                .unwrap_or_default()
        };
        let (program, folder, text) = (
            setting("shell"),
            setting("working-directory"),
            frame.scope.text(step.get("run")),
        );
        self.depends_on([&program, &folder, &text], ());
        self.go_to(step.get("run"));
        let default = if self.shell.platform.system == Some("Windows") {
            "pwsh"
        } else {
            "bash"
        };
        let script = match kernfit_archive::split(
            program
                .shown()
                .split(' ')
                .find(|word| !word.is_empty())
                .unwrap_or(default),
        )
        .1
        {
            "bash" | "sh" | "zsh" | "msys2" => text,
            "pwsh" | "powershell" => as_shell(&text, Language::PowerShell),
            "cmd" => as_shell(&text, Language::Cmd),
            other => {
                self.shell.state.has_unseen_variables |= text.shown().contains("GITHUB_ENV");
                self.shell
                    .gap(GapKind::MayBuild, &format!("a step that {other} runs"));
                self.shell
                    .act(Kind::Check, text.within(&format!("has {other} run `"), "`"));
                return Members::new();
            }
        };
        self.process(&frame.variables, (&script, &folder, &program), |shell| {
            shell.state.folder = join(WORKSPACE, &folder);
            shell.state.has_pipefail =
                program.shown() == "bash" || program.shown().contains("pipefail");
            shell.evaluate(&script)
        });
        for (name, value) in self.settings(ENVIRONMENT_FILE) {
            self.shell.see_variable(&name, &value);
            self.shell.state.export(&name, value);
        }
        members(self.settings(OUTPUT_FILE))
    }

    /// Takes what a step wrote to `GITHUB_ENV` or `GITHUB_OUTPUT`.
    fn settings(&mut self, file: &str) -> Variables {
        let mut lines = self
            .shell
            .files
            .remove(file)
            .unwrap_or_default()
            .split("\n")
            .into_iter();
        let mut variables = Variables::new();
        while let Some(line) = lines.next() {
            if let Some((name, end)) = line
                .shown()
                .split_once("<<")
                .filter(|(name, _)| !name.contains('='))
            {
                let value: Vec<_> = lines
                    .by_ref()
                    .take_while(|line| line.shown() != end)
                    .collect();
                variables.insert(name.to_owned(), Text::join(&value, "\n"));
            } else if let Some((name, value)) = line.setting() {
                variables.insert(name.to_owned(), value);
            } else if file == ENVIRONMENT_FILE && !line.shown().is_empty() {
                self.shell.state.has_unseen_variables = true;
                self.shell.gap(
                    GapKind::SetUp,
                    "variables that a program writes to GITHUB_ENV",
                );
                self.shell
                    .act(Kind::Change, line.within("sets the variables ", ""));
            }
        }
        variables
    }

    fn action(&mut self, step: &Node, mut frame: Frame) -> Members {
        let uses = step.get("uses").text();
        self.go_to(step.get("uses"));
        let with = step
            .get("with")
            .entries()
            .map(|(name, value)| (name.text().to_lowercase(), frame.scope.text(value)));
        let with: Variables = with.collect();
        self.depends_on(with.values(), (uses, Vec::from_iter(with.keys())));
        let Some((path, action)) = self
            .composite(uses)
            .filter(|_| frame.depth < MAX_ACTION_DEPTH)
        else {
            self.remote_action(uses, with, &frame.variables);
            return Members::new();
        };
        let defaults = action.get("inputs").entries().map(|(name, input)| {
            (
                name.text().to_lowercase(),
                frame.scope.text(input.get("default")),
            )
        });
        frame
            .scope
            .set("inputs", Value::Object(members(defaults.chain(with))));
        let on_runner = Text::from(join(WORKSPACE, &uses.into()));
        frame
            .scope
            .set_member("github", "action_path", on_runner.clone().into());
        frame.scope.set("steps", Value::Open(Members::new()));
        frame
            .variables
            .insert("GITHUB_ACTION_PATH".to_owned(), on_runner);
        (frame.defaults, frame.depth) = (&[], frame.depth + 1);
        let outer = std::mem::replace(
            &mut self.shell.now.origin,
            Place {
                file: path.into(),
                line: 1,
            },
        );
        self.steps(action.get("runs").get("steps"), &mut frame);
        self.shell.now.origin = outer;
        members(
            action
                .get("outputs")
                .entries()
                .map(|(name, output)| (name.text(), frame.scope.value(output.get("value")))),
        )
    }

    /// The file of a composite action of this repository.
    fn composite(&self, uses: &str) -> Option<(String, Node)> {
        let local = uses.strip_prefix("./")?;
        let folder = self
            .shell
            .locate(&local.into())
            .unwrap_or_else(|| local.to_owned());
        let paths = ["action.yml", "action.yaml"]
            .map(|name| kernfit_archive::normalise(&format!("{folder}/{name}")));
        let found = paths
            .into_iter()
            .find_map(|path| Some((self.shell.repository.yaml(&path).ok()?, path)));
        found
            .map(|(action, path)| (path, action))
            .filter(|(_, action)| action.get("runs").get("using").text() == "composite")
    }
}
