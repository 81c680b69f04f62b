//! A workflow's jobs: their order, conditions and matrices, and the workflows that they call.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use itertools::Itertools;

use super::{
    expression::Scope,
    job::{Cell, Conditions, Job},
    matrix,
    trigger::{Trigger, triggers},
    value::{Members, Value, members},
};
use crate::{
    builds::model::Work,
    names::mentions,
    repository::Repository,
    shell::machine::{FUEL_OF_A_CELL, Outcomes, Shell},
    text::{Text, hash},
    trace::{Act, GapKind, Kind},
    yaml::Node,
};

/// GitHub's own limit.
const MAX_CALL_DEPTH: usize = 10;
const FUEL_OF_A_WORKFLOW: u64 = 30 * FUEL_OF_A_CELL;
const FUEL_TO_START_A_CELL: u64 = 500;
const OUT_OF_FUEL: &str = "following it takes more than the limit of 30,000,000 statements";

/// An `Err` is a cause in words.
type Result<T> = std::result::Result<T, String>;

#[derive(Default)]
struct Walk {
    repository: Arc<Repository>,
    trigger: Trigger,
    jobs: BTreeMap<String, Job>,
    /// What built each artifact of this run, in words.
    artifacts: HashMap<Text, Text>,
    outcomes: Outcomes,
    fuel_spent: u64,
}

/// How a workflow or a job was reached.
#[derive(Clone, Default)]
struct Call {
    scope: Scope,
    conditions: Conditions,
    /// Without its cells.
    job: Job,
    /// The job's name on GitHub and its matrix values, each after those of its callers.
    name: String,
    label: String,
    /// Why the cells of a matrix on the way are not known.
    unknown_matrix: Option<&'static str>,
    depth: usize,
}

/// The jobs so far. For one that runs, the conditions under which it does, and its outputs.
type Finished<'a> = BTreeMap<&'a str, Option<(Conditions, Value)>>;

