//! `fix`, with a real Python, the real installers and the real loader, against an index on the loopback address.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::Value;

use crate::{
    homes::{Home, plain, wheel, wheels},
    indexes::{BAD, GOOD, Wheel},
    making::{Scratch, below, gzip, members, tar},
    support::run,
    tools::{output, root},
    trying::build_runtime,
};

fn rules(report: &Value) -> Vec<&str> {
    Vec::from_iter(
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["rule"].as_str().unwrap()),
    )
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn the_nearest_release_that_the_others_admit_is_installed() {
    for (before, after) in [
        ("ops==4 small==1", "ops==3 small==2"),
        ("ops==6 small==1", "ops==7 small==1"),
        ("limit==1 ops==4 small==1", "limit==1 ops==7 small==1"),
        ("array-cu13==1", "array-cu12==1"),
        ("array-cu12==1 array-cu13==1", "array-cu12==1"),
        ("ops==2 small==1", "ops==2 small==1"),
    ] {
        let home = Home::of_uv(before);
        let (_, predicted) = home.kernfit("fix .venv --dry-run");
        assert_eq!(home.installed(), before);
        let (status, report) = home.kernfit("fix .venv --yes");
        assert_eq!(
            (status, home.installed()),
            (0, after.to_owned()),
            "{report}"
        );
        assert_eq!(
            (&predicted["changes"], &predicted["verdict"]),
            (&report["changes"], &report["verdict"])
        );
        assert_eq!(report["trials"][0]["loaded"], true);
        assert_eq!(report["commands"] == serde_json::json!([]), before == after);
    }
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn pips_environment_is_changed_by_pip() {
    let home = Home::new(
        wheels(),
        "ops==6 small==1",
        &["python3", "-m", "venv", ".venv"],
    );
    let (status, report) = home.kernfit("fix .venv --yes");
    assert!(
        report["commands"][0]
            .as_str()
            .unwrap()
            .contains("-m pip install"),
        "{report}"
    );
    assert_eq!((status, &*home.installed()), (0, "ops==7 small==1"));
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn it_changes_nothing_without_consent_or_a_cure() {
    let home = Home::of_uv("hopeless==1 ops==2 small==1");
    assert_eq!(home.kernfit("fix .venv").0, 2);
    let (status, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        (status, rules(&report)[0], &report["outcome"]),
        (1, "no-fix", &"unchanged".into())
    );
    assert!(
        report["findings"][0]
            .to_string()
            .contains("Give up hopeless"),
        "{report}"
    );
    let (status, refusal) = home.kernfit("fix /usr --yes");
    assert!(status == 2 && refusal.to_string().contains("never a system's own Python"));
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn an_addition_keeps_the_gpu_stack_working() {
    let home = Home::of_uv("ops==3 small==2");
    let (status, report) = home.kernfit("fix .venv --add user --yes");
    assert_eq!(
        (status, &*home.installed()),
        (0, "ops==3 small==2 user==1"),
        "{report}"
    );
    assert_eq!(rules(&report)[0], "gpu-build-kept");
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_library_stays_reachable_for_every_new_python() {
    let home = Home::new(
        vec![wheel("ops", "1", "", "ops", GOOD)],
        "ops",
        &["uv", "venv", "--python", "python3"],
    );
    let site = home.tool(&[
        ".venv/bin/python",
        "-c",
        "import site; print(site.getsitepackages()[0], end='')",
    ]);
    let (site, folder) = (Path::new(&site), home.scratch.path(""));
    fs::create_dir_all(site.join("blas-1.dist-info"))
        .and(fs::create_dir(site.join("blas")))
        .unwrap();
    fs::write(
        site.join("blas-1.dist-info/RECORD"),
        "blas/libcublas.so.12,,\n",
    )
    .unwrap();
    build_runtime(&site.join("blas"), "libcublas.so.12");
    fs::copy(site.join("ops/lib.so"), Path::new(&folder).join("copy.so")).unwrap();
    output(
        Command::new("patchelf")
            .args(["--add-needed", "libcublas.so.12", "copy.so"])
            .current_dir(&folder),
    );
    fs::rename(Path::new(&folder).join("copy.so"), site.join("ops/lib.so")).unwrap();
    for asking in ["check .venv", "check .venv --try"] {
        let (status, report) = home.kernfit(asking);
        let advice = report["findings"][0]["fix"].as_str().unwrap();
        assert!(
            status == 1 && advice.contains("LD_LIBRARY_PATH"),
            "{report}"
        );
    }
    let (status, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        (status, &report["changes"]),
        (0, &serde_json::json!([])),
        "{report}"
    );
    home.tool(&[
        ".venv/bin/python",
        "-c",
        "import ops, ctypes; ctypes.CDLL(ops.__path__[0] + '/lib.so')",
    ]);
    let (status, report) = home.kernfit("check .venv");
    assert_eq!(status, 0, "{report}");
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_projects_fix_outlasts_the_next_sync_and_a_pin_moves_last() {
    for (dependencies, after, moves_a_pin) in [
        ("'ops<7', 'small==2'", "ops==3 small==2", false),
        ("'ops==6'", "ops==7 small==2", true),
    ] {
        let home = Home::of_uv("").with_project(dependencies);
        assert!(
            home.kernfit("check .venv").1["findings"][0]["command"]
                .as_str()
                .unwrap()
                .starts_with("kernfit fix .venv --gpu T4")
        );
        let (status, report) = home.kernfit("fix .venv --yes");
        assert_eq!(
            (status, rules(&report).contains(&"pin-moved")),
            (0, moves_a_pin),
            "{report}"
        );
        home.tool(&["uv", "sync", "--locked"]);
        assert_eq!(home.installed(), after);
        assert!(
            fs::read_to_string(home.scratch.path("pyproject.toml"))
                .unwrap()
                .contains("# What it needs.")
        );
    }
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_requirements_file_keeps_its_form() {
    let home = Home::of_uv("");
    home.scratch.file(
        "requirements.txt",
        "\u{feff}Ops == 6  # fast\r\nsmall".as_bytes(),
    );
    assert_eq!(home.kernfit("fix -r requirements.txt --yes").0, 0);
    assert_eq!(
        fs::read_to_string(home.scratch.path("requirements.txt")).unwrap(),
        "\u{feff}Ops==7  # fast\r\nsmall"
    );
}

/// The fix has four steps: two in the project, and a removal and an installation in the environment.
#[test]
#[ignore = "needs uv, Python and gcc"]
fn whatever_ends_a_fix_at_any_step_all_can_be_put_back() {
    let home = Home::of_uv("").with_project("'array-cu13'");
    let (before, uv, count) = (
        home.contents(),
        root().join("uv/bin/uv"),
        home.scratch.path("count"),
    );
    let real = format!("{} \"$@\"", uv.display());
    let endings = [
        ("kill -KILL $PPID".to_owned(), true),
        (format!("{real}; kill -KILL $PPID"), true),
        (format!("{real}; kill -INT $PPID; exec sleep 60"), false),
        (format!("{real}; exit 1"), false),
    ];
    for (step, (ending, is_killed)) in
        (1..=4).flat_map(|step| endings.iter().map(move |ending| (step, ending)))
    {
        let script = format!(
            "#!/bin/sh\ncase \"$1 $2\" in 'pip compile' | --version*) exec {real};; esac\necho >>{count}\n\
            [ $(wc -l <{count}) = {step} ] || exec {real}\n{ending}\n"
        );
        let wrapper = home.scratch.file("uv", script.as_bytes());
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700)).unwrap();
        fs::write(&count, "").unwrap();
        let done = home
            .command("fix .venv --yes")
            .env("UV", &wrapper)
            .output()
            .unwrap();
        assert_eq!(
            (done.status.success(), done.status.code().is_none()),
            (false, *is_killed),
            "{step} {ending}"
        );
        if *is_killed {
            assert_eq!(home.kernfit("fix .venv --yes").0, 2);
            // The lock is free only once the tool has ended too.
            assert!((0..100).any(|_| home.kernfit("fix .venv --undo").0 == 0));
        }
        assert!(home.contents() == before, "{step} {ending}");
    }
    assert_eq!(
        (home.kernfit("fix .venv --yes").0, &*home.installed()),
        (0, "array-cu12==1")
    );
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn only_a_well_known_module_is_installed_by_its_name() {
    for (module, after) in [("packaging", "ops==1 packaging==1"), ("small", "ops==1")] {
        let code = format!("import {module}");
        let ops = Wheel::of(
            "ops",
            "1",
            "",
            &[("ops/__init__.py", &code), ("ops/lib.so", GOOD)],
        );
        let home = Home::new(
            vec![ops, plain(module, "1", "")],
            "ops",
            &["uv", "venv", "--python", "python3"],
        );
        home.kernfit("fix .venv --yes");
        assert_eq!(home.installed(), after);
    }
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_module_that_was_built_for_numpy_1_gets_it() {
    let code =
        "import importlib.metadata as m\nassert m.version('numpy') < '2', 'Numpy is not available'";
    let files = [("ops/__init__.py", code), ("ops/lib.so", GOOD)];
    let home = Home::new(
        vec![
            Wheel::of("ops", "1", "numpy", &files),
            plain("numpy", "1.26", ""),
            plain("numpy", "2", ""),
        ],
        "ops numpy==2",
        &["uv", "venv", "--python", "python3"],
    );
    let (status, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        (status, &*home.installed()),
        (0, "numpy==1.26 ops==1"),
        "{report}"
    );
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_module_that_lacks_a_name_goes_to_the_release_of_its_users_time() {
    let of_year = |year: u32, wheel: Wheel| Wheel {
        attributes: format!("data-upload-time=\"{year}-01-01T00:00:00Z\""),
        ..wheel
    };
    let small = |version, code| Wheel::of("small", version, "", &[("small/__init__.py", code)]);
    for (code, installed) in [("from small import a", 1), ("import small; small.a", 3)] {
        let files = [("ops/__init__.py", code), ("ops/lib.so", GOOD)];
        let home = Home::new(
            vec![
                of_year(2020, small("1", "")),
                of_year(2021, small("2", "a = 1")),
                of_year(2022, Wheel::of("ops", "1", "small", &files)),
                of_year(2023, small("3", "")),
            ],
            &format!("ops small=={installed}"),
            &["uv", "venv", "--python", "python3"],
        );
        let (status, report) = home.kernfit("fix .venv --yes");
        assert_eq!(
            (status, &*home.installed()),
            (0, "ops==1 small==2"),
            "{report}"
        );
    }
}

/// FBGEMM's table of releases has 1.3 for torch 2.8, and 1.4 for 2.9.
#[test]
#[ignore = "needs uv, Python and gcc"]
fn the_release_that_is_made_for_the_framework_comes_before_a_nearer_one() {
    let ops = |version, library| wheel("fbgemm-gpu", version, "", "ops", library);
    let releases = [ops("1.3.0", GOOD), ops("1.4.0", GOOD), ops("1.5.0", BAD)];
    let torch = wheel("torch", "2.8.0", "", "base", GOOD);
    let home = Home::new(
        releases.into_iter().chain([torch]).collect(),
        "fbgemm-gpu torch",
        &["uv", "venv", "--python", "python3"],
    );
    let (_, report) = home.kernfit("fix .venv --dry-run");
    assert_eq!(report["changes"][0]["to"], "1.3.0", "{report}");
}

#[test]
#[ignore = "needs uv, Python, gcc and patchelf"]
fn a_library_that_is_loaded_ahead_gets_what_its_own_package_does() {
    let of = |name: &str| {
        let code = format!("import ctypes; ctypes.CDLL(__path__[0] + '/lib{name}.so')");
        let paths = [
            format!("{name}/__init__.py"),
            format!("{name}/lib{name}.so"),
        ];
        Wheel::of(name, "1", "", &[(&paths[0], &code), (&paths[1], GOOD)])
    };
    let home = Home::new(
        ["a", "b", "z2"].map(of).into(),
        "a b z2",
        &["uv", "venv", "--python", "python3"],
    );
    let file = |name: &str| home.tool(&["find", ".venv/lib", "-name", name]);
    for (user, needed) in [("liba.so", "libb.so"), ("libb.so", "libz2.so")] {
        home.tool(&["patchelf", "--set-soname", needed, file(needed).trim()]);
        home.tool(&["patchelf", "--add-needed", needed, file(user).trim()]);
    }
    home.kernfit("fix .venv --preload a=libb.so --preload b=libz2.so --yes");
    home.tool(&[".venv/bin/python", "-c", "import a"]);
}

#[test]
#[ignore = "needs uv, Python, gcc and patchelf"]
fn a_library_that_no_table_knows_comes_with_the_extra_for_the_gpu() {
    let extras = "pool;extra=='gpu' small;extra=='docs'";
    // It has the symbols that the library of `ops` lacks.
    let built = Scratch::new();
    build_runtime(Path::new(&built.path("")), "libpool.so");
    let bytes = format!("@{}", built.path("libpool.so"));
    let pool = Wheel::of("pool", "1", "", &[("pool/libpool.so", &bytes)]);
    let home = Home::new(
        vec![
            wheel("ops", "1", extras, "ops", GOOD),
            pool,
            plain("small", "1", ""),
        ],
        "ops",
        &["uv", "venv", "--python", "python3"],
    );
    let library = home.tool(&["find", ".venv/lib", "-name", "lib.so"]);
    home.tool(&["patchelf", "--add-needed", "libpool.so", library.trim()]);
    home.tool(&["patchelf", "--set-rpath", "$ORIGIN/../pool", library.trim()]);
    let (status, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        (status, &*home.installed()),
        (0, "ops==1 pool==1"),
        "{report}"
    );
}

#[test]
#[ignore = "needs uv, Python, gcc and patchelf"]
fn an_error_that_loading_has_disproved_stands_in_no_fixs_way() {
    let code = "import ctypes; ctypes.CDLL('./libpool.so')";
    let files = [("sly/__init__.py", code), ("sly/sly.so", GOOD)];
    let mut all = wheels();
    all.push(Wheel::of("sly", "1", "", &files));
    let home = Home::new(
        all,
        "ops==1 small==1 sly",
        &["uv", "venv", "--python", "python3"],
    );
    let module = home.tool(&["find", ".venv/lib", "-path", "*/sly/__init__.py"]);
    let absolute = code.replace("./", &home.scratch.path(""));
    fs::remove_file(home.scratch.path(module.trim())).unwrap();
    home.scratch.file(module.trim(), absolute);
    build_runtime(Path::new(&home.scratch.path("")), "libpool.so");
    let library = module.trim().replace("__init__.py", "sly.so");
    home.tool(&["patchelf", "--add-needed", "libpool.so", &library]);
    let (_, tried) = home.kernfit("check .venv --try");
    let is_disproved = |trial: &Value| trial["loaded"] == true && trial["predicted"] == false;
    assert!(
        tried["trials"].as_array().unwrap().iter().any(is_disproved),
        "{tried}"
    );
    let (status, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        (status, &*home.installed()),
        (0, "ops==2 sly==1 small==1"),
        "{report}"
    );
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_plugin_that_an_extra_pins_moves_with_its_package() {
    let release = |version: &str, library| {
        let pin = format!("plugin=={version};extra=='gpu'");
        [
            wheel("ops", version, &pin, "ops", library),
            wheel("plugin", version, "", "plugin", GOOD),
        ]
    };
    let wheels = Vec::from_iter(release("1", BAD).into_iter().chain(release("2", GOOD)));
    let home = Home::new(
        wheels,
        "ops==1 plugin==1",
        &["uv", "venv", "--python", "python3"],
    );
    let (status, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        (status, &*home.installed()),
        (0, "ops==2 plugin==2"),
        "{report}"
    );
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_fix_that_leaves_things_worse_is_taken_back() {
    let raising = Wheel::of(
        "ops",
        "2",
        "",
        &[
            ("ops/__init__.py", "raise RuntimeError('no')"),
            ("ops/lib.so", GOOD),
        ],
    );
    let home = Home::new(
        vec![wheel("ops", "1", "", "ops", BAD), raising],
        "ops==1",
        &["uv", "venv", "--python", "python3"],
    );
    let (status, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        (status, rules(&report)[0], &*home.installed()),
        (1, "fix-put-back", "ops==1"),
        "{report}"
    );
}

#[test]
#[ignore = "needs uv: run scripts/toolchain-tests"]
fn a_package_without_a_wheel_gets_its_publishers_or_the_line_that_builds_it() {
    let add = |library: &str| {
        let files = members(&[
            (
                "PKG-INFO",
                "Metadata-Version: 2.2\nName: causal-conv1d\nVersion: 1.0\n",
            ),
            ("kernel.cu", ""),
        ]);
        let source = Wheel {
            file: "causal_conv1d-1.0.tar.gz".to_owned(),
            bytes: gzip(&tar(&below("causal_conv1d-1.0", files))),
            ..plain("causal-conv1d", "1.0", "")
        };
        // The server lists it on the page of the release, which ends with its tag.
        let attached = Wheel {
            name: "v1.0".to_owned(),
            ..wheel("causal-conv1d", "1.0+cu12", "", "conv", library)
        };
        let all = wheels().into_iter().chain([source, attached]).collect();
        let home = Home::new(
            all,
            "ops==2 small==1",
            &["uv", "venv", "--python", "python3"],
        );
        let mut command = home.command("fix .venv --add causal-conv1d==1.0 --yes");
        let report = run(command.env(
            "KERNFIT_GITHUB_URL",
            home.server.url("").trim_end_matches('/'),
        ))
        .json();
        (
            home.installed().contains("causal-conv1d"),
            report["findings"].to_string(),
        )
    };
    assert!(add(GOOD).0);
    let (is_installed, findings) = add(BAD);
    assert!(
        !is_installed && findings.contains("kernfit build --gpu T4 -- uv pip install"),
        "{findings}"
    );
}
