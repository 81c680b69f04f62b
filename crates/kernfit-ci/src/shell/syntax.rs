//! The tree of a shell script, and the cursor that reads its text.

use std::sync::Arc;

use crate::{names::is_among, text::Text};

const MAX_DEPTH: usize = 100;

/// A statement, and its row in the script from 0.
#[derive(Debug)]
pub struct Statement(pub usize, pub Form);

/// The kinds of statement.
#[derive(Debug)]
pub enum Form {
    Command(Vec<Assignment>, Vec<Word>),
    /// `export`, `local`, `declare` or `readonly`, as the first of its words.
    Declaration(Vec<Assignment>, Vec<Word>),
    Group(Vec<Statement>),
    /// A subshell is a pipeline of one.
    Pipeline(Vec<Statement>),
    /// Each statement says whether `&&` stands before it, and not `||`.
    Chain(Vec<(bool, Statement)>),
    Not(Box<Statement>),
    Redirected(Box<Statement>, Vec<(Redirect, Word)>),
    /// The condition, `then` and `else`.
    If(Box<[Statement; 3]>),
    Case(Word, Vec<(Vec<Word>, Statement)>),
    For(String, Vec<Word>, Box<Statement>),
    /// The condition and the body.
    While(Box<[Statement; 2]>),
    Function(String, Arc<Statement>),
    /// The words between `[[` and `]]`.
    Test(Vec<Word>),
    /// Anything else, described for the report.
    Other(String),
}

/// `name=value`, `name[index]=value`, `name+=value` or `name=(values)`.
#[derive(Debug, Default)]
pub struct Assignment {
    pub name: String,
    pub index: Option<Word>,
    pub appends: bool,
    pub is_array: bool,
    pub values: Vec<Word>,
}

/// A redirection of standard input or output.
#[derive(Debug)]
pub enum Redirect {
    Output { appends: bool },
    InputFile,
    InputText,
}

/// The pieces of a word, each with whether it is quoted.
#[derive(Debug, Default)]
pub struct Word(pub Vec<(Piece, bool)>);

/// A piece of a word.
#[derive(Debug)]
pub enum Piece {
    Text(Text),
    Parameter(Box<Parameter>),
    Output(Statement),
}

/// `$name` or `${name[index] operator operand second}`.
#[derive(Debug, Default)]
pub struct Parameter {
    pub name: String,
    /// `#` for a length, `!` for an array's indices.
    pub prefix: Option<char>,
    pub index: Option<Word>,
    pub operator: &'static str,
    pub operand: Word,
    /// The replacement of `${name/a/b}`, or the length of `${name:1:2}`.
    pub second: Option<Word>,
}

impl Word {
    /// A word of quoted text.
    pub fn literal(text: Text) -> Self {
        Self(vec![(Piece::Text(text), true)])
    }

    /// The text of a word that has no quotes or expansions.
    pub fn bare(&self) -> Option<&str> {
        match self.0.as_slice() {
            [(Piece::Text(text), false)] => text.known(),
            _ => None,
        }
    }

    /// Whether it is one of `names`, with no quotes or expansions.
    pub fn is(&self, names: &str) -> bool {
        self.bare().is_some_and(|name| is_among(name, names))
    }

    /// Appends text.
    pub fn push(&mut self, text: Text, is_quoted: bool) {
        match self.0.last_mut() {
            Some((Piece::Text(last), was_quoted)) if *was_quoted == is_quoted => last.push(&text),
            _ => self.0.push((Piece::Text(text), is_quoted)),
        }
    }
}

/// A position in shell text. Its parsing methods return `None` for text that they do not know.
pub struct Cursor<'a> {
    pub text: &'a Text,
    pub position: usize,
    pub row: usize,
    pub depth: usize,
    /// Where the text goes on after this line, if here-documents follow it.
    pub after_documents: Option<usize>,
}

impl<'a> Cursor<'a> {
    /// At the start of `text`.
    pub fn new(text: &'a Text) -> Self {
        Self {
            text,
            position: 0,
            row: 0,
            depth: 0,
            after_documents: None,
        }
    }

    /// At the start of `text`, which stands here in the script.
    pub fn inside<'b>(&self, text: &'b Text) -> Cursor<'b> {
        let mut inner = Cursor::new(text);
        (inner.row, inner.depth) = (self.row, self.depth + 1);
        inner
    }

    /// A statement at this row that is not understood.
    pub fn other(&self, what: &str) -> Statement {
        Statement(self.row, Form::Other(what.to_owned()))
    }

    /// What is left.
    pub fn rest(&self) -> &'a str {
        &self.text.shown()[self.position..]
    }

    /// Moves on by `bytes`, and returns them.
    pub fn take(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest()[..bytes];
        self.row += taken.matches('\n').count();
        self.position += bytes;
        taken
    }

    /// Moves past one character or hole, and returns it.
    pub fn take_one(&mut self) -> Option<Text> {
        let start = self.position;
        let length = self.rest().chars().next()?.len_utf8();
        self.take(self.text.hole_at(start).map_or(length, |end| end - start));
        Some(self.text.slice(start..self.position))
    }

    /// Moves past `prefix` if it comes next.
    pub fn skip(&mut self, prefix: &str) -> bool {
        self.rest().starts_with(prefix) && !self.take(prefix.len()).is_empty()
    }

    /// Moves past the first of `prefixes` that comes next, and returns it.
    pub fn skip_any(&mut self, prefixes: &'static str) -> Option<&'static str> {
        prefixes.split(' ').find(|prefix| self.skip(prefix))
    }

    /// Moves past spaces, continuations and a comment.
    pub fn skip_blanks(&mut self) {
        while self.skip(" ") || self.skip("\t") || self.skip("\\\n") {}
        if self.rest().starts_with('#') {
            self.take(self.rest().find('\n').unwrap_or(self.rest().len()));
        }
    }

    /// Moves past blanks, the ends of lines and their here-documents.
    pub fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.skip("\n") {
            let next = self.after_documents.take().unwrap_or(0);
            self.take(next.saturating_sub(self.position));
            self.skip_blanks();
        }
    }

    /// Parses something nested, unless it is nested too deeply.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = (self.depth < MAX_DEPTH).then(|| parse(self)).flatten();
        self.depth -= 1;
        parsed
    }
}
