//! Reads the inside of a shell word: quotes, parameters and substitutions.

use super::syntax::{Cursor, Form, Parameter, Piece, Statement, Word};
use crate::text::Text;

/// What ends a word of a command.
pub const ENDS: &str = " \t\n;&|<>()";
/// Longer ones first.
const OPERATORS: [&str; 18] = [
    ":-", ":=", ":+", ":?", "##", "%%", "//", ",,", "^^", "-", "=", "+", "?", "#", "%", "/", ":",
    "}",
];

impl<'a> Cursor<'a> {
    /// A word, up to one of the characters of `ends`.
    pub fn word(&mut self, ends: &str) -> Option<Word> {
        let mut word = Word::default();
        loop {
            if ["<(", ">(", "@(", "!(", "+(", "*(", "?("]
                .iter()
                .any(|start| self.rest().starts_with(start))
                && ends == ENDS
            {
                word.push(Text::unknown(self.parentheses()?), true);
            } else if !self.rest().starts_with(|c| !ends.contains(c)) {
                return Some(word);
            } else if self.skip("'") {
                word.push(self.until("'")?, true);
            } else if self.skip("$'") {
                word.push(Text::unknown(self.until("'")?.shown()), true);
            } else if self.skip("\"\"") {
                word.push(Text::default(), true);
            } else if self.skip("\"") {
                self.quoted(&mut word, "\"")?;
            } else if self.skip("\\\n") {
            } else if self.skip("\\") {
                word.push(self.take_one()?, true);
            } else {
                self.piece(&mut word, false)?;
            }
        }
    }

    /// Words on any number of lines, up to and past `close`.
    pub fn words(&mut self, ends: &str, close: &str) -> Option<Vec<Word>> {
        let mut words = Vec::new();
        loop {
            self.skip_lines();
            if self.skip(close) || close.is_empty() && self.rest().is_empty() {
                return Some(words);
            }
            words.push(self.word(ends).filter(|word| !word.0.is_empty())?);
        }
    }

    /// The inside of double quotes, or with an empty `close` a whole here-document.
    pub fn quoted(&mut self, word: &mut Word, close: &str) -> Option<()> {
        while !(self.skip(close) || close.is_empty() && self.rest().is_empty()) {
            if self.skip("\\\n") {
            } else if self.skip("\\") {
                let escapes = self
                    .rest()
                    .starts_with(|c| "$`\\".contains(c) || close.contains(c));
                word.push(
                    if escapes {
                        self.take_one()?
                    } else {
                        "\\".into()
                    },
                    true,
                );
            } else {
                self.piece(word, true)?;
            }
        }
        Some(())
    }

    fn until(&mut self, close: &str) -> Option<Text> {
        let mut text = Text::default();
        while !self.skip(close) {
            text.push(&self.take_one()?);
        }
        Some(text)
    }

    /// Up to the parenthesis that closes the next one.
    pub fn parentheses(&mut self) -> Option<&'a str> {
        let (start, mut depth) = (self.position, 0);
        loop {
            match self.take_one()?.shown() {
                "(" => depth += 1,
                ")" if depth == 1 => return Some(&self.text.shown()[start..self.position]),
                ")" => depth -= 1,
                _ => {}
            }
        }
    }

    fn piece(&mut self, word: &mut Word, is_quoted: bool) -> Option<()> {
        let piece = if self.rest().starts_with("$((") {
            let source = self.parentheses()?;
            match assigns(source) {
                true => Piece::Output(Statement(self.row, Form::Other(format!("`{source}`")))),
                false => Piece::Text(Text::unknown(source)),
            }
        } else if self.skip("$(") {
            Piece::Output(self.block(")")?)
        } else if self.skip("`") {
            let (row, text) = (self.row, self.until("`")?);
            Piece::Output(Cursor::new(&text, row, self.depth + 1).script())
        } else if self.skip("${") {
            self.nested(Self::parameter)?
        } else if self.skip("$") {
            match self.name(false).to_owned() {
                name if name.is_empty() => Piece::Text("$".into()),
                name => Piece::Parameter(Box::new(Parameter {
                    name,
                    ..Parameter::default()
                })),
            }
        } else {
            word.push(self.take_one()?, is_quoted);
            return Some(());
        };
        word.0.push((piece, is_quoted));
        Some(())
    }

    /// A variable's name. Without braces, a digit stands alone.
    pub fn name(&mut self, in_braces: bool) -> &'a str {
        let rest = self.rest();
        if rest.starts_with(|c: char| "@*#?$!-".contains(c) || !in_braces && c.is_ascii_digit()) {
            return self.take(1);
        }
        self.take(
            rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(rest.len()),
        )
    }

    /// `[index]`, if that comes next.
    pub fn index(&mut self) -> Option<Word> {
        let index = self.skip("[").then(|| self.word("]"))??;
        self.skip("]").then_some(index)
    }

    fn parameter(&mut self) -> Option<Piece> {
        let mut parameter = Parameter::default();
        if self.rest().starts_with(['#', '!']) && !self.rest()[1..].starts_with('}') {
            parameter.prefix = self.take(1).chars().next();
        }
        let start = self.position;
        parameter.name = self.name(true).to_owned();
        parameter.index = self.index();
        let Some(operator) = OPERATORS.into_iter().find(|operator| self.skip(operator)) else {
            self.word("}")?;
            let source = &self.text.shown()[start..self.position];
            return self
                .skip("}")
                .then(|| Piece::Text(Text::unknown(&format!("${{{source}}}"))));
        };
        if operator != "}" {
            let ends = match operator {
                ":" => ":}",
                "/" | "//" => "/}",
                _ => "}",
            };
            (parameter.operator, parameter.operand) = (operator, self.word(ends)?);
            if self.skip(":") || self.skip("/") {
                parameter.second = Some(self.word("}")?);
            }
            self.skip("}").then_some(())?;
        }
        Some(Piece::Parameter(parameter.into()))
    }
}

/// Whether arithmetic changes a variable.
pub fn assigns(source: &str) -> bool {
    let comparisons = ["==", "!=", "<=", ">="];
    let rest = comparisons
        .iter()
        .fold(source.to_owned(), |rest, sign| rest.replace(sign, ""));
    ["=", "++", "--"].iter().any(|sign| rest.contains(sign))
}
