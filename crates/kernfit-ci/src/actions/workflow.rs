//! A workflow's jobs: their order, conditions and matrices, and the workflows that they call.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kernfit_report::Place;

use super::{
    expression::Scope,
    job::{Cell, Conditions, Job},
    matrix,
    runner::{Runner, Sources},
    trigger::{Trigger, triggers},
    value::{Members, Value, members},
};
use crate::{
    builds::model::{Build, Work},
    shell::{replay::Memory, state::FUEL_OF_A_CELL},
    text::{Text, hash},
    trace::{Act, GapKind, Kind, Variables},
    yaml::Node,
};

/// GitHub's own limit.
const MAX_CALL_DEPTH: usize = 10;
const FUEL_OF_A_WORKFLOW: u64 = 30 * FUEL_OF_A_CELL;
const FUEL_TO_START_A_CELL: u64 = 500;

struct Walk<'a> {
    sources: &'a Sources,
    trigger: Trigger,
    jobs: BTreeMap<String, Job>,
    /// What built each artifact of this run, in words.
    artifacts: HashMap<Text, String>,
    memory: Memory,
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
    needed_by: BTreeSet<String>,
    depth: usize,
}

/// The jobs that the file's own triggers start. An `Err` is a cause in words.
pub fn jobs(sources: &Sources, path: &str) -> Result<Vec<Job>, String> {
    let document = sources.repository.yaml(path)?;
    if document.exists()
        && (!document.get("on").exists() || document.get("jobs").entries().next().is_none())
    {
        return Err("it is no workflow: it needs `on` and `jobs`".to_owned());
    }
    let mut walk = Walk {
        sources,
        trigger: Trigger::default(),
        jobs: BTreeMap::new(),
        artifacts: HashMap::new(),
        memory: Memory::new(),
        fuel_spent: 0,
    };
    for trigger in triggers(document.get("on")) {
        let mut call = Call::default();
        let inputs = inputs(
            document.get("on").get(&trigger.event),
            &Value::Null,
            &call.scope,
        );
        let as_text = members(inputs.iter().map(|(name, value)| (name, value.text())));
        call.scope
            .set("github", trigger.context(Value::Object(as_text)));
        call.scope.set("inputs", Value::Object(inputs));
        walk.trigger = trigger;
        walk.workflow(path, &document, &call)?;
    }
    let name = Some(document.get("name").text())
        .filter(|name| !name.is_empty())
        .unwrap_or(path);
    let named = |job| Job {
        workflow: kernfit_archive::split(path).1.to_owned(),
        workflow_name: name.to_owned(),
        ..job
    };
    Ok(walk.jobs.into_values().map(named).collect())
}

/// A manual run is taken to use its inputs' defaults.
fn inputs(event: &Node, given: &Value, scope: &Scope) -> Members {
    let value = |name: &str, input: &Node| match (given.get(name), input.get("type").text()) {
        (Some(value), _) if *value != Value::Null => value.clone(),
        _ if input.get("default").exists() => scope.value(input.get("default")),
        (_, "boolean") => Value::Bool(false),
        (_, kind) if kind == "choice" || input.get("required").text() == "true" => {
            Text::unknown(&format!("inputs.{name}")).into()
        }
        (_, "number") => Value::Number(0.0),
        _ => "".into(),
    };
    members(
        event
            .get("inputs")
            .entries()
            .map(|(name, input)| (name.text(), value(name.text(), input))),
    )
}

fn needs(job: &Node) -> BTreeSet<&str> {
    job.get("needs").items().iter().map(Node::text).collect()
}

/// A job that runs: the conditions under which it does, and its outputs.
type Finished = Option<(Conditions, Value)>;

fn seen_by_others(job: &Finished) -> Value {
    Value::Open(match job.clone() {
        None => members([("result", "skipped".into()), ("outputs", Value::Null)]),
        Some((conditions, outputs)) if conditions.is_empty() => {
            members([("result", "success".into()), ("outputs", outputs)])
        }
        Some((_, outputs)) => members([("outputs", outputs)]),
    })
}

