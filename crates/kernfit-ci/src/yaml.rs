//! YAML as a tree that remembers its lines.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle};

const MAX_DEPTH: usize = 64;
/// A long workflow has a few thousand.
const MAX_SIZE: usize = 200_000;

/// A value and the line on which it starts.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub line: usize,
    pub content: Content,
    /// How many values it amounts to with its aliases expanded, and how deeply they nest.
    size: usize,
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

static ABSENT: Node = Node {
    line: 1,
    content: Content::Absent,
    size: 0,
    depth: 0,
};

impl Node {
    /// The value of `key`, or a node that has no content.
    pub fn get(&self, key: &str) -> &Node {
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
    pub fn entries(&self) -> impl Iterator<Item = &[Node; 2]> {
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

    /// A scalar as it is written.
    pub fn text(&self) -> &str {
        match &self.content {
            Content::Plain(text) | Content::Quoted(text) => text,
            _ => "",
        }
    }

    fn new(line: usize, content: Content) -> Result<Self, String> {
        let (own_size, children) = match &content {
            Content::Sequence(nodes) | Content::Mapping(nodes) => (1, &nodes[..]),
            Content::Plain(text) | Content::Quoted(text) => (1 + text.len() / 256, &[][..]),
            Content::Absent => (0, &[][..]),
        };
        let node = Self {
            line,
            size: own_size + children.iter().map(|child| child.size).sum::<usize>(),
            depth: 1 + children.iter().map(|child| child.depth).max().unwrap_or(0),
            content,
        };
        let mut seen = HashSet::new();
        let repeated = node.entries().find(|[key, _]| !seen.insert(key.text()));
        let (line, cause) = match repeated {
            Some([key, _]) => (
                key.line,
                &*format!("the key `{}` is there twice", key.text()),
            ),
            _ if node.depth > MAX_DEPTH => (line, "it is nested deeper than the limit of 64"),
            _ if node.size > MAX_SIZE => (line, "it has more than the limit of 200,000 values"),
            None => return Ok(node),
        };
        Err(format!("line {line}: {cause}"))
    }
}

/// Reads the first document. An `Err` is a line's number and a cause.
pub fn parse(text: &str) -> Result<Node, String> {
    let (mut nodes, mut unfinished) = (Vec::new(), Vec::new());
    let mut anchors: HashMap<usize, Node> = HashMap::new();
    for event in Parser::new_from_str(text) {
        let (event, span) =
            event.map_err(|error| format!("line {}: {}", error.marker().line(), error.info()))?;
        let line = span.start.line();
        let (line, content, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => match (style, tag) {
                (ScalarStyle::Plain { .. }, None) => {
                    (line, Content::Plain(value.into()), anchor_id)
                }
                _ => (line, Content::Quoted(value.into()), anchor_id),
            },
            Event::Alias { anchor_id, .. } => {
                let node = anchors.get(&anchor_id).cloned();
                nodes.push(node.ok_or(format!("line {line}: an alias contains itself"))?);
                continue;
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                unfinished.push((line, anchor_id, nodes.len()));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let (line, anchor, first_child) = unfinished.pop().unwrap_or_default();
                let children = nodes.split_off(first_child).into();
                match event {
                    Event::SequenceEnd { .. } => (line, Content::Sequence(children), anchor),
                    _ => (line, Content::Mapping(children), anchor),
                }
            }
            _ => continue,
        };
        let node = Node::new(line, content)?;
        if unfinished.is_empty() {
            return Ok(node);
        }
        anchors.insert(anchor, node.clone());
        nodes.push(node);
    }
    Ok(Node::default())
}
