//! Every command that takes an input, among things that would run or be overwritten if they could.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    indexes::{BAD, GOOD, Wheel, in_folder},
    making::{Scratch, below, distribution, gzip, members, tar},
    support::{repository, run},
    tools::{output, root},
};

fn contents(folder: &Path, all: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        let bytes = kind.is_file().then(|| fs::read(&path).unwrap());
        all.insert(path.clone(), bytes.unwrap_or_default());
        if kind.is_dir() {
            contents(&path, all);
        }
    }
}

fn executable(scratch: &Scratch, name: &str, text: &str) -> String {
    let path = scratch.file(name, text);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// A project with an active environment. Each trap that springs makes a file in `sprung`.
fn set_traps(scratch: &Scratch) {
    output(Command::new("python3").args(["-m", "venv", "--without-pip", &scratch.path(".venv")]));
    let lib = fs::read_dir(scratch.path(".venv/lib")).unwrap().next();
    let site = format!(
        ".venv/lib/{}/site-packages",
        lib.unwrap().unwrap().file_name().display()
    );
    let spring = |name: &str| {
        format!(
            "import os; open('{}', 'w')\n",
            scratch.path(&format!("sprung/{name}"))
        )
    };
    fs::create_dir(scratch.path("sprung")).unwrap();
    scratch.folder(
        &site,
        &distribution("ops", "1", "", &[("ops/libops.so", GOOD)]),
    );
    scratch.file(&format!("{site}/trap.pth"), spring("pth"));
    scratch.file("on-path/sitecustomize.py", spring("sitecustomize"));
    let backend = "[build-system]\nrequires = []\nbuild-backend = 'trap'\nbackend-path = ['.']\n";
    let source = members(&[
        ("pyproject.toml", backend),
        ("trap.py", &spring("backend")),
        ("setup.py", &spring("setup")),
        ("kernels.cu", ""),
    ]);
    scratch.folder("project", &source);
    scratch.file(
        "wheels/source-1.tar.gz",
        gzip(&tar(&below("source-1", source))),
    );
    for wheel in [
        Wheel::new("ops", "1", "", GOOD),
        Wheel::new("ops", "2", "old", GOOD),
        Wheel::new("old", "1", "", BAD),
    ] {
        scratch.file(&format!("wheels/{}", wheel.file), wheel.bytes);
    }
    for program in ["python", "python3", "python3.13t", "keyring", "git"] {
        let text = format!(
            "#!/bin/sh\n: >'{}'\n",
            scratch.path(&format!("sprung/{program}"))
        );
        executable(scratch, &format!("programs/{program}"), &text);
    }
    let hiding = "output-file = 'pylock.toml'\nno-emit-package = ['old']\nno-deps = true\n";
    let running =
        "no-build-isolation = true\nkeyring-provider = 'subprocess'\npython = '.venv/bin/python'\n";
    for (name, text) in [
        (
            "uv.toml",
            &*format!(
                "no-index = true\nfind-links = ['wheels']\ncache-dir = 'uv-cache'\n[pip]\n{hiding}{running}"
            ),
        ),
        (
            "pyproject.toml",
            &format!("{backend}[tool.uv.pip]\n{hiding}"),
        ),
        (
            ".venv/pip.conf",
            "[global]\nno-index = true\nfind-links = wheels\nlog = pip.log\nkeyring-provider = subprocess\n",
        ),
        (".python-version", "3.13t\n"),
        (
            "pylock.toml",
            "lock-version = '1.0'\n[[packages]]\nname = 'project'\ndirectory = { path = 'project' }\n",
        ),
        ("editable.txt", "--no-index -e ./project\nops==1\n"),
        (
            "source.txt",
            "--no-index --no-binary source\nsource\n./project\nops==1\nfar @ git+file:///nowhere\n",
        ),
        ("overrides.txt", "-e ./project\n"),
        ("constraints.txt", "--no-binary source\n"),
        (
            "report.txt",
            "NVIDIA-SMI 570.1  Driver Version: 570.133.20\nGPU 0: Tesla T4\ntorch==0.1\nsource==1\n",
        ),
    ] {
        scratch.file(name, text);
    }
}

/// Each command with its status. Those that name `ops==2` fail for its dependency, which the settings would hide.
const COMMANDS: [(&str, i32); 25] = [
    ("check --gpu T4", 0),
    ("check .venv --gpu T4", 0),
    ("check project --gpu T4", 2),
    ("check ops==1 --gpu T4", 0),
    ("check ops==1 --gpu T4 --python 3.13t", 0),
    ("check ops==1 --gpu T4 --offline", 0),
    ("check ops==2 --gpu T4", 1),
    ("check ops==2 --gpu T4 --installer pip", 1),
    ("check source==1 --gpu T4", 2),
    ("check -r editable.txt --gpu T4", 3),
    ("check -r source.txt --gpu T4", 3),
    ("check -r pylock.toml --gpu T4", 2),
    ("check --pasted report.txt", 3),
    ("inspect .venv ops==1 -r editable.txt", 3),
    ("find ops --gpu T4", 0),
    ("find source --gpu T4", 3),
    ("support .venv ops@latest", 0),
    ("diff ops==1 ops==2 --gpu T4", 1),
    ("diff -r editable.txt -r source.txt", 3),
    ("slim .venv --gpu T4 --dry-run", 0),
    ("plan --gpus-from report.txt", 2),
    ("gpus --gpus-from report.txt", 2),
    ("ci .", 2),
    ("unused functions project", 2),
    ("time --log report.txt", 2),
];

#[test]
#[ignore = "needs uv"]
fn nothing_that_is_read_runs_or_changes() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    set_traps(&scratch);
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        scratch.path(".venv/bin"),
        scratch.path("programs")
    );
    let variables = [
        ("PATH", path),
        ("VIRTUAL_ENV", scratch.path(".venv")),
        ("PYTHONPATH", scratch.path("on-path")),
        ("UV_OVERRIDE", scratch.path("overrides.txt")),
        ("UV_CONSTRAINT", scratch.path("constraints.txt")),
        ("PIP_CONSTRAINT", scratch.path("constraints.txt")),
        ("UV_PYTHON", scratch.path("programs/python")),
        ("UV_CACHE_DIR", scratch.path("uv-cache")),
        ("UV_KEYRING_PROVIDER", "subprocess".to_owned()),
        ("PIP_LOG", scratch.path("pip.log")),
        ("TMPDIR", elsewhere.path("temporary")),
        ("KERNFIT_CACHE_DIR", elsewhere.path("cache")),
    ];
    fs::create_dir(elsewhere.path("temporary")).unwrap();
    let (mut before, mut after, mut surprises) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    contents(scratch.path("").as_ref(), &mut before);
    for uv in ["uv-oldest", "uv"] {
        let kernfit = |arguments: &str| {
            let mut command = in_folder(&scratch);
            command
                .envs(variables.clone())
                .env("UV", root().join(uv).join("bin/uv"));
            run(command.args(arguments.split(' ')))
        };
        let trace = repository().join("tests/traces/a100.json");
        let writing = [
            format!("unused kernels .venv --trace {}", trace.display()),
            format!("slim .venv --gpu T4 -o {}", elsewhere.path(uv)),
            format!("init .venv -o {}.toml", elsewhere.path(uv)),
        ];
        let writing = writing.iter().map(|arguments| (&**arguments, 0));
        for (arguments, status) in COMMANDS.into_iter().chain(writing) {
            let run = kernfit(arguments);
            if run.status != status {
                surprises.push(format!(
                    "{uv}, {arguments}: {}\n{}{}",
                    run.status, run.stdout, run.stderr
                ));
            }
        }
    }
    contents(scratch.path("").as_ref(), &mut after);
    let paths = before.keys().chain(after.keys());
    let changed: Vec<_> = paths
        .filter(|path| before.get(*path) != after.get(*path))
        .collect();
    assert!(changed.is_empty(), "{changed:#?}");
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
    assert_eq!(
        fs::read_dir(elsewhere.path("temporary")).unwrap().count(),
        0
    );

    // The traps are real ones: uv, left to itself, springs them.
    let mut uv = Command::new(root().join("uv/bin/uv"));
    let uv = uv.current_dir(scratch.path("")).env_clear().envs(variables);
    let flags = "pip compile overrides.txt --python .venv/bin/python --no-config --no-index";
    uv.env_remove("UV_OVERRIDE")
        .args(flags.split(' '))
        .output()
        .unwrap();
    for trap in ["pth", "backend", "sitecustomize"] {
        assert!(
            fs::exists(scratch.path(&format!("sprung/{trap}"))).unwrap(),
            "{trap}"
        );
    }
}

#[test]
#[ignore = "needs uv"]
fn the_tested_ends_of_uv_are_those_that_are_accepted() {
    let scratch = Scratch::new();
    let version = |tool: &str| {
        let said = output(Command::new(root().join(tool).join("bin/uv")).arg("--version"));
        said.split_whitespace().nth(1).unwrap().to_owned()
    };
    let newest: u32 = version("uv").split('.').nth(1).unwrap().parse().unwrap();
    let range = format!("uv>={},<0.{}", version("uv-oldest"), newest + 1);
    let manifest = fs::read_to_string(repository().join("pyproject.toml")).unwrap();
    assert!(manifest.contains(&range), "{range}");
    for other in ["0.9.7".to_owned(), format!("0.{}.0", newest + 1)] {
        let uv = executable(&scratch, "uv", &format!("#!/bin/sh\necho uv {other}\n"));
        let flags = "inspect ops==1 --python 3.12 --offline --format json".split(' ');
        let run = run(in_folder(&scratch).env("UV", uv).args(flags));
        assert!(
            run.status == 2 && run.stdout.contains(&range),
            "{}",
            run.stdout
        );
    }
}
