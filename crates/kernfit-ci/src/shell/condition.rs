//! `[[ ]]`, `[ ]` and `test`, with three values.

use regex_lite::Regex;

use super::{expand::number, state::Shell, syntax::Word};
use crate::text::{Text, any};

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

impl Shell<'_> {
    /// The words between `[[` and `]]`. Parentheses leave it undecided.
    pub fn extended_test(&mut self, words: &[Word]) -> Option<bool> {
        if words
            .iter()
            .filter_map(Word::bare)
            .any(|word| word == "(" || word == ")")
        {
            return None;
        }
        any(words
            .split(|word| word.bare() == Some("||"))
            .map(|alternative| {
                let terms = alternative.split(|word| word.bare() == Some("&&"));
                not(any(terms.map(|term| not(self.term(term)))))
            }))
    }

    fn term(&mut self, words: &[Word]) -> Option<bool> {
        let is_negated = words.first()?.bare() == Some("!");
        let words = &words[usize::from(is_negated)..];
        let subject = self.text(words.first()?);
        let truth = match (words.get(1).and_then(Word::bare), words) {
            _ if subject.start().starts_with('(') => None,
            (Some("==" | "="), [_, _, pattern]) => self.matches(&subject, pattern),
            (Some("!="), [_, _, pattern]) => not(self.matches(&subject, pattern)),
            (Some("=~"), [_, _, pattern]) => self.search(&subject, pattern),
            _ => {
                let rest: Vec<_> = words[1..].iter().map(|word| self.text(word)).collect();
                self.test(&[vec![subject], rest].concat())
            }
        };
        Some(truth? != is_negated)
    }

    fn search(&mut self, subject: &Text, pattern: &Word) -> Option<bool> {
        self.fuel_spent += 100;
        self.state.entry("BASH_REMATCH").items = vec![Text::unknown("a match")];
        let mut source = String::new();
        for (piece, is_quoted) in &pattern.0 {
            let text = self.text_of_piece(piece);
            source += &if *is_quoted {
                regex_lite::escape(text.known()?)
            } else {
                text.known()?.to_owned()
            };
        }
        Some(Regex::new(&source).ok()?.is_match(subject.known()?))
    }

    /// The arguments of `test`.
    pub fn test(&self, words: &[Text]) -> Option<bool> {
        let shown: Vec<_> = words.iter().map(Text::shown).collect();
        match shown.as_slice() {
            [] => Some(false),
            [_] => not(words[0].is_empty()),
            [_, "=" | "==", _] => words[0].equals(&words[2]),
            [_, "!=", _] => not(words[0].equals(&words[2])),
            ["!", ..] if words.len() <= 4 => not(self.test(&words[1..])),
            ["-z", _] => words[1].is_empty(),
            ["-n", _] => not(words[1].is_empty()),
            ["-v", name] => self
                .state
                .get(name)
                .first()
                .map_or(Some(false), |value| value.known().map(|_| true)),
            // What the repository has is there. What it lacks may have been made.
            [test @ ("-f" | "-d" | "-e"), _] => {
                let path = self.locate(&words[1])?;
                let is_file = *test != "-d" && self.repository.text(&path).is_ok();
                (is_file || *test != "-f" && self.repository.has_folder(&path)).then_some(true)
            }
            [left, operator, right] => {
                let order = number(left)?.cmp(&number(right)?);
                Some(match *operator {
                    "-eq" => order.is_eq(),
                    "-ne" => order.is_ne(),
                    "-lt" => order.is_lt(),
                    "-le" => order.is_le(),
                    "-gt" => order.is_gt(),
                    "-ge" => order.is_ge(),
                    _ => return None,
                })
            }
            _ => None,
        }
    }
}
