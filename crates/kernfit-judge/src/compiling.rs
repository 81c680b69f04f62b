//! Telling the packages that make their GPU code while they run.

use itertools::Itertools;
use kernfit_model::{Binary, Call, Package, PackageKind};
use kernfit_target::{
    Kind, Vendor,
    libraries::{LibraryFile, LibraryRole},
    statements::{Fact, RunTimeCompiler, Statement},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A way in which a package makes GPU code while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Compiling {
    /// The compiler that it calls.
    pub with: RunTimeCompiler,
    /// False where much software has this as one option among others, as it does OpenCL. Such a
    /// package counts only if nothing else in the input is for a GPU.
    pub is_its_purpose: bool,
}

/// How `package` compiles, by its files and by the `stated` facts about it.
pub(crate) fn ways(package: &Package, stated: &[&Statement]) -> Vec<Compiling> {
    let facts = || stated.iter().map(|statement| &statement.fact);
    let own: Vec<_> = package
        .binaries
        .iter()
        .filter(|binary| binary.library().is_none())
        .collect();
    let calls = |call| own.iter().any(|binary| binary.links.calls.contains(&call));
    let stated = |fact: &Fact| match fact {
        Fact::CompilesWith(compiler) => Some(*compiler),
        _ => None,
    };
    let mut certain: Vec<_> = facts().filter_map(stated).collect();
    let mut possible = Vec::new();
    if facts().any(|fact| *fact == Fact::OptionalCode) {
        possible.append(&mut certain);
    }
    for (call, compiler) in [
        (Call::NvrtcCompile, RunTimeCompiler::Nvrtc),
        (Call::NvvmCompile, RunTimeCompiler::Nvvm),
        (Call::HiprtcCompile, RunTimeCompiler::Hiprtc),
    ] {
        certain.extend(calls(call).then_some(compiler));
    }
    if own.iter().copied().any(opens_nvidias_driver) {
        certain.extend(package.compilers.iter().map(|compiler| compiler.name));
        certain.extend(
            (certain.is_empty() && has_device_bitcode(package)).then_some(RunTimeCompiler::Llvm),
        );
    }
    possible.extend(
        (calls(Call::OpenClBuild) && package.kind != PackageKind::Debian)
            .then_some(RunTimeCompiler::OpenCl),
    );
    let links_vulkan = own
        .iter()
        .flat_map(|binary| &binary.links.needed)
        .any(|name| ["libvulkan.so.1", "vulkan-1.dll"].contains(&&*name.to_lowercase()));
    let images = package
        .files
        .iter()
        .flat_map(|file| &file.code.units)
        .flat_map(|unit| &unit.images);
    certain.extend(
        (links_vulkan && images.into_iter().any(|image| image.kind == Kind::Spirv))
            .then_some(RunTimeCompiler::Vulkan),
    );
    // Beside compiled modules, sources are more likely left over from a build that found no toolkit.
    let has_modules = own.iter().copied().any(is_an_extension);
    if !has_modules && package.kind == PackageKind::Python {
        possible.extend(package.has_cuda_sources.then_some(RunTimeCompiler::Nvcc));
        possible.extend(package.facts_of_required().filter_map(stated));
    }
    let all = certain.iter().chain(&possible).unique();
    all.map(|with| Compiling {
        with: *with,
        is_its_purpose: certain.contains(with),
    })
    .collect()
}

/// Whether Python or a framework loads it as the package's compiled part.
fn is_an_extension(binary: &Binary) -> bool {
    let mut libraries = binary.linked_libraries();
    binary.links.is_python_module || libraries.any(|file| !file.library.is_third_party())
}

fn opens_nvidias_driver(binary: &Binary) -> bool {
    let names = binary.links.needed.iter().chain(&binary.links.opened);
    let mut libraries = names
        .filter_map(|name| LibraryFile::parse(name))
        .map(|file| file.library);
    libraries.any(|library| {
        library.role == LibraryRole::Driver && library.vendor == Some(Vendor::Nvidia)
    })
}

/// NVIDIA's libdevice, which a compiler that is built on LLVM links into every kernel.
fn has_device_bitcode(package: &Package) -> bool {
    let units = package.files.iter().flat_map(|file| &file.code.units);
    units
        .flat_map(|unit| &unit.images)
        .any(|image| image.kind == Kind::Bitcode && image.target.to_string() == "nvptx64")
}
