//! What is judged for a requirement, which indexes hear of it, and what the printed commands say.

use std::{fs, process::Command};

use crate::{
    indexes::{BAD, GOOD, Wheel, in_folder, index, names_asked},
    making::{Scratch, distribution, findings, noise, packages, zip},
    server::{Reply, Server},
    support::{Run, each, run},
    tools::{output, root},
};

fn kernfit(scratch: &Scratch, variables: &[(&str, &str)], arguments: &str) -> Run {
    let flags = "--python 3.11 --platform linux --format json".split(' ');
    let mut command = in_folder(scratch);
    run(command
        .envs(variables.iter().copied())
        .args(arguments.split(' '))
        .args(flags))
}

fn on(index: &Server, arguments: &str) -> Run {
    let address = index.url("simple");
    let variables = [("PIP_INDEX_URL", &*address), ("UV_DEFAULT_INDEX", &address)];
    kernfit(&Scratch::new(), &variables, arguments)
}

#[test]
#[ignore = "needs uv"]
fn where_the_installers_differ_the_answer_says_whose_choice_it_is() {
    let scratch = Scratch::new();
    let main = index(vec![Wheel::new("ops", "2.0", "", BAD)]);
    let extra = index(vec![Wheel::new("ops", "1.0+cu118", "", GOOD)]);
    let text = format!(
        "-i {}\n--extra-index-url {}\nops\n",
        main.url("simple"),
        extra.url("simple")
    );
    scratch.file("requirements.txt", text);
    let check = || {
        let run = kernfit(&scratch, &[], "check -r requirements.txt --gpu T4");
        assert!(findings(&run.json()).contains(&"note installer-choice".to_owned()));
        run
    };
    let of_pip = check();
    assert!(of_pip.status == 1 && of_pip.stdout.contains("uv would take 1.0+cu118"));
    let asked = main.requests().len();
    scratch.file("pyproject.toml", "[tool.uv]\n");
    assert_eq!((check().status, names_asked(&main, asked).len()), (0, 0));
}

#[test]
#[ignore = "needs uv"]
fn a_line_that_is_not_understood_is_named_and_no_index_is_asked() {
    let (scratch, public) = (Scratch::new(), index(Vec::new()));
    for line in [
        "--indx-url http://127.0.0.1:1/",
        "ops=1",
        "-r absent.txt",
        "ops --hash=md5:00",
        "-e ops.whl",
    ] {
        scratch.file("requirements.txt", format!("private\n{line}\n"));
        let variables = [("PIP_INDEX_URL", &*public.url("simple"))];
        let run = kernfit(&scratch, &variables, "check -r requirements.txt --gpu T4");
        let is_named = run.stdout.contains("line 2") || run.stdout.contains("absent.txt");
        assert!(run.status == 2 && is_named, "{}", run.stdout);
    }
    assert_eq!(on(&public, "support dist").status, 2);
    assert_eq!(public.requests().len(), 0);
}

#[test]
#[ignore = "needs uv"]
fn only_the_requirements_own_folder_is_the_project() {
    let (scratch, index) = (
        Scratch::new(),
        index(vec![Wheel::new("ops", "1", "", GOOD)]),
    );
    scratch.file("submodules/rasterizer/setup.py", "CUDAExtension()");
    let statuses = ["-e .", "./submodules/rasterizer"].map(|line| {
        scratch.file(
            "requirements.txt",
            format!("-i {}\nops\n{line}\n", index.url("simple")),
        );
        kernfit(&scratch, &[], "check -r requirements.txt --gpu T4").status
    });
    assert_eq!(statuses, [0, 3]);
}

#[test]
#[ignore = "needs uv"]
fn a_printed_command_keeps_the_index_and_not_its_secret() {
    let index = index(vec![Wheel::new("ops", "1", "", GOOD)]);
    let (open, secret) = (
        index.url("simple"),
        format!("http://me:hush@{}/simple", index.host),
    );
    for (variable, address, expected) in [
        (
            "PIP_INDEX_URL",
            &open,
            format!("pip install ops==1 --index-url {open}"),
        ),
        (
            "UV_INDEX",
            &open,
            format!("uv pip install ops==1 --extra-index-url {open}"),
        ),
        (
            "UV_INDEX",
            &secret,
            "uv pip install ops==1 --extra-index-url \"${UV_INDEX}\"".to_owned(),
        ),
    ] {
        let run = kernfit(&Scratch::new(), &[(variable, address)], "find ops --gpu T4");
        assert_eq!(run.json()["install"], expected);
        assert!(!run.stdout.contains("hush") && !run.stderr.contains("hush"));
    }
}

#[test]
#[ignore = "needs uv"]
fn uv_is_given_no_secret_and_a_folder_that_no_one_else_can_read() {
    let (scratch, index) = (
        Scratch::new(),
        index(vec![Wheel::new("ops", "1", "", GOOD)]),
    );
    let text = format!("-i http://me:${{TOKEN}}@{}/simple\nops\n", index.host);
    scratch.file("work/requirements.txt", text);
    let (seen, real) = (scratch.path("seen"), root().join("uv/bin/uv"));
    let spy = format!(
        "#!/bin/sh\n{{ stat -c 'mode %a' .; env; echo \"$@\"; cat ./*.in; }} >>{seen} 2>&1\nexec {} \"$@\"\n",
        real.display()
    );
    let spy = scratch.file("spy", spy);
    output(Command::new("chmod").args(["+x", &spy]));
    let variables = [("TOKEN", "hush"), ("UV", &spy)];
    let run = kernfit(
        &scratch,
        &variables,
        "check -r work/requirements.txt --gpu T4",
    );
    let seen = fs::read_to_string(seen).unwrap();
    assert!(
        run.status == 0 && !run.stdout.contains("hush"),
        "{}",
        run.stdout
    );
    assert!(
        seen.starts_with("mode 700") && seen.contains("\nops\n") && !seen.contains("hush"),
        "{seen}"
    );
    assert_eq!(
        index.requests()[0].header("authorization"),
        Some("Basic bWU6aHVzaA==")
    );
}

