//! YAML as a tree that remembers its lines.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use granit_parser::{Event, Parser, ScalarStyle};
use itertools::Itertools;
use kernfit_report::Place;

/// Both limits are counted with aliases expanded.
const MAX_DEPTH: usize = 64;
/// A long workflow has a few thousand values.
const MAX_SIZE: usize = 200_000;
const TOO_DEEP: &str = "it nests past the limit of 64";

/// A value and the line on which it starts.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub at: Place,
    pub content: Content,
    /// How deeply its values nest.
    depth: usize,
}

/// What a node holds.
#[derive(Clone, Debug, Default)]
pub enum Content {
    #[default]
    Absent,
    /// A scalar without quotes, which may be a number or a truth value.
    Plain(Arc<str>),
    Quoted(Arc<str>),
    Sequence(Arc<[Node]>),
    /// Keys and their values, in turn.
    Mapping(Arc<[Node]>),
}

impl Node {
    /// The value of `key`, or a node that has no content.
    pub fn get(&self, key: &str) -> &Node {
        static ABSENT: LazyLock<Node> = LazyLock::new(Node::default);
        let found = self.entries().find(|[name, _]| name.text() == key);
        found.map_or(&ABSENT, |[_, value]| value)
    }

    /// This node, or `other` if the file does not have this one.
    pub fn or<'a>(&'a self, other: &'a Node) -> &'a Node {
        if self.exists() { self } else { other }
    }

    /// Whether the file has this node.
    pub fn exists(&self) -> bool {
        !matches!(self.content, Content::Absent)
    }

    /// A mapping's keys and values.
    pub fn entries(&self) -> std::slice::Iter<'_, [Node; 2]> {
        match &self.content {
            Content::Mapping(nodes) => nodes.as_chunks().0.iter(),
            _ => [].iter(),
        }
    }

    /// A sequence's items. A scalar stands for a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::Sequence(items) => items,
            _ if self.text().is_empty() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The items of `key`, as they are written.
    pub fn texts(&self, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.get(key).items().iter().map(Node::text)
    }

    /// A scalar as it is written.
    pub fn text(&self) -> &str {
        match &self.content {
            Content::Plain(text) | Content::Quoted(text) => text,
            _ => "",
        }
    }
}

/// Reads the first document of a file. An `Err` is a line's number and a cause.
pub fn parse(text: &str, file: &str) -> Result<Node, String> {
    let (file, mut size) = (Arc::<str>::from(file), 0);
    let (mut nodes, mut unfinished) = (Vec::new(), Vec::new());
    let mut anchors: HashMap<Option<usize>, (Content, usize)> = HashMap::new();
    for event in Parser::new_from_str(text) {
        let (event, span) =
            event.map_err(|error| format!("line {}: {}", error.marker().line(), error.info()))?;
        let fault = |cause| format!("line {}: {cause}", span.start.line());
        if event.is_node() {
            unfinished.push((span.start.line(), event.anchor_id(), nodes.len(), size));
            size += 1 + event.scalar().map_or(0, |(text, _)| text.len() / 256);
        }
        let first_child = unfinished.last().map_or(0, |(_, _, first, _)| *first);
        let mut children = || nodes.drain(first_child..).collect();
        let content = match (&event, event.scalar(), event.tag()) {
            _ if unfinished.len() > MAX_DEPTH => Err(fault(TOO_DEEP))?,
            _ if size > MAX_SIZE => Err(fault("it has more than the limit of 200,000 values"))?,
            (_, Some((text, ScalarStyle::Plain { .. })), None) => Content::Plain(text.into()),
            (_, Some((text, _)), _) => Content::Quoted(text.into()),
            (Event::SequenceEnd { .. }, ..) => Content::Sequence(children()),
            (Event::MappingEnd { .. }, ..) => Content::Mapping(children()),
            (Event::Alias { .. }, ..) => {
                let named = anchors.get(&event.alias_id());
                let (content, own_size) = named.ok_or(fault("an alias contains itself"))?;
                size += own_size;
                content.clone()
            }
            _ => continue,
        };
        let (line, anchor, _, size_before) = unfinished.pop().unwrap_or_default();
        anchors.insert(anchor, (content.clone(), size - size_before));
        let file = file.clone();
        let at = Place { file, line };
        let depth = match &content {
            Content::Sequence(nodes) | Content::Mapping(nodes) => {
                1 + nodes.iter().map(|child| child.depth).max().unwrap_or(0)
            }
            _ => 1,
        };
        if depth > MAX_DEPTH {
            return Err(fault(TOO_DEEP));
        }
        let node = Node { at, content, depth };
        if let Some([key, _]) = node.entries().duplicates_by(|[key, _]| key.text()).next() {
            let (line, name) = (key.at.line, key.text());
            return Err(format!("line {line}: the key `{name}` is there twice"));
        } else if unfinished.is_empty() {
            return Ok(node);
        }
        nodes.push(node);
    }
    Ok(Node::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_through_aliases_counts_towards_the_limit() {
        let (open, close) = ("[".repeat(40), "]".repeat(40));
        let first = format!("a: &a {open}x{close}\n");
        assert!(parse(&format!("{first}b: *a\n"), "f").is_ok());
        let error = parse(&format!("{first}b: {open}*a{close}\n"), "f").unwrap_err();
        assert_eq!(error, "line 2: it nests past the limit of 64");
    }
}
