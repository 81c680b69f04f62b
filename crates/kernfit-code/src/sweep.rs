//! The search of a host file for pieces of device code.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use kernfit_archive::{HISTORY, Stream};
use kernfit_target::Version;

use crate::{
    depth::Depth,
    error::{Error, Result},
    form::Form,
    host::layout::{Layout, Role},
    links::mentions::{self, Mention},
    piece::Piece,
    slim_record::{self, SlimRecord},
};

/// Text whose surroundings are needed once the section table, at the file's end, has been read,
/// and how many bytes to keep on each side. Each starts with bytes that are rare in symbol names.
const LANDMARKS: [(&[u8], u64); 5] = [
    (b".shstrtab\0", HISTORY as u64),
    (b"kpack_search_paths", HISTORY as u64),
    (COMPILE_TARGET, 0),
    (CUDA_RELEASE, 0),
    (slim_record::START, 0),
];
const COMPILE_TARGET: &[u8] = b"le_target\0";
const CUDA_RELEASE: &[u8] = b"s, release ";
/// Linkers and other ELF tools mention these words a few times; only hostile files go on and on.
const MAX_SIGHTINGS: usize = 64;
/// A file that names GPU libraries more often than this is a list of files, and no user of them.
const MAX_MENTIONS: usize = 4096;
const LONGEST_PATTERN: usize = 24;

static PATTERNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let patterns = Form::ALL
        .map(Form::magic)
        .into_iter()
        .chain(LANDMARKS.map(|(text, _)| text))
        .chain(mentions::CUES);
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(patterns)
        .expect("the patterns are few and short")
});

#[derive(Debug, Default)]
pub(crate) struct Found {
    pub pieces: Vec<Piece>,
    /// Containers that began well and then did not add up.
    pub failures: Vec<(u64, String)>,
    /// Whether SYCL images are tied to one device each by a `compile_target` property.
    pub names_compile_target: bool,
    pub cuda_release: Option<Version>,
    /// With their offsets.
    pub slim_records: Vec<(u64, SlimRecord)>,
    /// With their offsets.
    pub mentions: Vec<(u64, Mention)>,
}

/// Reads `stream` to its end. With a `layout`, sections that cannot hold device code are skipped.
pub(crate) fn sweep(
    stream: &mut Stream<'_>,
    layout: Option<&Layout>,
    depth: Depth,
) -> Result<Found> {
    let mut found = Found::default();
    let mut sightings = [0; LANDMARKS.len()];
    loop {
        let position = stream.position();
        let section_at = |offset| layout.and_then(|layout| layout.section_at(offset));
        if let Some(section) = section_at(position).filter(|section| section.role == Role::HostOnly)
        {
            stream.skip_to(section.range.end)?;
            continue;
        }
        let window = stream.peek_at_least(2 * LONGEST_PATTERN)?;
        let Some(hit) = PATTERNS.find(window) else {
            if window.len() < 2 * LONGEST_PATTERN {
                stream.skip_to(u64::MAX)?;
                return Ok(found);
            }
            let searched = window.len() - LONGEST_PATTERN;
            stream.skip_to(position + searched as u64)?;
            continue;
        };
        let start = position + hit.start() as u64;
        stream.skip_to(start)?;
        if let Some(&form) = Form::ALL.get(hit.pattern().as_usize()) {
            let uncounted = section_at(start).is_some_and(|section| !section.role.is_registered());
            let depth = if uncounted && depth == Depth::Verdict {
                Depth::Listing
            } else {
                depth
            };
            match Piece::read(form, stream, depth) {
                Ok(piece) => found.pieces.extend(piece),
                Err(Error::Damaged(cause)) if found.failures.len() < 1 << 16 => {
                    found.failures.push((start, form.damage(start, &cause)));
                }
                Err(Error::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        } else if hit.pattern().as_usize() >= Form::ALL.len() + LANDMARKS.len() {
            if depth > Depth::Listing && found.mentions.len() < MAX_MENTIONS {
                found
                    .mentions
                    .extend(mentions::at_cue(stream)?.map(|mention| (start, mention)));
            }
        } else {
            let landmark = hit.pattern().as_usize() - Form::ALL.len();
            let (text, reach) = LANDMARKS[landmark];
            found.names_compile_target |= text == COMPILE_TARGET;
            if text == CUDA_RELEASE {
                let rest = String::from_utf8_lossy(&stream.peek(LONGEST_PATTERN)?[text.len()..]);
                found.cuda_release = found.cuda_release.max(
                    rest.split_once(", V")
                        .and_then(|(release, _)| release.parse().ok()),
                );
            }
            if text == slim_record::START {
                let record = SlimRecord::read(stream)?;
                found
                    .slim_records
                    .extend(record.map(|record| (start, record)));
            }
            sightings[landmark] += 1;
            if reach > 0 && sightings[landmark] <= MAX_SIGHTINGS {
                stream.keep(start.saturating_sub(reach)..start + reach);
            }
        }
        stream.skip_to(start + 1)?;
    }
}
