//! `build` around real compilers and build tools.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::Value;

use crate::{
    making::{Scratch, findings},
    support::{command, each, repository, run},
    tools::{cuda12, gencodes, llvm, output, root},
};

struct Project(Scratch);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let scratch = Scratch::new();
        for name in ["general.cu", "runtime.h"] {
            scratch.file(
                name,
                fs::read(repository().join("tests/fixtures/src").join(name)).unwrap(),
            );
        }
        for (name, text) in files {
            let path = scratch.file(name, text);
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        fs::create_dir(scratch.path("tmp")).unwrap();
        Self(scratch)
    }

    fn prepared(&self, mut command: Command) -> Command {
        let list = Vec::from_iter(gencodes("sm_75 sm_80 sm_90 compute_90")).join(" ");
        command
            .current_dir(self.0.path(""))
            .env("HOME", self.0.path("home"))
            .env("TMPDIR", self.0.path("tmp"));
        command
            .env("NVCC", cuda12("nvcc"))
            .env("CLANG", llvm("clang"))
            .env("LIST", list);
        command
            .env("NVCC_CCBIN", "/usr/bin/g++")
            .env("UV", root().join("uv/bin/uv"))
            .env("PYTHONPATH", root().join("pip"));
        command
    }

    fn plainly(&self, script: &str) -> String {
        output(self.prepared(Command::new("sh")).args(["-ec", script]))
    }

    fn build(&self, flags: &str, script: &str) -> (i32, Value) {
        let mut command = self.prepared(command());
        command
            .args(["build", "--format", "json"])
            .args(flags.split(' '));
        let run = run(command.args(["--", "sh", "-ec", script]));
        assert_eq!(
            fs::read_dir(self.0.path("tmp")).unwrap().count(),
            0,
            "something is left behind"
        );
        (run.status, run.json())
    }

    fn dump(&self, flags: &str) -> String {
        self.plainly(&format!(
            "PATH=$PATH:{} cuobjdump {flags}",
            cuda12("").display()
        ))
    }

    fn has(&self, path: &str) -> bool {
        Path::new(&self.0.path(path)).symlink_metadata().is_ok()
    }
}

/// What each compile was built for.
fn built(report: &Value) -> Vec<String> {
    let compiles = report["compiles"]
        .as_array()
        .unwrap_or_else(|| panic!("{report}"))
        .iter();
    let list = |one: &Value| {
        one["targets_built"]
            .to_string()
            .replace(['[', ']', '"'], "")
    };
    compiles.map(list).collect()
}

