//! Lock files, against the environments that they would make.

use crate::{
    making::{Members, Scratch, check, distribution, findings, packages, sha256, zip},
    server::{Reply, Server},
    support::{command, json, run},
};

/// A framework, and a vendor's library that it requires, which has no code for an H100.
fn distributions() -> [(&'static str, Members); 2] {
    [
        (
            "frame",
            distribution(
                "frame",
                "1",
                "Requires-Dist: nvidia-helper\n",
                &[("frame/libops.so", "@cuda/libops.so")],
            ),
        ),
        (
            "nvidia_helper",
            distribution(
                "nvidia-helper",
                "1",
                "",
                &[("nvidia/helper.so", "@cuda/zstd.o")],
            ),
        ),
    ]
}

/// The server, and a `pylock.toml` that has `more` at its end.
fn pylock(scratch: &Scratch, more: &str) -> (Server, String) {
    let wheels = distributions().map(|(name, files)| (name, zip(&files)));
    let served = wheels.clone();
    let server = Server::start(move |request| {
        let wheel = served.iter().find(|(name, _)| {
            request.path == format!("/{name}-1-cp39-abi3-manylinux_2_28_x86_64.whl")
        });
        wheel.map_or(Reply::new(404, ""), |(_, bytes)| {
            Reply::in_ranges(request, bytes)
        })
    });
    let mut lock = "lock-version = \"1.0\"\nrequires-python = \">=3.10\"\n".to_owned();
    for (name, bytes) in &wheels {
        let wheel = |tags| {
            format!(
                "{{ url = \"{}\", hashes = {{ sha256 = \"{}\" }} }}",
                server.url(&format!("{name}-1-{tags}.whl")),
                sha256(bytes)
            )
        };
        let (other, own) = (
            wheel("cp39-abi3-win_amd64"),
            wheel("cp39-abi3-manylinux_2_28_x86_64"),
        );
        lock += &format!(
            "[[packages]]\nname = \"{name}\"\nversion = \"1\"\nwheels = [{other}, {own}]\n"
        );
    }
    (server, scratch.file("pylock.toml", lock + more))
}

fn flags(lock: &str, more: &str) -> String {
    format!("{lock} --python 3.12 --platform linux --gpu H100 {more}")
}

#[test]
fn a_lock_file_is_judged_as_its_environment_is() {
    let scratch = Scratch::new();
    let (_server, lock) = pylock(
        &scratch,
        "[[packages]]\nname = \"elsewhere\"\nmarker = \"os_name == 'nt'\"\n",
    );
    let installed = scratch.folder(
        "site-packages",
        &distributions().map(|(_, files)| files).concat(),
    );
    let [(status, locked), (expected_status, expected)] = [
        check("-r", &flags(&lock, "")),
        check(&installed, "--gpu H100"),
    ];
    assert_eq!(
        (status, findings(&locked)),
        (expected_status, findings(&expected))
    );
    assert_eq!(
        locked["results"][0]["verdict"],
        expected["results"][0]["verdict"]
    );
    assert_eq!(packages(&locked), packages(&expected));
    assert_eq!(packages(&locked).len(), 2);
    assert_eq!(check("-r", &format!("{lock} --python 3.9 --gpu H100")).0, 2);
}

#[test]
fn a_package_without_a_wheel_is_named_and_the_rest_is_judged() {
    let scratch = Scratch::new();
    let (_server, lock) = pylock(
        &scratch,
        "[[packages]]\nname = \"attention\"\nversion = \"2\"\nsdist = { path = \"a.tar.gz\" }\n",
    );
    let (status, report) = check("-r", &flags(&lock, "--skip nvidia-helper"));
    assert_eq!(
        (status, findings(&report)),
        (3, vec!["warning package-not-read".to_owned()])
    );
    assert_eq!(packages(&report), ["frame native"]);
    let (status, alone) = check("-r", &flags(&lock, "--skip nvidia-helper,frame"));
    assert!(status == 2 && alone["results"][0]["verdict"] == "unknown");
    assert_eq!(
        check("-r", &flags(&lock, "--skip nvidia-helper,attention")).0,
        0
    );
}

#[test]
fn a_lock_file_that_was_read_once_needs_no_network() {
    let scratch = Scratch::new();
    let (server, lock) = pylock(&scratch, "");
    let check = |more| {
        run(command()
            .env("KERNFIT_CACHE_DIR", scratch.path("cache"))
            .args(["check", "-r"])
            .args(flags(&lock, more).split_whitespace()))
    };
    assert_eq!(check("--offline").status, 2);
    let (first, requests) = (check(""), server.requests().len());
    assert_eq!(
        (check("--offline").stdout, server.requests().len()),
        (first.stdout, requests)
    );
    check("--no-cache");
    assert_eq!(server.requests().len(), 2 * requests);
}

#[test]
fn a_uv_lock_follows_markers_and_extras() {
    let scratch = Scratch::new();
    for (name, files) in distributions() {
        scratch.file(&format!("wheels/{name}-1-py3-none-any.whl"), zip(&files));
    }
    let package = |name: &str, file: &str| {
        format!(
            "[[package]]\nname = \"{name}\"\nversion = \"1\"\nsource = {{ registry = \"wheels\" }}\nwheels = [{{ path = \"{file}-1-py3-none-any.whl\" }}]\n"
        )
    };
    let project = "version = 1\nconflicts = [[{ extra = \"more\" }, { extra = \"other\" }]]\n[[package]]\nname = \"app\"\nsource = { virtual = \".\" }\n\
        dependencies = [{ name = \"frame\" }, { name = \"absent\", marker = \"sys_platform == 'darwin'\" }]\n\
        [package.optional-dependencies]\nother = []\nmore = [{ name = \"nvidia-helper\" }]\n";
    let lock = scratch.file(
        "uv.lock",
        [
            project,
            &package("frame", "frame"),
            // uv writes a whole path for a folder that was named by one.
            &package(
                "nvidia-helper",
                &scratch.path("wheels/nvidia_helper").replace('\\', "/"),
            ),
        ]
        .concat(),
    );
    assert_eq!(
        packages(&check("-r", &flags(&lock, "")).1),
        ["frame native"]
    );
    assert_eq!(
        packages(&check("-r", &flags(&lock, "--extra more")).1).len(),
        2
    );
    for extras in ["--extra less", "--extra more,other"] {
        assert_eq!(check("-r", &flags(&lock, extras)).0, 2);
    }
    assert_eq!(
        json([
            "diff",
            "-r",
            &lock,
            "-r",
            &lock,
            "--python",
            "3.12",
            "--platform",
            "linux"
        ])
        .0,
        0
    );
}

#[test]
fn without_uv_a_requirement_says_how_to_get_it() {
    let run = run(command()
        .env("UV", "/nowhere/uv")
        .args(["inspect", "ops==1", "--python", "3.12", "--format", "json"]));
    assert!(
        run.status == 2 && run.stdout.contains("pip install uv"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_wheel_on_disk_is_held_against_the_digest_in_its_lock_file() {
    let scratch = Scratch::new();
    let [(_, files), _] = distributions();
    scratch.file("frame-1-py3-none-any.whl", zip(&files));
    let statuses = [sha256(&zip(&files)), sha256(b"another")].map(|digest| {
        let wheel =
            format!("{{ path = 'frame-1-py3-none-any.whl', hashes = {{ sha256 = '{digest}' }} }}");
        let text =
            format!("lock-version = '1.0'\n[[packages]]\nname = 'frame'\nwheels = [{wheel}]\n");
        check("-r", &flags(&scratch.file("pylock.toml", text), "")).0
    });
    assert_eq!(statuses, [0, 2]);
}
