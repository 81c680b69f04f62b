//! From words to the texts that a command receives.

use wildmatch::WildMatch;

use super::{
    machine::Shell,
    syntax::{Parameter, Piece, Word},
};
use crate::{
    names::mentions,
    text::{Text, line},
};

/// Patterns are tried on every part of a value, which takes quadratic time.
const LONGEST_EDITED: usize = 500;

/// The finished fields of a command line, and the one that is being made.
#[derive(Default)]
struct Fields {
    done: Vec<Text>,
    open: Option<Text>,
}

impl Fields {
    fn add(&mut self, items: Vec<Text>, is_whole: bool) {
        let parts = match is_whole {
            true => items,
            false => items.iter().flat_map(|item| item.split(" \t\n")).collect(),
        };
        for (index, part) in parts.iter().enumerate() {
            self.done.extend(self.open.take_if(|_| index > 0));
            if is_whole || !part.shown().is_empty() {
                self.open.get_or_insert_default().push(part);
            }
        }
    }
}

/// A plain decimal number. Bash reads one with a leading zero as octal.
pub fn number(text: &str) -> Option<usize> {
    let number: usize = text.parse().ok()?;
    (number.to_string() == text).then_some(number)
}

impl Shell {
    /// Words as a command receives them. File name patterns stay as they are.
    pub fn fields<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) -> Vec<Text> {
        let mut fields = Fields::default();
        for word in words {
            self.expand(&word.0, false, &mut fields);
            fields.done.extend(fields.open.take());
        }
        fields.done
    }

    /// The words of a line that is not part of a script. As in a Dockerfile, no value is split.
    pub fn fields_of(&mut self, line: &Text) -> Vec<Text> {
        match super::grammar::words(line) {
            Some(words) => words.iter().map(|word| self.text(word)).collect(),
            None => vec![Text::unknown(line.shown())],
        }
    }

    /// A word that is not split, as in an assignment.
    pub fn text(&mut self, word: &Word) -> Text {
        self.joined(&word.0)
    }

    fn joined(&mut self, pieces: &[(Piece, bool)]) -> Text {
        let mut fields = Fields::default();
        self.expand(pieces, true, &mut fields);
        self.bounded(line(fields.done.iter().chain(&fields.open)))
    }

    /// A pattern, unless it has a hole or quotes around one of the `special` characters.
    pub fn pattern(&mut self, word: &Word, special: &str) -> Option<String> {
        let part = |piece @ (_, is_quoted): &(Piece, bool)| {
            let text = self.joined(std::slice::from_ref(piece));
            let is_plain = !is_quoted || !text.shown().contains(|c| special.contains(c));
            text.known().filter(|_| is_plain).map(str::to_owned)
        };
        word.0.iter().map(part).collect()
    }

    /// A pattern of plain text, `*` and `?`. `None` for any other.
    fn wildcards(&mut self, word: &Word) -> Option<String> {
        let pattern = self.pattern(word, "*?");
        pattern.filter(|pattern| !pattern.contains(['[', '(', '\\']))
    }

    /// Whether `subject` matches the pattern, unless that depends on a hole.
    pub fn matches(&mut self, subject: &Text, pattern: &Word) -> Option<bool> {
        match self.wildcards(pattern)? {
            pattern if pattern == "*" => Some(true),
            pattern if !pattern.contains(['*', '?']) => subject.equals(&pattern.into()),
            pattern => Some(WildMatch::new(&pattern).matches(subject.known()?)),
        }
    }

    fn expand(&mut self, pieces: &[(Piece, bool)], is_whole: bool, fields: &mut Fields) {
        let has_braces = |text: &str| mentions(text, "{ }") && mentions(text, ", ..");
        for (piece, is_quoted) in pieces {
            let is_whole = is_whole || *is_quoted;
            let items = match piece {
                Piece::Text(text) if *is_quoted => {
                    fields.open.get_or_insert_default().push(text);
                    self.fuel_spent += text.shown().len() as u64 / 64;
                    continue;
                }
                // Bash makes several words of `{a,b}` and `{1..3}`.
                Piece::Text(text) if has_braces(text.shown()) => {
                    let start = text.start().split(['{', '}']).next().unwrap_or("");
                    vec![Text::unknown(text.without(start).shown()).after(start)]
                }
                Piece::Text(text) => vec![text.clone()],
                Piece::Array(_) => vec![Text::unknown("an array")],
                Piece::Output(statement) => {
                    let (output, _) = self.capture(|shell| shell.run(statement));
                    vec![output.slice(0..output.shown().trim_end_matches('\n').len())]
                }
                Piece::Parameter(parameter) => {
                    self.parameter(parameter, is_whole).unwrap_or_else(|| {
                        self.expand(&parameter.operand.0, is_whole, fields);
                        Vec::new()
                    })
                }
            };
            let items = items.into_iter().map(|item| self.bounded(item));
            fields.add(items.collect(), is_whole);
        }
    }

    /// All the items of a name.
    fn items(&mut self, Parameter { name, operator, .. }: &Parameter) -> Vec<Text> {
        let (state, arguments) = (&self.state, &self.state.arguments);
        let is_set = |name: &str| state.variables.contains_key(name);
        let of_trigger = self.trigger_variables.get(name);
        match (name.as_str(), number(name), of_trigger) {
            ("@", ..) if operator.is_empty() => arguments.clone(),
            ("@" | "*" | "#", ..) | (_, Some(1..), _) if state.has_any_arguments() => {
                vec![Text::unknown("an argument")]
            }
            ("@" | "*", ..) => arguments.clone(),
            ("#", ..) if arguments.iter().all(|word| word.is_empty().is_some()) => {
                vec![arguments.len().to_string().into()]
            }
            ("#" | "?" | "$" | "!" | "-", ..) => vec![Text::unknown(format!("${name}"))],
            ("PWD", ..) => vec![state.folder.as_str().into()],
            ("0" | "BASH_SOURCE", ..) => vec![state.script.clone()],
            (_, Some(position), _) => Vec::from_iter(arguments.get(position - 1).cloned()),
            (.., Some(value)) if is_set("GITHUB_ACTIONS") && !is_set(name) => {
                self.trigger_reads += 1;
                vec![value.clone()]
            }
            // Scripts give defaults to what they expect the workflow to set.
            _ if operator.ends_with(['-', '=', '+']) && !is_set(name) => Vec::new(),
            _ => state.get(name),
        }
    }

    /// An index, which is a number or a variable that holds one. A hole before it may be several items.
    fn position(&self, index: &str, items: &[Text]) -> Option<usize> {
        let index = number(index).or_else(|| number(self.state.get(index).first()?.shown()))?;
        (!items.iter().take(index).any(Text::is_opaque)).then_some(index)
    }

    /// `None` where the operand takes the parameter's place.
    fn parameter(&mut self, parameter: &Parameter, is_whole: bool) -> Option<Vec<Text>> {
        let Parameter { name, operator, .. } = parameter;
        let (all, index) = (self.items(parameter), parameter.index.as_ref());
        let is_positional = name == "@" || name == "*";
        let default = if is_positional { name } else { "0" };
        let index = index.map_or(default.into(), |index| self.text(index));
        let is_list = matches!(index.shown(), "@" | "*");
        let items = match (!is_list).then(|| self.position(index.shown(), &all)) {
            None => all,
            Some(Some(position)) => Vec::from_iter(all.into_iter().nth(position)),
            Some(None) => vec![Text::unknown(format!("{name}[{index}]"))],
        };
        let joined = line(&items);
        let unknown = || Text::unknown(format!("{name}{operator} of {joined}"));
        let is_missing = match operator.starts_with(':') {
            true => joined.is_empty(),
            false => Some(items.is_empty()),
        };
        let is_countable = is_list && joined.known().is_some();
        let value = match (parameter.prefix, operator.as_str(), is_missing) {
            (Some('!'), ..) if is_list => {
                let indices = (0..items.len()).map(|index| match items[index].is_opaque() {
                    true => unknown(),
                    false => index.to_string().into(),
                });
                return Some(indices.collect());
            }
            (Some('#'), ..) if is_countable => items.len().to_string().into(),
            (Some(_), ..) => unknown(),
            (_, ":-" | "-", Some(true)) | (_, ":+" | "+", Some(false)) => return None,
            (_, ":+" | "+", Some(true)) if is_list => return Some(Vec::new()),
            (_, ":+" | "+", Some(true)) => Text::default(),
            (_, ":=" | "=", Some(true)) => {
                let value = self.text(&parameter.operand);
                self.state.entry(name).items = vec![value.clone()];
                value
            }
            (_, "" | ":?" | "?", _) | (_, ":-" | "-" | ":=" | "=", Some(false)) => {
                let stays_apart = is_list && !(is_whole && index.shown() == "*");
                return Some(if stays_apart { items } else { vec![joined] });
            }
            _ if is_list => unknown(),
            _ => self.edit(&joined, parameter).unwrap_or_else(unknown),
        };
        Some(vec![value])
    }

    fn edit(&mut self, value: &Text, parameter: &Parameter) -> Option<Text> {
        let is_small = |value: &&str| value.is_ascii() && value.len() <= LONGEST_EDITED;
        let value = value.known().filter(is_small)?;
        let operand = self.wildcards(&parameter.operand)?;
        self.fuel_spent += value.len() as u64;
        let second = parameter.second.as_ref().map(|word| self.text(word));
        let second = second.unwrap_or_default();
        let second = second.known().filter(|text| !text.contains('&'))?;
        let pattern = WildMatch::new(&operand);
        let mut starts = (0..=value.len()).filter(|&end| pattern.matches(&value[..end]));
        let mut ends = (0..=value.len()).filter(|&start| pattern.matches(&value[start..]));
        let is_plain = !operand.is_empty() && !operand.contains(['*', '?', '#', '%']);
        Some(match parameter.operator.as_str() {
            "#" => value[starts.next().unwrap_or(0)..].into(),
            "##" => value[starts.next_back().unwrap_or(0)..].into(),
            "%" => value[..ends.next_back().unwrap_or(value.len())].into(),
            "%%" => value[..ends.next().unwrap_or(value.len())].into(),
            ",," if operand.is_empty() => value.to_lowercase().into(),
            "^^" if operand.is_empty() => value.to_uppercase().into(),
            ":" if operand == "0" => value[..number(second)?.min(value.len())].into(),
            "/" if is_plain => value.replacen(&operand, second, 1).into(),
            "//" if is_plain => value.replace(&operand, second).into(),
            _ => return None,
        })
    }
}
