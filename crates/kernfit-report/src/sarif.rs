//! Findings as SARIF 2.1.0, which code scanners show at their files and lines.

use serde_json::{Value, json};

use crate::{Finding, Place, rules::Rule};

/// The log of one run. Code scanning refuses a result without a location, so a finding that names
/// no file is placed at `subject`: the input, or the configuration.
pub fn render(findings: &[Finding], subject: &str) -> String {
    let is_used = |rule: &Rule| findings.iter().any(|finding| finding.is(*rule));
    let rules = Rule::all().filter(is_used).map(|rule| {
        json!({
            "id": rule.name,
            "shortDescription": {"text": escaped(rule.meaning)},
            "help": {"text": escaped(rule.fix)},
            "defaultConfiguration": {"level": rule.level.severity()},
        })
    });
    let results = findings.iter().map(|finding| result(finding, subject));
    let log = json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "kernfit",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.collect::<Value>(),
            }},
            "results": results.collect::<Value>(),
        }],
    });
    format!("{log:#}\n")
}

fn result(finding: &Finding, subject: &str) -> Value {
    let lines = [&finding.message]
        .into_iter()
        .chain(&finding.details)
        .chain([&finding.fix]);
    let whole_file = Place {
        file: finding.file.as_deref().unwrap_or(subject).into(),
        line: 1,
    };
    let related = finding.places.iter().enumerate().skip(1);
    let related = related.map(|(id, place)| json!({"id": id, "physicalLocation": location(place)}));
    let mut result = json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": lines.map(|line| escaped(line)).collect::<Vec<_>>().join("\n")},
        "locations": [{"physicalLocation": location(finding.places.first().unwrap_or(&whole_file))}],
        "relatedLocations": related.collect::<Value>(),
    });
    if let Some(reason) = &finding.allowed {
        result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
    }
    result
}

/// In a message, brackets make links and braces placeholders.
fn escaped(text: &str) -> String {
    text.replace('[', "\\[")
        .replace(']', "\\]")
        .replace('{', "{{")
        .replace('}', "}}")
}

fn location(place: &Place) -> Value {
    let encoded = |byte: u8| match byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let uri: String = place.file.bytes().map(encoded).collect();
    json!({"artifactLocation": {"uri": uri}, "region": {"startLine": place.line.max(1)}})
}
