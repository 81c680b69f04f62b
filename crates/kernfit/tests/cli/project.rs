//! What later releases have to keep, and how the workspace is layered.

use std::{fs, process::Command};

use serde_json::Value;

use crate::{
    docs::assert_current,
    imports,
    making::{SAMPLE, Scratch, check, packages},
    support::{assert_follows, each, json, kernfit, repository},
};

const LAYERS: [&[&str]; 13] = [
    &["target", "report"],
    &["model"],
    &["archive", "judge"],
    &["code", "config"],
    &["scan", "plan"],
    &["http", "host", "check", "time", "ci", "unused"],
    &["packaging", "build"],
    &["remote"],
    &["catalogue", "slim"],
    &["find"],
    &["fix"],
    &[""],
    &["python"],
];

#[test]
fn a_crate_depends_only_on_lower_layers_and_its_modules_form_no_circle() {
    let layer = |name: &str| {
        let name = name.strip_prefix("kernfit")?.trim_start_matches('-');
        Some(
            LAYERS
                .iter()
                .position(|layer| layer.contains(&name))
                .expect("every crate has a layer"),
        )
    };
    for folder in fs::read_dir(repository().join("crates")).unwrap() {
        let folder = folder.unwrap().path();
        let circles = imports::circles(&folder.join("src"));
        assert!(circles.is_empty(), "{}: {circles:#?}", folder.display());
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let manifest: toml::Table = manifest.parse().unwrap();
        let name = manifest["package"]["name"].as_str().unwrap();
        for dependency in manifest["dependencies"].as_table().unwrap().keys() {
            assert!(
                layer(dependency) < layer(name),
                "{name} depends on {dependency}"
            );
        }
    }
}

#[test]
fn a_circle_is_seen_through_aliases_and_names_that_are_passed_on() {
    let scratch = Scratch::new();
    scratch.file("src/lib.rs", "mod a;\nmod b;\nmod c;\npub use a::A;\n");
    scratch.file("src/a.rs", "use crate::b;\nfn f() { b::g() }\n");
    scratch.file("src/b/mod.rs", "mod inner;\npub use inner::g;\n");
    scratch.file("src/b/inner.rs", "use crate::{\n    A,\n    c::C,\n};\n");
    scratch.file("src/c.rs", "// use crate::A;\n");
    let circles = imports::circles(scratch.path("src").as_ref());
    assert_eq!(
        Vec::from_iter(circles),
        ["/a uses /b/inner", "/b/inner uses /a"]
    );
}

fn assert_valid(schema: &str, instance: &Value) {
    let text = kernfit(["schema", schema]).stdout;
    assert_follows(&text, instance);
    assert_current(repository().join(format!("schemas/{schema}.json")), &text);
}

#[test]
fn reports_and_configurations_follow_their_schemas() {
    for command in [
        format!("check {SAMPLE} --gpu T4,B200,gfx1031,pvc --expect 8.6"),
        format!("inspect {SAMPLE} missing.so --kernels"),
        format!("diff {SAMPLE} tests/fixtures/cuda/libptx.so --kernels"),
        format!("slim {SAMPLE} --gpu T4,MI300X --dry-run"),
        "time --log tests/stored/time-1.json --what-if 8.0 --what-if 8.6".to_owned(),
        "ci examples/ci --gpu B200".to_owned(),
        "plan --config examples/cmake/kernfit.toml".to_owned(),
        "find torch torchvision --gpu P100 --python 3.11 --platform linux --offline".to_owned(),
        format!("support {SAMPLE} torch"),
        "rules".to_owned(),
        "gpus --gpus-from tests/fleets/nodes.json".to_owned(),
    ] {
        assert_valid(
            command.split(' ').next().unwrap(),
            &json(command.split(' ')).1,
        );
    }
    for question in [
        "functions tests/fixtures/unused --exports none".to_owned(),
        format!("kernels {SAMPLE} --trace tests/traces/a100.json"),
    ] {
        let words: Vec<_> = ["unused"].into_iter().chain(question.split(' ')).collect();
        assert_valid(&words[..2].join("-"), &json(&words).1);
    }
    let config = fs::read_to_string(repository().join("tests/stored/kernfit-1.toml")).unwrap();
    assert_valid("config", &toml::from_str(&config).unwrap());
}

