//! A command line as options and operands.

use itertools::Itertools;

use crate::{
    names::is_among,
    text::{Text, line},
    trace::Variables,
};

/// The words after a program's name.
#[derive(Debug, Default)]
pub struct Arguments {
    /// A switch has an empty value.
    pub options: Vec<(String, Text)>,
    pub operands: Vec<Text>,
}

impl Arguments {
    /// `valued` names the options that take a value.
    pub fn parse(mut words: &[Text], valued: &str) -> Self {
        let mut all = Self::default();
        while let [operand, rest @ ..] = all.take_options(words, valued) {
            all.operands.push(operand.clone());
            words = rest;
        }
        all
    }

    /// Adds the options before the first operand, and returns the words from there on.
    pub fn take_options<'a>(&mut self, mut words: &'a [Text], valued: &str) -> &'a [Text] {
        while let Some(word) = words.first().filter(|word| is_option(word)) {
            words = &words[1..];
            let short = word.start().get(..2).unwrap_or("");
            let (name, value) = match (word.setting(), words) {
                _ if word.shown() == "--" => break,
                (_, [value, rest @ ..]) if word.is(valued) => {
                    words = rest;
                    (word.shown(), value.clone())
                }
                _ if is_among(short, valued) => (short, word.without(short)),
                (Some(setting), _) => setting,
                _ if word.known().is_none() => (word.shown(), word.clone()),
                _ => (word.shown(), Text::default()),
            };
            self.options.push((name.to_owned(), value));
        }
        words
    }

    /// The values of the options with one of these names.
    pub fn values<'a>(&'a self, names: &str) -> impl Iterator<Item = &'a Text> {
        let options = self.options.iter();
        options.filter_map(move |(name, value)| is_among(name, names).then_some(value))
    }

    /// The last such value.
    pub fn value(&self, names: &str) -> Option<&Text> {
        self.values(names).last()
    }

    /// The folder that such an option names, or else the current one.
    pub fn folder(&self, names: &str) -> Text {
        self.value(names).cloned().unwrap_or(".".into())
    }

    /// Whether one of these options is given.
    pub fn has(&self, names: &str) -> bool {
        self.value(names).is_some()
    }

    /// The options that the caller does not understand. An option that is repeated has all its values.
    pub fn others(&self, understood: &str) -> Variables {
        let mut groups = self.options.iter().cloned().into_group_map();
        groups.retain(|name, _| !is_among(name, understood));
        Variables::from_iter(groups.into_iter().map(|(name, all)| (name, line(all))))
    }
}

/// Whether the word starts with a dash, and is not just one.
pub fn is_option(word: &Text) -> bool {
    word.start().starts_with('-') && word.shown() != "-"
}

/// `name=value`, or a bare name where the value is empty.
pub fn spelt((name, value): (&String, &Text)) -> Text {
    match value.shown() {
        "" => name.into(),
        shown if shown == name => value.clone(),
        _ => value.after(&format!("{name}=")),
    }
}

/// A program's name, without its folder or `.exe`.
pub fn program_name(word: &Text) -> String {
    let last = word.split("/").pop().unwrap_or_default();
    last.shown().trim_end_matches(".exe").to_ascii_lowercase()
}
