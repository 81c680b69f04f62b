//! Reading a path into a tree of what each member holds.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    path::Path,
    sync::{Arc, atomic::Ordering},
};

use kernfit_archive::{Budget, Entry, Format, HEAD, Link, Listing, Slice, Stream, ar, split, tar};
use kernfit_code::FileCode;
use rayon::prelude::*;

use crate::{Options, editable, listing::saved, packages::metadata, search_paths::Root};

/// The most of a metadata file that is read.
const MAX_TEXT: u64 = 256 << 20;
/// The most of an image's manifest or configuration that is read.
const MAX_MANIFEST: u64 = 4 << 20;

/// With its kernels, the inventory of a whole PyTorch environment takes 300 MB.
const MOST_SAVED_MEGABYTES: u64 = 2_000;
/// A pipe does not say its size.
const TAKEN_FOR_A_PIPE: u64 = 5_000_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub size: u64,
    /// Hard links share it.
    pub content: Arc<Content>,
}

#[derive(Debug)]
pub(crate) enum Content {
    Nothing,
    Code(FileCode),
    /// Package metadata, an image's manifest, or a saved inventory.
    Text(String),
    Symlink(String),
    Tree(Tree),
    /// Zeros, which is what a layer without files holds.
    EmptyTar,
    Unreadable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Container {
    Folder,
    Zip,
    Tar,
    Ar,
}

pub(crate) type Members = BTreeMap<String, Node>;

#[derive(Debug)]
pub(crate) struct Tree {
    pub container: Container,
    pub members: Members,
    /// Why the members end early.
    pub damage: Option<String>,
}

/// Which containers may still be opened. What a package or an image holds is installed as it is,
/// and archives in there are data (test files, caches), so they stay shut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Opens {
    Nothing,
    StaticArchives,
    OneLevel,
    TwoLevels,
}

impl Opens {
    fn inside(self) -> Self {
        if self == Self::TwoLevels {
            Self::OneLevel
        } else {
            Self::StaticArchives
        }
    }
}

pub(crate) fn input(path: &Path, options: &Options) -> Node {
    let read = || -> io::Result<Node> {
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            let mut tree = folder(path, options)?;
            let size = tree.members.values().map(|node| node.size).sum();
            add_editable_modules(&mut tree.members, path, options);
            return Ok(Node {
                size,
                content: Arc::new(Content::Tree(tree)),
            });
        }
        options
            .progress
            .total
            .fetch_add(metadata.len(), Ordering::Relaxed);
        let mut stream = match metadata.is_file() {
            true => Stream::file(Slice::open(path)?.metered(Arc::clone(&options.progress.done))),
            false => Stream::sequential(fs::File::open(path)?),
        };
        let size = if metadata.is_file() {
            metadata.len()
        } else {
            TAKEN_FOR_A_PIPE
        };
        let walker = Walker::new(options, size);
        let content = match saved::begins(stream.peek(HEAD)?) {
            true => Content::Text(kernfit_archive::read_text(
                &mut stream,
                MOST_SAVED_MEGABYTES,
            )?),
            false => walker.content("", &mut stream, Opens::TwoLevels),
        };
        Ok(Node {
            size: metadata.len().max(stream.position()),
            content: Arc::new(content),
        })
    };
    read().unwrap_or_else(|error| Node {
        size: 0,
        content: Arc::new(Content::Unreadable(error.to_string())),
    })
}

/// Adds the modules of editable installs that lie outside `root`, under their absolute paths.
fn add_editable_modules(members: &mut Members, root: &Path, options: &Options) {
    let root = Root::of_folder(&root.to_string_lossy());
    for module in editable::modules_on_disk(members) {
        let (path, place) = (Path::new(&module), root.place(&module));
        if !place.starts_with('/') {
            continue;
        }
        if !path.is_dir() {
            members.insert(place, input(path, options));
            continue;
        }
        match folder(path, options) {
            Ok(tree) => members.extend(tree.members.into_iter().map(|(name, mut node)| {
                if let Content::Symlink(target) = &*node.content {
                    node.content = Arc::new(Content::Symlink(format!("{place}/{target}")));
                }
                (format!("{place}/{name}"), node)
            })),
            Err(error) => drop(members.insert(
                place,
                Node {
                    size: 0,
                    content: Arc::new(Content::Unreadable(error.to_string())),
                },
            )),
        }
    }
}

