//! Reads the inside of a shell word: quotes, parameters and substitutions.

use super::syntax::{Cursor, Parameter, Piece, Word};
use crate::text::Text;

/// What ends a word of a command.
pub const ENDS: &str = " \t\n;&|<>()";
/// Longer ones first.
const OPERATORS: &str = ":- := :+ :? ## %% // ,, ^^ - = + ? # % / : }";

impl<'a> Cursor<'a> {
    /// A word, up to one of the characters of `ends`.
    pub fn word(&mut self, ends: &str) -> Option<Word> {
        let mut word = Word::default();
        loop {
            let has_group = self.rest().as_bytes().get(1) == Some(&b'(');
            if has_group
                && ends == ENDS
                && self.rest().starts_with(['<', '>', '@', '!', '+', '*', '?'])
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
            let escaped = self.rest().strip_prefix('\\').unwrap_or("");
            if escaped.starts_with(|c| "$`\\".contains(c) || close.contains(c)) {
                self.skip("\\");
                word.push(self.take_one()?, true);
            } else if !self.skip("\\\n") {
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
                true => Piece::Output(self.other(&format!("`{source}`"))),
                false => Piece::Text(Text::unknown(source)),
            }
        } else if self.skip("$(") {
            Piece::Output(self.block(")")?)
        } else if self.skip("`") {
            let text = self.until("`")?;
            Piece::Output(self.inside(&text).script())
        } else if self.skip("${") {
            self.nested(Self::parameter)?
        } else if self.skip("$") {
            let mut parameter = Box::<Parameter>::default();
            parameter.name += self.name(false);
            match parameter.name.is_empty() {
                true => Piece::Text("$".into()),
                false => Piece::Parameter(parameter),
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
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        self.take(end.unwrap_or(rest.len()))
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
        let Some(operator) = self.skip_any(OPERATORS) else {
            self.word("}")?;
            let source = format!("${{{}}}", &self.text.shown()[start..self.position]);
            return self.skip("}").then(|| Piece::Text(Text::unknown(source)));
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
    let without = |rest: String, comparison| rest.replace(comparison, "");
    let rest = "== != <= >=".split(' ').fold(source.to_owned(), without);
    crate::names::mentions(&rest, "= ++ --")
}
