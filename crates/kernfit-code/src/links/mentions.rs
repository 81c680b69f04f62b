//! Names in a file's data that show what it opens and calls while it runs.

use std::io;

use kernfit_archive::Stream;
use kernfit_target::libraries::LibraryFile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A function of a run-time compiler.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Call {
    /// Compiling CUDA C++ with NVRTC.
    NvrtcCompile,
    /// NVRTC's output as PTX, which the driver has to compile.
    NvrtcPtx,
    /// NVRTC's output as machine code.
    NvrtcCubin,
    /// Which GPUs NVRTC knows, so that a newer one can be given PTX for an older one.
    NvrtcArchitectures,
    /// Compiling NVVM IR with libNVVM.
    NvvmCompile,
    /// Compiling HIP with hipRTC.
    HiprtcCompile,
    /// Building an OpenCL program.
    OpenClBuild,
}

impl Call {
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"nvrtcCompileProgram" => Self::NvrtcCompile,
            b"nvrtcGetPTX" => Self::NvrtcPtx,
            b"nvrtcGetCUBIN" => Self::NvrtcCubin,
            b"nvrtcGetSupportedArchs" => Self::NvrtcArchitectures,
            b"nvvmCompileProgram" => Self::NvvmCompile,
            b"hiprtcCompileProgram" => Self::HiprtcCompile,
            b"clBuildProgram" => Self::OpenClBuild,
            _ => return None,
        })
    }
}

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
