//! Jobs that make the same build with other programs, packages, devices or checks around it.

use super::checkout::{CPU, Checkout, step};

const BUILD: &str = "cmake -B b; cmake --build b";

/// Each template is given both values, in the place of `@`.
fn assert_all_differ(cases: &[(&str, &str, &str)], as_steps: fn(&str) -> String) {
    for (template, first, second) in cases {
        let [first, second] = [first, second].map(|own| as_steps(&template.replace('@', own)));
        let claims = |a, b| Checkout::with_jobs(&[("a", a), ("b", b)]).claims();
        assert_eq!(claims(&first, &second), [""; 0], "{second}");
        assert_eq!(claims(&first, &first), ["b identical a"], "{first}");
    }
}

#[test]
fn the_choice_of_a_program_or_an_environment_is_a_difference() {
    let cases = [
        ("conda activate @; pip install .", "stable", "nightly"),
        ("conda run -n @ pip install .", "cu118", "cu128"),
        ("source /opt/env/@.sh; pip install .", "old", "new"),
        ("python@ -m pip install .", "3.9", "3.13"),
        ("python@ -m venv v; pip install .", "3.9", "3.13"),
        ("/usr/local/cuda-@/bin/nvcc a.cu", "11.8", "12.8"),
        ("@cmake tracer", "", "/opt/cmake-3.18/bin/"),
        ("cmake -B b; @ cmake --build b", "", "CC=clang"),
        ("git submodule update --init @; make", "", "--remote"),
    ];
    assert_all_differ(&cases, step);
}

#[test]
fn options_that_choose_other_packages_are_differences() {
    let cases = [
        ("pip install torch @; pip install .", "", "--pre"),
        ("pip install torch @; pip install .", "", "-i https://x/cpu"),
        ("pip install -r all.txt @; pip install .", "", "--pre"),
        ("pip install . @", "", "--extra-index-url https://x/cpu"),
        (
            "uv pip install torch --torch-backend=@; make",
            "cpu",
            "auto",
        ),
        ("conda install torch -c @; make", "stable", "nightly"),
        ("conda install --file=@; make", "a.txt", "b.txt"),
        ("pip install torch@2.3.0 .", "==", "~="),
        ("pip install @ .; pytest", "", "torch==2.1.0"),
        ("make; @ pip install triton; pytest", "", "pytest;"),
    ];
    assert_all_differ(&cases, step);
}

#[test]
fn a_test_with_a_gpu_is_not_one_without() {
    let docker = "docker run @ -v $PWD:/src -w /src image bash -c 'make; pytest'";
    let cases = [
        ("@ make; pytest", "", "export CUDA_VISIBLE_DEVICES=;"),
        (docker, "", "--gpus all"),
        (docker, "--device /dev/kfd", "--runtime nvidia"),
        ("make; docker run @ image", "", "--gpus all"),
        ("make; docker run -e BACKEND=@ image", "cpu", "cuda"),
    ];
    assert_all_differ(&cases, step);
    let checkout = Checkout::with_jobs(&[("a", &step(BUILD)), ("b", &step(BUILD))]);
    checkout.edit(CPU, "  a:\n", "  a:\n    container: {image: x}\n");
    checkout.edit(CPU, "  b:\n", "  b:\n    container: {image: x}\n");
    assert_eq!(checkout.claims(), ["b identical a"]);
    let with_gpus = "  b:\n    container: {options: --gpus all, ";
    checkout.edit(CPU, "  b:\n    container: {", with_gpus);
    assert_eq!(checkout.claims(), [""; 0]);
}

#[test]
fn what_an_action_is_given_or_brings_is_a_difference() {
    let toolkit = "- uses: someone/cuda-toolkit%\n- run: make; pytest";
    let image = "- {uses: docker/build-push-action%, with: {@}}";
    let upload = "- run: make\n- {uses: actions/upload-artifact%, with: {name: x, path: @}}";
    let cases = [
        (&*toolkit.replace('%', "%@"), ".8", ".19"),
        (image, "build-contexts: base=a", "build-contexts: base=b"),
        (image, "tags: x", "tags: x, outputs: type=registry"),
        (upload, "lib", "docs"),
    ];
    assert_all_differ(&cases, |steps| steps.replace('%', "@v1"));
    let with_cuda = toolkit.replace('%', "@v1");
    let checkout = Checkout::with_jobs(&[("a", &with_cuda), ("b", "- run: make; pytest")]);
    assert_eq!(checkout.claims(), [""; 0]);
}

#[test]
fn a_check_counts_however_it_is_written() {
    for check in [
        "size=$(du -m b | cut -f1); if [ $size -gt 400 ]; then exit 1; fi",
        "test -f b/libtracer.so",
        "[[ -z $(git status --porcelain) ]]",
        "find . -name '*.cu' -exec clang-tidy {} +",
        "curl -T b/libtracer.so https://x/",
    ] {
        let checked = step(&format!("{BUILD}; {check}"));
        let checkout = Checkout::with_jobs(&[("bare", &step(BUILD)), ("checked", &checked)]);
        assert_eq!(checkout.claims(), ["bare covered checked"], "{check}");
    }
    let cases = [
        ("make; ./app < @", "ci/build.sh", "tracer/CMakeLists.txt"),
        ("make; echo @ | ./app", "small", "large"),
        ("make; trap @ EXIT", "./small", "./large"),
        ("make; ctest -C @", "Debug", "Release"),
        ("cmake -DCMAKE_TEST_LAUNCHER=@ .", "env", "valgrind"),
    ];
    assert_all_differ(&cases, step);
}

#[test]
fn a_file_that_is_copied_on_the_projects_own_machine_stays_there() {
    let (copies, tests) = ("- run: make; cp a.whl /mnt/wheels", "- run: make; ctest");
    let checkout = Checkout::with_jobs(&[("a", copies), ("b", tests)]);
    assert_eq!(checkout.claims(), ["a covered-with-differences b"]);
    checkout.edit(CPU, "ubuntu-24.04", "[self-hosted, linux]");
    assert_eq!(checkout.claims(), [""; 0]);
}

#[test]
fn what_no_maintainer_would_mind_leaves_a_job_covered() {
    let prefix = "cmake -B b -DP=$(python -c 'import torch; print(torch.x)'); ninja -C b";
    for (less, more) in [
        (prefix, &*format!("{prefix} -k 0; ctest")),
        ("pip install .", "pip install .[test]; pytest"),
        ("make; ctest -C Debug -L unit", "make; ctest -C Debug"),
        ("python -m build --wheel", "python3 -m build"),
    ] {
        let checkout = Checkout::with_jobs(&[("less", &step(less)), ("more", &step(more))]);
        let claims = checkout.claims();
        assert!(
            claims.len() == 1 && claims[0].starts_with("less covered"),
            "{less}"
        );
    }
}