#[test]
#[ignore = "needs uv"]
fn an_index_that_asks_for_a_login_is_not_one_without_a_working_release() {
    let refusing = Server::start(|_| Reply::new(401, ""));
    let signing_in = Server::start(|_| {
        Reply::new(
            200,
            "<form><input name=password></form><a href=/help>Help</a>",
        )
        .with("Content-Type", "text/html")
    });
    for (index, cause) in [(refusing, "401"), (signing_in, "signing in")] {
        let run = on(&index, "find ops --gpu T4");
        assert!(
            run.status == 2 && (run.stdout + &run.stderr).contains(cause),
            "{cause}"
        );
    }
}

#[test]
#[ignore = "needs uv"]
fn the_release_gate_reads_the_old_release_as_it_reads_the_new_wheel() {
    let index = index(vec![
        Wheel::new("lib", "1.0", "old", GOOD),
        Wheel::new("old", "1", "", BAD),
    ]);
    let scratch = Scratch::new();
    let lost = [GOOD, BAD].map(|library| {
        let new = Wheel::new("lib", "2.0", "old", library);
        let run = on(
            &index,
            &format!(
                "diff lib==1.0 {} --gpu T4",
                scratch.file(&new.file, new.bytes)
            ),
        );
        (run.status, run.json()["lost_gpus"].to_string())
    });
    assert_eq!(lost, [(0, "[]".to_owned()), (1, "[\"sm_75\"]".to_owned())]);
}

#[test]
#[ignore = "needs uv"]
fn the_catalogue_does_not_stand_in_for_another_build_of_a_release() {
    for tag in [
        "cp311-cp311-manylinux_2_28_x86_64",
        "cp38-abi3-manylinux_2_28_x86_64",
    ] {
        let files = [("torch/lib/libtorch_cuda.so", BAD)];
        let index = index(vec![Wheel::with("torch", "2.7.1", tag, "", &files)]);
        let run = on(&index, "check torch==2.7.1 --gpu T4");
        assert_eq!(packages(&run.json()), ["torch fails"]);
        let found = on(&index, "find torch==2.7.1 --gpu T4").json();
        assert!(!each(&found["pins"], "version").contains(&"2.7.1"));
    }
}

#[test]
#[ignore = "needs uv"]
fn the_limit_on_downloads_holds_where_an_index_states_no_sizes() {
    let mut wheel = Wheel::new("ops", "1", "", GOOD);
    let files = distribution("ops", "1", "", &[("ops/libops.so", GOOD)]);
    wheel.bytes = zip(&[
        vec![("ops/large.so".to_owned(), noise("", 3_000_000))],
        files,
    ]
    .concat());
    let index = index(vec![wheel]);
    let limited = on(&index, "find ops --gpu T4 --max-download 0.001");
    assert!(
        limited.status == 2 && limited.stderr.contains("--max-download"),
        "{}",
        limited.stdout
    );
    assert_eq!(
        each(
            &on(&index, "find ops --gpu T4 --max-download 0.009").json()["pins"],
            "basis"
        ),
        ["read"]
    );
}

#[test]
#[ignore = "needs uv"]
fn the_groups_of_a_uv_lock_are_those_that_uv_syncs() {
    let index = index(vec![
        Wheel::new("good", "1", "", GOOD),
        Wheel::new("bad", "1", "", BAD),
    ]);
    let groups = "[dependency-groups]\ndev = ['bad']\n";
    let member = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.11'\ndependencies = ['good']\n";
    let conflicting = "[dependency-groups]\ncpu = ['bad']\ngpu = ['good']\n[tool.uv]\ndefault-groups = ['cpu']\nconflicts = [[{ group = 'cpu' }, { group = 'gpu' }]]\n";
    for (project, own_flags, its_flags) in [
        (
            format!("{groups}[tool.uv.workspace]\nmembers = ['app']\n"),
            "",
            "",
        ),
        (format!("{member}{conflicting}"), "", ""),
        (
            format!("{member}{conflicting}"),
            " --no-group cpu --extra gpu",
            " --no-group cpu --group gpu",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.file("pyproject.toml", project);
        scratch.file("app/pyproject.toml", member);
        let mut uv = Command::new(root().join("uv/bin/uv"));
        let flags = format!(
            "export --no-cache --no-hashes --no-header --no-annotate --no-emit-workspace{its_flags}"
        );
        uv.current_dir(scratch.path(""))
            .env("UV_DEFAULT_INDEX", index.url("simple"));
        let exported = output(uv.args(flags.split(' ')));
        let expected: Vec<_> = exported
            .lines()
            .filter_map(|line| Some(line.split_once("==")?.0))
            .collect();
        let report = kernfit(
            &scratch,
            &[],
            &format!("check -r uv.lock --gpu T4{own_flags}"),
        )
        .json();
        assert_eq!(
            each(&report["results"][0]["packages"], "name"),
            expected,
            "{report}"
        );
    }
}
