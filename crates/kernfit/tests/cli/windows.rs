//! Environments as they are laid out on Windows.

use crate::{
    making::{Scratch, below, distribution, members, packages},
    support::{command, run},
};

/// As `python -m venv` and pip leave it there. Older pips wrote RECORD with backslashes.
fn environment(scratch: &Scratch) -> String {
    let mut installed = distribution("ops", "1", "", &[("ops/lib/ops.dll", "@cuda/ops.dll")]);
    installed.extend(members(&[(
        "ops-1.dist-info/RECORD",
        "..\\..\\Scripts\\ops.exe,,\r\nops\\lib\\ops.dll,,\r\n",
    )]));
    let own = members(&[
        ("pyvenv.cfg", "home = C:\\Python312\r\nversion = 3.12.4\r\n"),
        ("Scripts/python.exe", ""),
    ]);
    scratch.folder(
        "venv",
        &[below("Lib/site-packages", installed), own].concat(),
    )
}

#[test]
fn the_environment_of_the_python_on_path_is_checked() {
    let scratch = Scratch::new();
    let scripts = format!("{}/Scripts", environment(&scratch));
    let check = |gpu| {
        let arguments = ["check", "--gpu", gpu, "--format", "json"];
        run(command().env("PATH", &scripts).args(arguments))
    };
    assert_eq!(packages(&check("A10").json()), ["ops native"]);
    assert_eq!(check("V100").status, 1);
    std::fs::remove_file(scratch.path("venv/Lib/site-packages/ops/lib/ops.dll")).unwrap();
    let without_library = check("A10");
    assert!(without_library.status == 2 && without_library.stdout.contains("ops.dll"));
}

#[test]
fn an_environment_inherits_from_the_interpreter_that_it_names() {
    let scratch = Scratch::new();
    scratch.file("Python312/python.exe", "");
    scratch.file("Python312/Lib/site-packages/README.txt", "");
    let home = scratch.path("Python312");
    let settings = format!("home = {home}\r\ninclude-system-site-packages = true\r\n");
    scratch.file("venv/pyvenv.cfg", settings);
    let python = scratch.file("venv/Scripts/python.exe", "");
    let [own, inherited] = &kernfit_host::environment_of(python.as_ref())[..] else {
        panic!("it has two folders")
    };
    assert!(own.ends_with("venv") && inherited.ends_with("Python312/Lib/site-packages"));
}

/// The layout is that of python.org's embeddable package, as ComfyUI's portable build ships it.
#[test]
fn a_portable_programs_own_python_is_its_environment() {
    let scratch = Scratch::new();
    let installed = distribution("ops", "1", "", &[("ops/lib/ops.dll", "@cuda/ops.dll")]);
    let own = members(&[
        ("python.exe", ""),
        ("python312._pth", "python312.zip\r\n.\r\nimport site\r\n"),
    ]);
    scratch.folder(
        "portable/python_embeded",
        &[below("Lib/site-packages", installed), own].concat(),
    );
    for (folder, input) in [
        ("portable", None),
        ("", Some("portable")),
        ("", Some("portable/python_embeded/python.exe")),
    ] {
        let mut check = command();
        check
            .current_dir(scratch.path(folder))
            .args(["check", "--gpu=V100", "--format=json"])
            .args(input);
        let report = run(&mut check).json();
        assert_eq!(packages(&report), ["ops fails"]);
        assert!(
            report["findings"][0]["command"]
                .as_str()
                .unwrap()
                .starts_with("kernfit fix "),
            "{report}"
        );
    }
}