fn folder(root: &Path, options: &Options) -> io::Result<Tree> {
    // A base conda prefix also holds other environments, and a cache of packages.
    let is_conda = root.join("conda-meta").is_dir();
    let skip = |path: &str| {
        matches!(split(path).1, ".git" | "__pycache__")
            || (is_conda && matches!(path, "envs" | "pkgs"))
    };
    let listing = Listing::folder(root, skip)?;
    options
        .progress
        .total
        .fetch_add(listing.bytes(), Ordering::Relaxed);
    let environments =
        metadata::environments(listing.entries.iter().map(|entry| entry.path.as_str()));
    let is_layout = ["oci-layout", "manifest.json"]
        .iter()
        .any(|name| root.join(name).is_file());
    let opens = |path: &str| match environments.iter().any(|folder| path.starts_with(folder)) {
        true => Opens::StaticArchives,
        false if is_layout => Opens::OneLevel,
        false => Opens::TwoLevels,
    };
    Ok(Walker::new(options, listing.bytes()).side_by_side(Container::Folder, &listing, opens))
}

fn text(stream: &mut Stream<'_>, most: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream.take(most).read_to_end(&mut bytes)?;
    Ok(kernfit_archive::text(&bytes))
}

/// Whether JSON at this path may be part of an image layout.
fn may_be_manifest(path: &str) -> bool {
    path == "oci-layout"
        || path.starts_with("blobs/")
        || (path.ends_with(".json") && !path.contains('/'))
}

struct Walker<'a> {
    options: &'a Options,
    budget: Budget,
}

impl<'a> Walker<'a> {
    fn new(options: &'a Options, input_bytes: u64) -> Self {
        Self {
            options,
            budget: Budget::for_input_of(input_bytes),
        }
    }

    fn content(&self, path: &str, stream: &mut Stream<'_>, opens: Opens) -> Content {
        self.try_content(path, stream, opens)
            .unwrap_or_else(|error| Content::Unreadable(error.to_string()))
    }

    fn try_content(
        &self,
        path: &str,
        stream: &mut Stream<'_>,
        opens: Opens,
    ) -> kernfit_code::Result<Content> {
        if metadata::is_wanted(path) {
            return Ok(Content::Text(text(stream, MAX_TEXT)?));
        }
        let head = stream.peek(HEAD)?;
        if opens >= Opens::OneLevel
            && may_be_manifest(path)
            && matches!(head.trim_ascii_start(), [b'{' | b'[', ..])
        {
            return Ok(Content::Text(text(stream, MAX_MANIFEST)?));
        }
        if opens == Opens::OneLevel && head == [0; HEAD] {
            return Ok(Content::EmptyTar);
        }
        let format = Format::of(head);
        let mut format = format.filter(|format| {
            opens
                >= if *format == Format::Ar {
                    Opens::StaticArchives
                } else {
                    Opens::OneLevel
                }
        });
        if format.is_some() && kernfit_code::is_device_code(stream)? {
            format = None;
        }
        match format {
            None => Ok(kernfit_code::read(stream, self.options.depth)?
                .map_or(Content::Nothing, Content::Code)),
            Some(Format::Compressed(compression)) => {
                let mut inner = Stream::sequential(self.budget.meter(compression.decoder(stream)?));
                match Format::of(inner.peek(HEAD)?) {
                    Some(Format::Compressed(_)) => Ok(Content::Nothing),
                    _ => self.try_content("", &mut inner, opens),
                }
            }
            Some(Format::Zip) => Ok(Content::Tree(self.zip(stream, opens)?)),
            Some(Format::Tar) => Ok(Content::Tree(self.tar(stream, opens)?)),
            Some(Format::Ar) => Ok(Content::Tree(self.ar(stream, opens))),
            Some(Format::ThinAr) => Ok(Content::Unreadable(
                "it is a thin archive, which only names its objects; give those instead".to_owned(),
            )),
        }
    }

