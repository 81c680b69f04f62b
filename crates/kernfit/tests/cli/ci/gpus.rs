//! The targets that jobs build, wherever they are set.

use serde_json::{Value, json};

use super::checkout::{CPU, Checkout, step};
use crate::support::each;

/// `job: toolkit: targets`, for each row.
fn rows(checkout: &Checkout) -> Vec<String> {
    let row = |row: &Value| {
        let targets: Vec<_> = row["targets"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| name.as_str().unwrap())
            .collect();
        format!(
            "{}: {}: {}",
            row["job"].as_str().unwrap(),
            row["toolkit"].as_str().unwrap(),
            targets.join(" ")
        )
    };
    checkout.report()["targets"]
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect()
}

#[test]
fn a_dockerfile_is_followed_with_its_arguments_and_only_the_stages_that_are_needed() {
    let action = "- uses: docker/build-push-action@v6\n  with:\n    file: ci/Dockerfile\n    build-args: |\n      CUDA=13.0.1\n      ARCHS=10.0";
    let checkout = Checkout::with_jobs(&[
        ("action", action),
        (
            "amd",
            &step("docker buildx build --target amd -f ci/Dockerfile ."),
        ),
        ("plain", &step("docker build -f ci/Dockerfile .")),
    ]);
    checkout.write(
        "ci/Dockerfile",
        "ARG CUDA=12.8.1\nFROM rocm/dev-ubuntu-24.04:6.4 AS amd\nCOPY . /src\nRUN PYTORCH_ROCM_ARCH=gfx942 pip wheel /src\n\
         FROM nvidia/cuda:${CUDA}-devel AS builder\nARG ARCHS=\"8.0 9.0\"\nENV TORCH_CUDA_ARCH_LIST=$ARCHS\nWORKDIR /src\nCOPY . .\n\
         RUN --mount=type=cache,target=/root/.cache \\\n  # a comment\n  pip wheel .\nFROM scratch\nCOPY --from=builder /src/dist /\n",
    );
    assert_eq!(
        rows(&checkout),
        [
            "action: CUDA 13.0: sm_100",
            "amd: ROCm 6.4: gfx942",
            "plain: CUDA 12.8: sm_80 sm_90"
        ]
    );
}

#[test]
fn a_dockerfiles_here_documents_are_followed() {
    for start in ["<<END", "--network=none <<'END' bash", "bash <<-END"] {
        let checkout = Checkout::with_jobs(&[("a", &step("docker build ."))]);
        checkout.write(
            "Dockerfile",
            format!(
                "FROM nvidia/cuda:12.8.1-devel\nCOPY <<NOTE /note\nFROM nowhere\nNOTE\nCOPY . /src\n\
                 RUN {start}\nexport CUDAARCHS=90-real\ncmake /src/tracer\nEND\n"
            ),
        );
        assert_eq!(rows(&checkout), ["a: CUDA 12.8: sm_90"], "{start}");
    }
}

#[test]
fn docker_hands_a_script_and_a_list_of_words_on_as_they_are() {
    for command in [
        "<<END\nA=90-real\ncmake /src/tracer -DCUDA_ARCHITECTURES=$A\nEND",
        r#"["cmake", "/src/tracer", "-DCUDA_ARCHITECTURES=90-real"]"#,
        "echo $((1 <<3))\nRUN cmake /src/tracer -DCUDA_ARCHITECTURES=90-real",
    ] {
        let checkout = Checkout::with_jobs(&[("a", &step("docker build ."))]);
        let text = format!("FROM ubuntu\nARG A=70-real\nCOPY . /src\nRUN {command}\n");
        assert_eq!(
            rows(checkout.write("Dockerfile", text)),
            ["a: CUDA: sm_90"],
            "{command}"
        );
    }
}

