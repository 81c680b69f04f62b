use std::process::Command;

use serde_json::json;

use crate::{
    environments::framework,
    making::{
        Members, Scratch, below, check, distribution, findings, gzip, members, packages, tar, zip,
    },
    support::json,
};

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn named(name: &str, bytes: Vec<u8>) -> Members {
    vec![(name.to_owned(), bytes)]
}

fn ar(members: &Members) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, bytes) in members {
        archive.extend(format!("{name:16}{:32}{:<10}`\n", "", bytes.len()).bytes());
        archive.extend(bytes);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

#[test]
fn packages_keep_their_names_in_every_container() {
    let scratch = Scratch::new();
    let library = members(&[("lib/libops.so", "@cuda/libops.so")]);
    let index = members(&[("info/index.json", r#"{"name": "ops", "version": "1"}"#)]);
    let control = members(&[("control", "Package: ops\nVersion: 1\n")]);
    let conda = [
        named("info-ops.tar.zst", zstd(&tar(&index))),
        named("pkg-ops.tar.zst", zstd(&tar(&library))),
    ];
    let debian = [
        members(&[("debian-binary", "2.0\n")]),
        named("control.tar.gz", gzip(&tar(&control))),
        named("data.tar.zst", zstd(&tar(&library))),
    ];
    let installed = distribution("ops", "1", "", &[("ops/lib.so", "@cuda/libops.so")]);
    for (name, bytes) in [
        ("a.conda", zip(&conda.concat())),
        ("a.deb", ar(&debian.concat())),
        ("old-conda.tar", tar(&[index, library].concat())),
        ("venv.tar.gz", gzip(&tar(&installed))),
        ("venv.tar.zst", zstd(&tar(&installed))),
        (
            "artifact.zip",
            zip(&named("dist/ops-1-py3-none-any.whl", zip(&installed))),
        ),
    ] {
        assert_eq!(
            packages(&check(&scratch.file(name, bytes), "--gpu H100").1),
            ["ops native"],
            "{name}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_read_like_a_file() {
    let scratch = Scratch::new();
    let archive = scratch.file("venv.tar", tar(&framework()));
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        "cat \"$1\" | \"$0\" check /dev/stdin --no-config --gpu H100 --format json",
        env!("CARGO_BIN_EXE_kernfit"),
        &archive,
    ]);
    assert_eq!(
        packages(&crate::support::run(&mut shell).json()),
        ["framework native", "nvidia-sparse native"]
    );
}

/// An environment, two broken libraries, and a layer that removes both.
fn layers() -> [Vec<u8>; 3] {
    let broken = members(&[
        ("opt/old/lib.so", "@cuda/zstd.o"),
        ("srv/libold.so", "@cuda/zstd.o"),
    ]);
    let whiteouts = members(&[("opt/old/.wh..wh..opq", ""), ("srv/.wh.libold.so", "")]);
    [below("opt/venv", framework()), broken, whiteouts].map(|layer| tar(&layer))
}

fn platform(architecture: &str) -> Vec<u8> {
    json!({"os": "linux", "architecture": architecture})
        .to_string()
        .into_bytes()
}

#[test]
fn docker_layers_are_laid_over_each_other() {
    let scratch = Scratch::new();
    let image = |count: usize| {
        let names: Vec<_> = (0..count)
            .map(|nth| format!("{}/layer.tar", 9 - nth))
            .collect();
        let manifest = json!([{"Config": "c.json", "RepoTags": ["ops:1"], "Layers": names}]);
        let mut files: Members = names.into_iter().zip(layers()).collect();
        files.extend(
            [
                named("c.json", platform("amd64")),
                named("manifest.json", manifest.to_string().into()),
            ]
            .concat(),
        );
        tar(&files)
    };
    assert_eq!(check(&scratch.file("two.tar", image(2)), "--gpu H100").0, 1);
    for path in [
        scratch.file("three.tar", image(3)),
        scratch.file("three.tgz", gzip(&image(3))),
    ] {
        let (status, report) = check(&path, "--gpu H100");
        assert_eq!(
            packages(&report),
            ["framework native", "nvidia-sparse native"]
        );
        assert_eq!(
            (status, findings(&report)),
            (0, vec!["note hidden-bytes".to_owned()])
        );
        let hidden = 2 * crate::making::fixture_bytes("cuda/zstd.o").len();
        assert_eq!(
            json(["inspect", &path]).1["inputs"][0]["waste"]["bytes"],
            hidden
        );
    }
}

#[test]
fn an_oci_layout_offers_a_choice_of_platforms() {
    let scratch = Scratch::new();
    let mut files = members(&[("oci-layout", r#"{"imageLayoutVersion": "1.0.0"}"#)]);
    let mut blob = |bytes: Vec<u8>| {
        files.push((format!("blobs/sha256/{}", files.len()), bytes));
        json!({"digest": format!("sha256:{}", files.len() - 1)})
    };
    let [venv, broken, _] = layers();
    let manifests =
        [("amd64", gzip(&venv)), ("arm64", zstd(&broken))].map(|(architecture, layer)| {
            let manifest = json!({"config": blob(platform(architecture)), "layers": [blob(layer)]});
            blob(manifest.to_string().into())
        });
    files.extend(named(
        "index.json",
        json!({"manifests": manifests}).to_string().into(),
    ));
    for path in [
        scratch.folder("layout", &files),
        scratch.file("layout.tar", tar(&files)),
    ] {
        let (status, report) = check(&path, "--gpu H100");
        assert_eq!(
            (status, findings(&report)),
            (0, vec!["note other-platforms".to_owned()])
        );
        assert_eq!(check(&path, "--gpu H100 --platform linux/arm64").0, 1);
        assert_eq!(check(&path, "--gpu H100 --platform s390x").0, 2);
    }
    files.retain(|(path, _)| path != "blobs/sha256/2");
    assert_eq!(
        check(&scratch.folder("lacks-a-layer", &files), "--gpu H100").0,
        2
    );
}

/// An index's tag, and the platform and the library of each of its entries.
type Index<'a> = (Option<&'a str>, &'a [(&'a str, &'a str)]);

fn layout(indexes: &[Index<'_>]) -> Members {
    let mut files = members(&[("oci-layout", r#"{"imageLayoutVersion": "1.0.0"}"#)]);
    let mut blob = |bytes: Vec<u8>| {
        files.push((format!("blobs/sha256/{}", files.len()), bytes));
        json!({"digest": format!("sha256:{}", files.len() - 1)})
    };
    let mut listed = Vec::new();
    for (tag, entries) in indexes {
        let mut manifests = Vec::new();
        for (platform, library) in *entries {
            let mut parts = platform.split('/');
            let settings =
                json!({"os": "linux", "architecture": parts.next(), "variant": parts.next()});
            let layer = blob(zstd(&tar(&members(&[("lib/libops.so", library)]))));
            let manifest = json!({"config": blob(settings.to_string().into()), "layers": [layer]});
            manifests.push(blob(manifest.to_string().into()));
        }
        let mut index = blob(json!({"manifests": manifests}).to_string().into());
        if let Some(tag) = tag {
            index["annotations"] = json!({"org.opencontainers.image.ref.name": tag});
        }
        listed.push(index);
    }
    let index = json!({"manifests": listed}).to_string();
    [files, named("index.json", index.into())].concat()
}

/// "If multiple manifests match a client or runtime's requirements, the first matching entry SHOULD
/// be used", says OCI's specification of an index.
#[test]
fn the_first_entry_for_a_platform_is_taken_and_two_images_are_each_judged() {
    let (good, bad) = ("@cuda/libops.so", "@cuda/zstd.o");
    let (works, fails) = (("amd64", good), ("amd64", bad));
    let status = |indexes: &[Index<'_>], flags: &str| {
        let scratch = Scratch::new();
        let path = scratch.file("image.tar", tar(&layout(indexes)));
        check(&path, &format!("--gpu H100 {flags}")).0
    };
    for tag in [None, Some("1")] {
        assert_eq!(status(&[(tag, &[works, fails])], ""), 0);
        assert_eq!(status(&[(tag, &[fails, works])], "--platform amd64"), 1);
        assert_eq!(status(&[(tag, &[("arm64", bad), ("arm64", good)])], ""), 1);
        assert_eq!(status(&[(tag, &[("amd64/v3", good), fails])], ""), 1);
    }
    let two = [
        (Some("1"), &[works, fails][..]),
        (Some("2"), &[("arm64", good), fails]),
    ];
    assert_eq!(status(&two, ""), 1);
    assert_eq!(status(&two, "--platform linux/amd64"), 1);
    assert_eq!(status(&two, "--platform 1"), 0);
    assert_eq!(status(&two, "--platform 2"), 1);
    assert_eq!(status(&[(None, &[works]), (None, &[fails])], ""), 1);
}

/// The starts are those of the formats' specifications, and of what their own tools write.
#[test]
fn a_container_that_cannot_be_read_is_named_unless_it_is_a_packages_data() {
    let squashfs = [b"hsqs", &[0; 24][..], &[4, 0, 0, 0]].concat();
    for (name, start, kind) in [
        (
            "job.sif",
            &b"#!/usr/bin/env run-singularity\n\0SIF_MAGIC\0"[..],
            "pptainer",
        ),
        ("job", &squashfs, "SquashFS"),
        ("ops.rpm", b"\xed\xab\xee\xdb\x03\0", "RPM"),
        ("ops.AppImage", b"\x7fELF\x01\x01\x01\0AI\x02", "AppImage"),
        (
            "ops.run",
            b"#!/bin/sh\n# This script was generated using Makeself 2.1.4\n",
            "installer",
        ),
    ] {
        let (scratch, bytes) = (Scratch::new(), [start, &[0; 1024]].concat());
        let loose = [below("venv", framework()), named(name, bytes.clone())].concat();
        for path in [
            scratch.file(name, &bytes),
            scratch.folder("project", &loose),
            scratch.file("project.tar.gz", gzip(&tar(&loose))),
        ] {
            let (status, report) = check(&path, "--gpu H100");
            let message = report["findings"][0]["message"].to_string();
            assert!(
                status == 2 && message.contains(name) && message.contains(kind),
                "{message}"
            );
        }
        let mut package =
            distribution("ops", "1", "", &[(name, ""), ("lib.so", "@cuda/libops.so")]);
        package[0].1 = bytes;
        for path in [
            scratch.file("ops-1-py3-none-any.whl", zip(&package)),
            scratch.folder("site-packages", &package),
            scratch.file("site.tar", tar(&package)),
        ] {
            assert_eq!(check(&path, "--gpu H100").0, 0, "{path}");
        }
    }
}
