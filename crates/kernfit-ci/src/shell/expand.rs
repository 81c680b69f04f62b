//! From words to the texts that a command receives.

use wildmatch::WildMatch;

use super::{
    replay::is_about_the_trigger,
    state::Shell,
    syntax::{Cursor, Parameter, Piece, Word},
};
use crate::text::Text;

/// Patterns are tried on every part of a value, which takes quadratic time.
const LONGEST_EDITED: usize = 500;

/// The finished fields of a command line, and the one that is being made.
#[derive(Default)]
struct Fields {
    done: Vec<Text>,
    open: Option<Text>,
}

impl Fields {
    fn add(&mut self, items: &[Text], splits: bool) {
        if let ([item], false) = (items, splits) {
            return self.open.get_or_insert_default().push(item);
        }
        for (index, item) in items.iter().enumerate() {
            for (position, part) in item
                .split(if splits { " \t\n" } else { "" })
                .iter()
                .enumerate()
            {
                if index + position > 0 {
                    self.done.extend(self.open.take());
                }
                if !splits || !part.shown().is_empty() {
                    self.open.get_or_insert_default().push(part);
                }
            }
        }
    }
}

/// Whether the text may be part of `{a,b}` or `{1..3}`, of which bash makes several words.
fn has_braces(text: &str) -> bool {
    text.contains(['{', '}']) && (text.contains(',') || text.contains(".."))
}

