//! A workflow's jobs: their order, conditions and matrices, and the workflows that they call.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{mem::take, sync::Arc};

use kernfit_report::Place;

use super::job::{Cell, Conditions, Job};
use super::trigger::{Trigger, triggers};
use super::value::{Members, Value, members};
use super::{expression::Scope, matrix, runner::Runner, steps::given_inputs};
use crate::builds::{model::Work, reader::Reader};
use crate::shell::machine::{FUEL_OF_A_CELL, Outcome};
use crate::text::{Text, hash};
use crate::trace::{Act, GapKind, Kind, place};
use crate::{names::mentions, repository::Repository, yaml::Node};

/// GitHub's own limit.
const MAX_CALL_DEPTH: usize = 10;
const FUEL_OF_A_WORKFLOW: u64 = 30 * FUEL_OF_A_CELL;
const FUEL_TO_START_A_CELL: u64 = 500;

#[derive(Default)]
struct Walk {
    repository: Arc<Repository>,
    trigger: Trigger,
    jobs: BTreeMap<String, Job>,
    /// What built each artifact of this run, in words.
    artifacts: HashMap<Text, Text>,
    outcomes: HashMap<u64, Outcome>,
    /// By the job's place and the cell's fingerprint, since most cells do the same on any trigger.
    works: HashMap<(Place, u64), Work>,
    fuel_spent: u64,
}

/// How a workflow or a job was reached.
#[derive(Clone, Default)]
struct Call {
    scope: Scope,
    conditions: Conditions,
    /// The job's id, its name on GitHub and its matrix values, each after those of its callers.
    id: String,
    name: String,
    label: String,
    at: Place,
    definition: Place,
    needed_by: BTreeSet<String>,
    /// Why the cells of a matrix on the way are not known.
    unknown_matrix: Option<&'static str>,
    depth: usize,
}

/// The jobs so far. For one that runs, the conditions under which it does, and its outputs.
type Finished<'a> = BTreeMap<&'a str, Option<(Conditions, Value)>>;

/// The jobs that the file's own triggers start. An `Err` is a cause in words.
pub fn jobs(repository: &Arc<Repository>, path: &str) -> Result<Vec<Job>, String> {
    let document = repository.yaml(path)?;
    let (on, has_jobs) = (
        document.get("on"),
        document.get("jobs").entries().count() > 0,
    );
    if document.exists() && !(on.exists() && has_jobs) {
        return Err("it is no workflow: it needs `on` and `jobs`".to_owned());
    }
    let mut walk = Walk::default();
    walk.repository.clone_from(repository);
    for trigger in triggers(on) {
        let mut call = Call::default();
        let inputs = inputs(on.get(&trigger.event), &Value::Null, &call.scope);
        let as_text = members(inputs.iter().map(|(name, value)| (name, value.text())));
        call.scope
            .set("github", trigger.context(Value::Object(as_text)));
        call.scope.set("inputs", Value::Object(inputs));
        walk.trigger = trigger;
        walk.workflow(path, &document, &call)?;
    }
    let name = Some(document.get("name").text()).filter(|name| !name.is_empty());
    for job in walk.jobs.values_mut() {
        job.workflow = kernfit_archive::split(path).1.to_owned();
        job.workflow_name = name.unwrap_or(path).to_owned();
    }
    Ok(walk.jobs.into_values().collect())
}

/// A manual run is taken to use its inputs' defaults.
fn inputs(event: &Node, given: &Value, scope: &Scope) -> Members {
    let value = |name: &str, input: &Node| match (given.get(name), input.get("type").text()) {
        (Some(value), _) if *value != Value::Null => value.clone(),
        _ if input.get("default").exists() => scope.value(input.get("default")),
        (_, "boolean") => Value::Bool(false),
        (_, kind) if kind == "choice" || input.get("required").text() == "true" => {
            Text::unknown(format!("inputs.{name}")).into()
        }
        (_, "number") => Value::Number(0.0),
        _ => "".into(),
    };
    let declared = event.get("inputs").entries();
    members(declared.map(|[name, input]| (name.text(), value(name.text(), input))))
}

fn needs(job: &Node) -> BTreeSet<&str> {
    job.get("needs").items().iter().map(Node::text).collect()
}

/// The `needs` or `jobs` context.
fn context<'a>(ids: impl IntoIterator<Item = &'a str>, finished: &Finished) -> Value {
    let of = |id| match finished[id].clone() {
        None => members([("result", "skipped".into()), ("outputs", Value::Null)]),
        Some((conditions, outputs)) if !conditions.is_empty() => members([("outputs", outputs)]),
        Some((_, outputs)) => members([("result", "success".into()), ("outputs", outputs)]),
    };
    let jobs = ids.into_iter().map(|id| (id, Value::Open(of(id))));
    Value::Object(members(jobs))
}

