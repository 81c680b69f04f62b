//! A command line as options and operands. Lists of names are separated by spaces.

use crate::text::Text;

/// Whether `name` is one of `names`.
pub fn is_among(name: &str, names: &str) -> bool {
    !name.is_empty()
        && names.contains(name)
        && names.split_ascii_whitespace().any(|each| each == name)
}

/// Whether one of `words`, in any case, stands in `text` with no letter next to it.
pub fn has_word(text: &str, words: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.split(|c: char| !c.is_ascii_alphabetic())
        .any(|word| is_among(word, words))
}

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
        loop {
            let (some, rest) = Self::leading(words, valued);
            all.options.extend(some.options);
            let Some((operand, rest)) = rest.split_first() else {
                return all;
            };
            all.operands.push(operand.clone());
            words = rest;
        }
    }

    /// The options before the first operand, and the words from there on.
    pub fn leading<'a>(mut words: &'a [Text], valued: &str) -> (Self, &'a [Text]) {
        let mut found = Self::default();
        let is_option = |word: &Text| word.start().starts_with('-') && word.shown() != "-";
        while let Some((word, rest)) = words.split_first().filter(|(word, _)| is_option(word)) {
            words = rest;
            let short = word
                .start()
                .get(..2)
                .filter(|name| word.shown().len() > 2 && is_among(name, valued));
            let (name, value) = match (short, word.setting(), rest.split_first()) {
                _ if word.shown() == "--" => break,
                (Some(name), ..) => (name, word.slice(2..word.shown().len())),
                (_, Some(setting), _) => setting,
                (_, _, Some((value, rest))) if is_among(word.shown(), valued) => {
                    words = rest;
                    (word.shown(), value.clone())
                }
                _ if word.known().is_none() => (word.shown(), word.clone()),
                _ => (word.shown(), Text::default()),
            };
            found.options.push((name.to_owned(), value));
        }
        (found, words)
    }

    /// The values of the options with one of these names.
    pub fn values<'a>(&'a self, names: &str) -> impl Iterator<Item = &'a Text> {
        let named = self
            .options
            .iter()
            .filter(move |(name, _)| is_among(name, names));
        named.map(|(_, value)| value)
    }

    /// The last such value.
    pub fn value(&self, names: &str) -> Option<&Text> {
        self.values(names).last()
    }

    /// Whether one of these options is given.
    pub fn has(&self, names: &str) -> bool {
        self.value(names).is_some()
    }

    /// The options that the caller does not understand. An option that is repeated has all its values.
    pub fn others(&self, understood: &str) -> Vec<(String, Text)> {
        let mut others = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (name, value) in self
            .options
            .iter()
            .filter(|(name, _)| !is_among(name, understood))
        {
            others.entry(name.clone()).or_default().push(value);
        }
        let joined = |(name, values)| (name, Text::join(values, " "));
        others.into_iter().map(joined).collect()
    }
}

/// `name=value`, or a bare name where the value is empty.
pub fn spelt(name: &str, value: &Text) -> Text {
    match value.shown() {
        "" => name.into(),
        shown if shown == name => value.clone(),
        _ => value.within(&format!("{name}="), ""),
    }
}

/// A program's name, without its folder or `.exe`.
pub fn program_name(word: &Text) -> String {
    let last = word.split("/").pop().unwrap_or_default();
    last.shown().trim_end_matches(".exe").to_ascii_lowercase()
}
