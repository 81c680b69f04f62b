//! Damage that could pass for a file without GPU code.

use std::fs;

use serde_json::json;

use crate::making::{
    Members, Scratch, below, check, distribution, fixture_bytes, gzip, members, noise, sha256, tar,
    zip,
};

fn assert_names(path: &str, file: &str) {
    let (status, report) = check(path, "--gpu H100");
    let message = report["findings"][0]["message"].to_string();
    assert!(status == 2 && message.contains(file), "{status} {message}");
}

/// Its second package has no code for an H100.
fn environment(scratch: &Scratch) -> String {
    let package = |name: &str, library| {
        distribution(name, "1", "", &[(&format!("{name}/lib{name}.so"), library)])
    };
    scratch.folder(
        "site-packages",
        &[
            package("good", "@cuda/libops.so"),
            package("bad", "@cuda/zstd.o"),
        ]
        .concat(),
    )
}

#[test]
fn what_a_failed_download_leaves_is_no_wheel() {
    let zeros = "\0".repeat(20_480);
    for content in [
        "<!DOCTYPE html><title>404</title>",
        "version https://git-lfs.example/spec/v1\n",
        "",
        &zeros,
    ] {
        for name in ["ops-1-py3-none-any.whl", "libother.so.1", "job.sif"] {
            let scratch = Scratch::new();
            assert_names(
                &scratch.folder(
                    "dist",
                    &members(&[("libops.so", "@cuda/libops.so"), (name, content)]),
                ),
                name,
            );
        }
    }
}

#[cfg(unix)]
#[test]
fn a_library_that_record_lists_has_to_be_there() {
    let scratch = Scratch::new();
    let path = environment(&scratch);
    assert_eq!(check(&path, "--gpu H100").0, 1);
    let library = scratch.file("site-packages/bad/libbad.so", "");
    assert_names(&path, "libbad.so");
    fs::remove_file(&library).unwrap();
    assert_names(&path, "libbad.so");
    std::os::unix::fs::symlink("nowhere", &library).unwrap();
    assert_names(&path, "libbad.so");
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_that_cannot_be_entered_is_named() {
    use std::os::unix::{
        fs::{MetadataExt, PermissionsExt, symlink},
        process::CommandExt,
    };
    const NOBODY: u32 = 65534;
    let scratch = Scratch::new();
    let set_mode = |name: &str, mode| {
        fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(mode)).unwrap()
    };
    // Root can enter any folder, and nobody else may be able to reach the program where it was built.
    fs::copy(env!("CARGO_BIN_EXE_kernfit"), scratch.path("kernfit")).unwrap();
    scratch.folder("closed", &members(&[("libops.so", "@cuda/libops.so")]));
    scratch.folder("open", &members(&[("libfine.so", "@cuda/libops.so")]));
    symlink("../closed/libops.so", scratch.path("open/libops.so")).unwrap();
    set_mode("", 0o755);
    for (mode, input) in [(0o644, "closed"), (0o600, "open")] {
        set_mode("closed", mode);
        let mut command = std::process::Command::new("sh");
        if fs::metadata(scratch.path("")).unwrap().uid() == 0 {
            command.uid(NOBODY);
        }
        let script = format!("./kernfit check {input} --gpu H100 --format json");
        let run = crate::support::run(
            command
                .args(["-c", &script])
                .env_clear()
                .current_dir(scratch.path("")),
        );
        assert!(
            run.status == 2 && run.stdout.contains("libops.so: Permission denied"),
            "{}{}",
            run.stdout,
            run.stderr
        );
    }
    set_mode("closed", 0o755);
}

/// As `docker save` lays it out, with the manifest last.
pub fn image(layers: &[Vec<u8>]) -> Members {
    let names: Vec<_> = (0..layers.len())
        .map(|index| format!("{index}/layer.tar"))
        .collect();
    let digests: Vec<_> = layers
        .iter()
        .map(|layer| format!("sha256:{}", sha256(layer)))
        .collect();
    let configuration =
        json!({"os": "linux", "architecture": "arm64", "rootfs": {"diff_ids": digests}});
    let manifest = json!([{"Config": "c.json", "Layers": names}]);
    let documents = members(&[
        ("c.json", &configuration.to_string()),
        ("manifest.json", &manifest.to_string()),
    ]);
    names
        .into_iter()
        .zip(layers.to_vec())
        .chain(documents)
        .collect()
}

fn layer(path: &str, content: &str) -> Vec<u8> {
    tar(&members(&[(path, content)]))
}

