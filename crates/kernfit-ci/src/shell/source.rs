//! What the grammar needs beside its position: places, here-documents and limits.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    ops::Range,
};

use kernfit_report::Place;

use crate::text::Text;

const MAX_DEPTH: usize = 100;

/// Shell text while it is parsed.
pub struct Source<'a> {
    pub text: &'a Text,
    start: Place,
    line_ends: Vec<usize>,
    /// By the start of a line's first here-document, where the text goes on after its last.
    documents: RefCell<HashMap<usize, usize>>,
    depth: Cell<usize>,
    /// How many more bytes nested rules may read, so that trying alternatives takes linear time.
    fuel: Cell<usize>,
}

impl<'a> Source<'a> {
    /// Before anything is parsed.
    pub fn new(text: &'a Text, start: Place) -> Self {
        let line_ends = text.shown().match_indices('\n');
        Self {
            text,
            start,
            line_ends: line_ends.map(|(offset, _)| offset).collect(),
            documents: RefCell::default(),
            depth: Cell::new(0),
            fuel: Cell::new(MAX_DEPTH * text.shown().len()),
        }
    }

    /// The line of an offset.
    pub fn place(&self, offset: usize) -> Place {
        let mut place = self.start.clone();
        place.line += self.line_ends.partition_point(|end| *end < offset);
        place
    }

    /// The text before an offset.
    pub fn up_to(&self, offset: usize) -> &'a str {
        &self.text.shown()[..offset]
    }

    /// The start of the next line that is no part of a here-document.
    pub fn after_documents(&self, start: usize) -> usize {
        *self.documents.borrow().get(&start).unwrap_or(&start)
    }

    /// The here-document that is opened at `offset`, without the end of its last line.
    pub fn take_document(&self, offset: usize, delimiter: &str) -> Option<Range<usize>> {
        let text = self.text.shown();
        let mut ends = text[offset..].match_indices('\n').map(|(end, _)| end);
        let first = offset + ends.find(|end| !text[..offset + end].ends_with('\\'))? + 1;
        let (start, mut length) = (self.after_documents(first), 0);
        let last = text[start..].split_inclusive('\n').find(|line| {
            length += line.len();
            line.trim_matches(['\t', '\n']) == delimiter
        })?;
        self.documents.borrow_mut().insert(first, start + length);
        Some(start..start + (length - last.len()).saturating_sub(1))
    }

    /// Starts a nested rule, and says whether the limits allow it.
    pub fn enter(&self) -> bool {
        self.depth.replace(self.depth.get() + 1) < MAX_DEPTH && self.fuel.get() > 0
    }

    /// Ends one that read `bytes`. What was opened and is not closed has no other reading.
    pub fn leave<T>(&self, parsed: Option<T>, bytes: usize) -> Option<T> {
        self.depth.set(self.depth.get() - 1);
        let left = self.fuel.get().saturating_sub(bytes);
        self.fuel.set(if parsed.is_some() { left } else { 0 });
        parsed
    }
}
