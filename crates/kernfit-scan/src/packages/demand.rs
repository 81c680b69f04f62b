//! Which packages are there because another requires them.

use std::collections::{HashMap, HashSet};

use crate::package::{Package, PackageKind, canonical};

/// The canonical names that the packages of an environment require.
#[derive(Default)]
pub(super) struct Demand<'a> {
    of_any: HashSet<&'a str>,
    of_gpu_code: HashSet<&'a str>,
}

impl<'a> Demand<'a> {
    /// Each package comes with the names of all that it requires, with any extra too.
    pub fn of<'p>(packages: impl Iterator<Item = (&'p Package, &'a Vec<String>)>) -> Self {
        let mut demand = Self::default();
        let mut without_kernels = HashMap::new();
        let mut reached: Vec<&String> = Vec::new();
        for (package, requires) in packages {
            demand.of_any.extend(requires.iter().map(String::as_str));
            match package.has_own_kernels() {
                true => reached.extend(requires),
                false => drop(without_kernels.insert(canonical(&package.name), requires)),
            }
        }
        // GPU code may require a vendor's library through that library's Python binding.
        while let Some(name) = reached.pop() {
            demand.of_gpu_code.insert(name);
            reached.extend(without_kernels.remove(name).into_iter().flatten());
        }
        demand
    }

    /// Notes in `package` whether it is required, and whether as a GPU vendor's helper.
    pub fn mark(&self, package: &mut Package, is_vendors_library: bool) {
        let name = canonical(&package.name);
        // A vendor's wheel may also be the whole GPU code of the Python package that requires it.
        let is_a_helper = package.kind != PackageKind::Python
            || !package.has_own_kernels()
            || self.of_gpu_code.contains(&*name);
        package.is_required = self.of_any.contains(&*name);
        package.vendor_dependency = package.is_required && is_vendors_library && is_a_helper;
    }
}
