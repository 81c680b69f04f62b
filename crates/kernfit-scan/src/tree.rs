//! What an input and each of its members hold.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    sync::Arc,
};

use kernfit_archive::{Entry, Link, Stream, tar};
use kernfit_model::FileCode;

use crate::unopened::Unopened;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub size: u64,
    /// Hard links share it.
    pub content: Arc<Content>,
}

impl Node {
    pub fn new(size: u64, content: Content) -> Self {
        Self {
            size,
            content: Arc::new(content),
        }
    }

    pub fn unreadable(error: io::Error) -> Self {
        Self::new(0, Content::Unreadable(error.to_string()))
    }
}

#[derive(Debug)]
pub(crate) enum Content {
    Nothing,
    /// A library of no bytes.
    Empty,
    Code(FileCode),
    /// Package metadata, an image's manifest, or a saved inventory.
    Text(String),
    Symlink(String),
    Tree(Tree),
    /// So many zeros, which is what a layer without files holds.
    EmptyTar(usize),
    Unopened(Unopened),
    Unreadable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Container {
    Folder,
    Zip,
    Tar,
    Ar,
    SquashFs,
}

/// A member that could not be read.
pub(crate) struct Unread {
    pub path: String,
    pub cause: String,
}

pub(crate) type Members = BTreeMap<String, Node>;

#[derive(Debug)]
pub(crate) struct Tree {
    pub container: Container,
    pub members: Members,
    /// Those that a tar archive lists.
    pub folders: Vec<String>,
    /// Why the members end early.
    pub damage: Option<String>,
    /// The digest of a tar archive that may be an image's layer, if it lacks only its end marker.
    pub digest: Option<String>,
}

impl Tree {
    pub fn lacks_only_end_marker(&self) -> bool {
        self.damage.as_deref() == Some(tar::NO_END_MARKER)
    }
}

/// The tree of the members that were `found`, in their container's order.
pub(crate) fn assemble(
    container: Container,
    found: impl IntoIterator<Item = (Content, Entry)>,
    damage: Option<io::Error>,
) -> Tree {
    let nothing = Arc::new(Content::Nothing);
    let (mut members, mut folders) = (Members::new(), Vec::new());
    for (content, entry) in found {
        let content = match (entry.link, content) {
            _ if entry.is_folder => {
                folders.push(entry.path);
                continue;
            }
            (Some(Link::Dangling), _) => Arc::new(Content::Unreadable(
                "it is a link that leads nowhere".to_owned(),
            )),
            (Some(Link::Symbolic(target)), _) => Arc::new(Content::Symlink(target)),
            (Some(Link::Hard(target)), _) => Arc::clone(
                members
                    .get(&target)
                    .map_or(&nothing, |first| &first.content),
            ),
            (None, Content::Nothing) => Arc::clone(&nothing),
            (None, content) => Arc::new(content),
        };
        members.insert(
            entry.path,
            Node {
                size: entry.size,
                content,
            },
        );
    }
    Tree {
        container,
        members,
        folders,
        damage: damage.map(|error| error.to_string()),
        digest: None,
    }
}

pub(crate) fn text_at<'a>(members: &'a Members, path: &str) -> Option<&'a str> {
    match &*members.get(path)?.content {
        Content::Text(text) => Some(text),
        _ => None,
    }
}

/// Up to `most` bytes of a member, as text.
pub(crate) fn text_of(stream: &mut Stream<'_>, most: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream.take(most).read_to_end(&mut bytes)?;
    Ok(kernfit_archive::text(&bytes))
}