#[test]
fn cibuildwheels_variables_beat_its_file_and_the_runners_stay_outside() {
    let checkout = Checkout::with_jobs(&[
        (
            "file",
            "- uses: pypa/cibuildwheel@v3\n  env: {TORCH_CUDA_ARCH_LIST: '7.5'}",
        ),
        (
            "variable",
            "- run: python -m cibuildwheel\n  env: {CIBW_ENVIRONMENT_LINUX: 'CMAKE_ARGS=\"-DX=1 -DCMAKE_CUDA_ARCHITECTURES=86-real\"'}",
        ),
    ]);
    checkout.write(
        "pyproject.toml",
        "[tool.cibuildwheel]\nenvironment = {TORCH_CUDA_ARCH_LIST = '7.0'}\n[tool.cibuildwheel.linux]\n\
         before-all = ['dnf install -y cuda-nvcc-12-6']\nenvironment = {TORCH_CUDA_ARCH_LIST = '8.0;9.0a'}",
    );
    assert_eq!(
        rows(&checkout),
        [
            "file: CUDA 12.6: sm_80 sm_90a",
            "variable: CUDA 12.6: sm_86"
        ]
    );
}

#[test]
fn commands_that_are_handed_to_a_shared_workflow_are_followed() {
    let checkout = Checkout::with_jobs(&[]);
    let inputs = "runner: linux.g5.4xlarge.nvidia.gpu\n      gpu-arch-type: cuda\n      gpu-arch-version: '12.4'\n      \
        script: |\n        export TORCH_CUDA_ARCH_LIST=8.6\n        pip install .\n        pytest";
    checkout.write(CPU, format!("on: push\njobs:\n  a:\n    uses: some/infra/.github/workflows/linux_job.yml@main\n    with:\n      {inputs}"));
    assert_eq!(rows(&checkout), ["a: CUDA 12.4: sm_86"]);
    let report = checkout.run(&["--format=json", "--gpu=A10G,L4"]).json();
    assert_eq!(report["gpus"][0]["tested_by"], json!(["a (cpu.yml)"]));
    assert!(
        report["findings"]
            .to_string()
            .contains("No job is seen to run tests on L4."),
        "{report}"
    );
}

#[test]
fn a_switch_may_name_a_target_and_mkl_is_no_gpu_toolkit() {
    let checkout = Checkout::with_jobs(&[
        (
            "mkl",
            &step(
                "sudo apt-get install intel-oneapi-mkl-devel; . /opt/intel/oneapi/setvars.sh; cmake tracer",
            ),
        ),
        (
            "kokkos",
            &step("cmake tracer -DKokkos_ARCH_VEGA908=ON -DKokkos_ARCH_NAVI1030=ON"),
        ),
        (
            "switch",
            &step(
                "cmake tracer -DLib_ARCH_HOPPER90=ON -DLib_ARCH_VOLTA70=OFF -DLib_ARCH_POWER9=ON",
            ),
        ),
    ]);
    assert_eq!(
        rows(&checkout),
        ["kokkos: ROCm: gfx908 gfx1030", "switch: CUDA: sm_90"]
    );
}

#[test]
fn without_a_fleet_the_current_gpus_are_held_against_the_jobs() {
    let checkout = Checkout::with_jobs(&[
        ("a", &step("TORCH_CUDA_ARCH_LIST='8.0 9.0' pip wheel .")),
        (
            "b",
            &step("FAST=1 TORCH_CUDA_ARCH_LIST='9.0 10.0+PTX' pip wheel ."),
        ),
    ]);
    let report = checkout.report();
    let gpus = report["gpus"].as_array().unwrap();
    let jobs =
        |gpu: &str, how: &str| gpus.iter().find(|row| row["gpu"] == gpu).unwrap()[how].clone();
    assert_eq!(
        (jobs("sm_75", "built_by"), jobs("sm_75", "unknown_in")),
        (json!([]), json!([]))
    );
    assert_eq!(jobs("sm_89", "built_by"), json!(["a (cpu.yml)"]));
    assert_eq!(jobs("sm_120", "jit_by"), json!(["b (cpu.yml)"]));
    assert!(
        !each(&report["gpus"], "gpu")
            .iter()
            .any(|gpu| *gpu == "sm_70" || gpu.starts_with("gfx"))
    );
    let twice = "a (cpu.yml) and b (cpu.yml) each compile the same sources for sm_90, with CUDA on Linux X64.";
    assert!(
        each(&report["findings"], "message").contains(&twice),
        "{report}"
    );
}

