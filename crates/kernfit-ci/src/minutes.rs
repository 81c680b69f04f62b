//! Runner minutes, from what GitHub's API or `gh run view --json jobs` says of past jobs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::actions::job::Job;

/// Why a file gives no minutes.
#[derive(Debug, thiserror::Error)]
pub enum MinutesError {
    #[error("it is not JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error(
        "it has no finished jobs; save them with `gh api --paginate repos/OWNER/NAME/actions/runs/RUN/jobs`"
    )]
    NoJobs,
    #[error("`{0}` is not a time like 2026-01-31T12:00:00Z")]
    Time(String),
}

/// Minutes by workflow name, where the file has one, and job name.
#[derive(Clone, Debug, Default)]
pub struct Minutes(BTreeMap<(Option<String>, String), f64>);

impl Minutes {
    /// Adds a file: one reply, several in a row, or an array of replies or jobs.
    pub fn read(&mut self, text: &str) -> Result<(), MinutesError> {
        let mut jobs = 0;
        for value in serde_json::Deserializer::from_str(text).into_iter() {
            jobs += self.add(&value?, None)?;
        }
        (jobs > 0).then_some(()).ok_or(MinutesError::NoJobs)
    }

    fn add(&mut self, value: &Value, workflow: Option<&str>) -> Result<usize, MinutesError> {
        let field = |names: [&str; 2]| names.iter().find_map(|name| value.get(name)?.as_str());
        let workflow = field(["workflow_name", "workflowName"]).or(workflow);
        if let Some(items) = value.get("jobs").unwrap_or(value).as_array() {
            return items.iter().map(|item| self.add(item, workflow)).sum();
        }
        let (Some(name), Some(start), Some(end)) = (
            value["name"].as_str(),
            field(["started_at", "startedAt"]),
            field(["completed_at", "completedAt"]),
        ) else {
            return Ok(0);
        };
        let seconds = |text: &str| {
            text.parse()
                .map(Timestamp::as_second)
                .map_err(|_| MinutesError::Time(text.to_owned()))
        };
        // A skipped job ends before it starts.
        *self
            .0
            .entry((workflow.map(str::to_owned), name.to_owned()))
            .or_default() += (seconds(end)? - seconds(start)?).max(0) as f64 / 60.0;
        Ok(1)
    }

    /// Whether no file was read.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The sum over all its cells and runs. `None` if the file does not name the job.
    pub(crate) fn of(&self, job: &Job) -> Option<f64> {
        let is_part = |(shown, own): (&str, &str)| {
            shown
                .strip_prefix(own)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(" ("))
        };
        let is_name = |shown: &str, own: &str| {
            shown.matches(" / ").count() == own.matches(" / ").count()
                && shown.split(" / ").zip(own.split(" / ")).all(is_part)
        };
        let entries = self.0.iter().filter(|((workflow, name), _)| {
            workflow
                .as_ref()
                .is_none_or(|workflow| *workflow == job.workflow_name)
                && job.names.iter().any(|own| is_name(name, own))
        });
        entries.map(|(_, minutes)| *minutes).reduce(|a, b| a + b)
    }
}
