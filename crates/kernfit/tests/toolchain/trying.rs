//! `check --try`, with a real Python and the real loader.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::{
    support::{command, repository},
    tools::output,
};

fn build_library(folder: &Path, name: &str, source: &str) {
    fs::write(folder.join("source.c"), source).unwrap();
    let soname = format!("-Wl,-soname,{name}");
    output(
        Command::new("gcc")
            .args([
                "-shared",
                "-fPIC",
                "source.c",
                &soname,
                "-o",
                name,
                "-Wl,--no-as-needed",
                "-lstdc++",
            ])
            .current_dir(folder),
    );
}

/// The fixtures leave the CUDA runtime's functions open, and the library `name` in `folder` gives them.
pub fn build_runtime(folder: &Path, name: &str) {
    let functions = "RegisterFatBinary RegisterFatBinaryEnd UnregisterFatBinary RegisterFunction RegisterVar InitModule PopCallConfiguration PushCallConfiguration GetKernel LaunchKernel";
    let source: String = functions
        .split(' ')
        .map(|name| format!("void __cuda{name}() {{}}\n"))
        .collect();
    build_library(folder, name, &(source + "void cudaLaunchKernel() {}"));
}

struct Environment(tempfile::TempDir);

impl Environment {
    /// With the package `ops`, whose module is `code`, and whose kernels are in `ops/lib.so`.
    fn new(code: &str, fixture: &str) -> Self {
        let environment = Self(tempfile::tempdir().unwrap());
        output(
            Command::new("python3")
                .args(["-m", "venv", "--without-pip"])
                .arg(environment.0.path()),
        );
        let library = fs::read(repository().join("tests/fixtures").join(fixture)).unwrap();
        environment.install(
            "ops",
            &[
                ("ops/__init__.py", code.as_bytes()),
                ("ops/lib.so", &library),
            ],
        );
        build_runtime(environment.0.path(), "runtime.so");
        environment
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn install(&self, name: &str, files: &[(&str, &[u8])]) {
        let version = fs::read_dir(self.path("lib"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        let record: String = files
            .iter()
            .map(|(path, _)| format!("{path},,\n"))
            .collect();
        let info = format!("{name}-1.dist-info/RECORD");
        for (path, bytes) in files.iter().copied().chain([(&*info, record.as_bytes())]) {
            let path = version.path().join("site-packages").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }

    fn build(&self, name: &str, source: &str) {
        build_library(self.0.path(), name, source);
    }

    fn check(&self, flags: &str) -> (i32, Value) {
        let mut check = command();
        check
            .args(["check", "--format", "json"])
            .args(flags.split(' '))
            .arg(self.0.path())
            .env("LD_PRELOAD", self.path("runtime.so"));
        let done = check
            .env("LD_LIBRARY_PATH", self.0.path())
            .output()
            .unwrap();
        (
            done.status.code().unwrap(),
            serde_json::from_slice(&done.stdout).unwrap(),
        )
    }

    /// The exit status, the one trial, and the first finding's rule and message.
    fn tried(&self, flags: &str) -> (i32, Value, String) {
        let (status, report) = self.check(&format!("--try {flags}"));
        let (trial, finding) = (&report["trials"][0], &report["findings"][0]);
        (
            status,
            json!([trial["predicted"], trial["loaded"]]),
            format!("{} {}", finding["rule"], finding["message"]),
        )
    }
}

#[test]
#[ignore = "needs Python and gcc"]
fn nothing_runs_without_the_flag_and_a_pass_says_that_it_exists() {
    let code = "import sys\nopen(sys.prefix + '/ran', 'w').close()";
    let environment = Environment::new(code, "cuda/libops.so");
    let (status, report) = environment.check("--gpu A100");
    assert_eq!((status, environment.path("ran").exists()), (0, false));
    assert!(
        report["results"][0]["not_checked"]
            .to_string()
            .contains("--try")
            && report["trials"].is_null()
    );
    let (status, trial, finding) = environment.tried("--gpu A100");
    assert_eq!((status, trial), (0, json!([true, true])), "{finding}");
    assert!(environment.path("ran").exists());
}

#[test]
#[ignore = "needs Python and gcc"]
fn what_really_happens_outranks_the_prediction() {
    for (code, flags, expected, words) in [
        (
            "import nowhere",
            "",
            (1, json!([true, false])),
            "load-failed\" \"ops 1 failed to load: ModuleNotFoundError",
        ),
        (
            "import os\nos.abort()",
            "",
            (1, json!([true, false])),
            "SIGABRT",
        ),
        (
            "import time\ntime.sleep(60)",
            " --try-seconds 1",
            (3, json!([true, null])),
            "within 1 second",
        ),
        (
            "raise RuntimeError('no CUDA-capable device is detected')",
            "",
            (0, json!([true, null])),
            "not-tried",
        ),
    ] {
        let (status, trial, finding) =
            Environment::new(code, "cuda/libops.so").tried(&format!("--gpu A100{flags}"));
        assert_eq!((status, trial), expected, "{finding}");
        assert!(finding.contains(words), "{finding}");
    }
}

#[test]
#[ignore = "needs Python and gcc"]
fn a_library_that_is_loaded_only_later_is_asked_for_too() {
    let environment = Environment::new("", "links/links_cublas12.so");
    let (status, trial, finding) = environment.tried("--gpu A100");
    assert_eq!((status, trial), (1, json!([false, false])));
    assert!(
        finding.contains("library-missing") && finding.contains("libcublas.so.12: cannot open"),
        "{finding}"
    );

    // Its own code loads a copy of which the prediction knows nothing.
    let hidden = tempfile::tempdir().unwrap();
    let copy = hidden.path().join("libcublas.so.12");
    fs::copy(repository().join("tests/fixtures/links/cublas12.so"), &copy).unwrap();
    let environment = Environment::new(
        &format!("import ctypes\nctypes.CDLL({copy:?})"),
        "links/links_cublas12.so",
    );
    let (status, trial, finding) = environment.tried("--gpu A100");
    assert_eq!((status, trial), (0, json!([false, true])), "{finding}");
}

/// The driver is a stand-in with NVIDIA's documented codes, which checks that it is handed a fatbin.
#[test]
#[ignore = "needs Python and gcc"]
fn the_driver_is_started_and_given_the_packages_code() {
    use kernfit_judge::{Extent, Graph, judge};
    for (statuses, expected) in [
        ([0, 0], None),
        ([803, 0], Some("cuInit: error 803")),
        ([0, 209], Some("cuModuleLoadData: error 209")),
    ] {
        let environment = Environment::new("", "cuda/libops.so");
        let [start, load] = statuses;
        let source = format!(
            "int cuInit() {{ return {start}; }} int cuDevicePrimaryCtxRetain() {{ return 0; }} int cuCtxSetCurrent() {{ return 0; }}
             int cuModuleLoadData(void *module, unsigned *code) {{ return *code == 0xBA55ED50 ? {load} : 222; }}"
        );
        environment.build("libcuda.so.1", &source);
        let python = format!(
            "#!/bin/sh\nLD_LIBRARY_PATH={0} LD_PRELOAD={0}/runtime.so exec {0}/bin/python \"$@\"",
            environment.0.path().display()
        );
        let program = environment.path("wrapped");
        fs::write(&program, python).unwrap();
        output(Command::new("chmod").arg("+x").arg(&program));
        let gpu = kernfit_target::Gpu {
            is_local: true,
            .."A100".parse().unwrap()
        };
        let options = kernfit_scan::Options::new(kernfit_scan::Depth::Verdict);
        let graph = Graph::of(&kernfit_scan::scan(&[environment.0.path()], &options));
        let attempts = judge(&graph, &gpu, Extent::Stack).attempts(&graph, &gpu);
        assert!(!attempts[0].kernels.is_empty());
        let python = kernfit_host::Python {
            program,
            root: environment.0.path(),
            limit: std::time::Duration::from_secs(60),
            progress: &options.progress,
        };
        let trial = python.try_loading(&attempts[0], &gpu).unwrap();
        assert_eq!(
            trial
                .message()
                .map(|text| text.split(" for ").next().unwrap()),
            expected
        );
    }
}
