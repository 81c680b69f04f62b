//! Requirements through the real uv, and images through a real registry, all on this machine.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::json;

use crate::{
    making::{Scratch, below, distribution, findings, gzip, members, packages, sha256, tar, zip},
    support::{Run, command, run},
    tools::{output, root},
};

/// An index in a folder. `ancient` has a wheel of its old release only, and `attention` has none.
/// Building any source package there would make the file `ran`.
fn index(scratch: &Scratch) {
    for (name, version, python, requires, library) in [
        (
            "ops",
            "2",
            "py3",
            "Requires-Dist: ancient\n",
            "@cuda/libops.so",
        ),
        ("ops", "1", "py3", "", "@cuda/zstd.o"),
        ("ancient", "0.1", "py3", "", "@cuda/zstd.o"),
        ("modern", "1", "py3", "", "@cuda/libops.so"),
        ("modern", "2", "cp313", "", "@cuda/zstd.o"),
    ] {
        let mut files = distribution(
            name,
            version,
            requires,
            &[(&format!("{name}/lib{name}.so"), library)],
        );
        files.extend(members(&[(
            &format!("{name}-{version}.dist-info/WHEEL"),
            "Wheel-Version: 1.0\n",
        )]));
        scratch.file(
            &format!("index/{name}-{version}-{python}-none-any.whl"),
            zip(&files),
        );
    }
    let source = members(&[
        (
            "pyproject.toml",
            "[build-system]\nrequires = []\nbuild-backend = 'build'\nbackend-path = ['.']\n",
        ),
        ("build.py", &format!("open('{}', 'w')", scratch.path("ran"))),
        ("kernels.cu", ""),
    ]);
    scratch.folder("project", &source);
    for name in ["ancient-5", "attention-2", "modern-2"] {
        scratch.file(
            &format!("index/{name}.tar.gz"),
            gzip(&tar(&below(name, source.clone()))),
        );
    }
    scratch.file("uv.toml", "no-index = true\nfind-links = ['index']\n");
}

fn with_uv(scratch: &Scratch, arguments: &str) -> Run {
    let mut command = command();
    command
        .env("UV", root().join("uv/bin/uv"))
        .env("UV_CACHE_DIR", scratch.path("uv-cache"));
    let flags = ["--python", "3.12", "--offline", "--format", "json"];
    run(command
        .current_dir(scratch.path(""))
        .args(arguments.split(' '))
        .args(flags))
}

#[test]
#[ignore = "needs uv"]
fn source_packages_are_named_and_never_built() {
    let scratch = Scratch::new();
    index(&scratch);
    scratch.file(
        "requirements.txt",
        "--no-binary ancient\n-e .\nops>=2  # kernels\nattention==2\n",
    );
    let run = with_uv(&scratch, "check -r requirements.txt --gpu H100");
    assert_eq!(
        (run.status, packages(&run.json())),
        (3, vec!["ops native".to_owned()]),
        "{}",
        run.stdout
    );
    assert_eq!(
        findings(&run.json()),
        [
            "warning package-not-read",
            "warning package-not-read",
            "note package-not-read"
        ]
    );
    assert_eq!(
        with_uv(&scratch, "check ops@latest --no-deps --gpu H100").status,
        0
    );
    assert_eq!(with_uv(&scratch, "check ancient==0.1 --gpu H100").status, 1);
    assert_eq!(
        with_uv(&scratch, "check ancient@latest --gpu H100").status,
        2
    );
    assert_eq!(with_uv(&scratch, "check ops==3 --gpu H100").status, 2);
    assert_eq!(
        with_uv(&scratch, "diff ops==2 ops==1 --no-deps --gpu H100").status,
        1
    );
    scratch.file(
        "uv.toml",
        "no-index = true\nfind-links = ['index']\n[pip]\nno-binary = ['attention']\n",
    );
    assert_eq!(with_uv(&scratch, "check attention==2 --gpu H100").status, 2);
    assert!(!fs::exists(scratch.path("ran")).unwrap());
}

