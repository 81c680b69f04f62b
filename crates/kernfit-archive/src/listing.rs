//! Containers whose members can be read in any order, and so side by side.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use crate::{
    entry::{Entry, Link, ensure_room},
    error::invalid,
    folder::{Found, Stamp, Walk},
    slice::Slice,
    stream::Stream,
    zip,
};

/// Neighbours in a zip archive are read in one go, which on a server is one request. Such a run
/// passes over gaps up to the first size, and takes no more members past the second.
const LONGEST_GAP: u64 = 128 << 10;
const LONGEST_RUN: u64 = 4 << 20;

enum Place {
    Disk(PathBuf, Option<Stamp>),
    Range(Slice),
    Zip(zip::Member),
    /// It could not be looked at or listed.
    Unreadable(String),
}

/// The members of a folder, a zip archive or a plain tar file.
#[derive(Default)]
pub struct Listing {
    /// Its members, in the container's own order.
    pub entries: Vec<Entry>,
    places: Vec<Place>,
    zip: Option<Slice>,
}

impl Listing {
    fn of(members: impl IntoIterator<Item = (Entry, Place)>, zip: Option<Slice>) -> Self {
        let (entries, places) = members.into_iter().unzip();
        Self {
            entries,
            places,
            zip,
        }
    }

    /// Reads the archive's directory, and no member.
    pub fn zip(file: Slice) -> io::Result<Self> {
        let members = zip::directory(&file)?.into_iter();
        let placed = members.map(|(entry, member)| (entry, Place::Zip(member)));
        Ok(Self::of(placed, Some(file)))
    }

    /// `None` if it has to be read in order, by [`crate::tar::for_each`].
    pub fn tar(file: &Slice) -> io::Result<Option<Self>> {
        let placed = |(entry, bytes)| (entry, Place::Range(bytes));
        Ok(crate::tar::index(file)?.map(|members| Self::of(members.into_iter().map(placed), None)))
    }

    /// Everything below `root`, but for the folders that `skip` names. Each file's bytes are listed
    /// once: its other names are links, and a link that leads out of `root` is read as the file.
    pub fn folder(root: &Path, skip: impl Fn(&str) -> bool + Sync) -> io::Result<Self> {
        let root = &fs::canonicalize(root)?;
        let found = Walk { root, skip: &skip }.below(root, "", &[])?;
        ensure_room(found.len())?;
        let placed = |Found { entry, path, stamp }| match stamp {
            Ok(stamp) => (entry, Place::Disk(path, stamp)),
            Err(error) => (entry, Place::Unreadable(error.to_string())),
        };
        let mut listing = Self::of(found.into_iter().map(placed), None);
        let mut first_names = HashMap::with_capacity(listing.entries.len());
        for index in 0..listing.entries.len() {
            if let Some(identity) = listing.stamp(index).and_then(Stamp::identity)
                && let first = *first_names.entry(identity).or_insert(index)
                && first != index
            {
                let link = Link::Hard(listing.entries[first].path.clone());
                (listing.entries[index].link, listing.entries[index].size) = (Some(link), 0);
            }
        }
        Ok(listing)
    }

    /// The size of all its members, unpacked.
    pub fn bytes(&self) -> u64 {
        let sizes = self.entries.iter().map(|entry| entry.size);
        sizes.fold(0, u64::saturating_add)
    }

    /// That of `entries[index]`, if it is a file on disk.
    pub fn stamp(&self, index: usize) -> Option<&Stamp> {
        match &self.places[index] {
            Place::Disk(_, stamp) => stamp.as_ref(),
            _ => None,
        }
    }

    /// Gives `read` each file that is `wanted`, on every core, and opens no other. The results come
    /// with their positions in `entries`. What could not be listed is an error, wanted or not.
    pub fn read_each<T: Send>(
        &self,
        wanted: impl Fn(&Entry) -> bool,
        read: impl Fn(&Entry, &mut Stream<'_>) -> T + Sync,
    ) -> Vec<(usize, io::Result<T>)> {
        let is_due = |index: &usize| {
            let entry = &self.entries[*index];
            matches!(self.places[*index], Place::Unreadable(_))
                || (entry.link.is_none() && !entry.is_folder && wanted(entry))
        };
        let mut runs = self.runs((0..self.entries.len()).filter(is_due).collect());
        // The largest bounds the wall time, so it starts first.
        let sizes = |run: &Vec<usize>| run.iter().map(|index| self.entries[*index].size).max();
        runs.sort_by_key(|run| Reverse(sizes(run)));
        let runs = runs.iter().par_bridge();
        runs.flat_map_iter(|run| self.read_run(run, &read))
            .collect()
    }

    fn in_zip(&self, index: usize) -> Option<&zip::Member> {
        match &self.places[index] {
            Place::Zip(member) => Some(member),
            _ => None,
        }
    }

    fn runs(&self, mut due: Vec<usize>) -> Vec<Vec<usize>> {
        due.sort_by_key(|index| self.in_zip(*index).map(|member| member.range.start));
        let continues = |run: &[usize], next: usize| {
            let [first, last, next] =
                [run[0], run[run.len() - 1], next].map(|index| self.in_zip(index));
            let (first, last, next) = (&first?.range, &last?.range, &next?.range);
            let gap = next.start.checked_sub(last.end)?;
            Some(gap <= LONGEST_GAP && next.end - first.start <= LONGEST_RUN)
        };
        let mut runs: Vec<Vec<usize>> = Vec::new();
        for index in due {
            match runs.last_mut() {
                Some(run) if continues(run, index) == Some(true) => run.push(index),
                _ => runs.push(vec![index]),
            }
        }
        runs
    }

    fn read_run<T>(
        &self,
        run: &[usize],
        read: &impl Fn(&Entry, &mut Stream<'_>) -> T,
    ) -> Vec<(usize, io::Result<T>)> {
        let (first, entry) = (run[0], &self.entries[run[0]]);
        let result = match &self.places[first] {
            Place::Disk(path, _) => Slice::open(path).map(|file| read(entry, &mut file.stream())),
            Place::Range(bytes) => Ok(read(entry, &mut bytes.stream())),
            Place::Unreadable(cause) => Err(io::Error::other(cause.clone())),
            Place::Zip(_) => match self.read_zip_run(run, read) {
                Some(results) => return results,
                None => Err(invalid("it lies outside the zip archive")),
            },
        };
        vec![(first, result)]
    }

    fn read_zip_run<T>(
        &self,
        run: &[usize],
        read: &impl Fn(&Entry, &mut Stream<'_>) -> T,
    ) -> Option<Vec<(usize, io::Result<T>)>> {
        let start = self.in_zip(*run.first()?)?.range.start;
        let end = self.in_zip(*run.last()?)?.range.end;
        let part = self.zip.as_ref()?.part(start, end - start)?;
        let mut stream = part.stream();
        let read_member = |index: &usize| {
            let read = |member: &mut Stream<'_>| read(&self.entries[*index], member);
            Some((*index, self.in_zip(*index)?.read(&mut stream, start, read)))
        };
        run.iter().map(read_member).collect()
    }
}
