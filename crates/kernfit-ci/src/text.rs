//! Text with holes, where a value exists only when the job runs.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    ops::Range,
};

/// Descriptions nest, and would otherwise double in a loop.
const LONGEST_DESCRIPTION: usize = 120;

/// A hole is shown as `‹steps.pick.outputs.arch›`. Searches pass over it, and nothing splits it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text {
    shown: String,
    /// Where each hole starts and ends in `shown`, in order.
    holes: Vec<(usize, usize)>,
}

impl Text {
    /// One hole, described by where its value comes from.
    pub fn unknown(description: &str) -> Self {
        let characters = description.chars().take(LONGEST_DESCRIPTION);
        let shown = format!("‹{}›", characters.collect::<String>().replace('\n', " "));
        let holes = vec![(0, shown.len())];
        Self { shown, holes }
    }

    /// The parts, with `separator` between them.
    pub fn join<'a>(parts: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let mut whole = Self::default();
        for (index, part) in parts.into_iter().enumerate() {
            whole.shown += if index > 0 { separator } else { "" };
            whole.push(part);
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
        &self.shown[..self.holes.first().map_or(self.shown.len(), |hole| hole.0)]
    }

    /// Whether it starts with a hole, and so could be anything.
    pub fn is_opaque(&self) -> bool {
        self.hole_at(0).is_some()
    }

    /// Where the hole that starts at `offset` ends.
    pub fn hole_at(&self, offset: usize) -> Option<usize> {
        let index = self.holes.binary_search_by_key(&offset, |hole| hole.0);
        Some(self.holes[index.ok()?].1)
    }

    /// The descriptions of its holes.
    pub fn unknowns(&self) -> impl Iterator<Item = &str> {
        let inside = |&(start, end): &(usize, usize)| {
            &self.shown[start + '‹'.len_utf8()..end - '›'.len_utf8()]
        };
        self.holes.iter().map(inside)
    }

    /// Whether the same text means the same in another job: its holes are the run's or the machine's.
    pub fn is_same_in_every_job(&self) -> bool {
        self.unknowns().all(|source| {
            let is_name = source
                .chars()
                .all(|c| c.is_alphanumeric() || "$._-".contains(c));
            let shared = ["$", "github.", "secrets.", "vars.", "runner.", "nproc"];
            is_name && shared.iter().any(|start| source.starts_with(start))
        })
    }

    /// Whether it is empty, unless that depends on its holes.
    pub fn is_empty(&self) -> Option<bool> {
        let hidden: usize = self.holes.iter().map(|(start, end)| end - start).sum();
        (hidden == 0 || hidden < self.shown.len()).then_some(self.shown.is_empty())
    }

    /// Whether the two are equal, unless that depends on their holes.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        if let (Some(own), Some(other)) = (self.known(), other.known()) {
            return Some(own == other);
        }
        let may_grow_into = |short: &Self, long: &Self| {
            short.known().is_none() && long.start().starts_with(short.start())
        };
        (!may_grow_into(self, other) && !may_grow_into(other, self)).then_some(false)
    }

    /// Appends `other`.
    pub fn push(&mut self, other: &Self) {
        let shift = self.shown.len();
        self.holes.extend(
            other
                .holes
                .iter()
                .map(|(start, end)| (start + shift, end + shift)),
        );
        self.shown += &other.shown;
    }

    /// The same, with known text before and after it.
    pub fn within(&self, before: &str, after: &str) -> Self {
        Self::join([&before.into(), self, &after.into()], "")
    }

    /// A part, by offsets into the shown text that lie outside its holes.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let first = self.holes.partition_point(|hole| hole.0 < range.start);
        let inside = self.holes[first..]
            .iter()
            .take_while(|hole| hole.1 <= range.end);
        Self {
            holes: inside
                .map(|(start, end)| (start - range.start, end - range.start))
                .collect(),
            shown: self.shown[range].to_owned(),
        }
    }

    /// What follows a known start.
    pub fn strip_prefix(&self, prefix: &str) -> Option<Self> {
        self.start()
            .starts_with(prefix)
            .then(|| self.slice(prefix.len()..self.shown.len()))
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
        edited.shown += &edit(&self.shown[position..]);
        edited
    }
}

impl<S: Into<String>> From<S> for Text {
    fn from(known: S) -> Self {
        Self {
            shown: known.into(),
            holes: Vec::new(),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// Three-valued `or`.
pub fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

/// A hash that is the same on every run.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
