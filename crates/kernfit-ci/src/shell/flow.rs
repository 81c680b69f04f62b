//! Control flow. Where a condition is undecided, both branches are followed and then merged.

use std::{
    mem::{replace, swap},
    rc::Rc,
};

use super::{
    machine::{FUEL_OF_A_CELL, Shell},
    state::{DONE, FAILED, Flow, PRESUMED, Status, UNDECIDED},
    syntax::{Form, Redirect, Statement, Word},
};
use crate::{
    text::{Text, Truth, any},
    trace::GapKind,
};

/// How deeply statements and calls may nest.
pub const MAX_DEPTH: usize = 400;
const MAX_ROUNDS: usize = 1000;

/// Something to follow.
pub trait Body: FnOnce(&mut Shell) -> Flow {}
impl<F: FnOnce(&mut Shell) -> Flow> Body for F {}

impl Shell {
    /// Follows one statement.
    pub fn run(&mut self, Statement(at, form): &Statement) -> Flow {
        if self.is_out_of_fuel() || self.depth > MAX_DEPTH {
            self.fuel_spent = self.fuel_spent.max(FUEL_OF_A_CELL);
            return Flow::Exit(Status::Undecided);
        }
        self.fuel_spent += 1;
        self.depth += 1;
        let outer = replace(&mut self.at, at.clone());
        let flow = self.form(form);
        self.at = outer;
        self.depth -= 1;
        flow
    }

    fn form(&mut self, form: &Form) -> Flow {
        match form {
            Form::Command(words) => self.simple(words),
            Form::Group(statements) => statements.iter().fold(DONE, |flow, next| match flow {
                Flow::Next(_) => self.run(next),
                _ => flow,
            }),
            Form::Pipeline(stages) => self.pipeline(stages),
            Form::Chain(links) => self.chain(links),
            Form::Not(inner) => match self.tested(inner, true) {
                Flow::Next(Status::Decided(holds)) => Some(!holds).into(),
                PRESUMED => UNDECIDED,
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
                Rc::make_mut(&mut self.state.functions).insert(name.clone(), body.clone());
                DONE
            }
            Form::Test(words) => self.extended_test(words).into(),
            Form::Other(what) => {
                self.gap(GapKind::NotUnderstood, what);
                self.write(&Text::unknown(what));
                UNDECIDED
            }
        }
    }

    /// Follows a script or a function's body, up to its `return`.
    pub fn run_to_return(&mut self, body: &Statement) -> Flow {
        let is_return = |flow| matches!(flow, Flow::Return(_));
        match self.rejoining(is_return, |shell| shell.run(body)) {
            Flow::Return(status) => Flow::Next(status),
            flow => flow,
        }
    }

    /// Follows `body`, and merges the undecided branches that left it in a way that `ends_here`.
    fn rejoining(&mut self, ends_here: fn(Flow) -> bool, body: impl Body) -> Flow {
        let (earlier, mut flow) = (self.departures.len(), body(self));
        for (departure, state) in self.departures.split_off(earlier) {
            if !ends_here(departure) {
                self.departures.push((departure, state));
                continue;
            }
            self.state.merge(&state);
            if !matches!(flow, Flow::Next(_)) && !ends_here(flow) {
                self.departures.push((flow, state));
            }
            flow = if self.is_tested { UNDECIDED } else { PRESUMED };
        }
        flow
    }

    /// Follows `body` in a process of its own.
    pub fn subshell(&mut self, body: impl Body) -> Flow {
        let outer = (self.state.clone(), self.hidden.clone());
        let flow = self.rejoining(|_| true, body);
        (self.state, self.hidden) = outer;
        match flow {
            Flow::Next(status) | Flow::Return(status) | Flow::Exit(status) => Flow::Next(status),
            Flow::Break | Flow::Continue => DONE,
        }
    }

    /// The same, and returns what it writes.
    pub fn capture(&mut self, body: impl Body) -> (Text, Flow) {
        self.listening(|shell| shell.subshell(body))
    }

    fn listening(&mut self, body: impl Body) -> (Text, Flow) {
        let outer = self.output.replace((Text::default(), self.doubts()));
        let flow = body(self);
        let (output, _) = replace(&mut self.output, outer).unwrap_or_default();
        (output, flow)
    }

    fn tested(&mut self, statement: &Statement, may_fail: bool) -> Flow {
        let outer = (self.is_tested, self.may_fail);
        (self.is_tested, self.may_fail) = (true, self.may_fail || may_fail);
        let flow = self.run(statement);
        (self.is_tested, self.may_fail) = outer;
        flow
    }

    /// Whether the statement ends by failing, as the handler of an error does.
    fn fails(&self, Statement(_, form): &Statement) -> bool {
        let leaves = |name: &Word| name.is("exit") || name.is("return") && !self.is_tested;
        match form {
            Form::Command(words) => words.len() > 1 && leaves(&words[0]) && !words[1].is("0"),
            Form::Group(all) | Form::Pipeline(all) => all.last().is_some_and(|own| self.fails(own)),
            Form::Redirected(inner, _) => self.fails(inner),
            Form::Chain(links) => matches!(links.last(), Some((true, last)) if self.fails(last)),
            _ => false,
        }
    }

