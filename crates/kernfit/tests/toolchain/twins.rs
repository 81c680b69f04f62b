//! Fixes that replace a package by its twin, or that must not.

use crate::{
    homes::{Home, plain, wheel},
    indexes::{BAD, GOOD, Wheel},
};

const VENV: [&str; 4] = ["uv", "venv", "--python", "python3"];

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_twin_takes_over_the_extra_and_its_libraries_go_unless_another_requires_them() {
    let extra = |names: &str| {
        let lines = names.split(' ').map(|name| format!("{name};extra=='all'"));
        Vec::from_iter(lines).join(" ")
    };
    let home = Home::new(
        vec![
            wheel("array-cu13", "1", &extra("blas fft"), "array_module", BAD),
            wheel("array-cu12", "1", &extra("algebra"), "array_module", GOOD),
            wheel("blas", "1", "", "blas", GOOD),
            wheel("fft", "1", "", "fft", GOOD),
            wheel("algebra", "1", "", "algebra", GOOD),
            plain("user", "1", "fft"),
        ],
        "array-cu13 blas fft user",
        &VENV,
    );
    let (status, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        (status, &*home.installed()),
        (0, "algebra==1 array-cu12==1 fft==1 user==1"),
        "{report}"
    );
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_twin_stands_in_only_at_a_version_that_is_required() {
    let home = Home::new(
        vec![
            wheel("array-cu13", "3", "", "array_module", BAD),
            wheel("array-cu12", "2", "", "array_module", GOOD),
            wheel("array-cu12", "4", "", "array_module", BAD),
            wheel("array-cu12", "5", "", "array_module", GOOD),
            plain("user", "1", "array-cu13>=3"),
        ],
        "array-cu13 user",
        &VENV,
    );
    let (_, report) = home.kernfit("fix .venv --yes");
    assert_eq!(home.installed(), "array-cu12==5 user==1", "{report}");
}

/// `check_plugin_version` of jaxlib 0.9.1 refuses the plugins of 0.4.36 and of 0.6.1.
#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_plugin_that_its_framework_has_left_behind_goes_to_the_same_release() {
    let plugin = |version: &str| wheel("jax-cuda12-pjrt", version, "", "plugin", GOOD);
    for installed in ["0.4.36", "0.6.1"] {
        let between = (0..20).map(|patch| plugin(&format!("0.7.{patch}")));
        let others = [
            plugin(installed),
            plugin("0.9.1"),
            wheel("jax-cuda11-pjrt", "0.4.25", "", "plugin", GOOD),
            plain("jaxlib", "0.9.1", ""),
        ];
        let packages = format!("jax-cuda12-pjrt=={installed} jaxlib");
        let home = Home::new(between.chain(others).collect(), &packages, &VENV);
        let (_, report) = home.kernfit("fix .venv --dry-run");
        let changes = report["changes"].as_array().unwrap();
        assert_eq!(
            Vec::from_iter(changes.iter().map(|one| &one["to"])),
            ["0.9.1"],
            "{report}"
        );
    }
}

#[test]
#[ignore = "needs uv, Python and gcc"]
fn a_family_of_twins_moves_whole_and_takes_no_placeholder() {
    let family = |cuda: u32, library| {
        let member = |name: &str, requires: String| {
            wheel(&format!("{name}-cu{cuda}"), "1", &requires, name, library)
        };
        [
            Wheel::of(
                &format!("learn-cu{cuda}"),
                "1",
                &format!("frame-cu{cuda}"),
                &[("learn.py", "")],
            ),
            member("frame", format!("columns-cu{cuda}")),
            member("columns", format!("pool-cu{cuda} small=={cuda}")),
            member("pool", format!("small=={cuda}")),
            plain(&format!("pool-cu{cuda}"), "0a0", ""),
            plain("small", &cuda.to_string(), ""),
        ]
    };
    let home = Home::new(
        family(13, BAD)
            .into_iter()
            .chain(family(12, GOOD))
            .collect(),
        "learn-cu13 frame-cu13 columns-cu13 pool-cu13 small",
        &VENV,
    );
    let (_, report) = home.kernfit("fix .venv --yes");
    assert_eq!(
        home.installed(),
        "columns-cu12==1 frame-cu12==1 learn-cu12==1 pool-cu12==1 small==12",
        "{report}"
    );
}
