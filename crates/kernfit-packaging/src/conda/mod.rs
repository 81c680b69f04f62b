//! Conda's environments before they are made: which packages they would have, and which of those are read.

pub(crate) mod locks;
pub(crate) mod solving;

use std::path::Path;

use kernfit_http::location;
use kernfit_model::{Inventory, PackageKind, canonical};
use kernfit_target::{libraries::LibraryFile, statements};
use lazy_regex::regex;
use serde::{Deserialize, de::DeserializeOwned};

use crate::locked::{Locked, RemoteWheel, Source};

/// One package, as a solver or a lock file describes it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    url: String,
    sha256: Option<String>,
    size: Option<u64>,
    depends: Vec<String>,
    constrains: Vec<String>,
}

impl Record {
    /// conda's builds declare every library that they link, and the optional ones as constraints. So a package
    /// that is no GPU software by its name or its build, and names none, cannot use a GPU.
    fn may_use_a_gpu(&self, file_name: &str) -> bool {
        let of_gpus = regex!(
            r"cuda|cudnn|nccl|nvidia|gpu|^lib(cu[a-z]|nv|npp)|rocm|^(roc|hip|hsa)|sycl|level-zero|opencl|ocl-icd|vulkan"
        );
        let is_one = |text: &str| {
            let name = canonical(text.split([' ', '=', '<', '>']).next().unwrap_or_default());
            (of_gpus.is_match(text) && !regex!(r"^libcu(rl|ps)").is_match(text))
                || statements::framework_named(&name).is_some()
        };
        let name = release(file_name).0;
        let mut named = self.depends.iter().chain(&self.constrains);
        is_one(file_name)
            || is_one(name)
            || !statements::about(&canonical(name), None).is_empty()
            || named.any(|one| is_one(one))
    }

    fn locked(&self, folder: &Path) -> Result<Locked, String> {
        let file_name = location::file_name(&self.url);
        let (name, version) = release(&file_name);
        let file = RemoteWheel::at(&self.url, folder, self.size, self.sha256.as_deref())?;
        Ok(Locked {
            name: name.to_owned(),
            version: Some(version.to_owned()),
            wheel: self.may_use_a_gpu(&file_name).then_some(file),
            source: Source::Plain,
            ..Locked::default()
        })
    }
}

/// The name and the version in `name-version-build.conda`.
fn release(file_name: &str) -> (&str, &str) {
    let without_build = file_name
        .rsplit_once('-')
        .map_or(file_name, |(start, _)| start);
    without_build
        .rsplit_once('-')
        .unwrap_or((without_build, ""))
}

/// Such as `3.12`, if `set` is conda's and has a Python.
pub(crate) fn python_of(set: &[Locked]) -> Option<&str> {
    set.iter()
        .find(|package| package.name == "python")?
        .version
        .as_deref()
}

/// The solver has seen to it that each library which a package links is there, though only those for GPUs were read.
pub fn vouch_for_other_libraries(inventory: &mut Inventory) {
    let own = inventory
        .all_packages()
        .flat_map(|package| &package.binaries);
    let own: std::collections::HashSet<_> = own
        .flat_map(|binary| binary.names())
        .map(str::to_owned)
        .collect();
    for package in inventory
        .all_packages_mut()
        .filter(|package| package.kind == PackageKind::Conda)
    {
        let linked = package
            .binaries
            .iter()
            .flat_map(|binary| &binary.links.needed);
        let unread =
            linked.filter(|name| !own.contains(*name) && LibraryFile::parse(name).is_none());
        package.other_libraries.extend(unread.cloned());
        // CUDA's libraries come in one package, and the links to them from `lib` in another.
        for binary in package
            .binaries
            .iter_mut()
            .filter(|one| regex!(r"^targets/[^/]+/lib/[^/]+$").is_match(&one.path))
        {
            let links: Vec<_> = binary.names().map(|name| format!("lib/{name}")).collect();
            binary.aliases.extend(links);
        }
    }
}

/// The error does not quote a line, which may hold a login.
fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 10_000_000 },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = kernfit_report::secrets::without_secrets(&error.to_string());
        format!("the file is damaged: {message}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// conda-forge's cupy-core has all of CuPy's kernels, and only its constraints name CUDA.
    #[test]
    fn a_package_whose_gpu_libraries_are_optional_is_read() {
        let record = |constraint: &str| Record {
            depends: vec!["numpy >=1.22".to_owned()],
            constrains: vec![constraint.to_owned()],
            ..Record::default()
        };
        let file = "ops-core-13.4.1-py311h62388ad_0.conda";
        assert!(record("cuda-version >=12,<13.0a0").may_use_a_gpu(file));
        assert!(!record("scipy >=1.7").may_use_a_gpu(file));
        // conda-lock.yml keeps no constraints.
        assert!(Record::default().may_use_a_gpu(&file.replace("ops", "cupy")));
    }
}