/// The files in `tests/stored` are never made again: they are what users of each format have.
#[test]
fn what_was_stored_still_opens_whole() {
    let flags = "--config tests/stored/kernfit-1.toml --gpu T4,H100,B200,MI300X,pvc";
    let (status, report) = check("tests/stored/inventory-1.json", flags);
    assert_eq!(
        each(&report["results"], "verdict"),
        ["native", "native", "fails", "native", "jit"]
    );
    assert_eq!(status, 0, "{report}");
    let (_, report) = check(
        "tests/stored/inventory-1.json",
        "--gpu A100 --kernel attention",
    );
    assert_eq!(each(&report["results"], "verdict"), ["fails"]);

    let stored = fs::read_to_string(repository().join("tests/stored/inventory-1.json")).unwrap();
    let again = json(["inspect", "tests/stored/inventory-1.json", "--kernels"]).1;
    assert_holds(&again, &serde_json::from_str(&stored).unwrap());
}

/// The files named `extended` are from a later release, which added fields to the same version.
#[test]
fn what_was_stored_with_more_fields_still_opens_whole() {
    let inventory = "tests/stored/inventory-1-extended.json";
    let (_, report) = check(
        inventory,
        "--config tests/stored/kernfit-1-extended.toml --gpu B200 --driver 570",
    );
    assert_eq!(
        packages(&report),
        [
            "nvidia-sparse fails",
            "speech fails",
            "torch fails",
            "vision fails",
            "arrays fails"
        ]
    );
    assert_eq!(report["expected"].as_array().unwrap().len(), 10);
    let read = |path: &str| serde_json::from_slice(&fs::read(repository().join(path)).unwrap());
    let mut stored: Value = read(inventory).unwrap();
    // That a package is a vendor's was an opinion, drawn from its name.
    stored["packages"][1]["vendor_dependency"] = false.into();
    assert_holds(&json(["inspect", inventory]).1, &stored);

    let (scratch, record) = (Scratch::new(), "tests/stored/time-1-extended.json");
    kernfit([
        "time",
        "--log",
        record,
        "--save",
        &scratch.path("again.json"),
    ]);
    assert_holds(
        &read(&scratch.path("again.json")).unwrap(),
        &read(record).unwrap(),
    );
}

/// Both were slimmed for a T4 and an H100. cuobjdump lists sm_70, sm_75, sm_90 and sm_90a in each.
#[test]
fn a_file_that_an_earlier_release_slimmed_is_judged_and_slimmed_again() {
    for file in [
        "tests/stored/slimmed-1.so",
        "tests/stored/slimmed-1-extended.so",
    ] {
        let again = Scratch::new();
        kernfit(["slim", file, "--gpu", "H100", "-o", &again.path("again.so")]);
        let verdicts = [file, &again.path("again.so")].map(|file| {
            let (_, report) = check(file, "--gpu T4,A100,H100");
            each(&report["results"], "verdict").join(" ")
        });
        assert_eq!(verdicts, ["native fails native", "fails fails native"]);
    }
}

/// `now` has all of `then`, and may have more fields.
pub fn assert_holds(now: &Value, then: &Value) {
    match (now, then) {
        (_, Value::Object(fields)) => fields
            .iter()
            .for_each(|(key, then)| assert_holds(&now[key], then)),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_holds(now, then));
        }
        _ => assert_eq!(now, then),
    }
}

#[cfg(unix)]
#[test]
fn the_action_writes_a_summary_and_fails_with_either_report() {
    let scratch = Scratch::new();
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_kernfit"))
        .parent()
        .unwrap();
    let act = |inputs: &[(&str, &str)]| {
        let summary = scratch.file("summary.md", "");
        let mut bash = Command::new("bash");
        bash.arg("scripts/action")
            .current_dir(repository())
            .envs(inputs.iter().copied());
        bash.env("PATH", format!("{}:/usr/bin:/bin", folder.display()))
            .env("GITHUB_STEP_SUMMARY", &summary);
        (
            bash.output().unwrap().status.code().unwrap(),
            fs::read_to_string(summary).unwrap(),
        )
    };
    let (status, summary) = act(&[
        ("PATHS", "examples/*.whl\r\n"),
        ("GPUS", "RTX 4090, H100,\nMI300X\n"),
    ]);
    assert!(
        status == 0 && summary.contains("runs on all 3 GPUs"),
        "{summary}"
    );
    assert_eq!(
        act(&[
            ("PATHS", SAMPLE),
            ("EXPECT", "8.6 9.0"),
            ("BASELINE", SAMPLE)
        ])
        .0,
        1
    );
    assert_eq!(
        act(&[
            ("PATHS", "tests/fixtures/cuda/librdc.so"),
            ("BASELINE", SAMPLE)
        ])
        .0,
        1
    );
    assert_eq!(act(&[("PATHS", "$(exit 0)"), ("GPUS", "H100")]).0, 2);
}

#[test]
fn a_saved_machine_still_gives_its_verdict() {
    let (status, report) = check(SAMPLE, "--gpus-from tests/stored/machine-1.json");
    assert_eq!(
        (status, each(&report["findings"], "rule")),
        (1, vec!["driver-unusable"])
    );
}