#[test]
#[ignore = "needs uv"]
fn a_release_for_a_later_python_is_passed_over() {
    let scratch = Scratch::new();
    index(&scratch);
    let link = |file: &str, python: &str| {
        format!("<a href='../../index/{file}' data-requires-python='&gt;={python}'>{file}</a>")
    };
    let links = [
        link("modern-1-py3-none-any.whl", "3.9"),
        link("modern-2-cp313-none-any.whl", "3.13"),
        link("modern-2.tar.gz", "3.13"),
    ];
    scratch.file("simple/modern/index.html", links.concat());
    scratch.file(
        "uv.toml",
        format!("index-url = 'file://{}'", scratch.path("simple")),
    );
    let run = with_uv(&scratch, "check modern@latest --gpu H100");
    assert_eq!(
        (run.status, packages(&run.json())),
        (0, vec!["modern native".to_owned()])
    );
}

struct Registry(Child);

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// An OCI layout with an index of two platforms, of which arm64 has no code for an H100.
fn layout(scratch: &Scratch) -> String {
    let blob = |kind: &str, bytes: &[u8]| {
        scratch.file(&format!("layout/blobs/sha256/{}", sha256(bytes)), bytes);
        json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": format!("sha256:{}", sha256(bytes)), "size": bytes.len()})
    };
    let images = [("amd64", "@cuda/libops.so"), ("arm64", "@cuda/zstd.o")].map(|(architecture, library)| {
        let layer = tar(&members(&[("opt/libops.so", library)]));
        let root = json!({"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&layer))]});
        let settings = json!({"os": "linux", "architecture": architecture, "rootfs": root}).to_string();
        let manifest = json!({"schemaVersion": 2, "config": blob("config.v1+json", settings.as_bytes()), "layers": [blob("layer.v1.tar+gzip", &gzip(&layer))]});
        let mut descriptor = blob("manifest.v1+json", manifest.to_string().as_bytes());
        descriptor["platform"] = json!({"os": "linux", "architecture": architecture});
        descriptor
    });
    let index = |manifests| json!({"schemaVersion": 2, "manifests": manifests}).to_string();
    scratch.file(
        "layout/index.json",
        index(json!([blob(
            "index.v1+json",
            index(json!(images)).as_bytes()
        )])),
    );
    scratch.file("layout/oci-layout", r#"{"imageLayoutVersion": "1.0.0"}"#);
    scratch.path("layout")
}

#[test]
#[ignore = "needs docker-registry and skopeo"]
fn an_image_is_read_from_a_real_registry() {
    let scratch = Scratch::new();
    let host = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    // The bcrypt hash of "secret".
    let users = scratch.file(
        "users",
        "me:$2b$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW\n",
    );
    let storage = scratch.path("storage");
    let settings = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {storage}}}}}\nhttp: {{addr: '{host}'}}\nauth: {{htpasswd: {{realm: test, path: {users}}}}}\n"
    );
    let mut serve = Command::new("docker-registry");
    serve
        .args(["serve", &scratch.file("registry.yml", settings)])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _registry = Registry(serve.spawn().expect("run scripts/install-tools"));
    (0..300)
        .take_while(|_| TcpStream::connect(&host).is_err())
        .for_each(|_| thread::sleep(Duration::from_millis(100)));
    let (image, logins) = (
        format!("docker://{host}/team/ops:1"),
        scratch.path("config.json"),
    );
    let check = |more: &[&str]| {
        run(command()
            .env("DOCKER_CONFIG", scratch.path(""))
            .args(["check", &image, "--gpu", "H100"])
            .args(more))
    };
    assert!(check(&[]).stdout.contains("denies"));
    output(Command::new("skopeo").args([
        "login",
        "--tls-verify=false",
        "--authfile",
        &logins,
        "-u",
        "me",
        "-p",
        "secret",
        &host,
    ]));
    let copy = [
        "--insecure-policy",
        "copy",
        "--all",
        "--dest-tls-verify=false",
        "--authfile",
        &logins,
    ];
    output(
        Command::new("skopeo")
            .args(copy)
            .args([format!("oci:{}", layout(&scratch)), image.clone()]),
    );
    assert_eq!(
        [&[][..], &["--platform", "arm64"], &["--platform", "s390x"]]
            .map(|more| check(more).status),
        [0, 1, 2]
    );
    let digest = sha256(&gzip(&tar(&members(&[(
        "opt/libops.so",
        "@cuda/libops.so",
    )]))));
    let stored = format!(
        "{storage}/docker/registry/v2/blobs/sha256/{}/{digest}/data",
        &digest[..2]
    );
    let mut bytes = fs::read(&stored).unwrap();
    bytes[4] ^= 1;
    fs::write(stored, bytes).unwrap();
    assert_eq!(check(&[]).status, 2);
}