#[test]
fn a_semicolon_in_cmd_is_part_of_a_list() {
    for script in [
        "set CUDAARCHS=80-real;90-real\ncmake tracer",
        "cmake tracer -DCUDA_ARCHITECTURES=\"80-real;90-real\"",
        "cmake tracer -DCUDA_ARCHITECTURES=80-real;90-real",
    ] {
        let checkout = Checkout::with_jobs(&[("a", &(step(script) + "\n  shell: cmd"))]);
        assert_eq!(rows(&checkout), ["a: CUDA: sm_80 sm_90"], "{script}");
    }
}

#[test]
fn a_long_list_is_shown_whole_and_no_target_is_dropped_unseen() {
    let list = "5.0 6.0 6.1 7.0 7.5 8.0 8.6 8.7 8.9 9.0 9.0a 10.0 10.3 12.0 12.1";
    let script = format!("TORCH_CUDA_ARCH_LIST='{list}' pip wheel .");
    let checkout = Checkout::with_jobs(&[("a", &step(&script))]);
    let text = checkout.run(&[]).stdout;
    let (table, _) = text.split_once("built by").unwrap();
    assert_eq!(table.matches("sm_").count(), 15, "{text}");
    assert!(
        text.contains("only if every file gets the whole list"),
        "{text}"
    );
}

#[test]
fn a_scripts_own_list_counts_where_the_workflow_sets_none() {
    let script =
        "[[ -v archs ]] || archs='80-real;90-real'; cmake tracer -DCUDA_ARCHITECTURES=$archs";
    let checkout = Checkout::with_jobs(&[("a", &step(script))]);
    assert_eq!(rows(&checkout), ["a: CUDA: sm_80 sm_90"]);
}

#[test]
fn the_targets_that_both_sides_of_an_undecided_condition_start_with_are_known() {
    let script = "if [ $(hipconfig) = 7 ]; then list=gfx908,gfx90a,gfx950; else list=gfx908,gfx90a; fi\ncmake tracer -DGPU_TARGETS=$list";
    let checkout = Checkout::with_jobs(&[("a", &step(script))]);
    assert_eq!(rows(&checkout), ["a: ROCm: gfx908 gfx90a"]);
    assert_eq!(checkout.report()["targets"][0]["is_complete"], false);
}

#[test]
fn lists_that_depend_on_the_processor_or_a_version_stay_apart() {
    let checkout = Checkout::example();
    checkout.write(
        CPU,
        "on: push\njobs:\n  wheel:\n    strategy:\n      matrix:\n        os: [ubuntu-24.04, ubuntu-24.04-arm]\n    runs-on: ${{ matrix.os }}\n    steps:\n    \
         - uses: actions/checkout@v4\n    - run: bash ci/wheel.sh\n      env:\n        OS: ${{ matrix.os }}\n        VERSION: 7.2.1\n",
    );
    checkout.write(
        "ci/wheel.sh",
        "list=gfx90a\nIFS=. read -r major minor _ <<< \"$VERSION\"\nif (( major >= 7 )); then list=\"$list;gfx950\"; fi\n\
         if (( minor > 5 )); then list=\"$list;gfx1250\"; fi\ncase $OS in *arm) list=gfx942;; esac\nPYTORCH_ROCM_ARCH=$list pip wheel .\n",
    );
    let lists = rows(&checkout)
        .into_iter()
        .filter(|row| row.starts_with("wheel"));
    let mut lists = Vec::from_iter(lists.map(|row| row.rsplit(": ").next().unwrap().to_owned()));
    lists.sort();
    assert_eq!(lists, ["gfx90a gfx950", "gfx942"]);
}
