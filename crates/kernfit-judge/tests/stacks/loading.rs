//! What is loaded, and what it needs.

use kernfit_judge::Problem;
use kernfit_model::InputKind;

use crate::notation::{answer, outcome, stack};

const CUBLAS: &str = "\n blas 12\n blas/libcublas.so.12 gives cublasCreate_v2";

#[test]
fn a_linked_library_is_found_by_the_files_own_search_path() {
    let user = "app 1\n app/lib.so code sm_80 links libcublas.so.12";
    assert_eq!(
        outcome(&format!("{user} rpath blas {CUBLAS}"), "A100"),
        "native"
    );
    assert_eq!(outcome(user, "A100"), "fails, error library-missing of app");
}

#[test]
fn a_symbol_is_looked_up_in_the_library_that_is_loaded() {
    let taking = |symbol| {
        let user = "app 1\n app/lib.so code sm_80 links libcublas.so.12 rpath blas";
        outcome(&format!("{user} takes {symbol} {CUBLAS}"), "A100")
    };
    assert_eq!(taking("cublasCreate_v2"), "native");
    assert_eq!(
        taking("cublasGemmGroupedBatchedEx"),
        "fails, error symbol-missing of app"
    );
}

const TORCH: &str =
    "\n torch 2.5.1 requires blas\n torch/libtorch.so code sm_80 links libcublas.so.12 rpath blas";

#[test]
fn that_a_library_is_installed_or_required_finds_nothing() {
    let with = |start: &str, more: &str| {
        outcome(
            &format!("app 1 {start}\n app/lib.so code sm_80 links libcublas.so.12 {CUBLAS} {more}"),
            "A100",
        )
    };
    assert_eq!(
        with("requires blas", ""),
        "fails, error library-missing of app"
    );
    assert_eq!(with("requires blas loads", ""), "native");
    assert_eq!(with("loads", ""), "fails, error library-missing of app");
    assert_eq!(with("imports torch", TORCH), "native");
    assert_eq!(
        with("requires torch", TORCH),
        "native, warning library-missing of app"
    );
}

#[test]
fn a_library_that_is_in_no_table_counts_too() {
    let text = "app 1\n app/lib.so code sm_80 links libsolver.so.2 libc.so.6";
    assert_eq!(outcome(text, "A100"), "fails, error library-missing of app");
    let carried = "app 1\n app/lib.so code sm_80 links libc.so.6 libstdc++.so.6";
    assert_eq!(outcome(carried, "A100"), "native");
    let with_a_loader = format!("{carried}\n libc 2\n lib/ld-linux-x86-64.so.2");
    assert_eq!(
        outcome(&with_a_loader, "A100"),
        "fails, error library-missing of app"
    );
}

#[test]
fn a_runtime_library_must_have_the_versions_that_are_needed() {
    let with = |version| {
        outcome(
            &format!(
                "app 1\n app/lib.so code sm_80 links libc.so.6 rpath lib needs libc.so.6 {version}\n libc 2\n lib/libc.so.6 versions GLIBC_2.17 GLIBC_2.28"
            ),
            "A100",
        )
    };
    assert_eq!(with("GLIBC_2.28"), "native");
    assert_eq!(with("GLIBC_2.34"), "fails, error library-too-old of app");
}

#[test]
fn cudnn_may_not_be_older_than_the_one_that_was_built_with() {
    let with = |version| {
        outcome(
            &format!(
                "app 1 extra nvidia-cudnn-cu12>=9.8\n app/lib.so code sm_80\n nvidia-cudnn-cu12 {version}\n dnn/libcudnn.so.9"
            ),
            "A100",
        )
    };
    assert_eq!(with("9.10.2"), "native");
    assert_eq!(with("9.1.0"), "fails, error library-too-old of app");
}

