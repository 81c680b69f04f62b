//! The actions that follow from causes.

use kernfit_judge::{Action, Misfit};
use kernfit_model::InputKind;

use crate::notation::{answer, stack};

fn first_fix(text: &str) -> (Vec<Action>, Option<Misfit>) {
    let graph = stack(InputKind::Environment, text);
    let answer = answer(&graph, "A100");
    let cause = &answer.causes[0];
    (cause.actions(&answer, &graph), cause.misfit())
}

/// The names are those under which NVIDIA publishes its wheels.
#[test]
fn an_absent_library_is_installed_for_the_cuda_of_its_user() {
    let (actions, _) = first_fix("app 1\n app/lib.so code sm_80 links libcudnn.so.9");
    assert_eq!(
        actions,
        [Action::install(vec!["nvidia-cudnn-cu12==9.*".to_owned()])]
    );
}

#[test]
fn a_library_that_nothing_finds_is_made_reachable() {
    let (actions, _) = first_fix(
        "app 1
           app/lib.so code sm_80 links libcudnn.so.9
         dnn 9
           dnn/lib/libcudnn.so.9",
    );
    assert_eq!(
        actions,
        [Action::MakeReachable(vec![
            "SITE_PACKAGES/dnn/lib".to_owned()
        ])]
    );
}

#[test]
fn missing_kernels_call_for_another_release() {
    assert_eq!(
        first_fix("app 1\n app/lib.so code sm_90"),
        (Vec::new(), Some(Misfit::Hardware))
    );
}

/// intel-sycl-rt is numbered by year, and 2025 has libsycl.so.8.
#[test]
fn a_librarys_number_is_not_taken_for_the_version_of_intels_package() {
    let (actions, _) = first_fix("app 1\n app/lib.so code sm_80 links libsycl.so.8");
    assert_eq!(actions, [Action::install(vec!["intel-sycl-rt".to_owned()])]);
}
