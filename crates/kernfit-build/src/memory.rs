//! Admitting compiles by the memory that is free.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::Path,
    thread,
    time::Duration,
};

use itertools::Itertools;
use tempfile::NamedTempFile;

use crate::folder::Folder;

const GIGABYTE: u64 = 1 << 30;
const LOOK_AGAIN: Duration = Duration::from_millis(200);
/// Whoever holds this file is the next to be admitted.
const GATE: &str = "gate";
const RESERVATION: &str = "reserved-";

/// The number after `key`, in a file with a pair on each line.
fn figure(path: impl AsRef<Path>, key: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    let mut pairs = text
        .lines()
        .filter_map(|line| line.split_whitespace().next_tuple());
    pairs.find(|(name, _)| *name == key)?.1.parse().ok()
}

/// What the cgroups of this process leave it. Cached files give way, so only the programs' own memory counts.
fn left_in_cgroups() -> Option<u64> {
    let own = fs::read_to_string("/proc/self/cgroup").ok()?;
    let left = own.lines().filter_map(|line| {
        let (root, limit, used) = match line.splitn(3, ':').collect_tuple()? {
            (_, "", _) => ("/sys/fs/cgroup", "memory.max", "anon"),
            (_, "memory", _) => (
                "/sys/fs/cgroup/memory",
                "memory.limit_in_bytes",
                "total_rss",
            ),
            _ => return None,
        };
        let groups = Path::new(line.splitn(3, ':').last()?.trim_start_matches('/')).ancestors();
        let left_in = |group: &Path| {
            let group = Path::new(root).join(group);
            let limit: u64 = fs::read_to_string(group.join(limit))
                .ok()?
                .trim()
                .parse()
                .ok()?;
            Some(limit.saturating_sub(figure(group.join("memory.stat"), used)?))
        };
        groups.filter_map(left_in).min()
    });
    left.min()
}

/// `None` where the system does not tell.
fn free() -> Option<u64> {
    let in_machine = figure("/proc/meminfo", "MemAvailable:").map(|kilobytes| kilobytes * 1024);
    in_machine.into_iter().chain(left_in_cgroups()).min()
}

/// How many processes the kernel has killed for want of memory.
pub fn kills() -> Option<u64> {
    figure("/proc/vmstat", "oom_kill")
}

/// Compiles that take about as much memory as each other.
#[derive(Clone, Copy)]
pub enum Class {
    Host,
    /// With the number of targets that the compiler works on at once.
    Gpu(u64),
}

impl Class {
    /// The file with the most that one process has taken, and a guess until there is one.
    fn peak(self) -> (&'static str, u64) {
        match self {
            Self::Host => ("host-peak", GIGABYTE),
            Self::Gpu(_) => ("gpu-peak", 3 * GIGABYTE),
        }
    }

    fn expected(self, folder: &Folder) -> io::Result<u64> {
        let (name, guess) = self.peak();
        let peak = number(&mut folder.lock(name)?).map_or(guess, |peak| peak + peak / 4);
        Ok(match self {
            Self::Host => peak,
            Self::Gpu(threads) => peak * threads,
        })
    }

    pub fn learn(self, folder: &Folder, peak_bytes: u64) -> io::Result<()> {
        let mut file = folder.lock(self.peak().0)?;
        match number(&mut file) < Some(peak_bytes) {
            true => writeln!(file, "{peak_bytes}"),
            false => Ok(()),
        }
    }
}

/// The last line of `file`.
fn number(file: &mut File) -> Option<u64> {
    let mut text = String::new();
    file.rewind()
        .and_then(|()| file.read_to_string(&mut text))
        .ok()?;
    text.lines().last()?.parse().ok()
}

/// What each running compile has reserved. One whose launcher has died holds no lock.
fn reserved(folder: &Folder) -> io::Result<Vec<u64>> {
    let entries = fs::read_dir(&folder.0)?.flatten();
    let named =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(RESERVATION));
    let files = named.flat_map(|entry| File::open(entry.path()));
    let held = files.filter(|file| file.try_lock().is_err());
    Ok(held.filter_map(|mut file| number(&mut file)).collect())
}

/// Waits until a compile of `class` has room, or with `None` until it can run alone. The room is
/// its own for as long as the result lives.
pub fn admit(folder: &Folder, class: Option<Class>) -> io::Result<NamedTempFile> {
    let mut gate = folder.lock(GATE)?;
    let wanted = loop {
        let wanted = class.map_or(Ok(u64::MAX), |class| class.expected(folder))?;
        let others = reserved(folder)?;
        let Some(free) = free() else { break wanted };
        if others.is_empty() {
            // Running compiles have yet to take their share, so the room is measured while there are none.
            writeln!(gate, "{free}")?;
            break wanted;
        }
        let together = others.into_iter().fold(wanted, u64::saturating_add);
        if wanted <= free && Some(together) <= number(&mut gate) {
            break wanted;
        }
        thread::sleep(LOOK_AGAIN);
    };
    let mut reservation = NamedTempFile::with_prefix_in(RESERVATION, &folder.0)?;
    writeln!(reservation, "{wanted}")?;
    reservation.as_file().lock()?;
    Ok(reservation)
}