impl Walk<'_> {
    /// Returns the `jobs` context.
    fn workflow(&mut self, path: &str, document: &Node, caller: &Call) -> Result<Value, String> {
        let all: Vec<_> = document.get("jobs").entries().collect();
        let mut missing: Vec<_> = all.iter().map(|(_, job)| needs(job).len()).collect();
        let mut waiting: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, (_, job)) in all.iter().enumerate() {
            needs(job)
                .into_iter()
                .for_each(|need| waiting.entry(need).or_default().push(index));
        }
        let mut ready: Vec<_> = (0..all.len())
            .filter(|index| missing[*index] == 0)
            .collect();
        let mut finished: BTreeMap<&str, Finished> = BTreeMap::new();
        while let Some((key, job)) = ready.pop().map(|index| all[index]) {
            let (mut call, at) = (
                caller.clone(),
                Place {
                    file: path.into(),
                    line: key.line,
                },
            );
            // The only job of a reusable workflow goes by its caller's id.
            if caller.depth == 0 || all.len() > 1 {
                call.id = format!("{}/{}", caller.id, key.text())
                    .trim_start_matches('/')
                    .to_owned();
                call.at = at.clone();
            }
            for &index in waiting.get(key.text()).into_iter().flatten() {
                call.needed_by.insert(all[index].0.text().to_owned());
                missing[index] -= 1;
                ready.extend((missing[index] == 0).then_some(index));
            }
            let result = match start(job, &at, &finished, call) {
                Some(call) => Some((
                    call.conditions.clone(),
                    self.job(document, (key, job), &at, call)?,
                )),
                None => None,
            };
            finished.insert(key.text(), result);
        }
        match all
            .iter()
            .find(|(key, _)| !finished.contains_key(key.text()))
        {
            Some((key, _)) => Err(format!(
                "line {} of {path}: the job `{}` needs one that is missing, or needs itself",
                key.line,
                key.text()
            )),
            None => Ok(Value::Object(members(
                finished.iter().map(|(id, job)| (*id, seen_by_others(job))),
            ))),
        }
    }

    /// Returns the job's outputs.
    fn job(
        &mut self,
        document: &Node,
        (key, job): (&Node, &Node),
        at: &Place,
        whole: Call,
    ) -> Result<Value, String> {
        let cells = matrix::cells(&whole.scope.value(job.get("strategy").get("matrix")));
        let (cause, cells) = (
            cells.as_ref().err().copied(),
            cells.unwrap_or_else(|_| vec![Text::unknown("matrix").into()]),
        );
        let mut outputs = Vec::new();
        for (index, values) in cells.iter().enumerate() {
            self.fuel_spent += FUEL_TO_START_A_CELL;
            if self.fuel_spent > FUEL_OF_A_WORKFLOW {
                return Err(
                    "following it takes more than the limit of 30,000,000 statements".to_owned(),
                );
            }
            let mut call = whole.clone();
            call.scope.set("matrix", values.clone());
            call.scope.set(
                "strategy",
                Value::Open(members([("job-index", Value::Number(index as f64))])),
            );
            call.conditions
                .extend(cause.map(|_| format!("the matrix at {at} has cells")));
            call.name += call
                .scope
                .text(if job.get("name").exists() {
                    job.get("name")
                } else {
                    key
                })
                .shown();
            call.label = format!("{}, {}", call.label, values.text())
                .trim_matches([',', ' '])
                .to_owned();
            outputs.push(match self.callee(job.get("uses").text(), call.depth)? {
                Some((path, callee)) => self.call(&path, &callee, job, call)?,
                None => self.cell(document, job, at, call, cause),
            });
        }
        outputs.dedup();
        Ok(<[Value; 1]>::try_from(outputs).map_or(Value::Open(Members::new()), |[only]| only))
    }

    fn callee(&self, uses: &str, depth: usize) -> Result<Option<(String, Node)>, String> {
        let Some(path) = uses.strip_prefix("./").map(kernfit_archive::normalise) else {
            return Ok(None);
        };
        if depth >= MAX_CALL_DEPTH {
            return Err(format!(
                "its calls are nested deeper than GitHub's limit of {MAX_CALL_DEPTH}"
            ));
        }
        Ok(self
            .sources
            .repository
            .yaml(&path)
            .ok()
            .map(|document| (path, document)))
    }

    fn call(
        &mut self,
        path: &str,
        callee: &Node,
        job: &Node,
        mut call: Call,
    ) -> Result<Value, String> {
        let declared = callee.get("on").get("workflow_call");
        let inputs = inputs(declared, &call.scope.value(job.get("with")), &call.scope);
        call.scope.set("inputs", Value::Object(inputs));
        call.name += " / ";
        call.depth += 1;
        let jobs = self.workflow(path, callee, &call)?;
        call.scope.set("jobs", jobs);
        let outputs = declared.get("outputs").entries();
        Ok(Value::Object(members(outputs.map(|(name, output)| {
            (name.text(), call.scope.value(output.get("value")))
        }))))
    }

    fn cell(
        &mut self,
        document: &Node,
        job: &Node,
        at: &Place,
        mut call: Call,
        unknown_matrix: Option<&str>,
    ) -> Value {
        let uses = job.get("uses").text();
        let with: Variables = job
            .get("with")
            .entries()
            .map(|(name, value)| (name.text().to_owned(), call.scope.text(value)))
            .collect();
        let container = call.scope.value(job.get("container"));
        let (labels, image) = match (uses, &container) {
            ("", Value::Object(settings)) => (
                call.scope.text(job.get("runs-on")),
                settings.get("image").map(Value::text),
            ),
            ("", _) => (call.scope.text(job.get("runs-on")), Some(container.text())),
            _ => (
                with.get("runner")
                    .cloned()
                    .unwrap_or_else(|| kernfit_archive::split(uses).1.into()),
                with.get("docker-image").cloned(),
            ),
        };
        let mut runner = Runner::new(
            self.sources,
            &mut self.memory,
            labels,
            image.unwrap_or_default(),
            at,
            &mut call.scope,
        );
        if let Some(cause) = unknown_matrix {
            runner
                .shell
                .gap(GapKind::MayBuild, &format!("the matrix: {cause}"));
        }
        let mut outputs = Value::Open(Members::new());
        match uses {
            "" => outputs = runner.job(document, job, call.scope),
            _ => runner.remote_workflow(uses, with),
        }
        let (mut work, fuel) = runner.finish();
        self.fuel_spent += fuel;
        self.pass_artifacts(&mut work);
        let entry = self.jobs.entry(call.id.clone()).or_default();
        (entry.id, entry.at, entry.definition, entry.needed_by) =
            (call.id, call.at, at.clone(), call.needed_by);
        entry.names.insert(call.name);
        entry.cells.push(Cell {
            trigger: self.trigger.clone(),
            conditions: call.conditions,
            label: call.label,
            work,
        });
        outputs
    }

    /// An artifact is the same in two workflows if the same builds made it, whatever its name.
    fn pass_artifacts(&mut self, work: &mut Work) {
        for name in &work.downloads {
            let unknown = || Text::unknown(&format!("the artifact {name}"));
            let maker = self.artifacts.get(name).map_or_else(unknown, Text::from);
            work.has_outside_values = true;
            work.acts.insert(Act {
                kind: Kind::Change,
                what: maker.within("takes ", ""),
            });
            work.acts.insert(Act {
                kind: Kind::Aid,
                what: name.within("downloads ", ""),
            });
        }
        let made = |build: &Build| {
            let options: Vec<_> = build
                .choices()
                .filter(|(name, _)| !name.starts_with('$'))
                .collect();
            (
                build.tool.clone(),
                hash((
                    &build.source,
                    options,
                    build.platform,
                    &build.image,
                    build.toolkit,
                    &build.targets,
                )),
            )
        };
        if let Some((tool, _)) = work.builds.last().map(made) {
            let recipe = hash(work.builds.iter().map(made).collect::<Vec<_>>()) as u32;
            self.artifacts.extend(work.uploads.iter().map(|name| {
                (
                    name.clone(),
                    format!("the result of {tool} build {recipe:08x}"),
                )
            }));
        }
    }
}

/// The call with the job's conditions and `needs` context. `None` if the job does not run.
fn start(
    job: &Node,
    at: &Place,
    finished: &BTreeMap<&str, Finished>,
    mut call: Call,
) -> Option<Call> {
    let needed: Vec<_> = needs(job)
        .into_iter()
        .map(|id| (id, &finished[id]))
        .collect();
    call.scope.set(
        "needs",
        Value::Object(members(
            needed.iter().map(|(id, job)| (*id, seen_by_others(job))),
        )),
    );
    for condition in call.scope.condition(job.get("if"))? {
        // Such a condition means something else in another file.
        let is_local = condition.contains("needs.") || condition.contains("inputs.");
        call.conditions.insert(if is_local {
            format!("{condition} (in {})", at.file)
        } else {
            condition
        });
    }
    if !["always()", "cancelled()", "failure()"]
        .iter()
        .any(|status| job.get("if").text().contains(status))
    {
        for (_, need) in needed {
            call.conditions.extend(need.as_ref()?.0.clone());
        }
    }
    Some(call)
}