impl Call {
    /// Adds the job's conditions and `needs` context. `None` if the job does not run.
    fn start(mut self, job: &Node, finished: &Finished) -> Option<Self> {
        self.scope.set("needs", context(needs(job), finished));
        for mut condition in self.scope.condition(job.get("if"))? {
            // Such a condition means something else in another file.
            if mentions(&condition, "needs. inputs.") {
                condition += &format!(" (in {})", self.definition.file);
            }
            self.conditions.insert(condition);
        }
        if !mentions(job.get("if").text(), "always() cancelled() failure()") {
            for need in needs(job) {
                let (conditions, _) = finished[need].clone()?;
                self.conditions.extend(conditions);
            }
        }
        Some(self)
    }
}

impl Walk {
    /// Follows each job after those that it needs, and returns the `jobs` context.
    fn workflow(&mut self, path: &str, document: &Node, caller: &Call) -> Result<Value, String> {
        let all: Vec<_> = document.get("jobs").entries().collect();
        let mut waiting: HashMap<&str, Vec<_>> = HashMap::new();
        let mut missing = HashMap::new();
        for entry @ [id, job] in &all {
            missing.insert(id.text(), needs(job).len());
            for need in needs(job) {
                waiting.entry(need).or_default().push(*entry);
            }
        }
        let (mut finished, mut ready) = (Finished::new(), all.clone());
        ready.retain(|[_, job]| needs(job).is_empty());
        while let Some(entry @ [key, job]) = ready.pop() {
            let (id, mut call) = (key.text(), caller.clone());
            call.definition = place(path, key.line);
            // The only job of a reusable workflow goes by its caller's id.
            if caller.depth == 0 || all.len() > 1 {
                call.id += if caller.depth == 0 { "" } else { "/" };
                (call.id, call.at) = (call.id + id, call.definition.clone());
            }
            let followers = waiting.remove(id).unwrap_or_default();
            call.needed_by
                .extend(followers.iter().map(|[id, _]| id.text().to_owned()));
            let started = call.start(job, &finished);
            let run = started.map(|call| self.job(document, entry, call));
            finished.insert(id, run.transpose()?);
            for follower @ [id, _] in followers {
                let left = missing.entry(id.text()).or_default();
                *left -= 1;
                ready.extend((*left == 0).then_some(follower));
            }
        }
        match all.iter().find(|[id, _]| !finished.contains_key(id.text())) {
            Some([id, _]) => Err(format!(
                "line {} of {path}: the job `{}` needs one that is missing, or needs itself",
                id.line,
                id.text()
            )),
            None => Ok(context(finished.keys().copied(), &finished)),
        }
    }

    /// Returns the job's conditions and outputs.
    fn job(
        &mut self,
        document: &Node,
        [key, job]: &[Node; 2],
        whole: Call,
    ) -> Result<(Conditions, Value), String> {
        let cells = matrix::cells(whole.scope.value(job.get("strategy").get("matrix")));
        let (any_cell, mut outputs) = (vec![Text::unknown("matrix").into()], Vec::new());
        for (index, values) in cells.as_ref().unwrap_or(&any_cell).iter().enumerate() {
            self.fuel_spent += FUEL_TO_START_A_CELL;
            if self.fuel_spent > FUEL_OF_A_WORKFLOW {
                return Err(
                    "following it takes more than the limit of 30,000,000 statements".into(),
                );
            }
            let mut call = whole.clone();
            if let Err(cause) = cells {
                call.unknown_matrix = Some(cause);
                let condition = format!("the matrix at {} has cells", call.definition);
                call.conditions.insert(condition);
            }
            call.scope.set("matrix", values.clone());
            call.scope
                .set_member("strategy", "job-index", Value::Number(index as f64));
            call.name += call.scope.text(job.get("name").or(key)).shown();
            let label = format!("{}, {}", call.label, values.text());
            call.label = label.trim_matches([',', ' ']).to_owned();
            let local = job.get("uses").text().strip_prefix("./");
            outputs.push(match local.map(|path| (path, self.repository.yaml(path))) {
                Some((path, Ok(callee))) => self.call(path, &callee, job, call)?,
                _ => self.cell(document, job, call),
            });
        }
        outputs.dedup();
        let agreed = outputs.pop().filter(|_| outputs.is_empty());
        Ok((
            whole.conditions,
            agreed.unwrap_or(Value::Open(Members::new())),
        ))
    }

