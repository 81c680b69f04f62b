//! The tree of a shell script.

use std::sync::Arc;

use kernfit_report::Place;

use crate::{names::begins, text::Text};

/// A statement, and its line.
#[derive(Debug, Hash)]
pub struct Statement(pub Place, pub Form);

/// The kinds of statement.
#[derive(Debug, Hash)]
pub enum Form {
    /// Its words, of which the first may be assignments.
    Command(Vec<Word>),
    Group(Vec<Statement>),
    /// A subshell is a pipeline of one.
    Pipeline(Vec<Statement>),
    /// Each statement says whether `&&` stands before it, and not `||`.
    Chain(Vec<(bool, Statement)>),
    Not(Box<Statement>),
    Redirected(Box<Statement>, Vec<Redirect>),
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

/// An operator such as `2>>`, and its word. A here-document is given as for `<<<`.
pub type Redirect = (String, Word);

/// The pieces of a word, each with whether it is quoted.
#[derive(Debug, Default, Hash)]
pub struct Word(pub Vec<(Piece, bool)>);

/// A piece of a word.
#[derive(Debug, Hash)]
pub enum Piece {
    Text(Text),
    Parameter(Box<Parameter>),
    Output(Statement),
    /// What follows `name=` in `name=(words)`.
    Array(Vec<Word>),
}

/// `$name` or `${name[index] operator operand second}`.
#[derive(Debug, Default, Hash)]
pub struct Parameter {
    pub name: String,
    /// `#` for a length, `!` for an array's indices.
    pub prefix: Option<char>,
    pub index: Option<Word>,
    pub operator: String,
    pub operand: Word,
    /// The replacement of `${name/a/b}`, or the length of `${name:1:2}`.
    pub second: Option<Word>,
}

impl Word {
    /// A word of quoted text.
    pub fn literal(text: Text) -> Self {
        Self(vec![(Piece::Text(text), true)])
    }

    /// Whether it is one of `names`, with no quotes or expansions.
    pub fn is(&self, names: &str) -> bool {
        matches!(&self.0[..], [(Piece::Text(text), false)] if text.is(names))
    }

    /// If it is an assignment: the variable that it sets, and itself.
    pub fn assignment(&self) -> Option<(&str, &Self)> {
        let (Piece::Text(text), false) = self.0.first()? else {
            return None;
        };
        let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let rest = text.start().trim_start_matches(is_in_a_name);
        let name = text.start().strip_suffix(rest)?;
        (!name.is_empty() && begins(rest, "= += [")).then_some((name, self))
    }
}
