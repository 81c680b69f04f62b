//! Projects' own files with the real uv, against indexes on the loopback address.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::{
    indexes::{Wheel, in_folder, index},
    making::{Scratch, gzip, members, noise, packages, sha256, tar},
    server::Server,
    support::{Run, run},
};

const FOR_TURING: &str = "@cuda/libops.so";
const FOR_AMPERE: &str = "@cuda/libconcat.so";
/// Nothing listens on the port of the discard service.
const CLOSED: &str = "http://127.0.0.1:9/simple";

fn source(name: &str, files: &[(&str, &str)]) -> Wheel {
    let files = crate::making::below(&format!("{name}-1"), members(files));
    Wheel {
        name: name.to_owned(),
        file: format!("{name}-1.tar.gz"),
        bytes: gzip(&tar(&files)),
        attributes: String::new(),
    }
}

fn wheels() -> Vec<Wheel> {
    vec![
        Wheel::new("ops", "1", "", FOR_TURING),
        Wheel::new("ops", "2", "", FOR_AMPERE),
        Wheel::new("more", "1", "", FOR_AMPERE),
        source(
            "plain",
            &[
                ("setup.py", "raise SystemExit"),
                ("plain.egg-info/requires.txt", "ops<2\n"),
            ],
        ),
        source(
            "kernels",
            &[("PKG-INFO", "Requires-Dist: ops<2\n"), ("csrc/add.cu", "")],
        ),
    ]
}

/// Runs `arguments` for a T4, in a folder with `files`.
fn in_project(server: &Server, files: &[(&str, &str)], arguments: &str) -> Run {
    let scratch = Scratch::new();
    for (path, text) in files {
        scratch.file(path, text.as_bytes());
    }
    let mut command = in_folder(&scratch);
    command
        .env("PIP_INDEX_URL", server.url("simple"))
        .env("PATH", scratch.path("bin") + ":/usr/bin:/bin");
    let _ = fs::set_permissions(
        scratch.path("bin/micromamba"),
        fs::Permissions::from_mode(0o700),
    );
    run(command
        .args(arguments.split(' '))
        .args("--gpu T4 --python 3.12 --format json".split(' ')))
}

fn outcome(server: &Server, files: &[(&str, &str)], flags: &str) -> String {
    let run = in_project(
        server,
        files,
        format!("check -r {} {flags}", files[0].0).trim(),
    );
    let report = run.json();
    let judged = report
        .get("results")
        .filter(|_| run.status != 2)
        .map(|_| packages(&report).join(", "));
    format!(
        "{} {}",
        run.status,
        judged.unwrap_or_else(|| report["findings"][0]["message"].to_string())
    )
}

