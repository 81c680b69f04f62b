//! Inventories of earlier releases, which saved opinions in the place of some facts. Each opinion
//! becomes the facts that lead to it, so that no rule has to know of those files.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use kernfit_target::{
    Batch, Placement, Unit, Vendor, Version,
    libraries::{Library, LibraryFile},
    statements::{self, RunTimeCompiler},
};
use serde::Deserialize;

use crate::{
    inventory::Inventory,
    package::{Package, PackageKind, PythonCode},
    requirement::{Requirement, canonical},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Opinions {
    inputs: Vec<OfInput>,
    packages: Vec<OfPackage>,
    neighbours: Vec<OfPackage>,
}

#[derive(Deserialize)]
struct OfInput {
    wheel: Option<OfWheel>,
}

#[derive(Deserialize)]
struct OfWheel {
    requires: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OfPackage {
    vendor_dependency: bool,
    is_required: bool,
    cpu_only: bool,
    uses_torch: bool,
    runtimes: BTreeMap<Vendor, Version>,
    compiles: Vec<Compiling>,
}

#[derive(Deserialize)]
struct Compiling {
    with: RunTimeCompiler,
}

/// `inventory` has what `json` states as facts.
pub(crate) fn from_opinions(inventory: &mut Inventory, json: &str) -> serde_json::Result<()> {
    let opinions: Opinions = serde_json::from_str(json)?;
    let all_requirements = inventory
        .all_packages()
        .flat_map(|package| &package.requirements);
    let named: HashSet<_> = all_requirements
        .map(|required| required.name.clone())
        .collect();
    // The packages that have nothing to do with GPUs were left out, and this one stands for them.
    let mut left_out = Package {
        name: "the other packages".to_owned(),
        ..Package::default()
    };
    let packages = inventory.all_packages_mut();
    for (package, opinion) in packages.zip(opinions.packages.into_iter().chain(opinions.neighbours))
    {
        let name = canonical(&package.name);
        let is_required = opinion.is_required || opinion.vendor_dependency;
        if is_required && !named.contains(&name) {
            left_out.requirements.push(Requirement::any(&name));
        }
        if let ([OfInput { wheel: Some(wheel) }], PackageKind::Python) =
            (&opinions.inputs[..], package.kind)
        {
            let is_further =
                |name: &&String| package.requirements.iter().all(|own| own.name != **name);
            let further = wheel.requires.iter().filter(is_further);
            package.extra_requirements = further.map(|name| Requirement::any(name)).collect();
        }
        package
            .extra_requirements
            .extend(opinion.uses_torch.then(|| Requirement::any("torch")));
        package.build.extend(opinion.cpu_only.then_some("cpu"));
        package.has_cuda_sources = opinion
            .compiles
            .iter()
            .any(|way| way.with == RunTimeCompiler::Nvcc);
        // Only for a lone wheel did the release come from libraries that the inventory still shows.
        if package.site.is_some()
            || package.binaries.is_empty()
            || statements::framework_named(&name).is_some()
        {
            package.stated_runtimes = opinion.runtimes;
        }
        // Whatever a package required was taken to be imported and found, and any other library to be there.
        let module = |name: &str| name.replace('-', "_");
        package.python_code = PythonCode {
            modules: Vec::from_iter((package.kind == PackageKind::Python).then(|| module(&name))),
            imports: package
                .requirements
                .iter()
                .map(|required| module(&required.name))
                .collect(),
            loads_libraries: true,
            ..PythonCode::default()
        };
        let linked = package.links().flat_map(|links| &links.needed);
        let is_unknown = |name: &&String| {
            LibraryFile::parse(name).is_none()
                && !package.binaries.iter().any(|one| one.is_called(name))
        };
        left_out
            .other_libraries
            .extend(linked.filter(is_unknown).unique().cloned());
        let units = package
            .files
            .iter_mut()
            .flat_map(|file| &mut file.code.units);
        units.for_each(give_a_batch);
    }
    if !left_out.requirements.is_empty() || !left_out.other_libraries.is_empty() {
        inventory.neighbours.push(left_out);
    }
    Ok(())
}

/// The first release saved no batches, and the kernel names of only one unit in each group.
fn give_a_batch(unit: &mut Unit) {
    if unit.batch.is_some() || !unit.has_kernels || unit.placement != Placement::Registered {
        return;
    }
    let mut libraries = unit
        .samples
        .iter()
        .filter_map(|name| Library::of_kernel(name));
    let batch = Batch {
        // Many units are mostly instances of a few templates, so their number counts for little.
        variety: (1 + unit.count.max(1).ilog2()).max(unit.samples.len() as u32),
        maker: libraries.next().map(|library| library.name.to_owned()),
        ..unit
            .origin
            .map(|origin| origin.unrecorded_batch())
            .unwrap_or_default()
    };
    unit.batch = Some(batch.into());
}
