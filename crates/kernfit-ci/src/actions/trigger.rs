//! What starts a workflow, and whether one trigger fires whenever another does.

use std::{collections::BTreeSet, fmt};

use super::{
    filter::Filter,
    value::{Value, members},
};
use crate::{text::Text, trace::WORKSPACE, yaml::Node};

const DEFAULT_PULL_REQUEST_TYPES: [&str; 3] = ["opened", "reopened", "synchronize"];

/// One way to start a workflow. Pushes of branches and of tags are two, as is each schedule.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Trigger {
    pub event: String,
    of_tags: bool,
    refs: Filter,
    paths: Filter,
    /// Empty for all.
    types: BTreeSet<String>,
    /// The workflows whose end a `workflow_run` waits for.
    workflows: BTreeSet<String>,
    pub cron: String,
}

/// Reads `on:`. `workflow_call` starts nothing by itself, and is left out.
pub fn triggers(on: &Node) -> Vec<Trigger> {
    let bare = on.items().iter().map(|event| (event.text(), event));
    let detailed = on
        .entries()
        .map(|(event, settings)| (event.text(), settings));
    bare.chain(detailed)
        .flat_map(|(event, settings)| of_event(event, settings))
        .collect()
}

fn of_event(event: &str, settings: &Node) -> Vec<Trigger> {
    let set = |key| {
        settings
            .get(key)
            .items()
            .iter()
            .map(|item| item.text().to_owned())
            .collect()
    };
    let mut trigger = Trigger {
        event: event.to_owned(),
        refs: Filter::read(settings, "branches"),
        paths: Filter::read(settings, "paths"),
        types: set("types"),
        workflows: set("workflows"),
        ..Trigger::default()
    };
    if trigger.is_pull_request() && trigger.types.is_empty() {
        trigger.types = DEFAULT_PULL_REQUEST_TYPES.map(str::to_owned).into();
    }
    match event {
        "workflow_call" => Vec::new(),
        "schedule" => {
            let at = |entry: &Node| Trigger {
                cron: entry.get("cron").text().to_owned(),
                ..trigger.clone()
            };
            settings.items().iter().map(at).collect()
        }
        "push" => {
            let names = |key: &str| {
                settings.get(key).exists() || settings.get(&format!("{key}-ignore")).exists()
            };
            // Path filters do not apply to tags.
            let tags = Trigger {
                of_tags: true,
                refs: Filter::read(settings, "tags"),
                paths: Filter::default(),
                ..trigger.clone()
            };
            match (names("branches"), names("tags")) {
                (true, false) => vec![trigger],
                (false, true) => vec![tags],
                _ => vec![trigger, tags],
            }
        }
        _ => vec![trigger],
    }
}

impl Trigger {
    fn is_pull_request(&self) -> bool {
        matches!(self.event.as_str(), "pull_request" | "pull_request_target")
    }

    /// Whether a person starts it by hand.
    pub fn is_manual(&self) -> bool {
        self.event == "workflow_dispatch"
    }

    /// Whether this fires whenever `other` does. For schedules: on every day that `other` does.
    pub fn contains(&self, other: &Self) -> bool {
        (&self.event, self.of_tags) == (&other.event, other.of_tags)
            && self.refs.contains(&other.refs)
            && self.paths.contains(&other.paths)
            && (self.types.is_empty()
                || !other.types.is_empty() && self.types.is_superset(&other.types))
            && self.workflows.is_superset(&other.workflows)
            && schedule_contains(&self.cron, &other.cron)
    }

    /// The `github` context, as far as the trigger decides it.
    pub fn context(&self, inputs: Value) -> Value {
        let mut event = members([("inputs", inputs)]);
        let mut github = members([
            ("event_name", self.event.as_str()),
            ("workspace", WORKSPACE),
        ]);
        let name = self.refs.only_name().filter(|_| self.event == "push");
        let name = name.map_or_else(|| Text::unknown("github.ref_name"), Text::from);
        let (reference, kind) = match self.event.as_str() {
            "push" if self.of_tags => (name.within("refs/tags/", ""), "tag".into()),
            "push" | "schedule" => (name.within("refs/heads/", ""), "branch".into()),
            "pull_request" => (name.within("refs/pull/", ""), "branch".into()),
            _ => (
                Text::unknown("github.ref").within("refs/", ""),
                Text::unknown("github.ref_type"),
            ),
        };
        github.extend(members([
            ("ref", reference),
            ("ref_type", kind),
            ("ref_name", name),
        ]));
        event.insert("schedule".to_owned(), self.cron.as_str().into());
        if !self.event.starts_with("pull_request") {
            event.insert("pull_request".to_owned(), Value::Null);
            github.extend(members([("head_ref", ""), ("base_ref", "")]));
        }
        github.insert("event".to_owned(), Value::Open(event));
        Value::Open(github)
    }
}

fn schedule_contains(wide: &str, narrow: &str) -> bool {
    let once_a_day = |field: &str| field.parse::<u8>().is_ok();
    let fields = wide.split_whitespace().zip(narrow.split_whitespace());
    fields.enumerate().all(|(index, (wide, narrow))| {
        wide == narrow || wide == "*" || index < 2 && once_a_day(narrow)
    })
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.event)?;
        match (self.of_tags, self.refs.is_everything()) {
            (true, true) => f.write_str(" of tags")?,
            (true, false) => write!(f, " of tags {}", self.refs)?,
            (false, false) => write!(f, " to {}", self.refs)?,
            (false, true) => {}
        }
        if !self.paths.is_everything() {
            f.write_str(" (some paths)")?;
        }
        if !self.cron.is_empty() {
            write!(f, " `{}`", self.cron)?;
        }
        Ok(())
    }
}
