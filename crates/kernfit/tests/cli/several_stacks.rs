//! What belongs to one stack, and that no stack vouches for another.

use serde_json::Value;

use crate::{
    making::{Members, Scratch, below, check, distribution, packages, zip},
    stacks::{SITE, image, ops},
    support::{assert_follows, command, each, json, kernfit, run},
};

fn package(name: &str, library: &str) -> Members {
    distribution(name, "1", "", &[(&format!("{name}/lib.so"), library)])
}

fn environment(scratch: &Scratch, name: &str, packages: &Members) -> String {
    scratch.file(&format!("{name}/pyvenv.cfg"), "version = 3.12.1\n");
    scratch.folder(name, &below(SITE, packages.clone()))
}

fn verdicts(report: &Value) -> Vec<Vec<&str>> {
    let stacks = report["stacks"].as_array().unwrap().iter();
    stacks
        .map(|stack| each(&stack["results"], "verdict"))
        .collect()
}

#[test]
fn each_image_environment_and_lock_file_is_judged_alone() {
    let scratches = [Scratch::new(), Scratch::new()];
    let builds = [
        package("cuda", "@cuda/libops.so"),
        package("rocm", "@hip/libops.so"),
    ];
    let made = |make: &dyn Fn(&Scratch, &Members) -> String| {
        [0, 1].map(|nth| make(&scratches[nth], &builds[nth]))
    };
    let images = made(&|scratch, files| {
        image(
            scratch,
            &below(&format!("usr/{SITE}"), files.clone()),
            "amd64",
            &[],
        )
    });
    let environments = made(&|scratch, files| environment(scratch, "env", files));
    let wheels = made(&|scratch, files| scratch.file("ops-1-py3-none-any.whl", zip(files)));
    let lock = "lock-version = '1.0'\n[[packages]]\nname = 'ops'\nwheels = [{ path = 'ops-1-py3-none-any.whl' }]\n";
    let locks = made(&|scratch, _| format!("--requirements={}", scratch.file("pylock.toml", lock)));
    let both = |[first, second]: &[String; 2]| {
        check(first, &format!("{second} --gpu H100,MI300X --python 3.12"))
    };
    for inputs in [images, environments, locks] {
        let (status, report) = both(&inputs);
        assert_eq!(
            (status, each(&report["results"], "verdict")),
            (1, vec!["fails"; 2])
        );
        assert_eq!(
            verdicts(&report),
            [["native", "fails"], ["fails", "native"]]
        );
        let names = inputs
            .each_ref()
            .map(|input| input.trim_start_matches("--requirements="));
        assert_eq!(each(&report["stacks"], "input"), names);
        assert_follows(&kernfit(["schema", "check"]).stdout, &report);
    }
    assert_eq!(both(&wheels).0, 0);
}

#[test]
fn one_environments_library_does_not_serve_another() {
    let scratch = Scratch::new();
    let cudnn = |version: &str| {
        let library = (
            &*format!("nvidia/cudnn/lib/libcudnn.so.{version}"),
            &*format!("@links/cudnn{version}.so"),
        );
        distribution("nvidia-cudnn-cu12", version, "", &[library])
    };
    for (name, version) in [("all/early", "8"), ("all/late", "9")] {
        environment(
            &scratch,
            name,
            &[ops("links_cudnn9.so"), cudnn(version)].concat(),
        );
    }
    let saved = kernfit([
        "inspect",
        &scratch.path("all/early"),
        &scratch.path("all/late"),
        "--format",
        "json",
    ]);
    for input in [
        scratch.path("all"),
        scratch.file("saved.json", saved.stdout),
    ] {
        assert_eq!(
            verdicts(&check(&input, "--gpu A100").1),
            [["fails"], ["native"]],
            "{input}"
        );
    }
}

#[test]
fn what_pythonpath_puts_first_is_judged_in_the_place_of_what_it_hides() {
    let scratch = Scratch::new();
    let (good, bad) = (
        package("ops", "@cuda/libptx.so"),
        package("ops", "@cuda/libconcat.so"),
    );
    let outcomes = [("a", &good, &bad), ("b", &bad, &good)].map(|(name, installed, in_front)| {
        let mut command = command();
        command.env("VIRTUAL_ENV", environment(&scratch, name, installed));
        command.env(
            "PYTHONPATH",
            scratch.folder(&format!("{name}-path"), in_front),
        );
        packages(&run(command.args(["check", "--gpu", "T4", "--format", "json"])).json())
    });
    assert_eq!(outcomes, [["ops fails"], ["ops native"]]);
}

#[test]
fn package_counts_one_package_and_refuses_a_name_that_is_not_there() {
    let scratch = Scratch::new();
    let both = [
        package("good", "@cuda/libptx.so"),
        package("bad", "@cuda/libconcat.so"),
    ];
    let folder = environment(&scratch, "env", &both.concat());
    let flags = |name| ["check", &folder, "--gpu", "T4", "--package", name];
    assert_eq!(["GOOD", "bad"].map(|name| json(flags(name)).0), [0, 1]);
    let mistyped = kernfit(flags("god"));
    assert!(
        mistyped.status == 2 && mistyped.stderr.contains("god"),
        "{}",
        mistyped.stderr
    );
}
