//! PTX text: its version, target and kernels.

use kernfit_archive::Stream;
use kernfit_target::{
    Image, Kernel, Kind, Target, Unit, Version,
    nvidia::{self, Arch},
};
use memchr::memmem;

use crate::{
    contents::{Contents, kernel},
    depth::Depth,
    error::{Result, ensure},
    fields::{Payload, advance, within_limit},
};

/// The PTX version and target, if `head` opens a module: both directives come before all others.
pub(crate) fn heading(head: &[u8]) -> Option<(Version, Arch)> {
    let text = String::from_utf8_lossy(head);
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|line| line.split("//").next().unwrap_or_default());
    let mut words = lines
        .flat_map(|line| line.split([' ', '\t', ',']))
        .filter(|word| !word.is_empty());
    let mut directive = |name| {
        if words.next()? == name {
            words.next()
        } else {
            None
        }
    };
    Some((
        directive(".version")?.parse().ok()?,
        Arch::parse(directive(".target")?.strip_prefix("sm_")?)?,
    ))
}

fn kernels(text: &[u8]) -> Vec<Kernel> {
    const ENTRY: &[u8] = b".entry";
    let starts: Vec<_> = memmem::find_iter(text, ENTRY).collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let named = starts.iter().zip(ends).filter_map(|(start, end)| {
        let body = text
            .get(start + ENTRY.len()..end)
            .filter(|body| body.first().is_some_and(u8::is_ascii_whitespace))?;
        let rest = body.trim_ascii_start();
        let name = &rest[..rest
            .iter()
            .position(|byte| *byte == b'(' || byte.is_ascii_whitespace())?];
        let size = memmem::find(body, b"\n}\n").unwrap_or(body.len());
        Some(kernel(name, size as u64))
    });
    named.collect()
}

pub(crate) fn contents(payload: &mut Payload<'_>, depth: Depth) -> Result<Contents> {
    while depth != Depth::Kernels && !payload.complete {
        let kernels = kernels(&payload.bytes);
        if !kernels.is_empty() {
            return Ok(Contents {
                kernels,
                ..Contents::default()
            });
        }
        payload.read_more()?;
    }
    Ok(Contents::all(kernels(payload.read_all()?)))
}

/// Whether a module ends between two declarations, and not within one.
fn is_whole(text: &[u8]) -> bool {
    const WITHOUT_SEMICOLON: [&str; 4] = [".version", ".target", ".address_size", ".file"];
    let text = String::from_utf8_lossy(text);
    let code = text
        .lines()
        .map(|line| line.split("//").next().unwrap_or_default().trim());
    let (mut open, mut last) = (0isize, "");
    for line in code.filter(|line| !line.is_empty()) {
        if !line.starts_with(".file") {
            open += line.matches('{').count() as isize - line.matches('}').count() as isize;
        }
        last = line;
    }
    open <= 0
        && (last.ends_with(['}', ';', '/'])
            || WITHOUT_SEMICOLON.iter().any(|word| last.starts_with(word)))
}

/// Reads a module that is a file of its own. In a library's data, one may be a mere template.
pub(crate) fn read_loose(stream: &mut Stream<'_>, depth: Depth) -> Result<Option<Unit>> {
    let len = text_len(stream)?;
    ensure(
        is_whole(stream.peek(len)?),
        "it is truncated within a function or a declaration",
    )?;
    read_embedded(stream, depth)
}

/// How many bytes of text lie ahead.
fn text_len(stream: &mut Stream<'_>) -> Result<usize> {
    let mut len = 0;
    loop {
        let ahead = stream.peek_at_least(within_limit(len as u64 + 1)?)?;
        let text = ahead[len..]
            .iter()
            .take_while(|byte| **byte >= b' ' || byte.is_ascii_whitespace())
            .count();
        len += text;
        if text == 0 || len < ahead.len() {
            return Ok(len);
        }
    }
}

/// Reads a module that runs to the first byte that cannot be text.
pub(crate) fn read_embedded(stream: &mut Stream<'_>, depth: Depth) -> Result<Option<Unit>> {
    let Some((isa, arch)) = heading(stream.peek(4096)?) else {
        return Ok(None);
    };
    let len = text_len(stream)?;
    let text = stream.peek(len)?;
    let mut contents = Contents::all(kernels(text));
    contents.toolkit = nvidia::toolkit_for_ptx(isa).map(|toolkit| toolkit.version);
    let mut image = Image::new(Kind::Ptx, Target::Compute(arch), len as u64);
    image.needs.ptx_isa = Some(isa);
    advance(stream, stream.position() + len as u64)?;
    Ok(Some(contents.into_unit(image, depth)))
}
