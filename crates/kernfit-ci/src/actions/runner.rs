//! The runner of one matrix cell: its machine, its variables, and a fingerprint of all that it is told.

use std::hash::Hash;

use super::{
    expression::Scope,
    steps::{ENVIRONMENT_FILE, Frame, OUTPUT_FILE},
    value::Value,
};
use crate::{
    names::mentions,
    platform::Platform,
    shell::{machine::Shell, state::State},
    text::{Text, hash},
    trace::{Kind, WORKSPACE},
    yaml::Node,
};

const VARIABLES: [(&str, &str); 9] = [
    ("CI", "true"),
    ("GITHUB_ACTIONS", "true"),
    ("HOME", "/github/home"),
    ("GITHUB_WORKSPACE", WORKSPACE),
    ("GITHUB_ENV", ENVIRONMENT_FILE),
    ("GITHUB_OUTPUT", OUTPUT_FILE),
    ("RUNNER_TEMP", "${{ runner.temp }}"),
    ("RUNNER_OS", "${{ runner.os }}"),
    ("RUNNER_ARCH", "${{ runner.arch }}"),
];

impl Shell {
    /// Follows a job of the workflow in `file`, and returns its outputs.
    pub fn job(&mut self, file: &Node, job: &Node, mut scope: Scope) -> Value {
        let (uses, with) = (job.get("uses").text(), scope.inputs(job));
        let called = Text::from(kernfit_archive::split(uses).1);
        let labels = match uses {
            "" => scope.text(job.get("runs-on")),
            _ => with.get("runner").cloned().unwrap_or(called),
        };
        let container = scope.value(job.get("container"));
        let image = container.get("image").filter(|own| **own != Value::Null);
        let image = image.unwrap_or(&container).text();
        let image = with.get("docker-image").unwrap_or(&image);
        self.depends_on([&labels, &container.text()], ());
        self.boot(labels, image, &mut scope);
        self.state.site().devices = scope.text(job.get("container").get("options"));
        if !uses.is_empty() {
            self.remote_workflow(uses, with);
            return Value::UNKNOWN_OBJECT;
        }
        for key in ["services", "environment"] {
            let value = scope.text(job.get(key));
            self.depends_on([&value], ());
            if job.get(key).exists() {
                self.act(Kind::Change, &format!("has the {key} "), &value);
            }
        }
        for holder in [file, job.get("container"), job] {
            for (name, value) in self.variables(holder.get("env"), &scope) {
                self.state.export(&name, value);
            }
        }
        self.may_fail = scope.may_fail(job);
        let mut frame = Frame::default();
        let defaults = [job, file].map(|holder| holder.get("defaults").get("run").clone());
        (frame.scope, frame.defaults) = (scope, defaults);
        self.steps(job.get("steps"), &mut frame);
        if job.get("outputs").exists() {
            self.act(Kind::Delivery, "sets outputs", &"".into());
        }
        frame.scope.value(job.get("outputs"))
    }

    /// Becomes the machine that has these labels, and sets the `runner` context of `scope`.
    fn boot(&mut self, labels: Text, image: &Text, scope: &mut Scope) {
        self.platform = Platform::of_runner(&labels);
        self.work.runner = labels;
        if !image.shown().is_empty() {
            self.state = State::of_image(image);
            self.platform.system = "Linux";
        }
        self.state.folder = WORKSPACE.to_owned();
        let Platform { system, processor } = self.platform;
        for (name, value) in [("os", system), ("arch", processor)] {
            if !value.is_empty() {
                scope.set_member("runner", name, value);
            }
        }
        scope.set_member("runner", "temp", "/github/temp");
        for (name, value) in VARIABLES {
            self.state.export(name, scope.template(value).text());
        }
        for name in ["event_name", "ref", "ref_name"] {
            let value = scope.template(&format!("${{{{ github.{name} }}}}")).text();
            let name = format!("GITHUB_{name}").to_uppercase();
            self.trigger_variables.insert(name, value);
        }
    }

    /// Adds to the fingerprint.
    pub fn depends_on<'t>(&mut self, texts: impl IntoIterator<Item = &'t Text>, more: impl Hash) {
        let (work, texts) = (&mut self.work, Vec::from_iter(texts));
        let mut holes = texts.iter().flat_map(|text| text.unknowns());
        work.uses_other_jobs |= holes.any(|hole| mentions(hole, "needs. matrix inputs. env."));
        work.fingerprint = hash((work.fingerprint, &texts, more));
    }
}