#[test]
fn a_symbol_is_laid_on_its_library_even_beside_one_that_was_not_read() {
    let graph = stack(InputKind::Environment, "app 1
           app/lib.so code sm_80 links libcufile.so.0 libnccl.so.2 libmpi.so.40 rpath lib takes ncclCommResume other_Symbol
         file 1
           lib/libcufile.so.0
         collectives 1
           lib/libnccl.so.2");
    let answer = answer(&graph, "A100");
    let Problem::Symbols {
        provider, symbols, ..
    } = &answer.causes[0].problem
    else {
        panic!("{:?}", answer.causes);
    };
    assert_eq!(
        (&*provider.package.name, &symbols[..]),
        ("collectives", &["ncclCommResume"][..])
    );
}

#[test]
fn of_files_that_are_tried_in_turn_one_is_enough() {
    let text = |ffmpeg| {
        format!(
            "codec 1 imports torch\n codec/core6.so links libtorch.so libavutil.so.58 rpath av\n codec/core7.so links libtorch.so libavutil.so.59 rpath av\n ffmpeg 1\n av/{ffmpeg} {CUBLAS} {TORCH}"
        )
    };
    assert_eq!(outcome(&text("libavutil.so.58"), "A100"), "native");
    assert_eq!(
        outcome(&text("libavutil.so.57"), "A100"),
        "fails, error library-missing of codec"
    );
}

#[test]
fn past_the_end_of_a_statement_the_answer_is_unknown() {
    let with = |version| {
        outcome(
            &format!("tensorflow {version}\n tf/libtensorflow_cc.so.2 code sm_80"),
            "A100",
        )
    };
    assert_eq!(with("2.20.0"), "fails, error library-missing of tensorflow");
    assert_eq!(
        with("2.99.0"),
        "unknown, warning unknown-compatibility of tensorflow"
    );
}

/// The shape is that of pennylane-lightning-gpu 0.45.0, which really loads.
#[test]
fn a_library_finds_what_its_packages_module_has_loaded() {
    let text = "app 1\n app/libextra.so code sm_80 links libcublas.so.12\n app/ops.so module code sm_80 links libcublas.so.12 rpath blas\n other 12\n blas/libcublas.so.12";
    assert_eq!(outcome(text, "A100"), "native");
}

/// torch-c-dlpack-ext 0.1.5 has such a file for each of torch 2.4 to 2.9, and stock vLLM brings it.
#[test]
fn a_file_for_another_release_of_its_framework_is_not_loaded() {
    let with = |release| {
        let text = format!(
            "addon 1 imports torch\n addon/lib_torch{release}.so links libtorch.so takes _ZN2at4goneEv {CUBLAS} {TORCH}"
        );
        outcome(&text, "A100")
    };
    assert_eq!(with("24"), "native");
    assert_eq!(with("25"), "fails, error symbol-missing of addon");
}

/// torch-harmonics 0.9.1 fails like this beside a later torch. The `R` marks a method for lvalues.
#[test]
fn a_method_with_a_reference_qualifier_is_a_symbol_like_any_other() {
    let text = format!(
        "ops 1 imports torch\n ops/_C.so links libtorch.so takes _ZNR5torch7Library4_defEv {CUBLAS} {TORCH}"
    );
    assert_eq!(outcome(&text, "A100"), "fails, error symbol-missing of ops");
}

/// libcudf 26.10 takes these from the system's zlib.
#[test]
fn zlibs_symbols_are_not_laid_on_another_library() {
    let text = format!(
        "app 1\n app/lib.so code sm_80 links libcublas.so.12 libz.so.1 rpath blas takes deflateEnd inflateInit2_ {CUBLAS}"
    );
    assert_eq!(outcome(&text, "A100"), "native");
}

/// By "What's new in Python 3.8", on the DLLs that extension modules and ctypes depend on.
#[test]
fn path_serves_a_dll_on_windows_unless_python_loads_its_user() {
    let with = |package: &str| {
        outcome(
            &format!("{package}\nnvidia-cublas-cu12 12.4\n on-path/cublas64_12.dll"),
            "A100",
        )
    };
    let (fails, module) = ("fails, error library-missing of ops", "ops/_C.pyd module");
    let code = "code sm_80 links cublas64_12.dll";
    assert_eq!(with(&format!("ops 1\n {module} {code}")), fails);
    assert_eq!(with(&format!("ops 1\n ops/ops.dll {code}")), fails);
    assert_eq!(with(&format!("ops 1 searches\n {module} {code}")), "native");
    assert_eq!(
        with(&format!("ops 1\n {module}\n ops/provider.dll {code}")),
        "native"
    );
    assert_eq!(
        with(&format!(
            "ops 1\n {module} code sm_80 opens cublas64_12.dll"
        )),
        "native"
    );
}
