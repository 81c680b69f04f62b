//! `slim` on container images. The expected forms are those of the OCI image specification.

use std::{collections::BTreeMap, fs, io::Read, path::Path};

use serde_json::{Value, json};

use crate::{
    making::{
        Members, Scratch, below, check, distribution, fixture_bytes, gzip, members, sha256, tar,
    },
    server::{Reply, Server},
    slim::{CUDA, rules, slim},
    slim_packages::row,
    support::{command, each, run},
};

const SITE: &str = "opt/venv/lib/python3.12/site-packages";
/// A file capability is binary, and may hold a line end.
const ATTRIBUTE: &[u8] = b"\x01\x00\n\x02 size=1\n";

/// A compression.
type Pack = fn(&[u8]) -> Vec<u8>;

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256(bytes))
}

fn descriptor(kind: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest(bytes), "size": bytes.len()})
}

fn blob_path(digest: &Value) -> String {
    format!("blobs/{}", digest.as_str().unwrap().replace(':', "/"))
}

/// An installer's cache and an environment that share a library by a hard link, as uv leaves them.
fn environment_layer() -> Vec<u8> {
    let library = fixture_bytes("cuda/libops.so");
    let header = |kind, size: usize| {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_size(size as u64);
        header.set_mode(0o4750);
        header.set_uid(1000);
        header.set_gid(2000);
        header.set_mtime(1_700_000_000);
        header
    };
    let mut layer = tar::Builder::new(Vec::new());
    for (path, bytes) in below(SITE, distribution("ops", "1", "", &[("ops/libops.so", "")])) {
        if path.contains("dist-info") {
            let mut header = header(tar::EntryType::Regular, bytes.len());
            layer.append_data(&mut header, path, &bytes[..]).unwrap();
        }
    }
    let size = library.len().to_string();
    let attributes = [
        ("size", size.as_bytes()),
        ("SCHILY.xattr.user.note", b"kept"),
    ];
    layer
        .append_pax_extensions(
            attributes
                .into_iter()
                .chain([("SCHILY.xattr.user.binary", ATTRIBUTE)]),
        )
        .unwrap();
    let mut file = header(tar::EntryType::Regular, library.len());
    layer
        .append_data(&mut file, "cache/libops.so", &library[..])
        .unwrap();
    let mut link = header(tar::EntryType::Link, 0);
    layer
        .append_link(
            &mut link,
            format!("{SITE}/ops/libops.so"),
            "cache/libops.so",
        )
        .unwrap();
    let mut whiteout = header(tar::EntryType::Regular, 0);
    layer
        .append_data(&mut whiteout, "srv/.wh.libold.so", &[][..])
        .unwrap();
    layer.into_inner().unwrap()
}

/// A base with a library that is deleted later, the environment, and a layer that deletes the cache.
fn layers() -> [Vec<u8>; 3] {
    let base = members(&[
        ("etc/os-release", "ID=test\n"),
        ("srv/libold.so", "@cuda/libops.so"),
    ]);
    [
        tar(&base),
        environment_layer(),
        tar(&members(&[(".wh.cache", "")])),
    ]
}

fn configuration(layers: &[Vec<u8>]) -> Value {
    json!({
        "os": "linux", "architecture": "amd64", "created": "2024-01-01T00:00:00Z",
        "config": {"Env": ["A=b"], "Entrypoint": ["serve"]},
        "history": [{"created_by": "FROM base"}, {"created_by": "RUN install"}, {"created_by": "RUN clean"}],
        "rootfs": {"type": "layers", "diff_ids": layers.iter().map(|layer| digest(layer)).collect::<Vec<_>>()},
    })
}