#[test]
#[ignore = "needs uv"]
fn a_project_is_resolved_with_its_extras_groups_and_sources() {
    let server = index(wheels());
    let standard = "[project]\nname = 'app'\ndependencies = ['ops<2', 'more; os_name == \"nt\"']\n\
        [project.optional-dependencies]\nfast = ['more']\nall = ['app[fast]']\n\
        [dependency-groups]\ndev = [{include-group = 'test'}]\ntest = ['more']\n";
    let with_uv = format!("{standard}[tool.uv]\n");
    let pinned = format!(
        "{standard}[tool.uv.sources]\nmore = {{index = 'own'}}\n[[tool.uv.index]]\nname = 'own'\nurl = '{CLOSED}'\nexplicit = true\n"
    );
    let poetry = "[tool.poetry.dependencies]\npython = '^3.10'\nops = '^1'\nmore = {version = '*', optional = true}\n[tool.poetry.extras]\nfast = ['more']\n";
    for (text, flags, expected) in [
        (standard, "", "0 ops native"),
        (standard, "--extra all", "1 more fails, ops native"),
        (standard, "--extra dev", "1 more fails, ops native"),
        (&with_uv, "", "1 more fails, ops native"),
        (&with_uv, "--no-group dev", "0 ops native"),
        (&pinned, "", "3 ops native"),
        (poetry, "", "0 ops native"),
        (poetry, "--extra fast", "1 more fails, ops native"),
    ] {
        for text in [
            text.to_owned(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        ] {
            assert_eq!(
                outcome(&server, &[("pyproject.toml", &text)], flags),
                expected,
                "{text} {flags}"
            );
        }
    }
    let project = [(
        "pyproject.toml",
        "[project]\nname = 'app'\ndependencies = ['ops']\n",
    )];
    assert_eq!(
        in_project(&server, &project, "find -r pyproject.toml").json()["pins"][0]["version"],
        "1"
    );
    assert!(
        in_project(&server, &project, "check .")
            .stderr
            .contains("kernfit check -r pyproject.toml")
    );
}

#[test]
#[ignore = "needs uv"]
fn only_what_may_hold_gpu_code_leaves_the_answer_open() {
    let server = index(wheels());
    let inner = (
        "inner/pyproject.toml",
        "[project]\nname = 'inner'\ndependencies = ['ops<2']\n",
    );
    for (text, expected) in [
        ("plain", "0 ops native"),
        ("kernels", "3 ops native"),
        ("./inner", "0 ops native"),
        (
            "ops<2\ngit+https://example.invalid/other.git",
            "3 ops native",
        ),
        (
            &format!("--extra-index-url {CLOSED}\nops<2\nprivate"),
            "3 ops native",
        ),
    ] {
        assert_eq!(
            outcome(&server, &[("requirements.txt", text), inner], ""),
            expected,
            "{text}"
        );
    }
    assert!(outcome(&server, &[("Dockerfile", "FROM python:3.12")], "").contains("docker save"));
}

#[test]
#[ignore = "needs uv"]
fn a_setup_script_counts_where_its_list_is_plain() {
    let server = index(wheels());
    for (script, status) in [
        ("setup(install_requires=['ops<2'], name='app')", "0"),
        (
            "NEEDS = [\n  \"ops<2\",  # for a T4\n]\nsetup(install_requires=NEEDS)",
            "0",
        ),
        (
            "NEEDS = ['ops<2']\nNEEDS.append('more')\nsetup(install_requires=NEEDS)",
            "2",
        ),
        ("setup(install_requires=['ops<2'] + others())", "2"),
    ] {
        let files = [("pyproject.toml", "[build-system]"), ("setup.py", script)];
        assert!(outcome(&server, &files, "").starts_with(status), "{script}");
    }
}

/// PyTorch's release scripts give cu126 no sm_120, and cu128 has it.
#[test]
#[ignore = "needs uv"]
fn a_locked_wheel_out_of_reach_is_declared_or_named() {
    let server = index(wheels());
    let entry = |name: &str, url: &str| {
        format!("[[packages]]\nname = '{name}'\nwheels = [{{url = '{url}'}}]\n")
    };
    let torch = |build| {
        entry(
            "torch",
            &format!("{CLOSED}/torch-2.7.1+{build}-cp312-cp312-manylinux_2_28_x86_64.whl"),
        )
    };
    let ops = entry("ops", &server.url(&wheels()[0].file));
    for (entries, flags, expected) in [
        (torch("cu128"), "--gpu 5090", "0"),
        (torch("cu126"), "--gpu 5090", "1"),
        (
            ops + &entry("more", &format!("{CLOSED}/more-1-py3-none-any.whl")),
            "",
            "3",
        ),
    ] {
        let lock = format!("lock-version = '1.0'\n{entries}");
        assert_eq!(
            outcome(&server, &[("pylock.toml", &lock)], flags)[..1],
            *expected,
            "{lock}"
        );
    }
}

#[test]
#[ignore = "needs uv"]
fn poetrys_and_pdms_locks_give_their_own_files() {
    let (all, server) = (wheels(), index(wheels()));
    let entry = |wheel: &Wheel, more: &str| {
        let (name, file, digest) = (&wheel.name, &wheel.file, sha256(&wheel.bytes));
        format!(
            "[[package]]\nname = '{name}'\nversion = '1'\nfiles = [{{file = '{file}', hash = 'sha256:{digest}'}}]\n{more}\n"
        )
    };
    let [ops, _, more, plain, kernels] = &all[..] else {
        unreachable!()
    };
    let end = "[metadata]\npython-versions = '^3.10'\n";
    let new = [
        entry(ops, "groups = ['main']"),
        entry(plain, "groups = ['main']"),
        entry(kernels, "groups = ['main']\nmarkers = 'os_name == \"nt\"'"),
        entry(
            more,
            "groups = ['main']\nmarkers = {main = 'extra == \"fast\"'}",
        ),
    ]
    .concat()
        + "[extras]\nfast = ['more']\n"
        + end;
    let old = entry(
        ops,
        "[package.dependencies]\nmore = {version = '*', markers = 'os_name == \"nt\"'}",
    ) + &entry(more, "")
        + end;
    let pdm = "[metadata]\nlock_version = '4.5.0'\n".to_owned()
        + &entry(ops, "groups = ['default']")
        + &entry(more, "groups = ['fast']");
    for (name, text) in [
        ("poetry.lock", &new),
        ("poetry.lock", &old),
        ("pdm.lock", &pdm),
    ] {
        assert_eq!(
            outcome(&server, &[(name, text)], ""),
            "0 ops native",
            "{text}"
        );
    }
    for (name, text) in [("poetry.lock", &new), ("pdm.lock", &pdm)] {
        assert_eq!(
            outcome(&server, &[(name, text)], "--extra fast"),
            "1 more fails, ops native"
        );
    }
}

#[test]
#[ignore = "needs uv"]
fn of_condas_packages_only_those_for_gpus_are_fetched() {
    let about = r#"{"name": "kernels", "version": "1", "build": "0"}"#;
    let bytes = tar(&members(&[
        ("info/index.json", about),
        ("lib/libkernels.so", FOR_TURING),
    ]));
    let file = "kernels-1-0.tar.bz2";
    let package = Wheel {
        name: "kernels".to_owned(),
        file: file.to_owned(),
        bytes: gzip(&bytes),
        attributes: String::new(),
    };
    let server = index([wheels(), vec![package]].concat());
    // The server lacks Python, so fetching that would fail.
    let (kernels, python, more) = (
        server.url(file),
        server.url("python-3.12.1-0.conda"),
        server.url(&wheels()[2].file),
    );
    let pixi = format!(
        "version: 6\nenvironments:\n  default:\n    packages:\n      linux-64:\n      - conda: {kernels}\n      - conda: {python}\n      - pypi: {more}\n\
        packages:\n- conda: {kernels}\n  depends: [cuda-version >=12]\n- conda: {python}\n- pypi: {more}\n  name: more\n  version: '1'\n"
    );
    let entry = |url: &str, more| {
        format!(
            "- {{manager: conda, platform: linux-64, url: '{url}', dependencies: {{{more}}}}}\n"
        )
    };
    let conda_lock = format!(
        "version: 1\npackage:\n{}{}",
        entry(&kernels, "cuda-version: '12'"),
        entry(&python, "")
    );
    let answer = serde_json::json!({"actions": {"LINK": [{"name": "kernels", "url": kernels, "depends": ["__cuda"]}, {"name": "python", "url": python}]}});
    let solver = format!("#!/bin/sh\ncase \"$*\" in *--dry-run*kernels*) echo '{answer}';; esac\n");
    let environment = "dependencies:\n- kernels\n- pip:\n  - more\n";
    for (file, expected) in [
        (("pixi.lock", &*pixi), "1 more fails, kernels native"),
        (("conda-lock.yml", &conda_lock), "0 kernels native"),
        (
            ("environment.yml", environment),
            "1 more fails, kernels native",
        ),
    ] {
        assert_eq!(
            outcome(&server, &[file, ("bin/micromamba", &solver)], ""),
            expected
        );
    }
}

#[test]
#[ignore = "needs uv"]
fn a_large_wheel_without_a_library_is_not_fetched_whole() {
    let mut files = crate::making::distribution("pictures", "1", "", &[]);
    files.push(("pictures/large.png".to_owned(), noise("picture", 8_000_000)));
    let large = Wheel {
        bytes: crate::making::zip(&files),
        ..Wheel::with("pictures", "1", "py3-none-any", "", &[])
    };
    let server = index([wheels(), vec![large]].concat());
    assert_eq!(
        outcome(&server, &[("requirements.txt", "pictures\nops<2")], ""),
        "0 ops native"
    );
    assert!(server.bytes() < 4_000_000, "{}", server.bytes());
}

#[test]
#[ignore = "needs uv"]
fn a_users_catalogue_answers_without_a_download_and_travels() {
    let (server, scratch) = (index(wheels()), Scratch::new());
    let kernfit = |own: &str, arguments: &str| {
        let mut command = in_folder(&scratch);
        command
            .env("PIP_INDEX_URL", server.url("simple"))
            .env("KERNFIT_CATALOGUE", own);
        run(command.args(arguments.split(' ')))
    };
    assert_eq!(
        kernfit("own", "catalogue add ops").stdout,
        "own has 2 wheels.\n"
    );
    assert_eq!(kernfit("own", "catalogue export all").status, 0);
    assert_eq!(kernfit("other", "catalogue import all").status, 0);
    let asked = server.requests().len();
    let found = kernfit("other", "find ops --gpu T4 --python 3.12 --offline");
    assert!(
        found.stdout.contains("ops==1"),
        "{}{}",
        found.stdout,
        found.stderr
    );
    assert_eq!(server.requests().len(), asked);

    let own = fs::read(scratch.path("own")).unwrap();
    scratch.file("cut", &own[..own.len() - 1]);
    assert!(kernfit("cut", "gpus").stderr.contains("cut: it is damaged"));
}
