//! `[[ ]]`, `[ ]` and `test`, with three values.

use lazy_regex::Regex;

use super::{expand::number, machine::Shell, syntax::Word};
use crate::{
    text::{Text, any, line},
    trace::Kind,
};

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

impl Shell {
    /// The words between `[[` and `]]`. Parentheses leave it undecided.
    pub fn extended_test(&mut self, words: &[Word]) -> Option<bool> {
        let all_hold = |alternative: &[Word]| {
            let terms = alternative.split(|word| word.is("&&"));
            not(any(terms.map(|term| not(self.term(term)))))
        };
        let truth = any(words.split(|word| word.is("||")).map(all_hold));
        truth.filter(|_| !words.iter().any(|word| word.is("( )")))
    }

    fn term(&mut self, words: &[Word]) -> Option<bool> {
        let is_negated = words.first()?.is("!");
        let words = &words[usize::from(is_negated)..];
        let texts: Vec<_> = words.iter().map(|word| self.text(word)).collect();
        let truth = match words {
            _ if texts.first()?.start().starts_with('(') => None,
            [_, sign, pattern] if sign.is("== =") => self.matches(&texts[0], pattern),
            [_, sign, pattern] if sign.is("!=") => not(self.matches(&texts[0], pattern)),
            [_, sign, pattern] if sign.is("=~") => {
                self.fuel_spent += 100;
                self.state.entry("BASH_REMATCH").items = vec![Text::unknown("a match")];
                let pattern = self.pattern(pattern, r".*+?|^$\()[]{}");
                pattern.and_then(|own| Some(Regex::new(&own).ok()?.is_match(texts[0].known()?)))
            }
            _ => self.holds(&texts),
        };
        Some(self.noted(truth, &texts)? != is_negated)
    }

    /// The arguments of `test`.
    pub fn test(&mut self, words: &[Text]) -> Option<bool> {
        self.noted(self.holds(words), words)
    }

    /// An undecided test may be the check that a job is there for.
    fn noted(&mut self, truth: Option<bool>, words: &[Text]) -> Option<bool> {
        if truth.is_none() {
            self.act(Kind::Guard, "tests whether ", &line(words).shown().into());
        }
        truth
    }

    fn holds(&self, words: &[Text]) -> Option<bool> {
        let is_set = |value: &Text| value.known().map(|_| true);
        match Vec::from_iter(words.iter().map(Text::shown))[..] {
            [] => Some(false),
            [_] | ["-n", _] => not(words.last()?.is_empty()),
            ["-z", _] => words[1].is_empty(),
            [_, "=" | "==", _] => words[0].equals(&words[2]),
            [_, "!=", _] => not(words[0].equals(&words[2])),
            ["!", ..] if words.len() <= 4 => not(self.holds(&words[1..])),
            ["-v", name] => any(self.state.get(name).iter().map(is_set)),
            [left, "-eq", right] => Some(number(left)? == number(right)?),
            [left, "-ne", right] => Some(number(left)? != number(right)?),
            [less, "-lt", more] | [more, "-gt", less] => Some(number(less)? < number(more)?),
            [less, "-le", more] | [more, "-ge", less] => Some(number(less)? <= number(more)?),
            _ => None,
        }
    }
}
