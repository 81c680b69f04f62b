//! YAML as a tree that remembers its lines.

use std::{collections::HashMap, sync::Arc};

use granit_parser::{Event, Parser, ScalarStyle};

const MAX_DEPTH: usize = 64;
/// Counted with aliases expanded. A long workflow has a few thousand.
const MAX_NODES: usize = 200_000;

/// Why a text is not YAML, or is too large.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct YamlError {
    pub line: usize,
    pub cause: String,
}

/// A value and the line on which it starts.
#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub content: Content,
}

/// What a node holds. A plain scalar has no quotes, and so may be a number.
#[derive(Clone, Debug)]
pub enum Content {
    Absent,
    Scalar { text: Arc<str>, plain: bool },
    Sequence(Arc<[Node]>),
    Mapping(Arc<[(Node, Node)]>),
}

static ABSENT: Node = Node {
    line: 1,
    content: Content::Absent,
};

impl Node {
    /// The value of `key`, or a node that has no content.
    pub fn get(&self, key: &str) -> &Node {
        let found = self.entries().find(|(name, _)| name.text() == key);
        found.map_or(&ABSENT, |(_, value)| value)
    }

    /// Whether the file has this node.
    pub fn exists(&self) -> bool {
        !matches!(self.content, Content::Absent)
    }

    /// A mapping's keys and values.
    pub fn entries(&self) -> impl Iterator<Item = &(Node, Node)> {
        match &self.content {
            Content::Mapping(entries) => entries.iter(),
            _ => [].iter(),
        }
    }

    /// A sequence's items. A scalar stands for a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::Sequence(items) => items,
            Content::Scalar { text, .. } if !text.is_empty() => std::slice::from_ref(self),
            _ => &[],
        }
    }

    /// A scalar as it is written.
    pub fn text(&self) -> &str {
        match &self.content {
            Content::Scalar { text, .. } => text,
            _ => "",
        }
    }
}

/// What a node amounts to with its aliases expanded.
#[derive(Clone, Copy)]
struct Extent {
    nodes: usize,
    depth: usize,
}

const LEAF: Extent = Extent { nodes: 1, depth: 1 };

/// A sequence or mapping whose end has not come yet.
struct Unfinished {
    line: usize,
    anchor: usize,
    children: Vec<Node>,
    extent: Extent,
}

/// Reads the first document.
pub fn parse(text: &str) -> Result<Node, YamlError> {
    let mut open: Vec<Unfinished> = Vec::new();
    let mut anchors: HashMap<usize, (Node, Extent)> = HashMap::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| YamlError {
            line: error.marker().line(),
            cause: error.info(),
        })?;
        let line = span.start.line();
        let error = |cause: &str| YamlError {
            line,
            cause: cause.to_owned(),
        };
        let (node, anchor, extent) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let (nodes, text) = (1 + value.len() / 256, value.into());
                let content = Content::Scalar { text, plain };
                (Node { line, content }, anchor_id, Extent { nodes, ..LEAF })
            }
            Event::Alias { anchor_id, .. } => {
                let found = anchors.get(&anchor_id).cloned();
                let (node, extent) = found.ok_or_else(|| error("an alias contains itself"))?;
                (node, 0, extent)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push(Unfinished {
                    line,
                    anchor: anchor_id,
                    children: Vec::new(),
                    extent: LEAF,
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(ended) = open.pop() else { continue };
                let content = match event {
                    Event::SequenceEnd { .. } => Content::Sequence(ended.children.into()),
                    _ => mapping(&ended.children)?,
                };
                let line = ended.line;
                (Node { line, content }, ended.anchor, ended.extent)
            }
            _ => continue,
        };
        if extent.depth > MAX_DEPTH {
            return Err(error("it is nested deeper than the limit of 64"));
        }
        if anchor != 0 {
            anchors.insert(anchor, (node.clone(), extent));
        }
        let Some(parent) = open.last_mut() else {
            return Ok(node);
        };
        parent.children.push(node);
        parent.extent.nodes += extent.nodes;
        parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
        if parent.extent.nodes > MAX_NODES {
            return Err(error("it has more than the limit of 200,000 values"));
        }
    }
    Ok(ABSENT.clone())
}

fn mapping(children: &[Node]) -> Result<Content, YamlError> {
    let mut seen = std::collections::HashSet::new();
    let pairs = children.as_chunks().0.iter().map(|[key, value]| {
        if seen.insert(key.text()) {
            Ok((key.clone(), value.clone()))
        } else {
            let cause = format!("the key `{}` is there twice", key.text());
            Err(YamlError {
                line: key.line,
                cause,
            })
        }
    });
    pairs.collect::<Result<_, _>>().map(Content::Mapping)
}