/// The files of a layout whose layers `pack` has compressed as `kind`.
fn layout(layers: &[Vec<u8>], kind: &str, pack: Pack) -> Members {
    let mut files = members(&[("oci-layout", r#"{"imageLayoutVersion": "1.0.0"}"#)]);
    let mut add = |kind: &str, bytes: Vec<u8>| {
        let descriptor = descriptor(kind, &bytes);
        files.push((blob_path(&descriptor["digest"]), bytes));
        descriptor
    };
    let stored: Vec<_> = layers.iter().map(|layer| add(kind, pack(layer))).collect();
    let settings = add("config.v1+json", configuration(layers).to_string().into());
    let manifest = json!({"schemaVersion": 2, "config": settings, "layers": stored, "annotations": {"team": "ml"}});
    let mut entry = add("manifest.v1+json", manifest.to_string().into());
    entry["annotations"] = json!({"org.opencontainers.image.ref.name": "v1"});
    let index = json!({"schemaVersion": 2, "manifests": [entry]});
    files.push(("index.json".to_owned(), index.to_string().into()));
    files
}

fn gzip_layout() -> Members {
    layout(&layers(), "layer.v1.tar+gzip", gzip)
}

/// Each member of a tar archive with its header, in order.
fn entries(archive: &[u8]) -> Vec<(tar::Header, String, Vec<u8>)> {
    let read = |entry: std::io::Result<tar::Entry<'_, &[u8]>>| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (
            entry.header().clone(),
            entry.path().unwrap().display().to_string(),
            bytes,
        )
    };
    tar::Archive::new(archive)
        .entries()
        .unwrap()
        .map(read)
        .collect()
}

/// An image, read by the specification alone. Every digest and size is held against its bytes.
struct Image {
    files: BTreeMap<String, Vec<u8>>,
    manifest: Value,
    configuration: Value,
    /// Unpacked.
    layers: Vec<Vec<u8>>,
}

impl Image {
    fn in_archive(path: &str) -> Self {
        let entries = entries(&fs::read(path).unwrap()).into_iter();
        Self::of(entries.map(|(_, name, bytes)| (name, bytes)).collect())
    }

    fn of(files: Members) -> Self {
        let files = BTreeMap::from_iter(files);
        let blob = |part: &Value| {
            let bytes = &files[&blob_path(&part["digest"])];
            assert_eq!(
                (&part["digest"], &part["size"]),
                (&digest(bytes).into(), &bytes.len().into())
            );
            &bytes[..]
        };
        let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
        let manifest = parse(blob(&parse(&files["index.json"])["manifests"][0]));
        let configuration = parse(blob(&manifest["config"]));
        let unpack = |layer: &Value| {
            let mut bytes = Vec::new();
            match layer["mediaType"]
                .as_str()
                .unwrap()
                .strip_prefix("application/vnd.oci.image.layer.v1.tar")
            {
                Some("") => bytes.extend(blob(layer)),
                Some("+zstd") => bytes = zstd::decode_all(blob(layer)).unwrap(),
                Some("+gzip") => drop(
                    flate2::read::GzDecoder::new(blob(layer))
                        .read_to_end(&mut bytes)
                        .unwrap(),
                ),
                other => panic!("{other:?}"),
            }
            bytes
        };
        let layers: Vec<_> = manifest["layers"]
            .as_array()
            .unwrap()
            .iter()
            .map(unpack)
            .collect();
        let digests: Value = layers.iter().map(|layer| digest(layer)).collect();
        assert_eq!(configuration["rootfs"]["diff_ids"], digests);
        Self {
            files,
            manifest,
            configuration,
            layers,
        }
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.files[path]).unwrap()
    }
}

fn slim_to(input: &str, output: &str, flags: &str) -> Value {
    let (status, report) = slim(input, Path::new(output), flags);
    assert_eq!(status, 0, "{report}");
    report
}

#[test]
fn only_the_library_and_its_record_change() {
    let scratch = Scratch::new();
    let (input, output) = (
        scratch.folder("in", &gzip_layout()),
        scratch.path("out.tar"),
    );
    let report = slim_to(&input, &output, "--gpu H100");
    let (before, after) = (Image::of(gzip_layout()), Image::in_archive(&output));
    for unchanged in [0, 2] {
        assert_eq!(
            before.manifest["layers"][unchanged],
            after.manifest["layers"][unchanged]
        );
    }
    assert_eq!(after.configuration, configuration(&after.layers));
    let annotations = &after.manifest["annotations"];
    assert_eq!(annotations["team"], "ml");
    assert_eq!(annotations["kernfit.slim.fleet"], "sm_90");
    assert_eq!(
        annotations["kernfit.slim.source"],
        before.json("index.json")["manifests"][0]["digest"]
    );

    slim_to(CUDA, &scratch.path("alone.so"), "--gpu H100");
    let library = fs::read(scratch.path("alone.so")).unwrap();
    let record = row("ops/libops.so", &library) + "\n";
    let (old, new) = (entries(&before.layers[1]), entries(&after.layers[1]));
    assert_eq!(old.len(), new.len());
    for ((mut header, name, bytes), (new_header, _, new_bytes)) in old.into_iter().zip(new) {
        let expected = match &*name {
            "cache/libops.so" => &library,
            _ if name.ends_with("RECORD") => record.as_bytes(),
            _ => &bytes,
        };
        header.set_size(expected.len() as u64);
        header.set_cksum();
        assert!(
            new_bytes == expected && header.as_bytes() == new_header.as_bytes(),
            "{name}"
        );
    }
    assert!(
        after.layers[1]
            .windows(ATTRIBUTE.len())
            .any(|bytes| bytes == ATTRIBUTE)
    );

    assert_eq!(
        each(&report["files"], "path"),
        [format!("{SITE}/ops/libops.so")]
    );
    assert_eq!(
        report["image"]["digest"],
        after.json("index.json")["manifests"][0]["digest"]
    );
    assert_eq!(
        report["image"]["layers"][1]["unpacked_bytes_after"],
        after.layers[1].len()
    );
    assert_eq!(
        each(&check(&output, "--gpu H100,A100").1["results"], "verdict"),
        ["native", "fails"]
    );
}

