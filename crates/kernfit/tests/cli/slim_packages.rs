//! `slim` on wheels, folders and environments.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};
use tempfile::tempdir;

use crate::{
    slim::{CUDA, rules, slim, targets},
    support::{each, repository},
};

const SAMPLE: &str = "examples/sample_ops-1.0-py3-none-linux_x86_64.whl";

fn members(wheel: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut archive = zip::ZipArchive::new(fs::File::open(wheel).unwrap()).unwrap();
    let count = archive.len();
    let read = |index| {
        let mut member = archive.by_index(index).unwrap();
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).unwrap();
        (member.name().unwrap().into_owned(), bytes)
    };
    (0..count).map(read).collect()
}

pub fn row(path: &str, bytes: &[u8]) -> String {
    format!(
        "{path},sha256={},{}",
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)),
        bytes.len()
    )
}

/// RECORD lists every member but itself with its hash and size, and nothing else.
fn assert_valid_record(members: &BTreeMap<String, Vec<u8>>) {
    let (own, record) = members
        .iter()
        .find(|(name, _)| name.ends_with("/RECORD"))
        .unwrap();
    let mut listed: Vec<_> = str::from_utf8(record).unwrap().lines().collect();
    let row = |(name, bytes): (&String, &Vec<u8>)| {
        if name == own {
            format!("{own},,")
        } else {
            row(name, bytes)
        }
    };
    let mut expected: Vec<_> = members.iter().map(row).collect();
    listed.sort_unstable();
    expected.sort();
    assert_eq!(listed, expected);
}

/// Written as a stream, so with data descriptors, and in zip64. Its RECORD lists nothing.
fn streamed_wheel(folder: &Path, metadata: &str) -> PathBuf {
    let path = folder.join("ops-2.0+cu129-py3-none-linux_x86_64.whl");
    let mut writer = zip::ZipWriter::new_stream(fs::File::create(&path).unwrap());
    let read = |path| fs::read(repository().join(path)).unwrap();
    for (name, bytes) in [
        ("ops/libops.so", read(CUDA)),
        (
            "ops-2.0+cu129.data/platlib/libstatic.a",
            read("tests/fixtures/cuda/libstatic.a"),
        ),
        ("ops/__init__.py", b"import ctypes\n".to_vec()),
        (
            "ops-2.0+cu129.dist-info/METADATA",
            format!("Name: ops\r\nVersion: 2.0+cu129\r\n{metadata}").into_bytes(),
        ),
        ("ops-2.0+cu129.dist-info/RECORD", Vec::new()),
        ("ops-2.0+cu129.dist-info/RECORD.jws", b"{}".to_vec()),
    ] {
        let options = zip::write::SimpleFileOptions::default()
            .large_file(true)
            .system(zip::System::Unix)
            .unix_permissions(0o755);
        writer.start_file(name, options).unwrap();
        writer.write_all(&bytes).unwrap();
    }
    writer.finish().unwrap();
    path
}

fn output_of(report: &serde_json::Value) -> PathBuf {
    report["output"].as_str().unwrap().into()
}

#[test]
fn a_wheel_stays_valid_and_is_the_same_on_every_run() {
    let [first, second, again] = [(); 3].map(|()| tempdir().unwrap());
    let (status, report) = slim(SAMPLE, first.path(), "--gpu MI300X,H100");
    let name = "sample_ops-1.0+slim.sm90.gfx942-py3-none-linux_x86_64.whl";
    let wheel = first.path().join(name);
    assert_eq!((status, output_of(&report)), (0, wheel.clone()));
    assert_eq!(targets(&wheel), "gfx942 sm_70 sm_90 sm_90a spir64");
    let (before, after) = (members(&repository().join(SAMPLE)), members(&wheel));
    assert_valid_record(&after);
    assert_eq!(
        before["sample_ops/libops_sycl.so"],
        after["sample_ops/libops_sycl.so"]
    );
    let text = |name| {
        String::from_utf8_lossy(
            &after[&format!("sample_ops-1.0+slim.sm90.gfx942.dist-info/{name}")],
        )
    };
    assert!(text("METADATA").contains("\nVersion: 1.0+slim.sm90.gfx942\n"));
    let provenance: serde_json::Value = serde_json::from_str(&text("kernfit-slim.json")).unwrap();
    assert_eq!(
        each(&provenance["files"], "member"),
        ["sample_ops/libops_cuda.so", "sample_ops/libops_hip.so"]
    );

    slim(SAMPLE, second.path(), "--gpu H100,MI300X");
    slim(&wheel, again.path(), "--gpu H100,MI300X");
    for other in [second, again] {
        assert_eq!(
            fs::read(other.path().join(name)).unwrap(),
            fs::read(&wheel).unwrap()
        );
    }
    let (_, dry) = slim(SAMPLE, first.path(), "--gpu H100,MI300X --dry-run");
    assert_eq!(dry["bytes_after"], fs::metadata(&wheel).unwrap().len());
    let (_, misnamed) = slim(SAMPLE, &first.path().join("small.whl"), "--gpu H100");
    assert!(rules(&misnamed).contains(&"wheel-misnamed"));
}

