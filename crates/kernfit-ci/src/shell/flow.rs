//! Control flow. Where a condition is undecided, both branches are followed and then merged.

use std::{mem::replace, rc::Rc};

use kernfit_report::Place;

use super::{
    state::{DONE, FUEL_OF_A_CELL, Flow, Shell, Status},
    syntax::{Form, Redirect, Statement, Word},
};
use crate::{
    text::{Text, any},
    trace::GapKind,
};

/// How deeply statements and calls may nest.
pub const MAX_DEPTH: usize = 400;
const MAX_ROUNDS: usize = 1000;

impl Shell<'_> {
    /// Follows one statement.
    pub fn run(&mut self, Statement(row, form): &Statement) -> Flow {
        self.now.row = *row;
        if self.is_out_of_fuel() || self.now.depth > MAX_DEPTH {
            self.fuel_spent = self.fuel_spent.max(FUEL_OF_A_CELL);
            return Flow::Exit(Status::Undecided);
        }
        self.fuel_spent += 1;
        self.now.depth += 1;
        let flow = self.form(form);
        self.now.depth -= 1;
        flow
    }

    fn form(&mut self, form: &Form) -> Flow {
        match form {
            Form::Command(assignments, words) => self.simple(assignments, words),
            Form::Declaration(assignments, words) => self.declare(assignments, words),
            Form::Group(statements) => {
                let mut flow = DONE;
                for statement in statements {
                    flow = self.run(statement);
                    let Flow::Next(_) = flow else { break };
                }
                flow
            }
            Form::Subshell(body) => self.subshell(|shell| shell.run(body)),
            Form::Pipeline(stages) => self.pipeline(stages),
            Form::Chain(links) => self.chain(links),
            Form::Not(inner) => match self.tested(inner, true) {
                Flow::Next(Status::Decided(holds)) => Flow::Next(Status::Decided(!holds)),
                Flow::Next(_) => Flow::Next(Status::Undecided),
                flow => flow,
            },
            Form::Redirected(inner, redirects) => self.redirected(inner, redirects),
            Form::If(parts) => self.conditional(parts),
            Form::Case(subject, arms) => {
                let subject = self.text(subject);
                self.case(&subject, arms)
            }
            Form::For(name, items, body) => self.for_loop(name, items, body),
            Form::While(parts) => self.while_loop(parts),
            Form::Function(name, body) => {
                let function = (body.clone(), self.now.origin.clone());
                Rc::make_mut(&mut self.state.functions).insert(name.clone(), function);
                DONE
            }
            Form::Test(words) => Flow::Next(self.extended_test(words).into()),
            Form::Other(what) => {
                self.gap(GapKind::NotUnderstood, what);
                self.write(&Text::unknown(what));
                Flow::Next(Status::Undecided)
            }
        }
    }

    /// Follows a script or a function's body that starts at `origin`, up to its `return`.
    pub fn run_at(&mut self, body: &Statement, origin: Place) -> Flow {
        let (origin, row) = (replace(&mut self.now.origin, origin), self.now.row);
        let flow = self.rejoining(
            |flow| matches!(flow, Flow::Return(_)),
            |shell| shell.run(body),
        );
        (self.now.origin, self.now.row) = (origin, row);
        if let Flow::Return(status) = flow {
            Flow::Next(status)
        } else {
            flow
        }
    }

    /// Follows `body`, and merges the undecided branches that left it in a way that `ends_here`.
    fn rejoining(
        &mut self,
        ends_here: impl Fn(Flow) -> bool,
        body: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let earlier = self.now.departures.len();
        let mut flow = body(self);
        for (departure, state) in self.now.departures.split_off(earlier) {
            if !ends_here(departure) {
                self.now.departures.push((departure, state));
                continue;
            }
            self.state.merge(&state);
            if !matches!(flow, Flow::Next(_)) && !ends_here(flow) {
                self.now.departures.push((flow, state));
            }
            flow = Flow::Next(if self.now.is_tested {
                Status::Undecided
            } else {
                Status::Presumed
            });
        }
        flow
    }

    /// Follows `body` in a process of its own.
    pub fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let (state, hidden) = (self.state.clone(), self.now.hidden.len());
        let flow = self.rejoining(|_| true, body);
        self.state = state;
        self.now.hidden.truncate(hidden);
        match flow {
            Flow::Next(status) | Flow::Return(status) | Flow::Exit(status) => Flow::Next(status),
            Flow::Break | Flow::Continue => DONE,
        }
    }

    /// Follows `body`, and returns what it writes.
    pub fn capture(&mut self, body: impl FnOnce(&mut Self) -> Flow) -> (Text, Flow) {
        let outer = self.now.output.replace((Text::default(), self.doubts()));
        let flow = body(self);
        (
            replace(&mut self.now.output, outer).unwrap_or_default().0,
            flow,
        )
    }

    fn tested(&mut self, statement: &Statement, may_fail: bool) -> Flow {
        let outer = (self.now.is_tested, self.now.may_fail);
        (self.now.is_tested, self.now.may_fail) = (true, outer.1 || may_fail);
        let flow = self.run(statement);
        (self.now.is_tested, self.now.may_fail) = outer;
        flow
    }

    /// Whether the statement ends by failing, as the handler of an error does.
    fn fails(&self, Statement(_, form): &Statement) -> bool {
        match form {
            Form::Group(statements) => statements.last().is_some_and(|last| self.fails(last)),
            Form::Subshell(inner) | Form::Redirected(inner, _) => self.fails(inner),
            Form::Chain(links) => links
                .last()
                .is_some_and(|(is_and, last)| *is_and && self.fails(last)),
            Form::Command(_, words) => {
                let is_failure = words
                    .get(1)
                    .is_some_and(|status| status.bare() != Some("0"));
                let name = words.first().and_then(Word::bare);
                is_failure
                    && (name == Some("exit") || name == Some("return") && !self.now.is_tested)
            }
            _ => false,
        }
    }

    fn either(
        &mut self,
        first: impl FnOnce(&mut Self) -> Flow,
        second: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        self.fuel_spent += self.state.variables.len() as u64 / 8;
        self.now.branches += 1;
        let before = self.state.clone();
        let first = (first(self), replace(&mut self.state, before));
        let second = (second(self), self.state.clone());
        self.now.branches -= 1;
        let (left, (flow, state)) = if let Flow::Next(_) = first.0 {
            (second, first)
        } else {
            (first, second)
        };
        self.state = state;
        match left.0 {
            Flow::Next(_) => self.state.merge(&left.1),
            _ => self.now.departures.push(left),
        }
        if let Flow::Next(_) = flow {
            Flow::Next(Status::Undecided)
        } else {
            flow
        }
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Statement; 3]) -> Flow {
        // A branch that leaves a loop on success is how scripts retry.
        let is_retry = last_word(then) == Some("break");
        let is_checked = self.fails(then) || self.fails(otherwise);
        let has_else = !matches!(&otherwise.1, Form::Group(statements) if statements.is_empty());
        match self.tested(condition, !is_checked && !is_retry) {
            Flow::Next(Status::Decided(holds)) => self.run(if holds { then } else { otherwise }),
            Flow::Next(_) if self.fails(then) => self.run(otherwise),
            Flow::Next(status)
                if is_checked || status == Status::Presumed && (is_retry || !has_else) =>
            {
                self.run(then)
            }
            Flow::Next(_) => self.either(|shell| shell.run(then), |shell| shell.run(otherwise)),
            flow => flow,
        }
    }

    fn chain(&mut self, links: &[(bool, Statement)]) -> Flow {
        let last_or = links.iter().rposition(|(is_and, _)| !is_and);
        let forgiving = last_or
            .filter(|index| !self.fails(&links[*index].1))
            .unwrap_or(0);
        let mut flow = DONE;
        for (index, (is_and, link)) in links.iter().enumerate() {
            let Flow::Next(status) = flow else { break };
            let is_tested =
                index < forgiving || links.get(index + 1).is_some_and(|(is_and, _)| *is_and);
            let run = |shell: &mut Self| {
                if is_tested {
                    shell.tested(link, index < forgiving)
                } else {
                    shell.run(link)
                }
            };
            flow = match status {
                Status::Undecided if self.fails(link) => Flow::Next(Status::Presumed),
                Status::Undecided => self.either(run, |_| DONE),
                _ if (status != Status::Decided(false)) == *is_and => run(self),
                _ => flow,
            };
        }
        flow
    }

    fn case(&mut self, subject: &Text, arms: &[(Vec<Word>, Statement)]) -> Flow {
        for (index, (patterns, body)) in arms.iter().enumerate() {
            match any(patterns
                .iter()
                .map(|pattern| self.matches(subject, pattern)))
            {
                Some(true) if self.now.branches == 0 || !self.fails(body) => return self.run(body),
                None if index > MAX_DEPTH => {
                    return self.not_understood(&["case".into(), subject.clone()]);
                }
                None if !self.fails(body) => {
                    let rest = &arms[index + 1..];
                    return self.either(|shell| shell.run(body), |shell| shell.case(subject, rest));
                }
                _ => {}
            }
        }
        DONE
    }

    fn round(&mut self, body: &Statement, is_certain: bool) -> Flow {
        let round = |shell: &mut Self| match shell
            .rejoining(|flow| flow == Flow::Continue, |shell| shell.run(body))
        {
            Flow::Continue => DONE,
            flow => flow,
        };
        if is_certain {
            round(self)
        } else {
            self.either(round, |_| DONE)
        }
    }

    /// Repeats `next`, which follows one round or says that there are no more.
    fn repeat(&mut self, mut next: impl FnMut(&mut Self) -> Option<Flow>) -> Flow {
        let rounds = |shell: &mut Self| {
            for _ in 0..MAX_ROUNDS {
                match next(shell) {
                    None | Some(Flow::Break) => return DONE,
                    Some(Flow::Next(_)) => {}
                    Some(flow) => return flow,
                }
            }
            shell.form(&Form::Other("a loop of more than 1,000 rounds".to_owned()))
        };
        self.rejoining(|flow| flow == Flow::Break, rounds)
    }

    fn for_loop(&mut self, name: &str, items: &[Word], body: &Statement) -> Flow {
        let mut items = self.fields(items).into_iter();
        self.repeat(|shell| {
            let item = items.next()?;
            let is_certain = item.known().is_some_and(|item| !item.contains(['*', '?']));
            let item = if is_certain {
                item
            } else {
                Text::unknown(&format!("each of {item}"))
            };
            shell.state.entry(name).items = vec![item];
            Some(shell.round(body, is_certain))
        })
    }

    /// After the condition is first undecided, one round stands for any number.
    fn while_loop(&mut self, [condition, body]: &[Statement; 2]) -> Flow {
        let mut is_certain = true;
        self.repeat(
            |shell| match is_certain.then(|| shell.tested(condition, false))? {
                Flow::Next(Status::Decided(false)) => None,
                Flow::Next(status) => {
                    is_certain = status == Status::Decided(true);
                    Some(shell.round(body, is_certain))
                }
                flow => Some(flow),
            },
        )
    }

    fn pipeline(&mut self, stages: &[Statement]) -> Flow {
        let Some((last, earlier)) = stages.split_last() else {
            return DONE;
        };
        let (input, may_fail) = (self.now.input.clone(), self.now.may_fail);
        self.now.may_fail |= !self.state.has_pipefail;
        for stage in earlier {
            self.now.input = Some(
                self.capture(|shell| shell.subshell(|shell| shell.run(stage)))
                    .0,
            );
        }
        self.now.may_fail = may_fail;
        let flow = self.subshell(|shell| shell.run(last));
        self.now.input = input;
        flow
    }

    fn redirected(&mut self, inner: &Statement, redirects: &[Redirect]) -> Flow {
        let (input, mut destination) = (self.now.input.clone(), None);
        for redirect in redirects {
            match redirect {
                Redirect::Output { file, appends } => {
                    destination = Some((self.text(file), *appends))
                }
                Redirect::InputText(text) => {
                    self.now.input = Some(self.text(text).within("", "\n"))
                }
                Redirect::InputFile(file) => {
                    let file = self.text(file);
                    self.now.input = Some(self.read_file(&file));
                }
            }
        }
        let flow = match destination {
            Some((file, appends)) => {
                let (output, flow) = self.capture(|shell| shell.run(inner));
                self.write_file(&file, &output, appends);
                flow
            }
            None => self.run(inner),
        };
        self.now.input = input;
        flow
    }
}

/// The name of the last command of a block.
fn last_word(Statement(_, form): &Statement) -> Option<&str> {
    match form {
        Form::Group(statements) => last_word(statements.last()?),
        Form::Command(_, words) => words.first()?.bare(),
        _ => None,
    }
}