    fn either(&mut self, first: impl Body, second: impl Body) -> Flow {
        self.fuel_spent += self.state.variables.len() as u64 / 8;
        self.branches += 1;
        let before = self.state.clone();
        let mut flow = first(self);
        let mut other_state = replace(&mut self.state, before);
        let mut other_flow = second(self);
        self.branches -= 1;
        // The branch that goes on is the one to stay with.
        match flow {
            Flow::Next(_) => swap(&mut self.state, &mut other_state),
            _ => swap(&mut flow, &mut other_flow),
        }
        match other_flow {
            Flow::Next(_) => self.state.merge(&other_state),
            _ => self.departures.push((other_flow, other_state)),
        }
        match flow {
            Flow::Next(_) => UNDECIDED,
            _ => flow,
        }
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Statement; 3]) -> Flow {
        let is_checked = self.fails(then) || self.fails(otherwise);
        let has_else = !matches!(&otherwise.1, Form::Group(statements) if statements.is_empty());
        match self.tested(condition, !is_checked) {
            Flow::Next(Status::Decided(holds)) => self.run(if holds { then } else { otherwise }),
            Flow::Next(_) if self.fails(then) => self.run(otherwise),
            Flow::Next(_) if is_checked => self.run(then),
            PRESUMED if !has_else => self.run(then),
            Flow::Next(_) => self.either(|shell| shell.run(then), |shell| shell.run(otherwise)),
            flow => flow,
        }
    }

    fn chain(&mut self, links: &[(bool, Statement)]) -> Flow {
        // What stands before the last `||` may fail, unless that one passes the failure on.
        let last_or = links.iter().rposition(|(is_and, _)| !is_and);
        let forgiving = last_or.filter(|index| !self.fails(&links[*index].1));
        let mut flow = DONE;
        for (index, (is_and, link)) in links.iter().enumerate() {
            let may_fail = Some(index) < forgiving;
            let is_tested = may_fail || matches!(links.get(index + 1), Some((true, _)));
            let run = |shell: &mut Self| match is_tested {
                true => shell.tested(link, may_fail),
                false => shell.run(link),
            };
            flow = match flow {
                UNDECIDED if self.fails(link) => PRESUMED,
                UNDECIDED => self.either(run, |_| DONE),
                Flow::Next(_) if (flow != FAILED) == *is_and => run(self),
                _ => flow,
            };
        }
        flow
    }

    fn case(&mut self, subject: &Text, arms: &[(Vec<Word>, Statement)]) -> Flow {
        for (index, (patterns, body)) in arms.iter().enumerate() {
            let rest = |shell: &mut Self| shell.case(subject, &arms[index + 1..]);
            match any(patterns.iter().map(|own| self.matches(subject, own))) {
                Some(true) if self.branches == 0 || !self.fails(body) => return self.run(body),
                None if self.branches > MAX_DEPTH => return self.not_understood(&["case".into()]),
                None if !self.fails(body) => return self.either(|shell| shell.run(body), rest),
                _ => {}
            }
        }
        DONE
    }

    /// Follows `body` for as long as `next` has a round to come, of which it says whether it is certain.
    fn repeat(&mut self, body: &Statement, next: &mut impl FnMut(&mut Self) -> Truth) -> Flow {
        let is_continue = |flow| flow == Flow::Continue;
        let round = |shell: &mut Self| match shell.rejoining(is_continue, |own| own.run(body)) {
            Flow::Continue => DONE,
            flow => flow,
        };
        let rounds = |shell: &mut Self| {
            for _ in 0..MAX_ROUNDS {
                let flow = match next(shell) {
                    None => Flow::Break,
                    Some(true) => round(shell),
                    Some(false) => shell.either(round, |_| DONE),
                };
                if !matches!(flow, Flow::Next(_)) {
                    return if flow == Flow::Break { DONE } else { flow };
                }
            }
            shell.form(&Form::Other("a loop of more than 1,000 rounds".to_owned()))
        };
        self.rejoining(|flow| flow == Flow::Break, rounds)
    }

    fn for_loop(&mut self, name: &str, items: &[Word], body: &Statement) -> Flow {
        let mut items = self.fields(items).into_iter();
        self.repeat(body, &mut |shell| {
            let item = items.next()?;
            let is_certain = item.known().is_some_and(|item| !item.contains(['*', '?']));
            let any_of = Text::unknown(format!("each of {item}"));
            shell.state.entry(name).items = vec![if is_certain { item } else { any_of }];
            Some(is_certain)
        })
    }

    /// Once it is undecided whether the loop goes on, one round stands for any number.
    fn while_loop(&mut self, [condition, body]: &[Statement; 2]) -> Flow {
        let (mut is_certain, doubts) = (true, self.doubts());
        self.repeat(body, &mut |shell| {
            let flow = is_certain.then(|| shell.tested(condition, false))?;
            is_certain = flow == DONE && shell.doubts() == doubts;
            (flow != FAILED).then_some(is_certain)
        })
    }

    fn pipeline(&mut self, stages: &[Statement]) -> Flow {
        let (input, may_fail, last) = (self.input.clone(), self.may_fail, stages.len() - 1);
        self.may_fail |= !self.state.has_pipefail;
        for stage in &stages[..last] {
            self.input = Some(self.capture(|shell| shell.run(stage)).0);
        }
        self.may_fail = may_fail;
        let flow = self.subshell(|shell| shell.run(&stages[last]));
        self.input = input;
        flow
    }

    fn redirected(&mut self, inner: &Statement, redirects: &[Redirect]) -> Flow {
        let (input, mut destination) = (self.input.clone(), None);
        for (sign, word) in redirects {
            let text = self.text(word);
            match sign.trim_start_matches(['1', '&']) {
                "<<<" => self.input = Some(text.and("\n")),
                "<" => self.input = Some(self.read_file(&text)),
                ">" | ">&" | ">|" | ">>" => destination = Some((text, sign.ends_with(">>"))),
                _ => {}
            }
        }
        let (output, flow) = self.listening(|shell| shell.run(inner));
        match destination {
            Some((file, appends)) => self.write_file(&file, &output, appends),
            None => self.write(&output),
        }
        self.input = input;
        flow
    }
}
