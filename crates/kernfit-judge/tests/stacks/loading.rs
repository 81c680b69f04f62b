//! What is loaded, and what it needs.

use crate::notation::outcome;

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