    fn zip(&self, stream: &mut Stream<'_>, opens: Opens) -> io::Result<Tree> {
        let listing = Listing::zip(stream.as_file().map_or_else(|| Slice::spill(stream), Ok)?)?;
        self.budget.spend(listing.bytes())?;
        let is_wheel = listing.entries.iter().any(|entry| {
            entry
                .path
                .split('/')
                .next()
                .is_some_and(|top| top.ends_with(".dist-info"))
        });
        let opens = |path: &str| match metadata::is_part_of_package(path) {
            true => Opens::OneLevel,
            false if is_wheel => Opens::StaticArchives,
            false => opens.inside(),
        };
        Ok(self.side_by_side(Container::Zip, &listing, opens))
    }

    fn tar(&self, stream: &mut Stream<'_>, opens: Opens) -> io::Result<Tree> {
        // A damaged file is read in order too, which gets what comes before the damage.
        if let Some(Ok(Some(listing))) = stream.as_file().as_ref().map(Listing::tar) {
            return Ok(self.side_by_side(Container::Tar, &listing, |_| opens.inside()));
        }
        let mut found = Vec::new();
        let end = tar::for_each(stream, |entry, member| {
            found.push((self.content(&entry.path, member, opens.inside()), entry))
        });
        Ok(assemble(Container::Tar, found, end.err()))
    }

    fn ar(&self, stream: &mut Stream<'_>, opens: Opens) -> Tree {
        let mut found = Vec::new();
        let mut namesakes: BTreeMap<String, usize> = BTreeMap::new();
        let end = ar::for_each(stream, |mut entry, member| {
            let is_part = opens >= Opens::OneLevel && metadata::is_part_of_package(&entry.path);
            let content = self.content(
                &entry.path,
                member,
                if is_part {
                    Opens::OneLevel
                } else {
                    Opens::Nothing
                },
            );
            // A static library may hold several objects of one name.
            let seen = namesakes
                .entry(entry.path.clone())
                .and_modify(|seen| *seen += 1)
                .or_insert(1);
            if *seen > 1 {
                entry.path = format!("{} ({seen})", entry.path);
            }
            found.push((content, entry));
        });
        assemble(Container::Ar, found, end.err())
    }

    fn side_by_side(
        &self,
        container: Container,
        listing: &Listing,
        opens: impl Fn(&str) -> Opens + Sync,
    ) -> Tree {
        // The largest member bounds the wall time, so it starts first.
        let mut order: Vec<_> = listing.entries.iter().enumerate().collect();
        order.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.size));
        let read = |(index, entry): (usize, &Entry)| {
            let content = match entry.link {
                Some(_) => Ok(Content::Nothing),
                None => listing.read(index, |stream| {
                    self.content(&entry.path, stream, opens(&entry.path))
                }),
            };
            if container == Container::Folder {
                self.options
                    .progress
                    .done
                    .fetch_add(entry.size, Ordering::Relaxed);
            }
            (
                index,
                content.unwrap_or_else(|error| Content::Unreadable(error.to_string())),
            )
        };
        let mut contents: Vec<_> = order.into_iter().par_bridge().map(read).collect();
        contents.sort_by_key(|(index, _)| *index);
        assemble(
            container,
            contents
                .into_iter()
                .map(|(index, content)| (content, listing.entries[index].clone())),
            None,
        )
    }
}

fn assemble(
    container: Container,
    found: impl IntoIterator<Item = (Content, Entry)>,
    damage: Option<io::Error>,
) -> Tree {
    let nothing = Arc::new(Content::Nothing);
    let mut members = Members::new();
    for (content, entry) in found {
        let content = match (entry.link, content) {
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
        damage: damage.map(|error| error.to_string()),
    }
}

pub(crate) fn text_at<'a>(members: &'a Members, path: &str) -> Option<&'a str> {
    match &*members.get(path)?.content {
        Content::Text(text) => Some(text),
        _ => None,
    }
}
