//! Text with holes, where a value exists only when the job runs.

use std::{
    borrow::Borrow,
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    ops::Range,
};

use crate::names::{begins, is_among};

/// Descriptions nest, and would otherwise double in a loop.
const LONGEST_DESCRIPTION: usize = 120;
const LIST_SEPARATORS: [char; 2] = [';', ','];
/// The hole that stands for further entries of a list, or for none.
const MORE: &str = "perhaps more";

/// A hole is shown as `‹steps.pick.outputs.arch›`. Searches pass over it, and nothing splits it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text {
    shown: String,
    /// Where each hole starts and ends in `shown`, in order.
    holes: Vec<(usize, usize)>,
}

impl Text {
    /// One hole, described by where its value comes from.
    pub fn unknown(description: impl AsRef<str>) -> Self {
        let characters = description.as_ref().chars().take(LONGEST_DESCRIPTION);
        let shown = format!("‹{}›", String::from_iter(characters).replace('\n', " "));
        let holes = vec![(0, shown.len())];
        Self { shown, holes }
    }

    /// The parts, with `separator` between them.
    pub fn join(parts: impl IntoIterator<Item: Borrow<Self>>, separator: &str) -> Self {
        let mut whole = Self::default();
        for (index, part) in parts.into_iter().enumerate() {
            whole.shown += if index > 0 { separator } else { "" };
            whole.push(part.borrow());
        }
        whole
    }

    /// As people read it.
    pub fn shown(&self) -> &str {
        &self.shown
    }

    /// The text, if it has no hole.
    pub fn known(&self) -> Option<&str> {
        self.holes.is_empty().then_some(&self.shown)
    }

    /// What stands before the first hole.
    pub fn start(&self) -> &str {
        let first = self.holes.first();
        first.map_or(&self.shown, |(start, _)| &self.shown[..*start])
    }

    /// Whether it is one of `names`.
    pub fn is(&self, names: &str) -> bool {
        is_among(&self.shown, names)
    }

    /// Whether it starts with a hole, and so could be anything.
    pub fn is_opaque(&self) -> bool {
        self.hole_at(0).is_some()
    }

    /// Where the hole that starts at `offset` ends.
    pub fn hole_at(&self, offset: usize) -> Option<usize> {
        let index = self.holes.partition_point(|(start, _)| *start < offset);
        let (start, end) = *self.holes.get(index)?;
        (start == offset).then_some(end)
    }

    /// The descriptions of its holes.
    pub fn unknowns(&self) -> impl Iterator<Item = &str> {
        let mark = '‹'.len_utf8();
        let holes = self.holes.iter();
        holes.map(move |(start, end)| &self.shown[start + mark..end - mark])
    }

    /// Whether the same text means the same in another job: its holes are the run's, the machine's,
    /// or the output of a command that is spelt out.
    pub fn is_same_in_every_job(&self) -> bool {
        self.unknowns().all(|source| {
            source.starts_with("$(") && source.len() < LONGEST_DESCRIPTION
                || begins(source, "$ github. secrets. vars. runner. nproc")
                    && !source.contains(|c: char| !c.is_alphanumeric() && !"$._-".contains(c))
        })
    }

    /// Whether it is empty, unless that depends on its holes.
    pub fn is_empty(&self) -> Option<bool> {
        let hidden: usize = self.holes.iter().map(|(start, end)| end - start).sum();
        (hidden == 0 || hidden < self.shown.len()).then_some(self.shown.is_empty())
    }