    fn call(
        &mut self,
        path: &str,
        callee: &Node,
        job: &Node,
        mut call: Call,
    ) -> Result<Value, String> {
        if call.depth >= MAX_CALL_DEPTH {
            return Err("its calls are nested deeper than GitHub's limit of 10".into());
        }
        let declared = callee.get("on").get("workflow_call");
        let inputs = inputs(declared, &call.scope.value(job.get("with")), &call.scope);
        call.scope.set("inputs", Value::Object(inputs));
        (call.name, call.depth) = (call.name + " / ", call.depth + 1);
        let jobs = self.workflow(path, callee, &call)?;
        call.scope.set("jobs", jobs);
        let outputs = declared.get("outputs");
        Ok(Value::Object(
            call.scope.members(outputs, |own| own.get("value")),
        ))
    }

    fn cell(&mut self, document: &Node, job: &Node, mut call: Call) -> Value {
        let (uses, with) = (job.get("uses").text(), given_inputs(job, &call.scope));
        let container = call.scope.value(job.get("container"));
        let image = container.get("image").filter(|own| **own != Value::Null);
        let image = image.unwrap_or(&container).text();
        let labels = match uses {
            "" => call.scope.text(job.get("runs-on")),
            _ => with
                .get("runner")
                .cloned()
                .unwrap_or(kernfit_archive::split(uses).1.into()),
        };
        let mut runner = Runner::default();
        runner.boot(
            labels,
            with.get("docker-image").unwrap_or(&image),
            &mut call.scope,
        );
        let shell = &mut runner.shell;
        (shell.repository, shell.outcomes) = (self.repository.clone(), take(&mut self.outcomes));
        (shell.step, shell.origin) = (call.definition.clone(), call.definition.clone());
        if let Some(cause) = call.unknown_matrix {
            shell.gap(GapKind::MayBuild, format!("the matrix, {cause}"));
        }
        let mut outputs = Value::Open(Members::new());
        match uses {
            "" => outputs = runner.job(document, job, call.scope),
            _ => runner.remote_workflow(uses, with),
        }
        let cell = Cell {
            trigger: self.trigger.clone(),
            conditions: call.conditions,
            label: call.label,
            work: self.work(runner, &call.definition),
        };
        let entry = self.jobs.entry(call.id.clone()).or_default();
        (entry.id, entry.needed_by) = (call.id, call.needed_by);
        (entry.at, entry.definition) = (call.at, call.definition);
        entry.names.insert(call.name);
        entry.cells.push(cell);
        outputs
    }

    /// Reads the trace of a runner that has finished.
    fn work(&mut self, runner: Runner, job: &Place) -> Work {
        let (mut shell, mut work) = (runner.shell, runner.work);
        if shell.is_out_of_fuel() {
            let what = "the rest of the job, which is past the limit on loops, depth and length";
            shell.gap(GapKind::NotUnderstood, what);
        }
        self.fuel_spent += shell.fuel_spent;
        self.outcomes = shell.outcomes;
        if shell.trigger_reads > 0 {
            work.fingerprint = hash((work.fingerprint, shell.trigger_variables));
        }
        let slot = self.works.entry((job.clone(), work.fingerprint));
        let read = || Reader::read(&self.repository, work, &shell.events);
        let mut work = slot.or_insert_with(read).clone();
        self.pass_artifacts(&mut work);
        work
    }

    /// An artifact is the same in two workflows if the same builds made it, whatever its name.
    fn pass_artifacts(&mut self, work: &mut Work) {
        for name in &work.downloads {
            let unknown = Text::unknown(format!("the artifact {name}"));
            let taken = self.artifacts.get(name).unwrap_or(&unknown).after("takes ");
            let acts = [(Kind::Change, taken), (Kind::Aid, name.after("downloads "))];
            work.acts
                .extend(acts.map(|(kind, what)| Act { kind, what }));
            work.uses_other_jobs = true;
        }
        let mut recipe = 0;
        for build in &work.builds {
            let options =
                Vec::from_iter(build.choices().filter(|(name, _)| !name.starts_with('$')));
            let machine = (build.command.platform, build.image(), build.toolkit);
            recipe = hash((
                recipe,
                &build.tool,
                &build.source,
                options,
                machine,
                &build.targets,
            ));
        }
        for name in work.uploads.iter().filter(|_| !work.builds.is_empty()) {
            let result = format!("the result of build {:08x}", recipe >> 32);
            self.artifacts.insert(name.clone(), result.into());
        }
    }
}
