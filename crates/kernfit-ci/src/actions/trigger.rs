//! What starts a workflow, and whether one trigger fires whenever another does.

use std::{collections::BTreeSet, fmt};

use super::{
    filter::Filter,
    value::{Members, Value, members},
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
    let bare = on.items().iter().map(|event| of_event(event.text(), event));
    let detailed = on.entries().map(|[event, own]| of_event(event.text(), own));
    bare.chain(detailed).flatten().collect()
}

fn of_event(event: &str, settings: &Node) -> Vec<Trigger> {
    let set = |key| settings.texts(key).map(String::from).collect();
    let mut trigger = Trigger {
        event: event.to_owned(),
        refs: Filter::read(settings, "branches"),
        paths: Filter::read(settings, "paths"),
        types: set("types"),
        workflows: set("workflows"),
        ..Trigger::default()
    };
    if matches!(event, "pull_request" | "pull_request_target") && trigger.types.is_empty() {
        trigger.types = DEFAULT_PULL_REQUEST_TYPES.map(str::to_owned).into();
    }
    // Path filters do not apply to tags.
    let mut tags = trigger.clone();
    (tags.of_tags, tags.paths) = (true, Filter(vec!["**".into()]));
    tags.refs = Filter::read(settings, "tags");
    let keys = || settings.entries().map(|[key, _]| key.text());
    let names = |kind| keys().any(|key| key.starts_with(kind));
    let at = |entry: &Node| Trigger {
        cron: entry.get("cron").text().to_owned(),
        ..trigger.clone()
    };
    match (event, names("branches"), names("tags")) {
        ("workflow_call", ..) => Vec::new(),
        ("schedule", ..) => settings.items().iter().map(at).collect(),
        ("push", false, true) => vec![tags],
        ("push", false, false) | ("push", true, true) => vec![trigger, tags],
        _ => vec![trigger],
    }
}

impl Trigger {
    /// Whether a person starts it by hand.
    pub fn is_manual(&self) -> bool {
        self.event == "workflow_dispatch"
    }

    /// Whether this fires whenever `other` does. For schedules: on every day that `other` does.
    pub fn contains(&self, other: &Self) -> bool {
        let has_types = !other.types.is_empty() && self.types.is_superset(&other.types);
        (&self.event, self.of_tags) == (&other.event, other.of_tags)
            && self.refs.contains(&other.refs)
            && self.paths.contains(&other.paths)
            && (self.types.is_empty() || has_types)
            && self.workflows.is_superset(&other.workflows)
            && schedule_contains(&self.cron, &other.cron)
    }

    /// The `github` context, as far as the trigger decides it.
    pub fn context(&self, inputs: Members) -> Value {
        let name = self.refs.only_name().filter(|_| self.event == "push");
        let name = name.map_or_else(|| Text::unknown("github.ref_name"), Text::from);
        let unknown = |name| Text::unknown(format!("github.{name}"));
        let (reference, kind) = match self.event.as_str() {
            "push" if self.of_tags => (name.after("refs/tags/"), "tag".into()),
            "push" | "schedule" => (name.after("refs/heads/"), "branch".into()),
            "pull_request" => (name.after("refs/pull/"), "branch".into()),
            _ => (unknown("ref").after("refs/"), unknown("ref_type")),
        };
        let mut github = members([("ref", reference), ("ref_type", kind), ("ref_name", name)]);
        github.insert("event_name".to_owned(), self.event.as_str().into());
        github.insert("workspace".to_owned(), WORKSPACE.into());
        let mut event = members([("schedule", &self.cron)]);
        event.insert("inputs".to_owned(), Value::Object(inputs));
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
        let (event, refs) = (&self.event, self.refs.0.join("|"));
        match (self.of_tags, refs == "**") {
            (true, true) => write!(f, "{event} of tags"),
            (true, false) => write!(f, "{event} of tags {refs}"),
            (false, false) => write!(f, "{event} to {refs}"),
            (false, true) if self.cron.is_empty() => write!(f, "{event}"),
            (false, true) => write!(f, "{event} `{}`", self.cron),
        }?;
        let is_narrowed = self.paths.0 != ["**"];
        f.write_str(if is_narrowed { " (some paths)" } else { "" })
    }
}
