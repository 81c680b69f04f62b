//! Names in a file's data that show what it opens and calls while it runs.

use std::io;

use kernfit_archive::Stream;
use kernfit_model::Call;
use kernfit_target::libraries::LibraryFile;

#[derive(Debug)]
pub(crate) enum Mention {
    Library(String),
    Call(Call),
    /// What the note `.note.cuda.fwd_compatibility` lists.
    DriverBranches(Vec<u32>),
}

/// What the search stops at: the end of a library's name, the start of a function's, or a list in `libcuda`'s note.
pub(crate) const CUES: [&[u8]; 9] = [
    BRANCHES,
    b".so\0",
    b".so.",
    b".dll\0",
    b"nvrtcC",
    b"nvrtcG",
    b"nvvmCompile",
    b"hiprtcCompile",
    b"clBuildProgram",
];
const BRANCHES: &[u8] = b"\"driver\":[";
const LONGEST_NAME: usize = 64;

/// What the C string around the cue that `stream` is at names. A sentence that only speaks of a
/// library names nothing.
pub(crate) fn at_cue(stream: &mut Stream<'_>) -> io::Result<Option<Mention>> {
    let ahead = stream.peek(LONGEST_NAME)?;
    if let Some(list) = ahead.strip_prefix(BRANCHES) {
        let list = String::from_utf8_lossy(list);
        let numbers = list.split(']').next().unwrap_or_default().split(',');
        return Ok(numbers
            .map(|number| number.trim().parse().ok())
            .collect::<Option<_>>()
            .map(Mention::DriverBranches));
    }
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
