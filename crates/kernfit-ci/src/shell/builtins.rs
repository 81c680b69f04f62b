//! Assignments, functions, and the commands that change the shell itself.

use std::{mem::replace, rc::Rc};

use super::{
    expand::number,
    machine::{Hidden, Shell},
    state::{DONE, FAILED, Flow, PRESUMED, Status, UNDECIDED},
    syntax::{Piece, Word},
};
use crate::{
    arguments::Arguments,
    names::is_among,
    text::{Text, line},
    trace::join,
};

const DECLARING: &str = "export local declare typeset readonly";
/// Builtins that change what later statements mean, and those of which only some forms are followed.
const NOT_INTERPRETED: &str =
    "alias let shopt enable builtin coproc select break continue unset cd set shift";

impl Shell {
    /// A command with the assignments that stand before it.
    pub fn simple(&mut self, words: &[Word]) -> Flow {
        let count = words.iter().map_while(Word::assignment).count();
        let (assignments, words) = words.split_at(count);
        if words.first().is_some_and(|first| first.is(DECLARING)) {
            return self.declare(words);
        }
        let (words, mut hidden) = (self.fields(words), Hidden::new());
        for (name, word) in assignments.iter().map_while(Word::assignment) {
            let earlier = self.state.variables.get(name).cloned();
            hidden.entry(name.to_owned()).or_insert(earlier);
            let items = self.values(name, word);
            self.assign(name, items);
            self.state.entry(name).is_exported |= !words.is_empty();
        }
        match &words[..] {
            [] if hidden.contains_key("IFS") => self.not_understood(&["IFS=".into()]),
            [] => PRESUMED,
            _ => {
                let flow = self.call(&words);
                self.restore(hidden);
                flow
            }
        }
    }

    fn restore(&mut self, hidden: Hidden) {
        for (name, variable) in hidden {
            let variables = Rc::make_mut(&mut self.state.variables);
            variables.remove(&*name);
            variables.extend(variable.map(|variable| (name.into(), variable)));
        }
    }

    /// What the variable holds after an assignment.
    fn values(&mut self, name: &str, assignment: &Word) -> Vec<Text> {
        let (mut items, text) = (self.state.get(name), self.text(assignment).without(name));
        self.fuel_spent += items.len() as u64;
        match (text.setting(), assignment.0.last(), items.first_mut()) {
            (Some(("", _)), Some((Piece::Array(all), _)), _) => items = self.fields(all),
            (Some(("+", _)), Some((Piece::Array(all), _)), _) => items.extend(self.fields(all)),
            (Some(("", value)), _, Some(first)) => *first = value,
            (Some(("+", value)), _, Some(first)) => first.push(&value),
            (Some(("" | "+", value)), _, None) => items.push(value),
            (setting, ..) => {
                self.not_understood(&[format!("{name}[…]=").into()]);
                items.extend(setting.map(|(_, value)| value));
            }
        }
        items
    }

    fn assign(&mut self, name: &str, items: Vec<Text>) {
        self.see_variable(name, &line(&items));
        self.state.entry(name).items = items;
    }

    fn declare(&mut self, all: &[Word]) -> Flow {
        let words = self.fields(all.iter().filter(|word| word.assignment().is_none()));
        let (keyword, given) = (&words[0], Arguments::parse(&words[1..], ""));
        let mut settings = Vec::new();
        for operand in &given.operands {
            settings.push(match (operand.setting(), operand.known()) {
                (Some((name, value)), _) => (name, Some(vec![value])),
                (_, Some(name)) => (name, None),
                _ => return self.not_understood(&words),
            });
        }
        for (name, word) in all.iter().filter_map(Word::assignment) {
            settings.push((name, Some(self.values(name, word))));
        }
        let is_local = !keyword.is("export readonly") && !given.has("-g");
        for (name, items) in settings {
            let hidden = self.hidden.as_mut().filter(|_| is_local);
            if let Some(hidden) = hidden.filter(|hidden| !hidden.contains_key(name)) {
                hidden.insert(name.to_owned(), self.state.variables.get(name).cloned());
                self.state.entry(name).items.clear();
            }
            if name == "IFS" || !given.others("-a -r -x -g -ra -ar").is_empty() {
                self.assign(name, vec![Text::unknown(format!("{keyword} {name}"))]);
                self.not_understood(&[line(&words), name.into()]);
            } else if let Some(items) = items {
                self.assign(name, items);
            }
            if keyword.is("export") || given.has("-x") {
                self.state.entry(name).is_exported = true;
            }
        }
        DONE
    }

    /// Runs a function, a builtin or a program.
    fn call(&mut self, words: &[Text]) -> Flow {
        let Some(body) = self.state.functions.get(words[0].shown()).cloned() else {
            return self.builtin(words).unwrap_or_else(|| self.launch(words));
        };
        let arguments = replace(&mut self.state.arguments, words[1..].to_vec());
        let outer = self.hidden.replace(Hidden::new());
        let flow = self.run_to_return(&body);
        let hidden = replace(&mut self.hidden, outer);
        self.restore(hidden.unwrap_or_default());
        self.state.arguments = arguments;
        flow
    }