    /// Whether the two are equal, unless that depends on their holes.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        let may_grow_into = |short: &Self, long: &Self| {
            short.known().is_none() && long.start().starts_with(short.start())
        };
        (!may_grow_into(self, other) && !may_grow_into(other, self)).then(|| self == other)
    }

    /// The whole entries with which a list such as `8.0;9.0` is sure to start.
    pub fn sure_entries(&self) -> &str {
        let start = self.start();
        match self.unknowns().next() {
            None | Some(MORE) => start,
            _ => &start[..start.rfind(LIST_SEPARATORS).unwrap_or(0)],
        }
    }

    /// What is known of a list that is either of the two. `None` if they start differently.
    pub fn either(&self, other: &Self) -> Option<Self> {
        let (own, other) = (self.sure_entries(), other.sure_entries());
        let pairs = own.split(LIST_SEPARATORS).zip(other.split(LIST_SEPARATORS));
        let shared = pairs.take_while(|(own, other)| own == other && !own.is_empty());
        let length: usize = shared.map(|(entry, _)| entry.len() + 1).sum();
        let start = &own[..length.checked_sub(1)?];
        let list = Self::unknown(MORE).after(start);
        other.starts_with(start).then_some(list)
    }

    /// Appends `other`.
    pub fn push(&mut self, other: &Self) {
        let shift = self.shown.len();
        for (start, end) in &other.holes {
            self.holes.push((start + shift, end + shift));
        }
        self.shown += &other.shown;
    }

    /// The same, after some known text.
    pub fn after(&self, start: &str) -> Self {
        let mut whole = Self::from(start);
        whole.push(self);
        whole
    }

    /// The same, with known text at its end.
    pub fn and(&self, end: &str) -> Self {
        let mut whole = self.clone();
        whole.shown += end;
        whole
    }

    /// A part, by offsets into the shown text that lie outside its holes.
    pub fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        let count_before = |offset| self.holes.partition_point(|(first, _)| *first < offset);
        let inside = self.holes[count_before(start)..count_before(end)].iter();
        let holes = inside.map(|(first, last)| (first - start, last - start));
        let (shown, holes) = (self.shown[start..end].to_owned(), holes.collect());
        Self { shown, holes }
    }

    /// What follows a known start, or all of it if it starts otherwise.
    pub fn without(&self, prefix: &str) -> Self {
        let skipped = prefix.len() * usize::from(self.start().starts_with(prefix));
        self.slice(skipped..self.shown.len())
    }

    /// The parts between the ASCII characters of `separators`.
    pub fn split(&self, separators: &str) -> Vec<Self> {
        let (mut parts, mut start, mut offset) = (Vec::new(), 0, 0);
        while let Some(byte) = self.shown.as_bytes().get(offset) {
            if separators.as_bytes().contains(byte) {
                parts.push(self.slice(start..offset));
                start = offset + 1;
            }
            offset = self.hole_at(offset).unwrap_or(offset + 1);
        }
        parts.push(self.slice(start..offset));
        parts
    }

    /// The same, without the empty parts.
    pub fn words(&self, separators: &str) -> Vec<Self> {
        let mut parts = self.split(separators);
        parts.retain(|part| !part.shown.is_empty());
        parts
    }

    /// Splits `NAME=value`, where the name is known.
    pub fn setting(&self) -> Option<(&str, Self)> {
        let (name, _) = self.start().split_once('=')?;
        Some((name, self.slice(name.len() + 1..self.shown.len())))
    }

    /// Edits the known parts.
    pub fn map(&self, edit: impl Fn(&str) -> String) -> Self {
        let (mut edited, mut position) = (Self::default(), 0);
        for &(start, end) in &self.holes {
            edited.shown += &edit(&self.shown[position..start]);
            edited.push(&self.slice(start..end));
            position = end;
        }
        edited.and(&edit(&self.shown[position..]))
    }

    /// Replaces in the known parts.
    pub fn replace(&self, old: &str, new: &str) -> Self {
        self.map(|known| known.replace(old, new))
    }
}

impl<S: Into<String>> From<S> for Text {
    fn from(known: S) -> Self {
        let (shown, holes) = (known.into(), Vec::new());
        Self { shown, holes }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// Words with spaces between them.
pub fn line(words: impl IntoIterator<Item: Borrow<Text>>) -> Text {
    Text::join(words, " ")
}

/// `None` where it depends on a hole.
pub type Truth = Option<bool>;

/// Three-valued `or`, which looks no further than the first that holds.
pub fn any(truths: impl IntoIterator<Item = Truth>) -> Truth {
    let mut open = truths.into_iter().filter(|truth| *truth != Some(false));
    let first = open.next().unwrap_or(Some(false));
    first.or_else(|| open.flatten().next())
}

/// A hash that is the same on every run.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
