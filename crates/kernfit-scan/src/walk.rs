//! Reading an input into a tree of what each member holds.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    sync::atomic::Ordering,
};

use kernfit_archive::{
    Budget, Entry, Format, HEAD, Link, Listing, Slice, Stream, ar, squashfs, tar, zip,
};

use crate::{
    by_name,
    digest::Hashing,
    layers,
    options::Options,
    packages::metadata,
    python_code, saved,
    tree::{Container, Content, Members, Node, Tree, assemble, text_of},
    unopened::Unopened,
};

/// The most of a metadata file that is read.
const MAX_TEXT: u64 = 256 << 20;
/// A longer file of Python is generated, and has its imports at the start.
const MAX_SOURCE: u64 = 1 << 20;

/// A tar archive without files is its end marker, filled up to at most one record.
const LARGEST_EMPTY_TAR: usize = 10_240;
/// A pipe does not say its size.
const TAKEN_FOR_A_PIPE: u64 = 5_000_000_000;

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

/// What a whole input holds. `size` is `None` where it is not known beforehand.
pub(crate) fn file(stream: &mut Stream<'_>, size: Option<u64>, options: &Options) -> Node {
    let walker = Walker::new(options, size.unwrap_or(TAKEN_FOR_A_PIPE));
    stream.stop_with(&options.progress);
    let content = match saved::read(stream, size) {
        Ok(Some(json)) => Content::Text(json),
        Ok(None) => walker.content("", stream, Opens::TwoLevels),
        Err(error) => Content::Unreadable(error.to_string()),
    };
    Node::new(size.unwrap_or(stream.position()), content)
}

/// What a layer of an image holds. It is read to its end, where its source has to check a digest.
pub(crate) fn layer(stream: &mut Stream<'_>, size: u64, options: &Options) -> Node {
    let mut content = Walker::new(options, size).content("", stream, Opens::OneLevel);
    if let Content::Tree(tree) = &mut content
        && tree.lacks_only_end_marker()
    {
        tree.damage = None;
    }
    let end = stream.skip_to(u64::MAX);
    end.map_or_else(Node::unreadable, |_| Node::new(size, content))
}

/// The `needed` layers of the layout `listing`.
pub(crate) fn layers(
    container: Container,
    listing: &Listing,
    needed: &HashSet<&str>,
    options: &Options,
) -> Members {
    let sizes = listing
        .entries
        .iter()
        .filter(|entry| needed.contains(&*entry.path))
        .map(|entry| entry.size);
    options
        .progress
        .total
        .fetch_add(sizes.sum(), Ordering::Relaxed);
    Walker::new(options, listing.bytes())
        .all_but(
            container,
            listing,
            |_| Opens::OneLevel,
            |path| !needed.contains(path),
        )
        .members
}

pub(crate) fn folder(listing: &Listing, options: &Options) -> Tree {
    let paths = || listing.entries.iter().map(|entry| entry.path.as_str());
    let environments = metadata::environments(paths());
    let is_layout = layers::may_be_layout(listing);
    let opens = |path: &str| match environments.iter().any(|folder| path.starts_with(folder)) {
        true => Opens::StaticArchives,
        false if is_layout => Opens::OneLevel,
        false => Opens::TwoLevels,
    };
    Walker::new(options, listing.bytes()).side_by_side(Container::Folder, listing, opens)
}

/// What a file is that is not what its name says, and that would else pass as one without GPU code.
fn misnamed(path: &str, head: &[u8], opens: Opens) -> Option<Content> {
    let is_loose = opens >= Opens::OneLevel;
    let cause = if by_name::is_binary(path) {
        if head.is_empty() && !is_loose {
            return Some(Content::Empty);
        }
        by_name::stand_in(head)?
    } else if is_loose && by_name::is_package(path) && Format::of(head).is_none() {
        by_name::stand_in(head).unwrap_or("its name is that of a package, but its content is not")
    } else if is_loose && by_name::is_archive(path) {
        by_name::stand_in(head)?
    } else {
        return None;
    };
    Some(Content::Unreadable(cause.to_owned()))
}

/// Whether a file of a wheel or an environment has to be opened.
fn may_matter(path: &str) -> bool {
    by_name::may_hold_code(path) || is_kept_as_text(path) || python_code::is_wanted(path)
}

