//! The registry as a report: what `kernfit rules` prints, and what `docs/rules.md` is made from.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Block, Document, Finding, Report, SCHEMA, Severity, Tone,
    rules::{GROUPS, Rule},
    words,
};

const INTRODUCTION: &str = "Every finding has a `rule`, a `severity`, a `message` with the cause, and a `fix`. An error makes the exit status 1. In every command, `--strict` makes warnings errors, an `[[allow]]` entry in `kernfit.toml` makes a finding a note, and `--format sarif` gives the findings to a code scanner. The level shown here is the usual one; a rule's meaning says when it is milder.";

/// Rules with their meanings and fixes.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RuleManual {
    schema: u32,
    /// Always empty.
    findings: Vec<Finding>,
    rules: Vec<RuleEntry>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct RuleEntry {
    /// The name in findings and in `[[allow]]`.
    name: &'static str,
    /// The command that it belongs to, or `every command`.
    command: &'static str,
    /// Its usual severity.
    severity: Severity,
    /// Whether an `[[allow]]` entry can make a note of it.
    can_be_allowed: bool,
    meaning: &'static str,
    fix: &'static str,
    #[serde(skip)]
    rule: Rule,
}

/// No rule has the name that was asked for.
#[derive(Debug, thiserror::Error)]
#[error(
    "there is no rule `{name}`.{} `kernfit rules` lists them all",
    suggestion(name)
)]
pub struct NoSuchRule {
    name: String,
}

/// ` Did you mean ...?`, or nothing if no rule's name is like `name`.
pub fn suggestion(name: &str) -> String {
    let name = name.trim().to_lowercase();
    let is_near = |rule: &Rule| {
        rule.name.contains(&name) || strsim::normalized_damerau_levenshtein(rule.name, &name) > 0.7
    };
    let near: Vec<_> = Rule::all().filter(is_near).collect();
    match near[..] {
        [] => String::new(),
        [rule] => format!(" Did you mean {rule}?"),
        _ => format!(" Similar names are {}.", words::some_of(near, 4)),
    }
}

impl RuleManual {
    /// The rule of this name, or else all of them.
    pub fn new(name: Option<&str>) -> Result<Self, NoSuchRule> {
        let rules = match name {
            Some(name) => vec![Rule::named(name).ok_or_else(|| NoSuchRule { name: name.into() })?],
            None => Rule::all().collect(),
        };
        let entry = |rule: Rule| RuleEntry {
            name: rule.name,
            command: rule.command,
            severity: rule.level.severity(),
            can_be_allowed: rule.level.can_be_allowed(),
            meaning: rule.meaning,
            fix: rule.fix,
            rule,
        };
        Ok(Self {
            schema: SCHEMA,
            findings: Vec::new(),
            rules: rules.into_iter().map(entry).collect(),
        })
    }

    /// The whole of `docs/rules.md`. The registry's text is Markdown already, so it is not escaped.
    pub fn page() -> String {
        let mut page = format!(
            "# Rules\n\n{INTRODUCTION}\n\nThis page is made from the registry in `crates/kernfit-report/src/rules`. `kernfit rules [NAME]` prints the same text.\n"
        );
        for group in GROUPS {
            page += &format!("\n## {}\n\n", group.command);
            if !group.introduction.is_empty() {
                page += &format!("{}\n\n", group.introduction);
            }
            page += "| rule | level | meaning | fix |\n|---|---|---|---|\n";
            for rule in group.rules {
                page += &format!(
                    "| `{rule}` | {} | {} | {} |\n",
                    rule.level, rule.meaning, rule.fix
                );
            }
        }
        page
    }
}

impl Report for RuleManual {
    crate::has_findings!();

    fn document(&self) -> Document {
        let mut document = Document::new("kernfit rules");
        let is_whole = self.rules.len() > 1;
        if is_whole {
            document.paragraph(INTRODUCTION);
        }
        for entries in self.rules.chunk_by(|a, b| a.command == b.command) {
            if is_whole {
                document.heading(entries[0].command);
            }
            for RuleEntry { rule, .. } in entries {
                document.headline(Tone::Plain, rule.name, rule.meaning);
                document.push(Block::Facts(vec![
                    ("level".to_owned(), rule.level.to_string()),
                    ("fix".to_owned(), rule.fix.to_owned()),
                ]));
            }
        }
        document
    }
}