/// The jobs that the file's own triggers start.
pub fn jobs(repository: &Arc<Repository>, path: &str) -> Result<Vec<Job>> {
    let document = repository.yaml(path)?;
    let (on, name) = (document.get("on"), document.get("name").text());
    if document.exists() && document.get("jobs").entries().len() == 0 {
        return Err("it is no workflow: it has no `jobs`".to_owned());
    }
    let (mut walk, mut call) = (Walk::default(), Call::default());
    walk.repository.clone_from(repository);
    call.job.workflow = kernfit_archive::split(path).1.to_owned();
    call.job.workflow_name = if name.is_empty() { path } else { name }.to_owned();
    for trigger in triggers(on) {
        let inputs = inputs(on.get(&trigger.event), &Value::Null, &Scope::default());
        let as_text = members(inputs.iter().map(|(name, value)| (name, value.text())));
        call.scope.set("github", trigger.context(as_text));
        call.scope.set("inputs", Value::Object(inputs));
        walk.trigger = trigger;
        walk.workflow(&document, &call)?;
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

/// The `needs` or `jobs` context.
fn context<'a>(ids: impl Iterator<Item = &'a str>, finished: &Finished) -> Value {
    let of = |id| match finished[id].clone() {
        None => members([("result", "skipped".into()), ("outputs", Value::Null)]),
        Some((conditions, outputs)) if !conditions.is_empty() => members([("outputs", outputs)]),
        Some((_, outputs)) => members([("result", "success".into()), ("outputs", outputs)]),
    };
    Value::Object(members(ids.map(|id| (id, Value::Open(of(id))))))
}

impl Call {
    /// Adds the job's conditions and `needs` context. `None` if the job does not run.
    fn start(mut self, job: &Node, finished: &Finished) -> Option<Self> {
        let needs = context(job.texts("needs"), finished);
        self.scope.set("needs", needs);
        for mut condition in self.scope.condition(job.get("if"))? {
            // Such a condition means something else in another file.
            if mentions(&condition, "needs. inputs.") {
                condition += &format!(" (in {})", job.at.file);
            }
            self.conditions.insert(condition);
        }
        let runs_anyway = mentions(job.get("if").text(), "always() cancelled() failure()");
        for need in job.texts("needs").filter(|_| !runs_anyway) {
            self.conditions.extend(finished[need].clone()?.0);
        }
        Some(self)
    }
}

impl Walk {
    /// Follows each job after those that it needs, and returns the `jobs` context.
    fn workflow(&mut self, document: &Node, caller: &Call) -> Result<Value> {
        let all = || document.get("jobs").entries();
        let edges = all().flat_map(|[id, job]| job.texts("needs").map(|need| (need, id.text())));
        let followers = edges.into_group_map();
        let (mut finished, mut waiting) = (Finished::new(), VecDeque::from_iter(all()));
        while let Some([first, _]) = waiting.front().copied() {
            let is_ready = |job: &Node| job.texts("needs").all(|need| finished.contains_key(need));
            let next = waiting.iter().position(|[_, job]| is_ready(job));
            let Some(entry @ [key, job]) = next.and_then(|index| waiting.remove(index)) else {
                let (at, id) = (&first.at, first.text());
                return Err(format!("{at}: `{id}` needs a missing job, or itself"));
            };
            let (id, mut call) = (key.text(), caller.clone());
            let own = &mut call.job;
            own.definition = key.at.clone();
            // The only job of a reusable workflow goes by its caller's id.
            if caller.depth == 0 || all().len() > 1 {
                own.id = format!("{}/{id}", own.id).trim_start_matches('/').into();
                own.at = key.at.clone();
            }
            let followers = followers.get(id).into_iter().flatten();
            own.needed_by.extend(followers.map(ToString::to_string));
            let started = call.start(job, &finished);
            let run = started.map(|call| self.job(document, entry, call));
            finished.insert(id, run.transpose()?);
        }
        Ok(context(finished.keys().copied(), &finished))
    }

    /// Returns the job's conditions and outputs.
    fn job(&mut self, file: &Node, entry: &[Node; 2], whole: Call) -> Result<(Conditions, Value)> {
        let [key, job] = entry;
        let cells = matrix::cells(whole.scope.value(job.get("strategy").get("matrix")));
        let (any_cell, mut outputs) = (vec![Text::unknown("matrix").into()], Vec::new());
        for (index, values) in cells.as_ref().unwrap_or(&any_cell).iter().enumerate() {
            self.fuel_spent += FUEL_TO_START_A_CELL;
            if self.fuel_spent > FUEL_OF_A_WORKFLOW {
                return Err(OUT_OF_FUEL.into());
            }
            let mut call = whole.clone();
            if let Err(cause) = cells {
                call.unknown_matrix = Some(cause);
                let condition = format!("the matrix at {} has cells", key.at);
                call.conditions.insert(condition);
            }
            call.scope.set("matrix", values.clone());
            let known_index = cells
                .is_ok()
                .then_some(("job-index", Value::Number(index as f64)));
            call.scope
                .set("strategy", Value::Open(members(known_index)));
            call.name += call.scope.text(job.get("name").or(key)).shown();
            let label = format!("{}, {}", call.label, values.text());
            call.label = label.trim_matches([',', ' ']).to_owned();
            let local = job.get("uses").text().strip_prefix("./");
            outputs.push(match local.map(|path| self.repository.yaml(path)) {
                Some(Ok(callee)) => self.call(&callee, job, call)?,
                _ => self.cell(file, job, call),
            });
        }
        let agreed = outputs.into_iter().all_equal_value();
        Ok((whole.conditions, agreed.unwrap_or(Value::UNKNOWN_OBJECT)))
    }

    fn call(&mut self, callee: &Node, job: &Node, mut call: Call) -> Result<Value> {
        if call.depth >= MAX_CALL_DEPTH {
            return Err("its calls are nested deeper than GitHub's limit of 10".into());
        }
        let declared = callee.get("on").get("workflow_call");
        let inputs = inputs(declared, &call.scope.value(job.get("with")), &call.scope);
        call.scope.set("inputs", Value::Object(inputs));
        (call.name, call.depth) = (call.name + " / ", call.depth + 1);
        let jobs = self.workflow(callee, &call)?;
        call.scope.set("jobs", jobs);
        Ok(Value::Object(call.scope.outputs(declared)))
    }

    fn cell(&mut self, file: &Node, job: &Node, call: Call) -> Value {
        let mut shell = Shell {
            repository: self.repository.clone(),
            outcomes: self.outcomes.clone(),
            step: call.job.definition.clone(),
            at: call.job.definition.clone(),
            ..Shell::default()
        };
        if let Some(cause) = call.unknown_matrix {
            shell.gap(GapKind::MayBuild, format!("the matrix, {cause}"));
        }
        let outputs = shell.job(file, job, call.scope);
        self.fuel_spent += shell.fuel_spent;
        let cell = Cell {
            trigger: self.trigger.clone(),
            conditions: call.conditions,
            label: call.label,
            work: self.with_artifacts(shell.finish()),
        };
        let entry = self.jobs.entry(call.job.id.clone()).or_insert(call.job);
        entry.names.insert(call.name);
        entry.cells.push(cell);
        outputs
    }

    /// An artifact is the same in two workflows if the same builds made it, whatever its name.
    fn with_artifacts(&mut self, mut work: Work) -> Work {
        for name in &work.downloads {
            let unknown = Text::unknown(format!("the artifact {name}"));
            let taken = self.artifacts.get(name).unwrap_or(&unknown).after("takes ");
            for (kind, what) in [(Kind::Change, taken), (Kind::Aid, name.after("downloads "))] {
                work.acts.insert(Act { kind, what });
            }
            work.uses_other_jobs = true;
        }
        if work.uploads.is_empty() || work.builds.is_empty() {
            return work;
        }
        // A script's variables reach CMake as options, while `setup.py` reads them itself.
        let builds = work.builds.iter();
        let recipes = builds.map(|own| (own.recipe(own.tool != "cmake"), &own.targets));
        let digest = hash(recipes.collect_vec()) >> 32;
        let result = Text::from(format!("the result of build {digest:08x}"));
        for name in &work.uploads {
            self.artifacts.insert(name.clone(), result.clone());
        }
        work
    }
}
