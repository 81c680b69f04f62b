//! Reads shell statements.

use super::syntax::{Assignment, Cursor, Form, Piece, Redirect, Statement, Word};
use super::word::{ENDS, assigns};
use crate::{names::begins, text::Text};

const OPENERS: [&str; 7] = ["if", "for", "while", "case", "function", "{", "[["];
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

/// A whole script.
pub fn parse(text: &Text) -> Statement {
    Cursor::new(text).script()
}

impl Cursor<'_> {
    /// The whole text. From the first statement that cannot be read, the rest is not understood.
    pub fn script(mut self) -> Statement {
        let mut statements = Vec::new();
        if self.statements(&mut statements).is_none() || !self.rest().is_empty() {
            statements
                .push(self.other("a line that kernfit cannot read as shell, and what follows it"));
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
            let is_closed = self.rest().is_empty() || begins(self.rest(), ") ;;");
            if is_closed || CLOSERS.iter().any(|closer| self.is_at(closer)) {
                return Some(());
            }
            statements.push(self.chain()?);
            if self.skip("&") {
                statements.push(self.other("a command in the background"));
            } else if !self.rest().starts_with(";;") {
                self.skip(";");
            }
        }
    }

    fn chain(&mut self) -> Option<Statement> {
        let (row, mut links) = (self.row, vec![(true, self.pipeline()?)]);
        while let Some(operator) = self.skip_any("&& ||") {
            self.skip_lines();
            links.push((operator == "&&", self.pipeline()?));
        }
        match links.len() {
            1 => links.pop().map(|(_, only)| only),
            _ => Some(Statement(row, Form::Chain(links))),
        }
    }

    fn pipeline(&mut self) -> Option<Statement> {
        self.keyword("time");
        if self.keyword("!") {
            return Some(Statement(
                self.row,
                Form::Not(self.nested(Self::pipeline)?.into()),
            ));
        }
        let (row, mut stages) = (self.row, vec![self.command()?]);
        while !self.rest().starts_with("||") && self.skip_any("|& |").is_some() {
            self.skip_lines();
            stages.push(self.command()?);
        }
        match stages.len() {
            1 => stages.pop(),
            _ => Some(Statement(row, Form::Pipeline(stages))),
        }
    }

    fn command(&mut self) -> Option<Statement> {
        self.skip_blanks();
        let (row, mut redirects) = (self.row, Vec::new());
        let mut form = match OPENERS.into_iter().find(|keyword| self.keyword(keyword)) {
            Some("if") => self.conditional()?,
            Some("for") => self.for_loop()?,
            Some("while") => Form::While([self.block("do")?, self.block("done")?].into()),
            Some("case") => self.case()?,
            Some("function") => self.next_word().and_then(|name| self.function(&name))?,
            Some("{") => self.block("}")?.1,
            Some(_) => Form::Test(self.words(" \t\n;", "]]")?),
            None if self.rest().starts_with("((") => match self.parentheses()? {
                source if assigns(source) => Form::Other(format!("`{source}`")),
                source => Form::Test(vec![Word::literal(Text::unknown(source))]),
            },
            None if self.skip("(") => Form::Pipeline(vec![self.block(")")?]),
            None => self.simple(&mut redirects)?,
        };
        while self.redirect(&mut redirects)? {}
        if !redirects.is_empty() {
            form = Form::Redirected(Statement(row, form).into(), redirects);
        }
        Some(Statement(row, form))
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
            items.push(Cursor::new(&"\"$@\"".into()).word(ENDS)?);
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
        let body = self.nested(Self::command)?;
        Some(Form::Function(name.bare()?.to_owned(), body.into()))
    }

    fn simple(&mut self, redirects: &mut Vec<(Redirect, Word)>) -> Option<Form> {
        let (start, mut assignments, mut words) = (self.position, Vec::new(), Vec::<Word>::new());
        loop {
            while self.redirect(redirects)? {}
            let keywords = "export local declare typeset readonly";
            let declares = words.first().is_some_and(|first| first.is(keywords));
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
        let is_in_a_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let after = self.rest().trim_start_matches(is_in_a_name);
        let signs = match after.starts_with('[') {
            true => after.split_once(']').unwrap_or_default().1,
            false => after,
        };
        after.len() < self.rest().len() && begins(signs, "= +=")
    }

    fn assignment(&mut self) -> Option<Assignment> {
        let mut found = Assignment::default();
        (found.name, found.index) = (self.name(true).to_owned(), self.index());
        (found.appends, found.is_array) = (self.skip_any("+= =")? == "+=", self.skip("("));
        found.values = match found.is_array {
            true => self.words(ENDS, ")")?,
            false => vec![self.word(ENDS)?],
        };
        Some(found)
    }

    /// Reads a redirection if one comes next, and says whether one did.
    fn redirect(&mut self, redirects: &mut Vec<(Redirect, Word)>) -> Option<bool> {
        self.skip_blanks();
        let after = self.rest().trim_start_matches(|c: char| c.is_ascii_digit());
        if !begins(after, "< > &>") || begins(after, "<( >(") {
            return Some(false);
        }
        let is_standard = matches!(self.take(self.rest().len() - after.len()), "" | "1");
        let operator = self.skip_any("<<< <<- << < &>> &> >> >& >")?;
        let (word, appends) = (self.next_word()?, operator.ends_with(">>"));
        let redirect = match operator {
            "<<<" => (Redirect::InputText, word),
            "<<" | "<<-" => (Redirect::InputText, self.here_document(&word)?),
            "<" => (Redirect::InputFile, word),
            _ => (Redirect::Output { appends }, word),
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
        let end = start + (length - last.len()).saturating_sub(1);
        let body = self.text.slice(start..end);
        if *is_literal {
            return Some(Word::literal(body));
        }
        let mut word = Word::default();
        self.inside(&body).quoted(&mut word, "")?;
        Some(word)
    }
}