#[test]
fn zeros_are_no_image() {
    let scratch = Scratch::new();
    let filler = tar(&vec![("data".to_owned(), noise("filler", 200_000))]);
    let files = image(&[
        layer("opt/libops.so", "@cuda/libops.so"),
        filler,
        layer("etc/note", "hello"),
    ]);
    assert_eq!(
        check(&scratch.file("whole.tar", tar(&files)), "--gpu H100").0,
        0
    );
    let mut unfinished = tar(&files);
    let half = unfinished.len() / 2;
    unfinished[half..].fill(0);
    assert_names(&scratch.file("half.tar", &unfinished), "half.tar");
    assert_names(&scratch.file("half.tgz", gzip(&unfinished)), "half.tgz");
    for index in [1, 2] {
        let mut files = files.clone();
        files[index].1.fill(0);
        assert_names(&scratch.file("blank.tar", tar(&files)), &files[index].0);
    }
    let with_empty_layer = image(&[files[0].1.clone(), vec![0; 1024]]);
    assert_eq!(
        check(
            &scratch.file("empty.tar", tar(&with_empty_layer)),
            "--gpu H100"
        )
        .0,
        0
    );
}

/// "Changeset over existing files" in OCI's layer specification.
#[test]
fn a_folder_in_a_later_layer_replaces_a_file() {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Directory);
    header.set_size(0);
    let mut folder = tar::Builder::new(Vec::new());
    folder
        .append_data(&mut header, "opt/libops.so/", &[][..])
        .unwrap();
    let (scratch, layers) = (
        Scratch::new(),
        [
            layer("opt/libops.so", "@cuda/libops.so"),
            folder.into_inner().unwrap(),
        ],
    );
    let (_, report) = check(
        &scratch.file("image.tar", tar(&image(&layers))),
        "--gpu H100",
    );
    assert_eq!(report["results"][0]["verdict"], "no-gpu-code");
}

/// Docker 25 writes this index (moby issue 47210), and arm64 has the variant v8 unless it names another.
#[test]
fn an_image_with_an_empty_index_and_no_variant_is_read() {
    let index = members(&[
        ("oci-layout", "{}"),
        ("index.json", r#"{"schemaVersion": 2, "manifests": null}"#),
    ]);
    let (scratch, files) = (
        Scratch::new(),
        [image(&[layer("opt/libops.so", "@cuda/libops.so")]), index].concat(),
    );
    assert_eq!(
        check(
            &scratch.file("image.tar", tar(&files)),
            "--gpu H100 --platform linux/arm64/v8"
        )
        .0,
        0
    );
}

#[test]
fn half_a_ptx_file_is_damaged() {
    let (scratch, whole) = (Scratch::new(), fixture_bytes("cuda/general.ptx"));
    assert_eq!(check(&scratch.file("whole.ptx", &whole), "--gpu H100").0, 0);
    assert_names(
        &scratch.file("half.ptx", &whole[..whole.len() / 2]),
        "half.ptx",
    );
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_stay_apart() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};
    let scratch = Scratch::new();
    for (name, library) in [
        (b"lib\xfe.so", "cuda/zstd.o"),
        (b"lib\xff.so", "cuda/libops.so"),
    ] {
        fs::write(
            Path::new(&scratch.path("")).join(OsStr::from_bytes(name)),
            fixture_bytes(library),
        )
        .unwrap();
    }
    let (status, report) = check(&scratch.path(""), "--gpu H100");
    assert_eq!((status, crate::making::packages(&report).len()), (1, 2));
}

