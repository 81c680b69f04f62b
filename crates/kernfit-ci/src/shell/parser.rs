//! Reads shell statements.

use super::{
    syntax::{Assignment, Cursor, Form, Piece, Redirect, Statement, Word},
    word::{ENDS, assigns},
};
use crate::{arguments::is_among, text::Text};

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

impl Cursor<'_> {
    /// The whole text. From the first statement that cannot be read, the rest is not understood.
    pub fn script(mut self) -> Statement {
        let mut statements = Vec::new();
        if self.statements(&mut statements).is_none() || !self.rest().is_empty() {
            let what = "this line and the rest of its script, which kernfit cannot read as shell";
            statements.push(Statement(self.row, Form::Other(what.to_owned())));
        }
        Statement(0, Form::Group(statements))
    }

    /// Statements up to and past `close`, which may be empty.
    pub fn block(&mut self, close: &str) -> Option<Statement> {
        let (row, mut statements) = (self.row, Vec::new());
        self.nested(|cursor| cursor.statements(&mut statements))?;
        (close.is_empty() || self.skip(close)).then_some(Statement(row, Form::Group(statements)))
    }

    fn is_at(&self, keyword: &str) -> bool {
        let after = self.rest().strip_prefix(keyword);
        after.is_some_and(|after| !after.starts_with(|c| !ENDS.contains(c)))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.is_at(keyword) && self.skip(keyword)
    }

    fn statements(&mut self, statements: &mut Vec<Statement>) -> Option<()> {
        loop {
            self.skip_lines();
            let rest = self.rest();
            if rest.is_empty()
                || rest.starts_with(')')
                || rest.starts_with(";;")
                || CLOSERS.iter().any(|closer| self.is_at(closer))
            {
                return Some(());
            }
            statements.push(self.chain()?);
            if self.skip("&") {
                let what = "a command in the background".to_owned();
                statements.push(Statement(self.row, Form::Other(what)));
            } else if !self.rest().starts_with(";;") {
                self.skip(";");
            }
        }
    }

    fn chain(&mut self) -> Option<Statement> {
        let (row, mut links) = (self.row, vec![(true, self.pipeline()?)]);
        while let Some(operator) = ["&&", "||"]
            .into_iter()
            .find(|operator| self.skip(operator))
        {
            self.skip_lines();
            links.push((operator == "&&", self.pipeline()?));
        }
        Some(if links.len() == 1 {
            links.pop()?.1
        } else {
            Statement(row, Form::Chain(links))
        })
    }

    fn pipeline(&mut self) -> Option<Statement> {
        self.keyword("time");
        let (row, is_negated) = (self.row, self.keyword("!"));
        let mut stages = vec![self.command()?];
        while !self.rest().starts_with("||") && (self.skip("|&") || self.skip("|")) {
            self.skip_lines();
            stages.push(self.command()?);
        }
        let whole = if stages.len() == 1 {
            stages.pop()?
        } else {
            Statement(row, Form::Pipeline(stages))
        };
        Some(if is_negated {
            Statement(row, Form::Not(whole.into()))
        } else {
            whole
        })
    }

    fn command(&mut self) -> Option<Statement> {
        self.skip_blanks();
        let (row, mut redirects) = (self.row, Vec::new());
        let opener = ["if", "for", "while", "until", "case", "function", "{", "[["]
            .into_iter()
            .find(|keyword| self.keyword(keyword));
        let form = match opener {
            Some("if") => self.conditional()?,
            Some("for") => self.for_loop()?,
            Some("while") => Form::While([self.block("do")?, self.block("done")?].into()),
            Some("until") => {
                let condition = Statement(row, Form::Not(self.block("do")?.into()));
                Form::While([condition, self.block("done")?].into())
            }
            Some("case") => self.case()?,
            Some("function") => {
                self.skip_blanks();
                let name = self.word(ENDS)?;
                self.function(&name)?
            }
            Some("{") => self.block("}")?.1,
            Some(_) => Form::Test(self.words(" \t\n;", "]]")?),
            None if self.rest().starts_with("((") => match self.parentheses()? {
                source if assigns(source) => Form::Other(format!("`{source}`")),
                source => Form::Test(vec![Word::literal(Text::unknown(source))]),
            },
            None if self.skip("(") => Form::Subshell(self.block(")")?.into()),
            None => self.simple(&mut redirects)?,
        };
        while self.redirect(&mut redirects)? {}
        let statement = Statement(row, form);
        Some(if redirects.is_empty() {
            statement
        } else {
            Statement(row, Form::Redirected(statement.into(), redirects))
        })
    }

    fn conditional(&mut self) -> Option<Form> {
        let (condition, then) = (self.block("then")?, self.block("")?);
        let otherwise = if self.keyword("elif") {
            Statement(self.row, self.nested(Self::conditional)?)
        } else {
            self.keyword("else");
            self.block("fi")?
        };
        Some(Form::If([condition, then, otherwise].into()))
    }

    fn for_loop(&mut self) -> Option<Form> {
        self.skip_blanks();
        let mut items = Vec::new();
        if self.rest().starts_with("((") {
            items.push(Word::literal(Text::unknown(self.parentheses()?)));
        }
        let name = self.name(true).to_owned();
        if self.keyword("in") {
            items.extend(std::iter::from_fn(|| self.next_word()));
        } else if items.is_empty() {
            items.push(Cursor::new(&"\"$@\"".into(), 0, 0).word(ENDS)?);
        }
        self.skip(";");
        self.skip_lines();
        self.keyword("do").then_some(())?;
        Some(Form::For(name, items, self.block("done")?.into()))
    }

    fn next_word(&mut self) -> Option<Word> {
        self.skip_blanks();
        self.word(ENDS).filter(|word| !word.0.is_empty())
    }

    fn case(&mut self) -> Option<Form> {
        let (subject, mut arms) = (self.next_word()?, Vec::new());
        self.skip_lines();
        self.keyword("in").then_some(())?;
        loop {
            self.skip_lines();
            if self.keyword("esac") {
                return Some(Form::Case(subject, arms));
            }
            self.skip("(");
            let mut patterns = Vec::new();
            while patterns.is_empty() || self.skip("|") {
                patterns.push(self.next_word()?);
                self.skip_blanks();
            }
            self.skip(")").then_some(())?;
            arms.push((patterns, self.block("")?));
            self.skip(";;");
        }
    }

    fn function(&mut self, name: &Word) -> Option<Form> {
        self.skip_blanks();
        self.skip("()");
        self.skip_lines();
        Some(Form::Function(
            name.bare()?.to_owned(),
            self.nested(Self::command)?.into(),
        ))
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Option<Form> {
        let (start, mut assignments, mut words) = (self.position, Vec::new(), Vec::<Word>::new());
        loop {
            while self.redirect(redirects)? {}
            let first = words.first().and_then(Word::bare);
            let declares =
                first.is_some_and(|first| is_among(first, "export local declare typeset readonly"));
            if words.len() == 1 && self.rest().starts_with("()") {
                return self.function(&words[0]);
            } else if (words.is_empty() || declares) && self.is_at_assignment() {
                assignments.push(self.assignment()?);
                continue;
            }
            match self.word(ENDS)? {
                word if !word.0.is_empty() => words.push(word),
                _ if self.position == start => return None,
                _ if declares => return Some(Form::Declaration(assignments, words)),
                _ => return Some(Form::Command(assignments, words)),
            }
        }
    }

    fn is_at_assignment(&self) -> bool {
        let after = self
            .rest()
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let signs = after
            .strip_prefix('[')
            .and_then(|rest| Some(rest.split_once(']')?.1))
            .unwrap_or(after);
        after.len() < self.rest().len() && (signs.starts_with('=') || signs.starts_with("+="))
    }

    fn assignment(&mut self) -> Option<Assignment> {
        let name = self.name(true).to_owned();
        let (index, appends) = (self.index(), self.skip("+"));
        self.skip("=");
        let is_array = self.skip("(");
        let values = if is_array {
            self.words(ENDS, ")")?
        } else {
            vec![self.word(ENDS)?]
        };
        Some(Assignment {
            name,
            index,
            appends,
            is_array,
            values,
        })
    }

    /// Reads a redirection if one comes next, and says whether one did.
    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Option<bool> {
        self.skip_blanks();
        let rest = self.rest();
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let operators = [
            "<<<", "<<-", "<<", "<(", ">(", "<", "&>>", "&>", ">>", ">&", ">",
        ];
        let found = operators
            .into_iter()
            .find(|operator| after.starts_with(operator));
        let Some(operator) = found.filter(|operator| !operator.ends_with('(')) else {
            return Some(false);
        };
        let is_standard = matches!(self.take(rest.len() - after.len()), "" | "1");
        self.skip(operator);
        let word = self.next_word()?;
        let redirect = match operator {
            "<<<" => Redirect::InputText(word),
            "<<" | "<<-" => Redirect::InputText(self.here_document(&word)?),
            "<" => Redirect::InputFile(word),
            _ => Redirect::Output {
                file: word,
                appends: operator.ends_with(">>"),
            },
        };
        redirects.extend(is_standard.then_some(redirect));
        Some(true)
    }

    fn here_document(&mut self, delimiter: &Word) -> Option<Word> {
        let [(Piece::Text(end), is_literal)] = delimiter.0.as_slice() else {
            return None;
        };
        let mut line_ends = self.rest().match_indices('\n').map(|(offset, _)| offset);
        let line_end = line_ends.find(|offset| !self.rest()[..*offset].ends_with('\\'))?;
        let start = self.after_documents.unwrap_or(self.position + line_end + 1);
        let mut lines = self.text.shown()[start..].split_inclusive('\n');
        let mut length = 0;
        let last = lines.find(|line| {
            length += line.len();
            line.trim_matches(['\t', '\n']) == end.shown()
        })?;
        self.after_documents = Some(start + length);
        // The last line's end is added when the text is read, as for `<<<`.
        let body = self
            .text
            .slice(start..start + (length - last.len()).saturating_sub(1));
        if *is_literal {
            return Some(Word::literal(body));
        }
        let mut word = Word::default();
        Cursor::new(&body, self.row, self.depth + 1).quoted(&mut word, "")?;
        Some(word)
    }
}
