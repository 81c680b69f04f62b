//! The exact question: only these kernels count.

use std::collections::HashSet;

use kernfit_code::names::demangle;
use kernfit_judge::{Graph, Member};
use kernfit_model::{File, FileCode, Inventory, Package, Requirement};
use kernfit_target::Unit;
use rayon::prelude::*;

/// The kernels to ask about, in an inventory that was read with its kernels.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    /// Parts of demangled or mangled names.
    pub texts: Vec<String>,
    /// The mangled names of the kernels that traces launched, where any trace was given.
    pub launched: Option<HashSet<String>>,
}

impl Focus {
    /// Whether only some kernels count.
    pub fn is_set(&self) -> bool {
        !self.texts.is_empty() || self.launched.is_some()
    }

    pub(crate) fn description(&self) -> String {
        let named = self.texts.iter().map(|text| format!("named `{text}`"));
        let launched = self.launched.iter().map(|_| "in the trace".to_owned());
        named.chain(launched).collect::<Vec<_>>().join(" or ")
    }

    fn takes(&self, mangled: &str) -> bool {
        self.launched
            .as_ref()
            .is_some_and(|launched| launched.contains(mangled))
            || (!self.texts.is_empty() && mentions(mangled, &self.texts))
    }

    /// The texts that name no kernel of `narrowed`.
    pub(crate) fn unmatched(&self, narrowed: &Inventory) -> Vec<&String> {
        let matches = |text: &String| {
            let units = narrowed.files().flat_map(|file| &file.code.units);
            let mut names = units.flat_map(|unit| &unit.samples);
            names.any(|name| mentions(name, std::slice::from_ref(text)))
        };
        self.texts.iter().filter(|text| !matches(text)).collect()
    }

    /// An inventory with one unit for each kernel in focus, of the images that hold that kernel.
    pub(crate) fn narrow(&self, inventory: &Inventory, graph: &Graph) -> Inventory {
        let narrow = |package: &Member| Package {
            name: package.name.clone(),
            version: package.version.clone(),
            kind: package.kind,
            artifact: package.artifact.clone(),
            stated_runtimes: package.runtimes.clone(),
            extra_requirements: package
                .built_on
                .iter()
                .map(|name| Requirement::any(name))
                .collect(),
            files: package
                .files
                .iter()
                .filter_map(|file| self.narrow_file(package, file))
                .collect(),
            ..Package::default()
        };
        let packages = graph.packages().iter().map(narrow);
        Inventory {
            inputs: inventory.inputs.clone(),
            packages: packages
                .filter(|package| !package.files.is_empty())
                .collect(),
            problems: inventory.problems.clone(),
            ..Inventory::default()
        }
    }

    fn narrow_file(&self, package: &Package, file: &File) -> Option<File> {
        let kernels = file.kernels.as_ref()?;
        let taken = kernels
            .records
            .par_iter()
            .filter(|record| self.takes(&record.mangled));
        let units: Vec<_> = taken
            .flat_map_iter(|record| {
                let shapes = record.shapes.iter().map(|shape| &kernels.shapes[*shape]);
                shapes
                    .filter(|shape| package.counts(shape))
                    .map(|shape| Unit {
                        samples: vec![record.mangled.clone()],
                        ..shape.clone()
                    })
            })
            .collect();
        let code = FileCode {
            units,
            host: file.code.host.clone(),
            ..FileCode::default()
        };
        (!code.units.is_empty()).then(|| File {
            path: file.path.clone(),
            member: file.member.clone(),
            relative: file.relative.clone(),
            code,
            kernels: None,
        })
    }
}

fn mentions(mangled: &str, texts: &[String]) -> bool {
    let name = demangle(mangled);
    texts
        .iter()
        .any(|text| name.contains(text) || mangled == text)
}