#[test]
fn a_huge_wrong_file_is_refused_by_its_start_or_its_size() {
    let scratch = Scratch::new();
    for (start, cause) in [
        (r#"{"schema": 1, "#, "larger than the limit"),
        (r#"{"traceEvents": ["#, "not an inventory"),
    ] {
        let path = scratch.file("huge.json", start);
        fs::File::options()
            .write(true)
            .open(&path)
            .unwrap()
            .set_len(2_100_000_000)
            .unwrap();
        assert_names(&path, cause);
    }
}

fn with_zeros_from(whole: &[u8], cut: usize) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    bytes[cut..].fill(0);
    bytes
}

#[test]
fn a_library_that_ends_in_zeros_is_damaged_wherever_it_lies() {
    for (name, fixture) in [("libops.so", "cuda/libops.so"), ("ops.dll", "cuda/ops.dll")] {
        let (scratch, whole) = (Scratch::new(), fixture_bytes(fixture));
        let mut package = distribution("ops", "1", "", &[(name, "")]);
        package[0].1 = with_zeros_from(&whole, whole.len() / 2);
        let installed = below("opt/venv/lib/python3.12/site-packages", package.clone());
        for path in [
            scratch.file(name, &package[0].1),
            scratch.file("ops-1-py3-none-any.whl", zip(&package)),
            scratch.file("venv.tar.gz", gzip(&tar(&installed))),
            scratch.folder("venv", &installed),
            scratch.file("image.tar", tar(&image(&[tar(&installed)]))),
        ] {
            assert_names(
                &path,
                &format!("{name}: the file is damaged: it has only zeros"),
            );
        }
    }
}

/// How many of `files` are reported, which is the same on disk and in a stream.
fn count_damaged(files: &Members) -> usize {
    let scratch = Scratch::new();
    let paths = [
        scratch.folder("folder", files),
        scratch.file("stream.tar.gz", gzip(&tar(files))),
    ];
    let [on_disk, in_stream] = paths.map(|path| {
        let findings = crate::making::findings(&check(&path, "--gpu H100").1);
        let unreadable = findings.iter().filter(|it| *it == "error unreadable-input");
        unreadable.count()
    });
    assert_eq!(on_disk, in_stream);
    on_disk
}

#[test]
fn zeros_are_damage_from_any_block_on() {
    for fixture in [
        "cuda/libops.so",
        "cuda/zstd.o",
        "cuda/ops.dll",
        "hip/libops.so",
        "hip/ops.dll",
        "sycl/libjit.so",
    ] {
        let whole = fixture_bytes(fixture);
        let cuts = (512..whole.len() - 64).step_by(512);
        let files: Members = cuts
            .map(|cut| (format!("{cut}.bin"), with_zeros_from(&whole, cut)))
            .collect();
        assert_eq!(count_damaged(&files), files.len(), "{fixture}");
    }
}

#[test]
fn a_file_of_gpu_code_that_ends_in_zeros_is_damaged() {
    for fixture in ["cuda/abi8.cubin", "cuda/plain.fatbin", "hip/bare.hsaco"] {
        let whole = fixture_bytes(fixture);
        let files = vec![
            ("half".to_owned(), with_zeros_from(&whole, whole.len() / 2)),
            ("whole".to_owned(), whole),
        ];
        assert_eq!(count_damaged(&files), 1, "{fixture}");
    }
}

/// patchelf moves the names of the needed libraries to the end, and leaves the section table whole.
#[test]
fn zeros_in_a_table_after_the_section_table_are_damage() {
    let mut moved = fixture_bytes("cuda/libops.so");
    // As `readelf -S` gives them for `.dynstr`.
    let (names, offset_field) = (0x480..0x63c, 0x91e0 + 4 * 64 + 24);
    let end = moved.len();
    moved.extend_from_within(names);
    moved[offset_field..][..8].copy_from_slice(&(end as u64).to_le_bytes());
    let named = |bytes| vec![("libops.so".to_owned(), bytes)];
    assert_eq!(count_damaged(&named(with_zeros_from(&moved, end + 20))), 1);
    assert_eq!(count_damaged(&named(moved)), 0);
}

/// `readelf -l` puts the dynamic section at 0x8de8. The loader needs no section table.
#[test]
fn zeros_after_a_whole_library_are_no_damage_with_or_without_its_section_table() {
    let whole = fixture_bytes("cuda/libops.so");
    let mut stripped = whole.clone();
    let [offset, count_and_names] = [40..48, 60..64];
    stripped[offset].fill(0);
    stripped[count_and_names].fill(0);
    let padded = |bytes: &[u8]| [bytes, &[0; 100_000]].concat();
    let named = |bytes| vec![("libops.so".to_owned(), bytes)];
    assert_eq!(count_damaged(&named(padded(&whole))), 0);
    assert_eq!(count_damaged(&named(padded(&stripped))), 0);
    assert_eq!(count_damaged(&named(with_zeros_from(&stripped, 0x8de8))), 1);
}

/// Go's tar reader, which Docker and containerd use, takes the end of the bytes after a whole file
/// for the end of the archive. umoci has written such layers.
#[test]
fn a_layer_needs_no_end_marker_if_its_digest_is_right() {
    let scratch = Scratch::new();
    let whole = tar(&members(&[
        ("opt/libops.so", "@cuda/libops.so"),
        ("etc/note", "hello"),
    ]));
    let (unmarked, last_header) = (whole.len() - 1024, whole.len() - 2048);
    let unpadded = last_header + 512 + "hello".len();
    for (stated, stored, expected) in [
        (unmarked, unmarked, 0),
        (unpadded, unpadded, 0),
        (unpadded - 1, unpadded - 1, 2),
        (last_header + 100, last_header + 100, 2),
        (whole.len(), last_header, 2),
    ] {
        for layer in [whole[..stored].to_vec(), gzip(&whole[..stored])] {
            let mut files = image(&[whole[..stated].to_vec(), Vec::new()]);
            files[0].1 = layer;
            let archive = scratch.file("image.tar", tar(&files));
            for path in [
                &archive,
                &scratch.file("image.tgz", gzip(&tar(&files))),
                &scratch.folder("image", &files),
            ] {
                assert_eq!(check(path, "--gpu H100").0, expected, "{stored} {path}");
            }
            let output = Scratch::new();
            let slim = [
                "slim",
                &archive,
                "--gpu",
                "H100",
                "--output",
                &output.path("slim.tar"),
            ];
            let run = crate::support::kernfit(slim);
            assert_eq!(
                run.status, expected,
                "{stored} {}{}",
                run.stdout, run.stderr
            );
        }
    }
    let cut = scratch.file("no-image.tar", &whole[..last_header]);
    assert_names(&cut, "end marker is missing");
}
