//! What an option means for coverage. One that is not recognised selects what is built.

use std::sync::LazyLock;

use kernfit_target::Vendor;

use crate::{
    names::has_word, target_lists::names_a_list, text::Text, toolkit::vendor_named,
    trace::Variables,
};

/// What a difference in an option amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// No bearing on the result.
    None,
    /// A switch that adds tests.
    Tests,
    /// It is addressed to the machine's set-up.
    SetUp,
    /// A list of GPU targets.
    Targets,
    /// It names a compiler, a sanitizer or a GPU back end.
    Purpose,
    Other,
}

/// How the names of options without bearing end.
const WITHOUT_BEARING: &str = "_JOBS PARALLEL_LEVEL NVCC_THREADS NPROC COMPILER_LAUNCHER VERBOSE \
    VERBOSE_MAKEFILE VERBOSITY _TOKEN _API_KEY COLOR \
    EXPORT_COMPILE_COMMANDS DEBIAN_FRONTEND PYTHONUNBUFFERED OUTPUT_ON_FAILURE";
const COMPILERS: &str = "cc cxx fc cudacxx cudahostcxx hipcxx toolset toolchain sanitize sanitizer \
    sanitizers asan tsan ubsan msan coverage";

/// Reads `NAME=value` or `NAME:TYPE=value`. Any other word is its own name and value.
pub fn option(word: &Text) -> (String, Text) {
    match word.setting() {
        Some((name, value)) => (name.split(':').next().unwrap_or(name).to_owned(), value),
        None => (word.to_string(), word.clone()),
    }
}

/// CMake's truth values, which most projects' variables follow.
pub fn switch(value: &str) -> Option<bool> {
    match value.to_ascii_lowercase().as_str() {
        "on" | "true" | "yes" | "y" | "1" => Some(true),
        "off" | "false" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

/// Whether an option or a variable can change what is built.
pub fn has_bearing(name: &str) -> bool {
    static ENDS: LazyLock<Vec<&str>> = LazyLock::new(|| WITHOUT_BEARING.split(' ').collect());
    let is_cache = name.trim_start_matches(['$', 'S']).starts_with("CCACHE_");
    !is_cache && !ENDS.iter().any(|end| name.ends_with(end))
}

/// `value` is any value that the option was given.
pub fn role(name: &str, value: &str) -> Role {
    let is_variable = name.starts_with('$');
    let adds_tests = || has_word(name, "tests testing") && !is_negative(name);
    match switch(value) {
        _ if !has_bearing(name) => Role::None,
        None if names_a_list(name) => Role::Targets,
        _ if has_word(name, COMPILERS) || name.ends_with("_COMPILER") => Role::Purpose,
        None if value.contains("-fsanitize") => Role::Purpose,
        None if is_variable && has_word(name, "setup conda image") => Role::SetUp,
        None if name == "CMAKE_INSTALL_PREFIX" => Role::SetUp,
        Some(_) if adds_tests() && !is_variable => Role::Tests,
        Some(_) if vendor_named(name).is_some() => Role::Purpose,
        _ => Role::Other,
    }
}

/// Whether the option decides what is built, or with which compiler.
pub fn selects((name, value): (&String, &Text)) -> bool {
    matches!(role(name, value.shown()), Role::Purpose | Role::Other)
}

fn is_negative(name: &str) -> bool {
    has_word(name, "no disable without skip")
}

/// The vendor that the options ask for, as with `GGML_CUDA=ON` or `BACKEND=hip`.
pub fn vendor(options: &Variables) -> Option<Vendor> {
    let asked = |(name, value): (&String, &Text)| match switch(value.shown()) {
        Some(true) if !is_negative(name) => vendor_named(name),
        None if value.shown().chars().all(char::is_alphabetic) => vendor_named(value.shown()),
        _ => None,
    };
    // Ports of CUDA code keep its switch on, and NVIDIA sorts first.
    options.iter().filter_map(asked).max()
}

/// Whether the options speak of GPUs only to do without, as with `ENABLE_GPU=OFF` or `BACKEND=cpu`.
pub fn turn_gpus_off(options: &Variables) -> bool {
    let wants_gpus = |(name, value): (&String, &Text)| {
        let is_about_gpus = name.ends_with("_GPU") || name.ends_with("_CUDA");
        match switch(value.shown()) {
            Some(is_on) if is_about_gpus => Some(is_on != is_negative(name)),
            _ => (value.shown() == "cpu").then_some(false),
        }
    };
    vendor(options).is_none() && options.iter().filter_map(wants_gpus).max() == Some(false)
}
