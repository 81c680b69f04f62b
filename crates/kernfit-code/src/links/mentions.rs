//! Names in a file's data that show what it opens and calls while it runs.

use std::io;

use kernfit_archive::Stream;
use kernfit_model::Call;
use kernfit_target::libraries::LibraryFile;

#[derive(Debug)]
pub(crate) enum Mention {
    Library(String),
    Call(Call),
}

/// What the search stops at: the end of a library's name, or the start of a function's.
pub(crate) const CUES: [&[u8]; 8] = [
    b".so\0",
    b".so.",
    b".dll\0",
    b"nvrtcC",
    b"nvrtcG",
    b"nvvmCompile",
    b"hiprtcCompile",
    b"clBuildProgram",
];
const LONGEST_NAME: usize = 64;

/// What the C string around the cue that `stream` is at names. A sentence that only speaks of a
/// library names nothing.
pub(crate) fn at_cue(stream: &mut Stream<'_>) -> io::Result<Option<Mention>> {
    let ahead = stream.peek(LONGEST_NAME)?;
    let Some(end) = memchr::memchr(0, ahead).map(|len| ahead[..len].to_vec()) else {
        return Ok(None);
    };
    if !end.starts_with(b".") {
        return Ok(Call::named(&end).map(Mention::Call));
    }
    let behind = stream.behind(LONGEST_NAME);
    let start = behind
        .rsplit(|byte| matches!(byte, ..b' ' | 0x7f.. | b'/' | b'\\'))
        .next()
        .unwrap_or_default();
    let name = String::from_utf8([start, &end].concat()).ok();
    Ok(name
        .filter(|name| LibraryFile::parse(name).is_some())
        .map(Mention::Library))
}
