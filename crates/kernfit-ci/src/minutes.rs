//! Runner minutes, from what GitHub's API or `gh run view --json jobs` says of past jobs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::actions::job::Job;

const NO_JOBS: &str = "it has no finished jobs; save them with `gh api --paginate repos/OWNER/NAME/actions/runs/RUN/jobs`";

/// The minutes that past runs of jobs took, by the names of the workflow and the job.
#[derive(Clone, Debug, Default)]
pub struct Minutes(BTreeMap<(Option<String>, String), f64>);

impl Minutes {
    /// Adds a file: one reply, several in a row, or an array of replies or jobs. An `Err` is a cause in words.
    pub fn read(&mut self, text: &str) -> Result<(), String> {
        let mut jobs = 0;
        for value in serde_json::Deserializer::from_str(text).into_iter() {
            let value = value.map_err(|error| format!("it is not JSON: {error}"))?;
            jobs += self.add(&value, None)?;
        }
        (jobs > 0).then_some(()).ok_or(NO_JOBS.into())
    }

    fn add(&mut self, value: &Value, workflow: Option<&str>) -> Result<usize, String> {
        let field = |names: [&str; 2]| names.iter().find_map(|name| value.get(name)?.as_str());
        let workflow = field(["workflow_name", "workflowName"]).or(workflow);
        if let Some(items) = value.get("jobs").unwrap_or(value).as_array() {
            return items.iter().map(|item| self.add(item, workflow)).sum();
        }
        let ends = [["started_at", "startedAt"], ["completed_at", "completedAt"]].map(field);
        let (Some(job), [Some(start), Some(end)]) = (value["name"].as_str(), ends) else {
            return Ok(0);
        };
        let seconds = |text: &str| match text.parse::<Timestamp>() {
            Ok(time) => Ok(time.as_second()),
            Err(_) => Err(format!("`{text}` is not a time like 2026-01-31T12:00:00Z")),
        };
        let key = (workflow.map(str::to_owned), job.to_owned());
        // A skipped job ends before it starts.
        *self.0.entry(key).or_default() += (seconds(end)? - seconds(start)?).max(0) as f64 / 60.0;
        Ok(1)
    }

    /// The sum over all its cells and runs. `None` if the file does not name the job.
    pub(crate) fn of(&self, job: &Job) -> Option<f64> {
        // GitHub adds a cell's matrix values in parentheses to each part of `caller / job`.
        let is_part =
            |(shown, own): (&str, &str)| shown == own || shown.starts_with(&format!("{own} ("));
        let is_name = |shown: &str, own: &str| {
            shown.matches(" / ").count() == own.matches(" / ").count()
                && shown.split(" / ").zip(own.split(" / ")).all(is_part)
        };
        let runs = self.0.iter().filter(|((workflow, name), _)| {
            workflow.iter().all(|name| *name == job.workflow_name)
                && job.names.iter().any(|own| is_name(name, own))
        });
        runs.map(|(_, own)| *own).reduce(|sum, more| sum + more)
    }
}