#[test]
fn every_form_of_one_image_gives_the_same_bytes() {
    let scratch = Scratch::new();
    let (files, expected) = (gzip_layout(), scratch.path("expected.tar"));
    let report = slim_to(&scratch.folder("in", &files), &expected, "--gpu H100");
    let assert_same = |path: &str| assert!(fs::read(path).unwrap() == fs::read(&expected).unwrap());
    let (archive, output) = (scratch.file("in.tar", tar(&files)), scratch.path("out.tar"));
    for input in [
        &archive,
        &scratch.file("in.tgz", gzip(&tar(&files))),
        &expected,
    ] {
        slim_to(input, &output, "--gpu H100");
        assert_same(&output);
    }
    let mut piped = command();
    piped.args([
        "slim",
        "-",
        "--gpu",
        "H100",
        "-o",
        &scratch.path("piped.tar"),
    ]);
    piped.env("RAYON_NUM_THREADS", "1");
    assert_eq!(
        run(piped.stdin(fs::File::open(&archive).unwrap())).status,
        0
    );
    assert_same(&scratch.path("piped.tar"));

    slim_to(&archive, &scratch.path("layout/"), "--gpu H100");
    for (path, bytes) in Image::in_archive(&expected)
        .files
        .iter()
        .filter(|(path, _)| !path.ends_with('/'))
    {
        assert!(
            fs::read(scratch.path(&format!("layout/{path}"))).unwrap() == *bytes,
            "{path}"
        );
    }
    let dry = slim_to(&archive, &scratch.path("dry.tar"), "--gpu H100 --dry-run");
    assert_eq!(dry["image"], report["image"]);
    assert!(!fs::exists(scratch.path("dry.tar")).unwrap());
}

#[test]
fn a_layer_keeps_its_compression() {
    let scratch = Scratch::new();
    let packs: [(&str, Pack); 2] = [
        ("layer.v1.tar", <[u8]>::to_vec),
        ("layer.v1.tar+zstd", |layer| {
            zstd::encode_all(layer, 1).unwrap()
        }),
    ];
    for (kind, pack) in packs {
        let input = scratch.file("in.tar", tar(&layout(&layers(), kind, pack)));
        slim_to(&input, &scratch.path("out.tar"), "--gpu H100");
        let output = Image::in_archive(&scratch.path("out.tar"));
        assert!(each(&output.manifest["layers"], "mediaType")[1].ends_with(kind));
        assert!(output.layers[1].len() < layers()[1].len());
    }
}

#[test]
fn dockers_older_archive_loads_under_a_tag_of_its_own() {
    let scratch = Scratch::new();
    let names = ["c/layer.tar", "b/layer.tar", "a/layer.tar"];
    let mut files: Members = names.map(str::to_owned).into_iter().zip(layers()).collect();
    let manifest =
        json!([{"Config": "c.json", "RepoTags": ["example.com/ops:1"], "Layers": names}]);
    let settings = configuration(&layers()).to_string();
    files.extend(members(&[
        ("manifest.json", &manifest.to_string()),
        ("c.json", &settings),
    ]));
    slim_to(
        &scratch.file("in.tar", tar(&files)),
        &scratch.path("out.tar"),
        "--gpu H100",
    );
    let output = Image::in_archive(&scratch.path("out.tar"));
    let layers = output.manifest["layers"].as_array().unwrap().iter();
    let expected = json!([{
        "Config": blob_path(&output.manifest["config"]["digest"]),
        "RepoTags": ["example.com/ops:1-slim.sm90"],
        "Layers": layers.map(|layer| blob_path(&layer["digest"])).collect::<Vec<_>>(),
    }]);
    assert_eq!(output.json("manifest.json"), expected);
    assert_eq!(
        output.manifest["annotations"]["kernfit.slim.source"],
        "example.com/ops:1"
    );
    assert_eq!(
        output.manifest["annotations"]["kernfit.slim.source-id"],
        digest(settings.as_bytes())
    );
}

