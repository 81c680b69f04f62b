//! The record, inside a slimmed wheel, of where it came from and what was removed.

use kernfit_target::Target;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{job::FileResult, policy::Policy, report::TargetChange};

/// Its name in the `.dist-info` folder.
pub(super) const FILE_NAME: &str = "kernfit-slim.json";

#[derive(Serialize)]
struct Provenance<'a> {
    kernfit_slim: u32,
    input: &'a str,
    input_sha256: String,
    fleet: Vec<Target>,
    keep_ptx: bool,
    compress: bool,
    empty_containers: bool,
    files: Vec<Change<'a>>,
    /// The record of the input, if that was slimmed too.
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier: Option<serde_json::Value>,
}

#[derive(Serialize)]
struct Change<'a> {
    member: &'a str,
    bytes_before: u64,
    bytes_after: Option<u64>,
    targets: Vec<TargetChange>,
}

pub(super) fn to_bytes<'a>(
    input: &str,
    input_bytes: &[u8],
    policy: &Policy,
    files: impl Iterator<Item = (&'a str, &'a FileResult)>,
    earlier: Option<&[u8]>,
) -> std::io::Result<Vec<u8>> {
    let change = |(member, file): (&'a str, &FileResult)| Change {
        member,
        bytes_before: file.bytes_before,
        bytes_after: file.bytes_after,
        targets: TargetChange::all(&file.outcome),
    };
    let provenance = Provenance {
        kernfit_slim: 1,
        input,
        input_sha256: kernfit_scan::hexadecimal(&Sha256::digest(input_bytes)),
        fleet: policy.architectures(),
        keep_ptx: policy.keep_ptx,
        compress: policy.compress,
        empty_containers: policy.empty_containers,
        files: files.map(change).collect(),
        earlier: earlier.and_then(|json| serde_json::from_slice(json).ok()),
    };
    Ok((serde_json::to_string_pretty(&provenance)? + "\n").into_bytes())
}
