//! Which packages count, and why one needs another.

use kernfit_judge::Why;
use kernfit_model::InputKind;

use crate::notation::{outcome, stack};

#[test]
fn a_required_package_counts_whatever_it_is_called() {
    for name in [
        "helper",
        "hippo",
        "nvidia-helper",
        "cuda-helper",
        "rocm-helper",
        "intel-helper",
    ] {
        let text = format!(
            "app 1 requires {name}
               app/lib.so code sm_80 sm_100
             {name} 1
               helper/lib.so code sm_80"
        );
        assert_eq!(outcome(&text, "A100"), "native");
        assert_eq!(
            outcome(&text, "B200"),
            format!("fails, error no-code-for-gpu of {name}")
        );
    }
}

/// The table has this row for vLLM alone.
#[test]
fn a_package_is_optional_only_for_the_users_that_a_row_names() {
    let with = |users: &[&str]| {
        let user = |name| format!("{name} 1 requires pynvvideocodec\n {name}/lib.so code sm_100\n");
        let users: String = users.iter().map(user).collect();
        outcome(
            &(users + "pynvvideocodec 3\n codec/lib.so code sm_80"),
            "B200",
        )
    };
    let failure = "fails, error no-code-for-gpu of pynvvideocodec";
    assert_eq!(with(&["vllm"]), "native");
    assert_eq!(with(&["player"]), failure);
    assert_eq!(with(&["vllm", "player"]), failure);
    assert_eq!(with(&[]), failure);
}

#[test]
fn a_toolkits_library_counts_by_its_row_in_the_table_of_libraries() {
    let with = |library: &str| {
        let text = format!(
            "app 1 requires toolkit
               app/lib.so code sm_70 sm_80 links {library} rpath toolkit
             toolkit 1
               toolkit/{library} code sm_80"
        );
        outcome(&text, "V100")
    };
    assert_eq!(with("libcusparseLt.so.0"), "native");
    assert_eq!(
        with("libcublas.so.12"),
        "fails, error no-code-for-gpu of toolkit"
    );
}

#[test]
fn each_edge_says_why_it_exists() {
    let graph = stack(
        InputKind::Environment,
        "torchaudio 2.5.1 requires torch==2.5.1 numpy==2.* old;python_version<'3.9' extra plots
           torchaudio/lib.so links libtorch.so opens libcudnn.so.9
         torch 2.5.1
           torch/libtorch.so
         dnn 9
           dnn/libcudnn.so.9
         numpy 2.1
         old 1
         plots 1",
    );
    let user = graph.named("torchaudio").next().unwrap();
    let why = |name| Vec::from_iter(graph.why(user, graph.named(name).next().unwrap()));
    assert_eq!(
        why("torch"),
        [Why::Linked, Why::Required { is_pinned: true }, Why::Stated]
    );
    assert_eq!(why("dnn"), [Why::Opened]);
    assert_eq!(why("numpy"), [Why::Required { is_pinned: false }]);
    assert_eq!(why("plots"), [Why::RequiredByExtra]);
    assert_eq!(why("old"), []);
}

#[test]
fn every_framework_is_held_to_the_same_rules() {
    for (framework, library) in [
        ("torch", "libtorch.so"),
        ("tensorflow", "libtensorflow_framework.so.2"),
    ] {
        let text = format!(
            "ops 1 requires {framework}==1.1
               ops/lib.so module links {library} takes _ZN3ops3addEv
             {framework} 1.2
               main/{library} code sm_80"
        );
        assert_eq!(
            outcome(&text, "A100"),
            "fails, error requirement-conflict of ops, error symbol-missing of ops"
        );
    }
}

#[test]
fn a_bindings_extras_are_carried_by_the_sibling_that_it_links() {
    let with = |sibling: &str, file: &str| {
        outcome(
            &format!(
                "binding 1\n binding/lib.so code sm_90a links {file} rpath core\n {sibling} 1\n core/{file} code sm_80 sm_90"
            ),
            "A100",
        )
    };
    assert_eq!(with("core", "libcore.so"), "native");
    assert_eq!(
        with("torch", "libtorch.so"),
        "fails, error no-code-for-gpu of binding"
    );
}

#[test]
fn linking_a_gpu_library_is_using_the_gpu() {
    let text = "app 1\n app/lib.so links libmigraphx_c.so.3 rpath rocm\n migraphx 2\n rocm/libmigraphx_c.so.3";
    assert_eq!(outcome(text, "MI300X"), "native");
    assert_eq!(outcome(text, "A100"), "fails, error wrong-vendor of all");
}

#[test]
fn an_optional_accelerator_makes_the_whole_partial() {
    let with = |name| {
        outcome(
            &format!("app 1\n app/lib.so code sm_80\n {name} 1\n extra/lib.so code sm_90"),
            "A100",
        )
    };
    assert_eq!(
        with("comfy-kitchen"),
        "partial, warning no-code-for-gpu of comfy-kitchen"
    );
    assert_eq!(with("other"), "fails, error no-code-for-gpu of other");
}

#[test]
fn a_guarded_import_makes_an_accelerator_optional() {
    let with = |users: &str| {
        outcome(
            &format!("{users}\n fast 1\n fast/lib.so code sm_90\n base 1\n base/lib.so code sm_80"),
            "A100",
        )
    };
    assert_eq!(
        with("app 1 requires fast tries fast"),
        "partial, warning no-code-for-gpu of fast"
    );
    for users in [
        "app 1 requires fast imports fast",
        "app 1 tries fast",
        "app 1 requires fast tries fast\n other 1 requires fast",
    ] {
        assert_eq!(
            with(users),
            "fails, error no-code-for-gpu of fast",
            "{users}"
        );
    }
}

#[test]
fn a_lacking_tool_is_an_error_only_for_what_cannot_work_without_it() {
    let torch =
        "torch 2.8.0 requires triton\n torch/lib/libtorch_cuda.so code sm_80\n triton 3.4.0";
    for (text, expected) in [
        ("triton 3.4.0", "fails, error compiler-missing of triton"),
        (
            "triton 3.4.0\n system 1\n bin/gcc\n include/Python.h",
            "jit",
        ),
        (torch, "native"),
        (
            &format!("{torch}\n flashinfer-python 0.7.8"),
            "partial, warning compiler-missing of flashinfer-python",
        ),
        (
            &format!("{torch}\n flashinfer-python 0.7.8\n flashinfer-jit-cache 0.7.8"),
            "native",
        ),
    ] {
        assert_eq!(outcome(text, "A100"), expected, "{text}");
    }
}

/// jax 0.4.34 beside jaxlib 0.4.38 ends its import with "jaxlib version 0.4.38 is newer than and incompatible".
#[test]
fn a_package_of_python_alone_may_insist_on_a_release() {
    let with = |user: &str, jaxlib: &str| {
        let text = format!(
            "{user} 0.4.34 requires jaxlib<=0.4.34,>=0.4.34
             jaxlib {jaxlib}
               jaxlib/lib.so code sm_80"
        );
        outcome(&text, "A100")
    };
    assert_eq!(with("jax", "0.4.34"), "native");
    assert_eq!(
        with("jax", "0.4.38"),
        "fails, error requirement-conflict of jax"
    );
    assert_eq!(with("plots", "0.4.38"), "native");
}