#[test]
fn an_image_is_pulled_for_one_platform() {
    let image = Image::of(gzip_layout());
    let on = |architecture: &str| {
        let mut entry = image.json("index.json")["manifests"][0].clone();
        entry["platform"] = json!({"os": "linux", "architecture": architecture});
        entry
    };
    let index = json!({"schemaVersion": 2, "manifests": [on("amd64"), on("arm64")]});
    let files = image.files.clone();
    let registry = Server::start(
        move |request| match request.path.rsplit('/').next().unwrap() {
            "" => Reply::new(200, ""),
            "1" => Reply::new(200, index.to_string()),
            digest => Reply::in_ranges(request, &files[&blob_path(&digest.into())]),
        },
    );
    let scratch = Scratch::new();
    let (name, output) = (
        format!("docker://{}/ops:1", registry.host),
        scratch.path("out.tar"),
    );
    assert_eq!(slim(&name, Path::new(&output), "--gpu H100 --offline").0, 2);
    assert!(registry.requests().is_empty());
    let report = slim_to(&name, &output, "--gpu H100");
    assert!(rules(&report).contains(&"platforms-left-out"));
    assert_eq!(
        report["image"]["name"],
        format!("{}/ops:1-slim.sm90", registry.host)
    );
    let pulled = Image::in_archive(&output);
    assert_eq!(pulled.manifest["layers"][0], image.manifest["layers"][0]);
    assert!(pulled.layers[1].len() < image.layers[1].len());
}

#[test]
fn a_damaged_or_failing_image_gives_no_output() {
    let scratch = Scratch::new();
    let changed = |position: usize, change: fn(&mut Vec<u8>)| {
        let mut files = gzip_layout();
        change(&mut files[position].1);
        tar(&files)
    };
    let whole = tar(&gzip_layout());
    for (bytes, gpu, status, cause) in [
        // The time in a gzip header, which only the digest covers.
        (
            changed(1, |layer| layer[4] ^= 1),
            "H100",
            2,
            "does not have the digest",
        ),
        (
            changed(2, |layer| layer.truncate(500)),
            "H100",
            2,
            "blobs/sha256/",
        ),
        (whole[..whole.len() / 2].to_vec(), "H100", 2, "in.tar"),
        (whole.clone(), "B200", 1, "already fails"),
        (
            tar(&members(&[("libops.so", "@cuda/libops.so")])),
            "H100",
            2,
            "unpack it",
        ),
    ] {
        let input = scratch.file("in.tar", bytes);
        let run = run(command().args([
            "slim",
            &input,
            "--gpu",
            gpu,
            "--format",
            "json",
            "-o",
            &scratch.path("out.tar"),
        ]));
        let said = run.stdout + &run.stderr;
        assert!(run.status == status && said.contains(cause), "{said}");
        assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1);
    }
}

#[test]
fn a_deleted_library_or_a_failing_package_that_stays_whole_is_no_reason_to_refuse() {
    let scratch = Scratch::new();
    let mut ops = distribution(
        "ops",
        "1",
        "",
        &[("ops/libops.so", "@cuda/libops.so"), ("ops/libgone.so", "")],
    );
    ops.retain(|(path, _)| path != "ops/libgone.so");
    slim_to(
        CUDA,
        &scratch.path("old.so"),
        "--gpu A100 --empty-containers",
    );
    let with = |library: Vec<u8>| {
        let mut old = distribution("old", "1", "", &[("old/libold.so", "")]);
        old[0].1 = library;
        below(SITE, [ops.clone(), old].concat())
    };
    let files = with(fs::read(scratch.path("old.so")).unwrap());
    let image = scratch.file(
        "in.tar",
        tar(&layout(&[tar(&files)], "layer.v1.tar+gzip", gzip)),
    );
    for (input, output) in [(image, "out.tar"), (scratch.folder("env", &files), "out")] {
        let report = slim_to(&input, &scratch.path(output), "--gpu H100");
        assert_eq!(rules(&report)[0], "failing-package-kept");
        assert_eq!(each(&report["files"], "action"), ["unchanged", "slimmed"]);
    }
    // This one would lose code, and still not run.
    slim_to(CUDA, &scratch.path("old.so"), "--gpu T4,A100");
    let input = scratch.folder("env", &with(fs::read(scratch.path("old.so")).unwrap()));
    let (status, report) = slim(input, Path::new(&scratch.path("refused")), "--gpu H100");
    assert_eq!((status, rules(&report)), (1, vec!["input-fails"]));
}