impl Shell<'_> {
    /// Words as a command receives them. File name patterns stay as they are.
    pub fn fields(&mut self, words: &[Word]) -> Vec<Text> {
        let mut fields = Fields::default();
        for word in words {
            self.expand(word, false, &mut fields);
            fields.done.extend(fields.open.take());
        }
        fields.done
    }

    /// The words of a line that is not part of a script. As in a Dockerfile, no value is split.
    pub fn fields_of(&mut self, line: &Text) -> Vec<Text> {
        match Cursor::new(line, 0, 0).words(" \t\n", "") {
            Some(words) => words.iter().map(|word| self.text(word)).collect(),
            None => vec![Text::unknown(line.shown())],
        }
    }

    /// A word that is not split, as in an assignment.
    pub fn text(&mut self, word: &Word) -> Text {
        let mut fields = Fields::default();
        self.expand(word, true, &mut fields);
        self.bounded(Text::join(fields.done.iter().chain(&fields.open), " "))
    }

    /// One piece of a word, not split.
    pub fn text_of_piece(&mut self, piece: &Piece) -> Text {
        let mut fields = Fields::default();
        self.expand_piece(piece, true, &mut fields);
        Text::join(fields.done.iter().chain(&fields.open), " ")
    }

    /// A pattern of plain text, `*` and `?`. `None` for any other.
    pub fn pattern(&mut self, word: &Word) -> Option<String> {
        let mut pattern = String::new();
        for (piece, is_quoted) in &word.0 {
            let text = self.text_of_piece(piece);
            let special = if *is_quoted { "*?" } else { "[(\\" };
            pattern += text
                .known()
                .filter(|text| !text.contains(|c| special.contains(c)))?;
        }
        Some(pattern)
    }

    /// Whether `subject` matches the pattern, unless that depends on a hole.
    pub fn matches(&mut self, subject: &Text, pattern: &Word) -> Option<bool> {
        match self.pattern(pattern)? {
            pattern if pattern == "*" => Some(true),
            pattern if !pattern.contains(['*', '?']) => subject.equals(&pattern.into()),
            pattern => Some(WildMatch::new(&pattern).matches(subject.known()?)),
        }
    }

    fn expand(&mut self, word: &Word, is_whole: bool, fields: &mut Fields) {
        for (piece, is_quoted) in &word.0 {
            match piece {
                Piece::Text(text) if !is_quoted && has_braces(text.shown()) => {
                    fields.add(&[Text::unknown(text.shown())], false)
                }
                _ => self.expand_piece(piece, is_whole || *is_quoted, fields),
            }
        }
    }

    fn expand_piece(&mut self, piece: &Piece, is_whole: bool, fields: &mut Fields) {
        let items = match piece {
            Piece::Text(text) => vec![text.clone()],
            Piece::Output(statement) => {
                let (output, _) =
                    self.capture(|shell| shell.subshell(|shell| shell.run(statement)));
                vec![output.slice(0..output.shown().trim_end_matches('\n').len())]
            }
            Piece::Parameter(parameter) => match self.parameter(parameter, is_whole) {
                Some(items) => items,
                None => return self.expand(&parameter.operand, is_whole, fields),
            },
        };
        let items: Vec<_> = items.into_iter().map(|item| self.bounded(item)).collect();
        fields.add(&items, !is_whole);
    }

    /// The items of a name, and whether they are to stay apart as those of `"$@"` do.
    fn items(&mut self, parameter: &Parameter) -> (Vec<Text>, bool) {
        let name = parameter.name.as_str();
        let index = parameter.index.as_ref().map(|index| self.text(index));
        self.now.has_read_the_trigger |= is_about_the_trigger(name);
        let state = &self.state;
        let all = match (name, name.parse::<usize>()) {
            ("@" | "*" | "#", _) | (_, Ok(1..))
                if state.has_any_arguments() && (name != "@" || !parameter.operator.is_empty()) =>
            {
                return (vec![Text::unknown("an argument")], false);
            }
            ("@" | "*", _) => return (state.arguments.clone(), true),
            ("#", _) if state.arguments.iter().all(|word| word.is_empty().is_some()) => {
                vec![state.arguments.len().to_string().into()]
            }
            ("#" | "?" | "$" | "!" | "-", _) => vec![Text::unknown(&format!("${name}"))],
            ("PWD", _) => vec![state.folder.as_str().into()],
            ("0" | "BASH_SOURCE", _) => vec![state.script.clone()],
            (_, Ok(position)) => state
                .arguments
                .iter()
                .skip(position.saturating_sub(1))
                .take(1)
                .cloned()
                .collect(),
            // Scripts give defaults to what they expect the workflow to set.
            _ if parameter.operator.ends_with(['-', '=', '+'])
                && !state.variables.contains_key(name) =>
            {
                Vec::new()
            }
            _ => state.get(name),
        };
        match index.as_ref().map_or("0", Text::shown) {
            "@" | "*" => (all, true),
            index => match self.position(index) {
                Some(index) if !all.iter().take(index).any(Text::is_opaque) => {
                    (all.into_iter().skip(index).take(1).collect(), false)
                }
                _ => (vec![Text::unknown(&format!("{name}[{index}]"))], false),
            },
        }
    }

    /// An array's index: a number, or a variable that holds one.
    pub fn position(&self, index: &str) -> Option<usize> {
        number(index).or_else(|| number(self.state.get(index).first()?.shown()))
    }

    /// `None` where the operand takes the parameter's place.
    fn parameter(&mut self, parameter: &Parameter, is_whole: bool) -> Option<Vec<Text>> {
        let Parameter { name, operator, .. } = parameter;
        let (items, is_list) = self.items(parameter);
        let joined = Text::join(&items, " ");
        let unknown = || Text::unknown(&format!("{name}{operator} of {joined}"));
        let is_missing = if operator.starts_with(':') {
            joined.is_empty()
        } else {
            Some(items.is_empty())
        };
        let is_star = name == "*" || parameter.index.as_ref().and_then(Word::bare) == Some("*");
        let value = match (*operator, is_missing) {
            _ if parameter.prefix == Some('!') => match is_list {
                true => {
                    return Some(
                        items
                            .iter()
                            .enumerate()
                            .map(|(index, item)| {
                                if item.is_opaque() {
                                    unknown()
                                } else {
                                    index.to_string().into()
                                }
                            })
                            .collect(),
                    );
                }
                false => unknown(),
            },
            _ if parameter.prefix.is_some() => match joined.known() {
                Some(_) if is_list => items.len().to_string().into(),
                Some(text) => text.chars().count().to_string().into(),
                None => unknown(),
            },
            (":-" | "-", Some(true)) | (":+" | "+", Some(false)) => return None,
            (":+" | "+", Some(true)) if is_list => return Some(Vec::new()),
            (":+" | "+", Some(true)) => Text::default(),
            (":=" | "=", Some(true)) => {
                let value = self.text(&parameter.operand);
                self.state.entry(name).items = vec![value.clone()];
                value
            }
            ("" | ":?" | "?", _) | (":-" | "-" | ":=" | "=", Some(false)) => {
                return Some(if is_list && !(is_star && is_whole) {
                    items
                } else {
                    vec![joined]
                });
            }
            (":", _) if name == "@" && is_list && parameter.second.is_none() => {
                match number(self.text(&parameter.operand).shown())
                    .and_then(|first| first.checked_sub(1))
                {
                    Some(skipped) => return Some(items.into_iter().skip(skipped).collect()),
                    None => unknown(),
                }
            }
            _ => {
                let value = joined
                    .known()
                    .filter(|value| !is_list && value.is_ascii() && value.len() <= LONGEST_EDITED);
                value
                    .and_then(|value| self.edit(value, parameter))
                    .map_or_else(unknown, Text::from)
            }
        };
        Some(vec![value])
    }

    fn edit(&mut self, value: &str, parameter: &Parameter) -> Option<String> {
        self.fuel_spent += value.len() as u64;
        let operand = self.pattern(&parameter.operand)?;
        let second = parameter.second.as_ref().map(|word| self.text(word));
        let matches = |part: &str| WildMatch::new(&operand).matches(part);
        let mut starts = (0..=value.len()).filter(|&end| matches(&value[..end]));
        let mut ends = (0..=value.len()).filter(|&start| matches(&value[start..]));
        Some(match parameter.operator {
            "#" => value[starts.next().unwrap_or(0)..].to_owned(),
            "##" => value[starts.next_back().unwrap_or(0)..].to_owned(),
            "%" => value[..ends.next_back().unwrap_or(value.len())].to_owned(),
            "%%" => value[..ends.next().unwrap_or(value.len())].to_owned(),
            ",," if operand.is_empty() => value.to_lowercase(),
            "^^" if operand.is_empty() => value.to_uppercase(),
            ":" => {
                let length = second.map_or(Some(usize::MAX), |length| number(length.shown()))?;
                value.chars().skip(number(&operand)?).take(length).collect()
            }
            "/" | "//" if !operand.is_empty() && !operand.contains(['*', '?', '#', '%']) => {
                let times = if parameter.operator == "/" {
                    1
                } else {
                    usize::MAX
                };
                value.replacen(
                    &operand,
                    second
                        .unwrap_or_default()
                        .known()
                        .filter(|new| !new.contains('&'))?,
                    times,
                )
            }
            _ => return None,
        })
    }
}

/// A plain decimal number. Bash reads one with a leading zero as octal.
pub fn number(text: &str) -> Option<usize> {
    text.parse()
        .ok()
        .filter(|number: &usize| number.to_string() == text)
}
