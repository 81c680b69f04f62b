//! Wheels, environments and archives that hold the fixtures.

use std::{
    fs,
    io::{Cursor, Write},
};

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{each, json, repository};

pub const SAMPLE: &str = "examples/sample_ops-1.0-py3-none-linux_x86_64.whl";

pub type Members = Vec<(String, Vec<u8>)>;

pub fn fixture(name: &str) -> String {
    format!("tests/fixtures/{name}")
}

pub fn fixture_bytes(name: &str) -> Vec<u8> {
    fs::read(repository().join("tests/fixtures").join(name)).unwrap()
}

/// A content that starts with `@` names a fixture, or any file by its absolute path.
pub fn members(files: &[(&str, &str)]) -> Members {
    let member = |(path, content): &(&str, &str)| {
        let bytes = content
            .strip_prefix('@')
            .map_or_else(|| content.as_bytes().to_vec(), fixture_bytes);
        (path.to_string(), bytes)
    };
    files.iter().map(member).collect()
}

pub fn below(folder: &str, members: Members) -> Members {
    let moved = |(path, bytes)| (format!("{folder}/{path}"), bytes);
    members.into_iter().map(moved).collect()
}

/// A distribution's files with its METADATA and RECORD. `more` is lines of METADATA.
pub fn distribution(name: &str, version: &str, more: &str, files: &[(&str, &str)]) -> Members {
    let info = format!("{}-{version}.dist-info", name.replace('-', "_"));
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{more}");
    let record: String = files
        .iter()
        .map(|(path, _)| format!("{path},,\n"))
        .collect();
    [
        members(files),
        below(
            &info,
            members(&[("METADATA", &metadata), ("RECORD", &record)]),
        ),
    ]
    .concat()
}

pub fn zip(members: &Members) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in members {
        archive
            .start_file(path, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn tar(members: &Members) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn sha256(bytes: &[u8]) -> String {
    kernfit_scan::hexadecimal(&Sha256::digest(bytes))
}

/// Bytes that no compression shrinks.
pub fn noise(seed: &str, len: usize) -> Vec<u8> {
    let blocks = std::iter::successors(Some(Sha256::digest(seed)), |last| {
        Some(Sha256::digest(last))
    });
    blocks.flatten().take(len).collect()
}

/// A folder that is removed with this value.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self.path(name)
    }

    pub fn folder(&self, name: &str, members: &Members) -> String {
        for (path, bytes) in members {
            self.file(&format!("{name}/{path}"), bytes);
        }
        self.path(name)
    }

    pub fn wheel(&self, version: &str, files: &[(&str, &str)]) -> String {
        let name = format!("ops-{version}-py3-none-linux_x86_64.whl");
        self.file(&name, zip(&distribution("ops", version, "", files)))
    }
}

/// A report's findings as `severity rule`.
pub fn findings(report: &Value) -> Vec<String> {
    let severities = each(&report["findings"], "severity");
    let pairs = severities.iter().zip(each(&report["findings"], "rule"));
    pairs
        .map(|(severity, rule)| format!("{severity} {rule}"))
        .collect()
}

/// Runs `check` on `path` with `flags`, which are split at spaces.
pub fn check(path: &str, flags: &str) -> (i32, Value) {
    json(["check", path].into_iter().chain(flags.split_whitespace()))
}

/// The first GPU's packages as `name verdict`.
pub fn packages(report: &Value) -> Vec<String> {
    let packages = &report["results"][0]["packages"];
    let pairs = each(packages, "name")
        .into_iter()
        .zip(each(packages, "verdict"));
    pairs
        .map(|(name, verdict)| format!("{name} {verdict}"))
        .collect()
}
