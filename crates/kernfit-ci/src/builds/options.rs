//! What an option means for coverage. One that is not recognised selects what is built.

use kernfit_target::Vendor;

use crate::{
    arguments::has_word, target_lists::names_a_list, toolkit::vendor_named, trace::Variables,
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
const WITHOUT_BEARING: [&str; 13] = [
    "_JOBS",
    "PARALLEL_LEVEL",
    "NVCC_THREADS",
    "_LAUNCHER",
    "VERBOSE",
    "VERBOSE_MAKEFILE",
    "VERBOSITY",
    "_TOKEN",
    "COLOR",
    "EXPORT_COMPILE_COMMANDS",
    "DEBIAN_FRONTEND",
    "PYTHONUNBUFFERED",
    "OUTPUT_ON_FAILURE",
];
const COMPILERS: &str = "cc cxx fc cudacxx cudahostcxx hipcxx toolset toolchain sanitize sanitizer sanitizers asan tsan ubsan msan coverage";

/// CMake's truth values, which most projects' variables follow.
pub fn switch(value: &str) -> Option<bool> {
    let is = |names: [&str; 5]| names.iter().any(|name| name.eq_ignore_ascii_case(value));
    let is_on = is(["on", "true", "yes", "y", "1"]);
    (is_on || is(["off", "false", "no", "n", "0"])).then_some(is_on)
}

/// Whether an option or a variable can change what is built.
pub fn has_bearing(name: &str) -> bool {
    let is_cache = name.trim_start_matches(['$', 'S']).starts_with("CCACHE_");
    !is_cache && !WITHOUT_BEARING.iter().any(|end| name.ends_with(end))
}

/// `value` is any value that the option was given.
pub fn role(name: &str, value: &str) -> Role {
    let is_switch = switch(value).is_some();

    match () {
        () if !has_bearing(name) => Role::None,
        () if names_a_list(name) && !is_switch => Role::Targets,
        () if has_word(name, COMPILERS)
            || name.ends_with("_COMPILER")
            || value.contains("-fsanitize") =>
        {
            Role::Purpose
        }
        () if is_switch
            && has_word(name, "tests testing")
            && !is_negative(name)
            && !name.starts_with('$') =>
        {
            Role::Tests
        }
        () if is_switch && vendor_named(name).is_some() => Role::Purpose,
        () if !is_switch && name.starts_with('$') && has_word(name, "setup conda image")
            || name == "CMAKE_INSTALL_PREFIX" =>
        {
            Role::SetUp
        }
        () => Role::Other,
    }
}

fn is_negative(name: &str) -> bool {
    has_word(name, "no disable without skip")
}

/// The vendor that the options ask for, as with `GGML_CUDA=ON` or `BACKEND=hip`.
pub fn vendor(options: &Variables) -> Option<Vendor> {
    let asked = options
        .iter()
        .filter_map(|(name, value)| match switch(value.shown()) {
            Some(is_on) => vendor_named(name).filter(|_| is_on && !is_negative(name)),
            None => vendor_named(value.shown())
                .filter(|_| value.shown().chars().all(char::is_alphabetic)),
        });
    // Ports of CUDA code keep its switch on.
    asked.max_by_key(|vendor| *vendor != Vendor::Nvidia)
}

/// Whether the options speak of GPUs only to do without, as with `ENABLE_GPU=OFF` or `BACKEND=cpu`.
pub fn turn_gpus_off(options: &Variables) -> bool {
    let settings = options
        .iter()
        .filter_map(|(name, value)| match switch(value.shown()) {
            Some(is_on) => (name.ends_with("_GPU") || name.ends_with("_CUDA"))
                .then(|| is_on != is_negative(name)),
            None => (value.shown() == "cpu").then_some(false),
        });
    vendor(options).is_none() && settings.max() == Some(false)
}
