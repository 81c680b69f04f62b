//! Reading a file or folder of this machine, unless the cache has it as it is now.

use std::{
    fs, io,
    path::Path,
    sync::{Arc, atomic::Ordering},
    time::SystemTime,
};

use kernfit_archive::{Link, Listing, Slice, Stamp, Stream, split};
use kernfit_model::Inventory;

use crate::{
    cache::Key,
    editable, host_paths,
    options::Options,
    packages,
    search_paths::Root,
    tree::{Content, Members, Node, text_at},
    walk,
};

/// Less than this is read as quickly as an entry of the cache is.
const LEAST_CACHED_BYTES: u64 = 1_000_000;

/// What a path leads to, before any of its bytes are read.
enum Opened {
    Folder(Listing),
    File(fs::Metadata),
    Pipe,
}

impl Opened {
    fn at(path: &Path, options: &Options) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_dir() {
            return Ok(match metadata.is_file() {
                true => Self::File(metadata),
                false => Self::Pipe,
            });
        }
        // A base conda prefix also holds other environments, and a cache of packages.
        let is_conda = path.join("conda-meta").is_dir();
        let skip = |folder: &str| {
            matches!(split(folder).1, ".git" | "__pycache__")
                || options.progress.ensure_running().is_err()
                || (is_conda && matches!(folder, "envs" | "pkgs"))
                // What `slim` has half written, and what `fix` would put back.
                || split(folder).1.starts_with(".kernfit-")
        };
        Listing::folder(path, skip).map(Self::Folder)
    }

    fn bytes(&self) -> u64 {
        match self {
            Self::Folder(listing) => listing.bytes(),
            Self::File(metadata) => metadata.len(),
            Self::Pipe => 0,
        }
    }

    /// `None` where the cache is of no use, or a file is so new that a change might go unseen.
    fn key(&self, path: &Path, options: &Options, now: SystemTime) -> Option<Key> {
        if options.cache.is_none() || self.bytes() < LEAST_CACHED_BYTES {
            return None;
        }
        let mut key = Key::new(options);
        key.add(path.as_os_str().as_encoded_bytes())
            .add(fs::canonicalize(path).ok()?.as_os_str().as_encoded_bytes())
            .add(options.platform.as_deref().unwrap_or_default());
        let add_stamp = |key: &mut Key, stamp: &Stamp| {
            key.add(stamp.numbers().map(u64::to_le_bytes).as_flattened());
            stamp.is_settled(now).then_some(())
        };
        match self {
            Self::Folder(listing) => {
                for (index, entry) in listing.entries.iter().enumerate() {
                    key.add(&entry.path);
                    match &entry.link {
                        Some(Link::Symbolic(target)) => drop(key.add("to").add(target)),
                        Some(Link::Dangling) => drop(key.add("nowhere")),
                        _ => add_stamp(&mut key, listing.stamp(index)?)?,
                    }
                }
            }
            Self::File(metadata) => add_stamp(&mut key, &Stamp::of(metadata))?,
            Self::Pipe => return None,
        }
        Some(key)
    }

    fn read(&self, path: &Path, options: &Options) -> io::Result<Node> {
        let progress = &options.progress;
        progress.total.fetch_add(self.bytes(), Ordering::Relaxed);
        Ok(match self {
            Self::Folder(listing) => {
                Node::new(self.bytes(), Content::Tree(walk::folder(listing, options)))
            }
            Self::File(_) => {
                let file = Slice::open(path)?.metered(Arc::clone(&progress.done));
                walk::file(&mut file.stream(), Some(file.size()), options)
            }
            Self::Pipe => {
                let path = path.to_owned();
                // Opening a named pipe waits for its writer.
                let pipe = progress.wait_for(|| fs::File::open(path))??;
                let mut pipe = Stream::sequential(progress.read_in_background(pipe));
                walk::file(&mut pipe, None, options)
            }
        })
    }
}

/// What the file or folder at `path` holds.
pub(crate) fn node(path: &Path, options: &Options) -> Node {
    let node = Opened::at(path, options).and_then(|opened| opened.read(path, options));
    node.unwrap_or_else(Node::unreadable)
}

pub(crate) fn inventory(path: &Path, options: &Options) -> Inventory {
    let (name, now) = (path.to_string_lossy(), SystemTime::now());
    let opened = match Opened::at(path, options) {
        Ok(opened) => opened,
        Err(error) => return packages::attribute(&name, Node::unreadable(error), options),
    };
    let mut key = opened.key(path, options, now);
    if let Some(inventory) = key.as_ref().and_then(|key| options.recall(key)) {
        return inventory;
    }
    let mut node = opened.read(path, options).unwrap_or_else(Node::unreadable);
    if let (Opened::Folder(_), Some(Content::Tree(tree))) =
        (&opened, Arc::get_mut(&mut node.content))
        && has_editable_installs(&tree.members)
    {
        add_editable_modules(&mut tree.members, path, options);
        // They can change while nothing in the folder does.
        key = None;
    }
    let inventory = packages::attribute(&name, node, options);
    key.iter().for_each(|key| options.remember(key, &inventory));
    inventory
}

fn has_editable_installs(members: &Members) -> bool {
    let mut pointers = members.keys().filter(|path| editable::is_pointer(path));
    pointers
        .any(|path| !editable::targets(path, text_at(members, path).unwrap_or_default()).is_empty())
}

/// Adds the modules of editable installs that lie outside `root`, under their absolute paths.
fn add_editable_modules(members: &mut Members, root: &Path, options: &Options) {
    let root = Root::of_folder(&root.to_string_lossy());
    for module in editable::modules_on_disk(members) {
        let (path, place) = (host_paths::on_disk(&module), root.place(&module));
        if !place.starts_with('/') {
            continue;
        }
        let module = node(path, options);
        let Content::Tree(tree) = &*module.content else {
            members.insert(place, module);
            continue;
        };
        for (name, mut node) in tree.members.clone() {
            if let Content::Symlink(target) = &*node.content {
                node.content = Arc::new(Content::Symlink(format!("{place}/{target}")));
            }
            members.insert(format!("{place}/{name}"), node);
        }
    }
}
