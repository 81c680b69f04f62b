//! An installed CUDA toolkit and the system's compiler, as their files describe them. Nothing is run.

use std::{fs, path::Path};

use kernfit_target::{
    Version,
    toolchain::{Family, HostCompiler, Nvcc, Toolchain},
};
use lazy_regex::regex_captures;

use crate::searching::program_on_machine;

/// The toolkit of the program `nvcc`. `None` where its headers are not beside it.
pub fn nvcc_at(nvcc: &Path) -> Option<Nvcc> {
    let nvcc = dunce::canonicalize(nvcc).ok()?;
    let top = nvcc.parent()?.parent()?;
    // conda keeps the headers under the target's name, and Windows' conda under `Library`.
    let targets = fs::read_dir(top.join("targets")).into_iter().flatten();
    let roots = targets.flatten().map(|target| target.path());
    // Debian's nvcc is in /usr/lib/nvidia-cuda-toolkit, and its headers are the system's.
    let debian = top.starts_with("/usr/lib").then(|| "/usr".into());
    let mut roots = [top.to_owned()].into_iter().chain(roots).chain(debian);
    let root = roots.find(|root| root.join("include/crt/host_config.h").is_file())?;
    let header = |name: &str| fs::read_to_string(root.join("include").join(name)).ok();
    let runtime = header("cuda_runtime_api.h")?;
    let (_, number) = regex_captures!(r"#define CUDART_VERSION\s+(\d+)", &runtime)?;
    let number: u32 = number.parse().ok()?;
    Some(Nvcc::of_headers(
        Version::new(number / 1000, number % 1000 / 10),
        &header("crt/host_config.h")?,
        &header("crt/math_functions.h").unwrap_or_default(),
    ))
}

/// The system's gcc, where that is the one which nvcc would call and a link tells its version.
fn system_gcc() -> Option<HostCompiler> {
    let is_named = ["CC", "CXX", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS"]
        .iter()
        .any(|variable| std::env::var_os(variable).is_some());
    let gcc = fs::canonicalize(program_on_machine("gcc").filter(|_| !is_named)?).ok()?;
    let (_, system, major) = regex_captures!(r"^/usr/bin/(.*)-gcc-(\d+)$", gcc.to_str()?)?;
    let mathcalls = fs::read_to_string(format!("/usr/include/{system}/bits/mathcalls.h"));
    Some(HostCompiler::beside(
        Family::Gcc,
        major.parse().ok()?,
        &mathcalls.unwrap_or_default(),
    ))
}

/// What a package that compiles while it runs would find on this machine.
pub(crate) fn on_machine() -> Option<Toolchain> {
    Some(Toolchain {
        nvcc: nvcc_at(&program_on_machine("nvcc")?)?,
        host: system_gcc(),
    })
}
