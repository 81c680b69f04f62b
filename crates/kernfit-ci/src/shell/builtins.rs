//! Assignments, functions, and the commands that change the shell itself.

use std::{mem::replace, rc::Rc};

use super::{
    expand::number,
    state::{DONE, Flow, Shell, Status, Variable},
    syntax::{Assignment, Word},
};
use crate::{
    arguments::{Arguments, is_among},
    text::Text,
    trace::join,
};

/// Builtins that change what later statements mean.
const NOT_INTERPRETED: &str = "alias let shopt enable builtin coproc select";

impl Shell<'_> {
    /// A command with the assignments that stand before it.
    pub fn simple(&mut self, assignments: &[Assignment], words: &[Word]) -> Flow {
        let (row, words) = (self.now.row, self.fields(words));
        let mut outer = Vec::new();
        for assignment in assignments {
            outer.push((
                assignment.name.clone(),
                self.state.variables.get(&assignment.name).cloned(),
            ));
            self.assign(assignment);
            self.state.entry(&assignment.name).is_exported |= !words.is_empty();
        }
        self.now.row = row;
        if words.is_empty() {
            return match assignments
                .iter()
                .any(|assignment| assignment.name == "IFS")
            {
                true => self.not_understood(&["IFS=".into()]),
                false => Flow::Next(Status::Presumed),
            };
        }
        let flow = self.call(&words);
        self.restore(outer);
        flow
    }

    fn restore(&mut self, hidden: Vec<(String, Option<Rc<Variable>>)>) {
        for (name, variable) in hidden.into_iter().rev() {
            let variables = Rc::make_mut(&mut self.state.variables);
            match variable {
                Some(variable) => variables.insert(name, variable),
                None => variables.remove(&name),
            };
        }
    }

    fn values(&mut self, assignment: &Assignment) -> Vec<Text> {
        let mut items = self.state.get(&assignment.name);
        if assignment.is_array {
            items.retain(|_| assignment.appends);
            items.extend(self.fields(&assignment.values));
        } else {
            let value = self.text(&assignment.values[0]);
            let index = assignment
                .index
                .as_ref()
                .map_or("0".into(), |index| self.text(index));
            match self.position(index.shown()).filter(|index| {
                *index == 0
                    || *index <= items.len() && !items.iter().take(index + 1).any(Text::is_opaque)
            }) {
                Some(index) if index == items.len() => items.push(value),
                Some(index) if assignment.appends => items[index].push(&value),
                Some(index) => items[index] = value,
                None => {
                    self.not_understood(&[index.within(&format!("{}[", assignment.name), "]=")]);
                    items.push(value);
                }
            }
        }
        self.fuel_spent += items.len() as u64;
        items
    }

    fn assign(&mut self, assignment: &Assignment) {
        let items = self.values(assignment);
        self.see_variable(&assignment.name, &Text::join(&items, " "));
        self.state.entry(&assignment.name).items = items;
    }

    /// `export`, `local`, `declare` and `readonly`.
    pub fn declare(&mut self, assignments: &[Assignment], words: &[Word]) -> Flow {
        let words = self.fields(words);
        let (keyword, arguments) = (words[0].shown(), Arguments::parse(&words[1..], ""));
        let mut settings = Vec::new();
        for operand in &arguments.operands {
            settings.push(match (operand.setting(), operand.known()) {
                (Some((name, value)), _) => (name, Some(vec![value])),
                (_, Some(name)) => (name, None),
                _ => return self.not_understood(&words),
            });
        }
        for assignment in assignments {
            settings.push((&assignment.name, Some(self.values(assignment))));
        }
        let is_understood = arguments.others("-a -r -x -g -ra -ar -p").is_empty();
        let is_local =
            !is_among(keyword, "export readonly") && !arguments.has("-g") && self.now.calls > 0;
        for (name, items) in settings {
            if is_local && !self.now.hidden.iter().any(|(hidden, _)| hidden == name) {
                self.now
                    .hidden
                    .push((name.to_owned(), self.state.variables.get(name).cloned()));
                self.state.entry(name).items.clear();
            }
            if let Some(items) = items {
                self.see_variable(name, &Text::join(&items, " "));
                self.state.entry(name).items = items;
            }
            if !is_understood || name == "IFS" {
                self.state.entry(name).items = vec![Text::unknown(&format!("{keyword} {name}"))];
                self.not_understood(&[words.clone(), vec![name.into()]].concat());
            }
            if keyword == "export" || arguments.has("-x") {
                self.state.entry(name).is_exported = true;
            }
        }
        DONE
    }

    /// Runs a function, a builtin or a program.
    pub fn call(&mut self, words: &[Text]) -> Flow {
        let Some((body, origin)) = self.state.functions.get(words[0].shown()).cloned() else {
            return self.builtin(words).unwrap_or_else(|| self.launch(words));
        };
        let arguments = replace(&mut self.state.arguments, words[1..].to_vec());
        let outer = std::mem::take(&mut self.now.hidden);
        self.now.calls += 1;
        let flow = self.run_at(&body, origin);
        self.now.calls -= 1;
        let hidden = replace(&mut self.now.hidden, outer);
        self.restore(hidden);
        self.state.arguments = arguments;
        flow
    }

    fn builtin(&mut self, words: &[Text]) -> Option<Flow> {
        let shown: Vec<_> = words.iter().map(Text::shown).collect();
        let status = || {
            shown.get(1).map_or(Status::Presumed, |code| {
                number(code).map_or(Status::Presumed, |code| Status::Decided(code == 0))
            })
        };
        match shown.as_slice() {
            ["true" | ":" | "wait" | "umask" | "ulimit", ..] => {}
            ["false", ..] => return Some(Flow::Next(Status::Decided(false))),
            ["exit", ..] => return Some(Flow::Exit(status())),
            ["return", ..] => return Some(Flow::Return(status())),
            ["break"] => return Some(Flow::Break),
            ["continue"] => return Some(Flow::Continue),
            ["test", ..] => return Some(Flow::Next(self.test(&words[1..]).into())),
            ["[", .., "]"] => {
                return Some(Flow::Next(self.test(&words[1..words.len() - 1]).into()));
            }
            ["source" | ".", _, ..] => return Some(self.source(&words[1..])),
            ["eval", ..] => return Some(self.evaluate(&Text::join(&words[1..], " "))),
            ["cd" | "pushd", .., folder] if *folder != "-" => {
                let folder = join(&self.state.folder, &words[words.len() - 1]);
                let left = replace(&mut self.state.folder, folder);
                self.state
                    .pushed_folders
                    .extend((shown[0] == "pushd").then(|| left.clone()));
                self.state.entry("OLDPWD").items = vec![left.into()];
            }
            ["cd", "-"] => self.state.folder = join("/", self.state.get("OLDPWD").first()?),
            ["popd"] => self.state.folder = self.state.pushed_folders.pop()?,
            ["shift", ..] if self.state.has_any_arguments() => {
                return Some(Flow::Next(Status::Undecided));
            }
            ["shift", count @ ..] => {
                let count = number(count.first().unwrap_or(&"1"))?;
                if count > self.state.arguments.len() {
                    return Some(Flow::Next(Status::Decided(false)));
                }
                self.state.arguments.drain(..count);
            }
            ["set", "--", ..] => self.state.arguments = words[2..].to_vec(),
            ["set", flags @ ..] => {
                return Some(
                    self.set(flags)
                        .unwrap_or_else(|| self.not_understood(words)),
                );
            }
            ["shopt", _, "nullglob" | "failglob" | "globstar" | "dotglob"] => {}
            ["unset", names @ ..] if !names.concat().contains(['[', '-', '‹']) => {
                names.iter().for_each(|name| self.state.unset(name))
            }
            ["read" | "mapfile" | "readarray" | "getopts", ..] | ["printf", "-v", ..] => {
                let source = format!("what `{}` reads", shown[0]);
                for name in shown[1..].iter().chain(&["OPTARG"]) {
                    self.state.entry(name).items = vec![Text::unknown(&source)];
                }
                return Some(Flow::Next(Status::Undecided));
            }
            ["break" | "continue" | "unset" | "cd", ..] => return Some(self.not_understood(words)),
            [name, ..] if is_among(name, NOT_INTERPRETED) => {
                return Some(self.not_understood(words));
            }
            _ => return None,
        }
        Some(DONE)
    }

    /// The options of `set` or of a new shell. `None` if one changes what statements mean.
    pub fn set(&mut self, flags: &[&str]) -> Option<Flow> {
        for flag in flags {
            match (flag.split_at_checked(1)?, *flag) {
                (_, "pipefail") => self.state.has_pipefail = flags.iter().all(|flag| *flag != "+o"),
                (_, "errexit") => self.state.ignores_errors = flags.contains(&"+o"),
                (_, "nounset" | "xtrace" | "errtrace" | "--login" | "--noprofile" | "--norc") => {}
                ((sign @ ("-" | "+"), letters), _)
                    if letters.chars().all(|letter| "euxvoEcils".contains(letter)) =>
                {
                    if letters.contains('e') {
                        self.state.ignores_errors = sign == "+";
                    }
                }
                _ => return None,
            }
        }
        Some(DONE)
    }
}