fn is_kept_as_text(path: &str) -> bool {
    metadata::is_wanted(path)
        || layers::VARIABLE_FILES.contains(&path)
        || path.ends_with(kernfit_model::Preload::LIST)
}

fn is_wheel<'a>(mut paths: impl Iterator<Item = &'a String>) -> bool {
    paths.any(|path| {
        path.split('/')
            .next()
            .is_some_and(|top| top.ends_with(".dist-info"))
    })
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
        let content = self.try_content(path, stream, opens);
        (stream.ensure_intact().map_err(Into::into).and(content))
            .unwrap_or_else(|error| Content::Unreadable(error.to_string()))
    }

    /// [`Self::content`] of a member of a folder or a tar archive, which may be an image's layer.
    /// Only its digest tells a layer without an end marker from one that was cut between two files.
    fn member(&self, path: &str, stream: &mut Stream<'_>, opens: Opens) -> Content {
        let may_be_layer = opens == Opens::OneLevel
            && (path.starts_with("blobs/") || by_name::is_archive(path))
            && (stream.peek(HEAD).ok().and_then(Format::of))
                .is_some_and(|format| matches!(format, Format::Tar | Format::Compressed(_)));
        if !may_be_layer {
            return self.content(path, stream, opens);
        }
        // Hashing is slow and seldom needed, so what can be read twice is first read without it.
        let hashed = match stream.as_file() {
            Some(file) => match self.content(path, stream, opens) {
                Content::Tree(tree) if tree.lacks_only_end_marker() => {
                    self.hashed_layer(&mut file.stream())
                }
                content => return content,
            },
            None => self.hashed_layer(stream),
        };
        hashed.unwrap_or_else(|error| Content::Unreadable(error.to_string()))
    }

    fn hashed_layer(&self, stream: &mut Stream<'_>) -> io::Result<Content> {
        let mut unpacked = Hashing::new(match Format::of(stream.peek(HEAD)?) {
            Some(Format::Compressed(compression)) => {
                Box::new(self.budget.meter(compression.decoder(stream)?)) as Box<dyn io::Read>
            }
            _ => Box::new(stream),
        });
        let mut content = self.content("", &mut Stream::sequential(&mut unpacked), Opens::OneLevel);
        if let Content::Tree(tree) = &mut content
            && tree.lacks_only_end_marker()
        {
            tree.digest = Some(unpacked.finish().1.digest);
        }
        Ok(content)
    }

    fn try_content(
        &self,
        path: &str,
        stream: &mut Stream<'_>,
        opens: Opens,
    ) -> kernfit_code::Result<Content> {
        stream.stop_with(&self.options.progress);
        if is_kept_as_text(path) {
            return Ok(Content::Text(text_of(stream, MAX_TEXT)?));
        }
        if python_code::is_wanted(path) {
            let source = text_of(stream, MAX_SOURCE)?;
            return Ok(Content::Text(python_code::summary(&source)));
        }
        if opens >= Opens::OneLevel
            && let Some(json) = layers::manifest(path, stream)?
        {
            return Ok(Content::Text(json));
        }
        if opens >= Opens::OneLevel
            && !by_name::is_package(path)
            && !by_name::is_binary(path)
            && stream.peek(HEAD)? == [0; HEAD]
        {
            let all = stream.peek(LARGEST_EMPTY_TAR + 1)?;
            if all.len().is_multiple_of(HEAD) && all.iter().all(|byte| *byte == 0) {
                return Ok(Content::EmptyTar(all.len()));
            }
        }
        let head = stream.peek(HEAD)?;
        if let Some(content) = misnamed(path, head, opens) {
            return Ok(content);
        }
        let is_squashed = opens >= Opens::OneLevel && squashfs::begins(head);
        if let Some(file) = stream.as_file().filter(|_| is_squashed) {
            return Ok(Content::Tree(self.squashfs(&file)));
        }
        let head = stream.peek(HEAD)?;
        if let Some(kind) = Unopened::of(head).filter(|_| opens >= Opens::OneLevel) {
            return Ok(Content::Unopened(kind));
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
        let opens = |path: &str, is_wheel| match metadata::is_part_of_package(path) {
            true => Opens::OneLevel,
            false if is_wheel => Opens::StaticArchives,
            false => opens.inside(),
        };
        if let Some(file) = stream.as_file() {
            let listing = Listing::zip(file)?;
            self.budget.spend(listing.bytes())?;
            let is_wheel = is_wheel(listing.entries.iter().map(|entry| &entry.path));
            return Ok(self.side_by_side(Container::Zip, &listing, |path| opens(path, is_wheel)));
        }
        // Only the end shows whether it is a wheel, and so which members were just data.
        let mut data_in_a_wheel = HashSet::new();
        let mut found = zip::in_one_pass(stream, &self.budget, |path, member| {
            let format = member.peek(HEAD).ok().and_then(Format::of);
            let is_archive = format.is_some_and(|format| format != Format::Ar)
                && !kernfit_code::is_device_code(member).unwrap_or(true);
            let is_named_so = by_name::is_package(path) || by_name::is_archive(path);
            if is_archive || is_named_so || !may_matter(path) {
                data_in_a_wheel.insert(path.to_owned());
            }
            self.content(path, member, opens(path, false))
        })?;
        if is_wheel(found.iter().map(|(_, entry)| &entry.path)) {
            let data = found
                .iter_mut()
                .filter(|(_, entry)| data_in_a_wheel.contains(&entry.path));
            data.for_each(|(content, _)| *content = Content::Nothing);
        }
        Ok(assemble(Container::Zip, found, None))
    }

    fn tar(&self, stream: &mut Stream<'_>, opens: Opens) -> io::Result<Tree> {
        // A damaged file is read in order too, which gets what comes before the damage.
        if let Some(Ok(Some(listing))) = stream.as_file().as_ref().map(Listing::tar) {
            return Ok(self.side_by_side(Container::Tar, &listing, |_| opens.inside()));
        }
        let mut found = Vec::new();
        let end = tar::for_each(stream, |entry, member| {
            found.push((self.member(&entry.path, member, opens.inside()), entry))
        });
        let damage = match end {
            Ok(tar::End::Marked) => None,
            Ok(tar::End::Unmarked) => Some(io::Error::other(tar::NO_END_MARKER)),
            Err(error) => Some(error),
        };
        Ok(assemble(Container::Tar, found, damage))
    }

    fn squashfs(&self, file: &Slice) -> Tree {
        let read = |entry: &Entry, stream: &mut Stream<'_>| match self.budget.spend(entry.size) {
            Ok(()) => self.content(&entry.path, stream, Opens::StaticArchives),
            Err(error) => Content::Unreadable(error.to_string()),
        };
        let (found, damage) = match squashfs::read_each(file, |entry| may_matter(&entry.path), read)
        {
            Ok(found) => (found, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let found = found
            .into_iter()
            .map(|(content, entry)| (content.unwrap_or(Content::Nothing), entry));
        assemble(Container::SquashFs, found, damage)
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
        let left_out = layers::of_other_images(listing, self.options.platform.as_deref());
        self.all_but(container, listing, opens, |path| left_out.contains(path))
    }

    fn all_but(
        &self,
        container: Container,
        listing: &Listing,
        opens: impl Fn(&str) -> Opens + Sync,
        is_left_out: impl Fn(&str) -> bool,
    ) -> Tree {
        let is_wanted = |entry: &Entry| match opens(&entry.path) {
            Opens::StaticArchives => may_matter(&entry.path),
            _ => !is_left_out(&entry.path),
        };
        let read = |entry: &Entry, stream: &mut Stream<'_>| {
            let content = match container {
                Container::Zip => self.content(&entry.path, stream, opens(&entry.path)),
                _ => self.member(&entry.path, stream, opens(&entry.path)),
            };
            if container == Container::Folder {
                let done = &self.options.progress.done;
                done.fetch_add(entry.size, Ordering::Relaxed);
            }
            content
        };
        let mut found: Vec<_> = (listing.entries.iter())
            .map(|entry| (Content::Nothing, entry.clone()))
            .collect();
        for (index, content) in listing.read_each(is_wanted, read) {
            found[index].0 = content.unwrap_or_else(|error| Content::Unreadable(error.to_string()));
        }
        found.retain(|(_, entry)| {
            entry.link != Some(Link::Dangling)
                || (by_name::is_package(&entry.path) && opens(&entry.path) >= Opens::OneLevel)
        });
        assemble(container, found, None)
    }
}