    fn builtin(&mut self, words: &[Text]) -> Option<Flow> {
        let (shown, rest) = (Vec::from_iter(words.iter().map(Text::shown)), &words[1..]);
        let code = shown.get(1).and_then(|code| number(code));
        let status = code.map_or(Status::Presumed, |code| Status::Decided(code == 0));
        Some(match shown[..] {
            ["true" | ":" | "wait" | "umask", ..] => DONE,
            ["shopt", _, "nullglob" | "failglob" | "globstar" | "dotglob"] => DONE,
            ["false", ..] => FAILED,
            ["exit", ..] => Flow::Exit(status),
            ["return", ..] => Flow::Return(status),
            ["break"] => Flow::Break,
            ["continue"] => Flow::Continue,
            ["test", ..] => self.test(rest).into(),
            ["[", .., "]"] => self.test(&rest[..rest.len() - 1]).into(),
            ["source" | ".", _, ..] => self.source(rest),
            ["eval", ..] => self.evaluate(&line(rest)),
            ["shift", ..] if self.state.has_any_arguments() => UNDECIDED,
            ["shift", ..] if code.unwrap_or(1) > self.state.arguments.len() => FAILED,
            ["read", ref names @ ..] if self.read_fields(names).is_some() => UNDECIDED,
            ["read" | "mapfile" | "readarray" | "getopts", ..] | ["printf", "-v", ..] => {
                let value = Text::unknown(format!("what `{}` reads", shown[0]));
                for name in shown[1..].iter().chain(&["OPTARG"]) {
                    self.state.entry(name).items = vec![value.clone()];
                }
                UNDECIDED
            }
            _ if self.change_state(&shown, words).is_some() => DONE,
            [name, ..] if is_among(name, NOT_INTERPRETED) => self.not_understood(words),
            _ => return None,
        })
    }

    /// `read` of one known line into plain variables, as scripts take a version apart.
    fn read_fields(&mut self, names: &[&str]) -> Option<()> {
        let names = names.strip_prefix(&["-r"]).unwrap_or(names);
        let line = self.input.as_ref()?.known()?.strip_suffix('\n')?.to_owned();
        let between = self.state.get("IFS").pop()?;
        let between = between
            .known()
            .filter(|text| text.len() == 1 && !text.trim().is_empty() && !line.contains('\n'))?;
        let mut fields = line.splitn(names.len(), between);
        for name in names
            .iter()
            .all(|name| !name.starts_with('-'))
            .then_some(names)?
        {
            self.state.entry(name).items = vec![fields.next().unwrap_or_default().into()];
        }
        Some(())
    }

    /// The builtins that cannot fail. `None` for any other command.
    fn change_state(&mut self, shown: &[&str], words: &[Text]) -> Option<()> {
        let state = &mut self.state;
        match *shown {
            ["cd", "-"] => state.folder = state.get("OLDPWD").pop()?.to_string(),
            ["popd"] => state.folder = state.entry("DIRSTACK").items.pop()?.to_string(),
            [verb @ ("cd" | "pushd"), .., _] => {
                let folder = join(&state.folder, words.last()?);
                let left = Text::from(replace(&mut state.folder, folder));
                state.entry("OLDPWD").items = vec![left.clone()];
                let stack = &mut state.entry("DIRSTACK").items;
                stack.extend((verb == "pushd").then_some(left));
            }
            ["shift"] => drop(state.arguments.remove(0)),
            ["shift", count] => drop(state.arguments.drain(..number(count)?)),
            ["set", "--", ..] => state.arguments = words[2..].to_vec(),
            ["set", ref flags @ ..] => self.set(flags)?,
            ["unset", ref names @ ..] if !names.concat().contains(['[', '-', '‹']) => {
                names.iter().for_each(|name| state.unset(name));
            }
            _ => return None,
        }
        Some(())
    }

    /// The options of `set` or of a new shell. `None` if one changes what statements mean.
    pub fn set(&mut self, flags: &[&str]) -> Option<()> {
        for &flag in flags {
            let (sign, letters) = flag.split_at_checked(1)?;
            match flag {
                "pipefail" => self.state.has_pipefail = !flags.contains(&"+o"),
                "errexit" => self.state.ignores_errors = flags.contains(&"+o"),
                "nounset" | "xtrace" | "errtrace" | "--login" | "--noprofile" | "--norc" => {}
                _ if !"+-".contains(sign) || letters.contains(|c| !"euxvoEcils".contains(c)) => {
                    return None;
                }
                _ if letters.contains('e') => self.state.ignores_errors = sign == "+",
                _ => {}
            }
        }
        Some(())
    }
}