const CMAKE: &str = "cmake_minimum_required(VERSION 3.25)\nproject(p CXX CUDA)\n";
const CONFIGURE: &str = "cmake -B out -DCMAKE_CUDA_COMPILER=$NVCC -DCMAKE_CUDA_HOST_COMPILER=/usr/bin/g++ '-DCMAKE_CUDA_ARCHITECTURES=75-real;80-real;90'";

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn the_machine_code_is_that_of_the_full_build_however_the_list_is_given() {
    let project = Project::new(&[(
        "Makefile",
        "a.o: general.cu\n\t$(NVCC) $(LIST) -c general.cu -o a.o\n",
    )]);
    project.plainly("make; mv a.o full.o; cuobjdump=$(dirname $NVCC)/cuobjdump; $cuobjdump -xelf sm_80 full.o; mv *sm_80.cubin full; echo $LIST > flags");
    for script in [
        "make",
        "$NVCC --options-file flags -c general.cu -o a.o",
        "NVCC_APPEND_FLAGS=$LIST $NVCC -c general.cu -o a.o",
        "$NVCC -arch=all-major -c general.cu -o a.o",
        "ccache $NVCC $LIST -c general.cu -o a.o",
    ] {
        let (status, report) = project.build("--gpu L4", script);
        assert_eq!(
            (status, built(&report)),
            (0, vec!["sm_80".to_owned()]),
            "{script}"
        );
        assert_eq!(project.dump("-lelf -lptx a.o").lines().count(), 1);
        // The file's notes hold the compiler's own command line, so it is the sections of code that are compared.
        project.dump("-xelf sm_80 a.o");
        let code = |file: &str| {
            project.plainly(&format!("readelf -SW {file} 2>/dev/null | grep -o '[.]text[.][^ ]*' | sort -u | xargs -I NAME readelf -x NAME {file} 2>/dev/null"))
        };
        assert!(code("full").len() > 1000 && code("*sm_80.cubin") == code("full"));
        project.plainly("rm a.o *.cubin");
    }
    project.plainly("ccache $NVCC $LIST -c general.cu -o a.o");
    assert_eq!(
        project.dump("-lelf a.o").lines().count(),
        3,
        "the cache gave a narrowed object"
    );
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn device_links_and_back_ends_for_other_gpus_still_link() {
    let lists = format!(
        "{CMAKE}add_library(hopper OBJECT hopper.cu)\nset_target_properties(hopper PROPERTIES CUDA_ARCHITECTURES 90a-real POSITION_INDEPENDENT_CODE ON)\n\
         add_library(ops SHARED general.cu)\nset_target_properties(ops PROPERTIES CUDA_SEPARABLE_COMPILATION ON)\ntarget_link_libraries(ops hopper)\n"
    );
    let project = Project::new(&[
        ("CMakeLists.txt", &lists),
        ("hopper.cu", "__global__ void fast(int *x) { *x = 1; }"),
    ]);
    let (status, report) = project.build(
        "--gpu A100",
        &format!("{CONFIGURE} -G Ninja; cmake --build out"),
    );
    assert_eq!(
        (status, built(&report)),
        (0, ["sm_80", "compute_90a"].map(str::to_owned).to_vec()),
        "{report}"
    );
    assert!(report["made"][0].as_str().unwrap().ends_with("libops.so"));
    assert_eq!(each(&report["results"], "verdict"), ["native"]);
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn hip_keeps_the_fleets_processors_and_a_component_its_own() {
    let config = "[component.fast]\nsupports = [\"gfx942\"]\nsources = [\"fast/*\"]\n";
    let only_gfx942 =
        "#if defined(__HIP_DEVICE_COMPILE__) && !defined(__gfx942__)\n#error\n#endif\n";
    let project = Project::new(&[("kernfit.toml", config), ("fast/a.hip", only_gfx942)]);
    let script = "for file in fast/a.hip general.cu; do $CLANG -x hip -Werror -nogpulib -nogpuinc -include runtime.h \
        --offload-arch=gfx90a,gfx942 --offload-arch=gfx1100 -c $file; done";
    let (status, report) = project.build("--gpu gfx1100,MI210", script);
    assert_eq!(
        (status, built(&report)),
        (0, ["gfx942", "gfx90a,gfx1100"].map(str::to_owned).to_vec())
    );
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn a_gpu_that_the_list_leaves_out_is_reported_and_added_only_when_asked() {
    let (project, script) = (
        Project::new(&[]),
        "$NVCC $LIST -shared -Xcompiler -fPIC general.cu -o lib.so",
    );
    let (status, report) = project.build("--gpu V100", script);
    assert!(
        status == 1 && findings(&report).contains(&"warning list-lacks-gpu".to_owned()),
        "{report}"
    );
    let (status, report) = project.build("--gpu V100 --add-targets", script);
    assert_eq!((status, built(&report)), (0, vec!["sm_70".to_owned()]));
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn a_refusal_is_what_the_compiler_or_the_tables_say() {
    let project = Project::new(&[("torch/version.py", "cuda: Optional[str] = '13.0'\n")]);
    let compile = |flags: &str| format!("$NVCC {flags} -c general.cu -o a.o");
    for (flags, script, said) in [
        (
            "--gpu A100",
            compile("$LIST -ccbin $CLANG"),
            "takes clang up to version 19, and the host compiler is clang 22",
        ),
        (
            "--gpu A100",
            compile("$LIST -Itorch/include"),
            "torch was built with CUDA 13.0",
        ),
        (
            "--gpu A100 --driver 470",
            compile("$LIST"),
            "knows only CUDA 11.4",
        ),
        (
            "--gpu sm_110",
            compile("-gencode=arch=compute_110,code=sm_110"),
            "cannot build for sm_110",
        ),
    ] {
        let (status, report) = project.build(flags, &script);
        assert_eq!(
            (status, findings(&report), project.has("a.o")),
            (1, vec!["error toolchain-unfit".to_owned()], false),
            "{report}"
        );
        assert!(
            report["findings"][0]["message"]
                .as_str()
                .unwrap()
                .contains(said),
            "{report}"
        );
    }
    assert!(
        project
            .plainly(&format!("{} 2>&1 || true", compile("-ccbin $CLANG")))
            .contains("unsupported clang version")
    );
    assert_eq!(
        project
            .build(
                "--gpu A100 --driver 470 --ignore-toolchain",
                &compile("$LIST")
            )
            .0,
        0
    );
    let mut named = project.prepared(command());
    named.env("CUDA_HOME", root().join("cu129")).args([
        "build", "--gpu", "A100", "--driver", "470", "--", "touch", "started",
    ]);
    assert_eq!((run(&mut named).status, project.has("started")), (1, false));
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn a_killed_compile_runs_again_and_a_failure_keeps_its_status() {
    let host = "#!/bin/sh\ncase \"$*\" in *general.cu*) mkdir once 2>/dev/null && kill -9 $(ps -o ppid= $PPID) $PPID;; esac\nexec /usr/bin/g++ \"$@\"\n";
    let project = Project::new(&[("host-g++", host)]);
    let (status, report) = project.build(
        "--gpu A100",
        "TMPDIR=. $NVCC $LIST -ccbin $PWD/host-g++ -c general.cu",
    );
    assert_eq!(
        (status, findings(&report)),
        (0, vec!["note compile-killed".to_owned()])
    );
    assert_eq!(project.build("--gpu A100", "exit 7").0, 7);
    // Tests that are started in the background inherit that this signal is ignored.
    let interrupted = "exec env --default-signal=INT sh -c 'sleep 1; kill -INT $PPID; sleep 1'";
    assert_eq!(project.build("--gpu A100", interrupted).0, 130);
    assert_eq!(
        findings(&project.build("--gpu A100", "true").1),
        ["warning nothing-compiled"]
    );
}

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn a_dry_run_sees_every_file_leaves_none_and_gives_init_its_lists() {
    let lists = format!(
        "{CMAKE}add_library(first STATIC general.cu)\nadd_library(second SHARED late.cu)\nset_target_properties(second PROPERTIES CUDA_ARCHITECTURES 80-real)\n"
    );
    for generator in ["Ninja", "'Unix Makefiles'"] {
        let project = Project::new(&[
            ("CMakeLists.txt", &lists),
            ("late.cu", "#include \"general.cu\""),
        ]);
        let (status, report) = project.build(
            "--gpu A100 --dry-run",
            &format!("{CONFIGURE} -G {generator}; cmake --build out -j1"),
        );
        assert_eq!(
            (status, built(&report)),
            (0, vec!["sm_80".to_owned(); 2]),
            "{report}"
        );
        assert_eq!(project.plainly("find out -type l -o -name 'lib*'"), "");
        let saved = project.0.file("dry.json", report.to_string());
        let config = run(project
            .prepared(command())
            .args(["init", &saved, "-o", "-"]))
        .stdout;
        assert!(
            config.contains("targets = \"sm_75 sm_80 sm_90 compute_90\"")
                && config.contains("supports = \"sm_80\"\nsources = [\"late.cu\"]"),
            "{config}"
        );
        project.plainly("cmake --build out");
        assert_eq!(
            project
                .dump("-lelf out/libfirst.a")
                .matches("cubin")
                .count(),
            3
        );
    }
}

/// The back end needs nothing installed, so that an isolated build works without an index.
const BACK_END: &str = r#"
import os, subprocess, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    subprocess.run("$NVCC $LIST -shared -Xcompiler -fPIC general.cu -o ops.so", shell=True, check=True)
    name = "ops-1-py3-none-linux_x86_64.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        wheel.write("ops.so")
        wheel.writestr("ops-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: ops\nVersion: 1\n")
        wheel.writestr("ops-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n")
        wheel.writestr("ops-1.dist-info/RECORD", "ops.so,,\n")
    return name
"#;

#[test]
#[ignore = "needs the vendors' tools: run scripts/toolchain-tests"]
fn an_installer_builds_in_isolation_and_never_hands_on_the_narrowed_wheel() {
    let pyproject =
        "[build-system]\nrequires = []\nbuild-backend = \"back_end\"\nbackend-path = [\".\"]\n";
    let project = Project::new(&[
        ("ops-1/pyproject.toml", pyproject),
        ("ops-1/back_end.py", BACK_END),
    ]);
    project.plainly("cp general.cu ops-1; mkdir index; tar czf index/ops-1.tar.gz ops-1");
    for installer in ["python3 -m pip install", "$UV pip install --python python3"] {
        let install = |folder: &str| {
            format!("{installer} --no-index --find-links index --target {folder} ops")
        };
        let (status, report) = project.build(
            "--gpu A100",
            &format!("{}; rm -f tmp/uv-*.lock", install("narrow")),
        );
        assert_eq!(
            (status, built(&report), each(&report["results"], "verdict")),
            (0, vec!["sm_80".to_owned()], vec!["native"]),
            "{report}"
        );
        project.plainly(&install("full"));
        assert!(
            !project.dump("-lelf narrow/ops.so").contains("sm_90")
                && project.dump("-lelf full/ops.so").contains("sm_90")
        );
        project.plainly("rm -r narrow full");
    }
}
