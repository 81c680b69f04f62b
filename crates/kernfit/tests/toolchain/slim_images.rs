//! A slimmed image in the hands of skopeo and umoci, which also make the input.

use std::{fs, os::unix::fs::symlink};

use crate::{
    making::{below, distribution, fixture_bytes},
    slim::Workshop,
    support::each,
};

const SITE: &str = "opt/venv/lib/python3.12/site-packages";

/// Makes the changes of `change` a new layer of the image `in:v1`.
fn add_layer(shop: &Workshop, change: impl FnOnce()) {
    shop.run("umoci", "unpack --rootless --image in:v1 bundle");
    change();
    shop.run("umoci", "repack --image in:v1 bundle");
    fs::remove_dir_all(shop.path("bundle")).unwrap();
}

fn make_image(shop: &Workshop) {
    let path = |name: &str| shop.path(&format!("bundle/rootfs/{name}"));
    let write = |name: &str, bytes: &[u8]| {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), bytes).unwrap();
    };
    shop.run("umoci", "init --layout in");
    shop.run("umoci", "new --image in:v1");
    add_layer(shop, || {
        write("srv/libold.so", &fixture_bytes("cuda/libops.so"))
    });
    add_layer(shop, || {
        // The name needs a PAX header.
        let library = format!("ops/{}/libops.so", "long".repeat(30));
        for (name, bytes) in below(
            SITE,
            distribution("ops", "1", "", &[(&library, "@cuda/libops.so")]),
        ) {
            write(&name, &bytes);
        }
        let library = path(&format!("{SITE}/{library}"));
        shop.run("chmod", &format!("750 {}", library.display()));
        fs::hard_link(&library, path("opt/hard.so")).unwrap();
        symlink("hard.so", path("opt/soft.so")).unwrap();
        fs::remove_file(path("srv/libold.so")).unwrap();
    });
    shop.run("umoci", "config --image in:v1 --config.entrypoint serve");
}

/// All that the tree says of each file but its size and contents.
fn listing(shop: &Workshop, bundle: &str) -> Vec<String> {
    let printed = shop.run(
        "find",
        &format!("{bundle}/rootfs -mindepth 1 -printf %P:%y:%m:%U:%G:%T@:%n:%l\\n"),
    );
    let mut lines: Vec<_> = printed.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
#[ignore = "needs skopeo and umoci: run scripts/toolchain-tests"]
fn skopeo_copies_a_slimmed_image_and_umoci_unpacks_it() {
    let shop = Workshop::new();
    make_image(&shop);
    let copy =
        |from: &str, to: &str| shop.run("skopeo", &format!("--insecure-policy copy {from} {to}"));
    copy("oci:in:v1", "docker-archive:docker.tar:example.com/ops:1");
    copy("oci:in:v1", "oci-archive:oci.tar:v1");
    shop.run("umoci", "unpack --rootless --image in:v1 before");
    fs::write(shop.path("libops.so"), fixture_bytes("cuda/libops.so")).unwrap();
    shop.slim("libops.so --gpu H100 -o expected.so");

    for (number, (input, output, transport)) in [
        ("in", "out", "oci:out:v1"),
        ("oci.tar", "out.tar", "oci-archive:out.tar"),
        ("oci.tar", "out.tar", "docker-archive:out.tar"),
        (
            "docker.tar",
            "out.tar",
            "docker-archive:out.tar:example.com/ops:1-slim.sm90",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let report = shop.slim(&format!("{input} --gpu H100 -o {output}"));
        let [old, new] =
            ["digest_before", "digest_after"].map(|field| each(&report["image"]["layers"], field));
        assert!(old[0] == new[0] && old[1] != new[1], "{report}");
        copy(transport, &format!("oci:copied:{number}"));
        let after = format!("after{number}");
        shop.run(
            "umoci",
            &format!("unpack --rootless --image copied:{number} {after}"),
        );
        assert_eq!(
            listing(&shop, &after),
            listing(&shop, "before"),
            "{transport}"
        );
        assert!(shop.read(&format!("{after}/rootfs/opt/soft.so")) == shop.read("expected.so"));
        let history = |image: &str| {
            let printed = shop.run("skopeo", &format!("inspect --config {image}"));
            let settings: serde_json::Value = serde_json::from_str(&printed).unwrap();
            (settings["history"].clone(), settings["config"].clone())
        };
        assert_eq!(history(transport), history("oci:in:v1"));
    }
}
