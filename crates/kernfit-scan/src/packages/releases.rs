//! The CUDA and ROCm releases that a package's files state.

use std::collections::BTreeMap;

use kernfit_archive::split;
use kernfit_model::{Compiler, FileCode};
use kernfit_target::{
    Vendor, Version,
    statements::{self, RunTimeCompiler},
};
use lazy_regex::regex;

use crate::tree::{Members, text_at};

/// Programs find these by name, so the name is what makes a file one of them.
pub(crate) fn compiler(path: &str, code: &FileCode) -> Option<Compiler> {
    let file_name = split(path).1;
    let name = match file_name
        .trim_start_matches("lib")
        .split(['.', '-', '_'])
        .next()?
    {
        _ if file_name.contains("builtins") || file_name.contains("static") => return None,
        "nvrtc" | "nvrtc64" => RunTimeCompiler::Nvrtc,
        "nvJitLink" => RunTimeCompiler::NvJitLink,
        "ptxas" => RunTimeCompiler::Ptxas,
        _ => return None,
    };
    Some(Compiler {
        name,
        release: code.cuda_release?,
        file: path.to_owned(),
    })
}

/// What a framework says it was built with, which is what its extensions go by. `paths` are its files.
pub(crate) fn stated_runtimes(paths: &[String], members: &Members) -> BTreeMap<Vendor, Version> {
    let assignment = regex!(r#"(?m)^(cuda|hip)\b[^=\n]*= *['"](\d+\.\d+)"#);
    let paths = paths
        .iter()
        .filter(|path| statements::states_a_toolkit(path));
    let texts = paths.filter_map(|path| text_at(members, path));
    let stated = texts
        .flat_map(|text| assignment.captures_iter(text))
        .filter_map(|found| {
            let vendor = if &found[1] == "cuda" {
                Vendor::Nvidia
            } else {
                Vendor::Amd
            };
            Some((vendor, found[2].parse().ok()?))
        });
    stated.collect()
}