#[test]
fn data_descriptors_and_signatures_go_and_modes_stay() {
    let folder = tempdir().unwrap();
    let (_, report) = slim(
        streamed_wheel(folder.path(), ""),
        folder.path(),
        "--gpu H100",
    );
    let wheel = output_of(&report);
    let after = members(&wheel);
    assert_valid_record(&after);
    assert!(after.contains_key("ops-2.0+cu129.slim.sm90.data/platlib/libstatic.a"));
    assert!(!after.keys().any(|name| name.ends_with(".jws")));
    assert_eq!(targets(&wheel), "sm_70 sm_90 sm_90a");
    let bytes = fs::read(&wheel).unwrap();
    let mut archive = zip::ZipArchive::new(fs::File::open(wheel).unwrap()).unwrap();
    for index in 0..archive.len() {
        let member = archive.by_index(index).unwrap();
        assert_eq!(
            bytes[member.header_start() as usize + 6] & 8,
            0,
            "the flag of a data descriptor"
        );
        assert_eq!(member.unix_mode().unwrap() & 0o777, 0o755);
    }
}

#[test]
fn a_proprietary_package_is_skipped_unless_it_is_asked_for() {
    let [folder, output] = [(); 2].map(|()| tempdir().unwrap());
    let wheel = streamed_wheel(
        folder.path(),
        "License-Expression: LicenseRef-NVIDIA-Proprietary\r\n",
    );
    let (status, skipped) = slim(&wheel, output.path(), "--gpu H100");
    assert_eq!((status, rules(&skipped)), (0, vec!["proprietary-skipped"]));
    assert_eq!(
        fs::read(output_of(&skipped)).unwrap(),
        fs::read(&wheel).unwrap()
    );
    let (_, included) = slim(&wheel, output.path(), "--gpu H100 --include-proprietary");
    assert_eq!(rules(&included)[0], "proprietary-modified");
    assert_eq!(
        skipped["files"][0]["bytes_possible"],
        included["files"][0]["bytes_after"]
    );
}

#[test]
#[cfg(unix)]
fn an_environment_is_copied_with_its_links_modes_and_records() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    let folder = tempdir().unwrap();
    let (input, output) = (folder.path().join("env"), folder.path().join("slim"));
    let site = input.join("lib/python3.12/site-packages");
    fs::create_dir_all(&site).unwrap();
    zip::ZipArchive::new(fs::File::open(repository().join(SAMPLE)).unwrap())
        .unwrap()
        .extract(&site)
        .unwrap();
    let library = Path::new("lib/python3.12/site-packages/sample_ops/libops_cuda.so");
    fs::set_permissions(input.join(library), fs::Permissions::from_mode(0o555)).unwrap();
    fs::hard_link(input.join(library), input.join("hard.so")).unwrap();
    symlink(input.join(library), input.join("lib/absolute.so")).unwrap();
    symlink("lib", input.join("lib64")).unwrap();
    fs::copy(repository().join(CUDA), folder.path().join("outside.so")).unwrap();
    symlink("../../outside.so", input.join("lib/outward.so")).unwrap();

    let (status, report) = slim(&input, &output, "--gpu H100");
    assert_eq!(status, 0, "{report}");
    assert_eq!(targets(&output.join(library)), "sm_70 sm_90 sm_90a");
    let metadata = |path: &Path| fs::metadata(output.join(path)).unwrap();
    assert_eq!(metadata(library).mode() & 0o777, 0o555);
    for name in ["hard.so", "lib/absolute.so"] {
        assert_eq!(
            metadata(Path::new(name)).ino(),
            metadata(library).ino(),
            "{name}"
        );
    }
    assert_eq!(
        fs::read_link(output.join("lib64")).unwrap(),
        Path::new("lib")
    );
    assert!(report.to_string().contains("behind-link") && output.join("lib/outward.so").is_file());
    let dist_info = Path::new("lib/python3.12/site-packages/sample_ops-1.0.dist-info");
    let record = fs::read_to_string(output.join(dist_info).join("RECORD")).unwrap();
    assert!(record.contains(&row(
        "sample_ops/libops_cuda.so",
        &fs::read(output.join(library)).unwrap()
    )));
    let modified = |root: &Path| {
        fs::metadata(root.join(dist_info).join("WHEEL"))
            .unwrap()
            .modified()
            .unwrap()
    };
    assert_eq!(modified(&input), modified(&output));
}

#[test]
fn the_wheels_in_a_folder_are_slimmed_as_wheels() {
    let [folder, output] = [(); 2].map(|()| tempdir().unwrap());
    streamed_wheel(folder.path(), "");
    let (_, report) = slim(folder.path(), output.path(), "--gpu H100");
    let wheel = output
        .path()
        .join("ops-2.0+cu129.slim.sm90-py3-none-linux_x86_64.whl");
    assert_valid_record(&members(&wheel));
    assert_eq!(report["bytes_after"], fs::metadata(wheel).unwrap().len());
    assert_eq!(fs::read_dir(output.path()).unwrap().count(), 1);
}
