//! The tree of a shell script.

use std::sync::Arc;

use kernfit_report::Place;

use crate::text::Text;

/// A statement, and its line.
#[derive(Debug)]
pub struct Statement(pub Place, pub Form);

/// The kinds of statement.
#[derive(Debug)]
pub enum Form {
    Command(Vec<Assignment>, Vec<Word>),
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
    Output,
    Append,
    InputFile,
    InputText,
}

/// What a command is put together from. The redirection of another stream is `None`.
pub enum Part {
    Assignment(Assignment),
    Word(Word),
    Redirect(Option<(Redirect, Word)>),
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
}

impl Piece {
    /// `$name`.
    pub fn variable(name: &str) -> Self {
        let mut parameter = Box::<Parameter>::default();
        parameter.name += name;
        Self::Parameter(parameter)
    }
}

impl Statement {
    /// The pipeline of these stages, or the only one.
    pub fn pipeline(mut stages: Vec<Self>) -> Self {
        match stages.len() {
            1 => stages.remove(0),
            _ => Self(stages[0].0.clone(), Form::Pipeline(stages)),
        }
    }

    /// The same, and then `next`.
    pub fn then(self, next: Option<Self>) -> Self {
        let pair = |own: Self, next| Self(own.0.clone(), Form::Group(vec![own, next]));
        next.into_iter().fold(self, pair)
    }

    /// The same, with what follows it after `&&` or `||`.
    pub fn chain(self, mut links: Vec<(bool, Self)>) -> Self {
        if links.is_empty() {
            return self;
        }
        links.insert(0, (true, self));
        Self(links[0].1.0.clone(), Form::Chain(links))
    }

    /// The same, with these parts.
    pub fn with(mut self, parts: Vec<Part>) -> Self {
        let mut redirects = Vec::new();
        for part in parts {
            match (part, &mut self.1) {
                (Part::Redirect(redirect), _) => redirects.extend(redirect),
                (Part::Assignment(own), Form::Command(all, _)) => all.push(own),
                (Part::Word(own), Form::Command(_, all)) => all.push(own),
                _ => {}
            }
        }
        match redirects.is_empty() {
            true => self,
            false => Self(self.0.clone(), Form::Redirected(self.into(), redirects)),
        }
    }
}
