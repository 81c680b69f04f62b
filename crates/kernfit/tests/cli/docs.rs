//! The docs say what the program does. `UPDATE=1 cargo test` rewrites their examples and the schemas.

use std::{env, fs, path::PathBuf};

use kernfit_report::manual::RuleManual;

use crate::support::{kernfit, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| repository().join(name)));
    let pages = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// Holds a committed file against what it should be.
pub fn assert_current(path: PathBuf, expected: &str) {
    let found = fs::read_to_string(&path).unwrap_or_default();
    if found != expected && env::var_os("UPDATE").is_some() {
        return fs::write(path, expected).unwrap();
    }
    let difference = found.lines().zip(expected.lines()).find(|(a, b)| a != b);
    assert!(
        found == expected,
        "{} is out of date: {difference:#?}; run UPDATE=1 cargo test",
        path.display()
    );
}

/// A `console` block is a command, run in the repository's root, and its output.
#[test]
fn examples_show_what_the_program_prints() {
    let mut examples = 0;
    // The page of rules has no example, and another test rewrites it meanwhile.
    for (path, page) in pages()
        .into_iter()
        .filter(|(_, page)| page.contains("```console\n$ kernfit "))
    {
        let mut parts = page.split("```console\n$ kernfit ");
        let mut current = parts.next().unwrap().to_owned();
        for part in parts {
            let (command, rest) = part.split_once('\n').unwrap();
            let run = kernfit(shlex::split(command).unwrap());
            assert!(run.status != 2, "{command}: {}", run.stderr);
            let after = rest.split_once("```\n").unwrap().1;
            current += &format!(
                "```console\n$ kernfit {command}\n{}```\n{after}",
                run.stdout
            );
            examples += 1;
        }
        assert_current(path, &current);
    }
    assert!(examples >= 5);
}

#[test]
fn the_example_configuration_is_valid() {
    let page = fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    let example = page
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let config = kernfit::Config::parse(example).unwrap();
    let plan = kernfit::plan(&config.fleet(), &config);
    assert_eq!(plan.components[0].targets, ["gfx942"]);
    assert_eq!(plan.report.status, 0);
}

#[test]
fn the_page_of_rules_is_made_from_the_registry() {
    assert_current(repository().join("docs/rules.md"), &RuleManual::page());
}

#[test]
fn links_lead_somewhere() {
    for (path, page) in pages() {
        let links = page
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            assert!(target.exists(), "{}: {link}", path.display());
            let text = fs::read_to_string(target)
                .unwrap_or_default()
                .to_lowercase();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            let is_named =
                |heading: &str| heading.trim_start_matches(['#', ' ']).replace(' ', "-") == anchor;
            assert!(
                anchor.is_empty() || headings.any(is_named),
                "{}: {link}",
                path.display()
            );
        }
    }
}

#[test]
fn every_command_has_an_example_a_man_page_and_completions() {
    let completions = kernfit(["completions", "bash"]).stdout;
    let commands = completions
        .lines()
        .filter_map(|line| line.trim().strip_prefix("kernfit,")?.strip_suffix(')'));
    let commands: Vec<_> = commands.filter(|name| *name != "help").collect();
    assert!(commands.contains(&"check"));
    for command in commands {
        let help = kernfit([command, "--help"]).stdout;
        let examples = help.split("Examples:").nth(1).unwrap_or_default();
        assert!(
            examples.contains(&format!("kernfit {command}")),
            "{command}"
        );
        assert!(
            kernfit(["man", command])
                .stdout
                .contains(&format!(".TH kernfit-{command} 1"))
        );
    }
}
