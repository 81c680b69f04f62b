//! Vendors' own indexes, and the targets that their release scripts declare for each build.

use std::{env, sync::LazyLock};

use kernfit_model::{
    File, FileCode, Input, InputKind, Inventory, Package, PackageKind, Requirement,
};
use kernfit_target::{
    Target, Unit, Vendor,
    list::{self, Dialect},
    table::rows,
};
use pep440_rs::{Version, VersionSpecifiers};

use crate::{release::Release, releases};

/// An index that has each release of some packages in several builds.
#[derive(Debug)]
pub struct VendorIndex {
    /// Who runs it.
    pub vendor: &'static str,
    /// The first is the one that the others are built for.
    pub packages: Vec<&'static str>,
    address: &'static str,
    /// The environment variable that names a mirror of it.
    variable: &'static str,
}

/// One build of some releases of an index's packages.
#[derive(Debug)]
pub struct Build {
    /// The index that has it.
    pub index: &'static VendorIndex,
    versions: VersionSpecifiers,
    /// The local part of its versions, and the last part of its address: `cu128`.
    pub label: &'static str,
    systems: &'static str,
    targets: Vec<Target>,
    /// Where its targets are declared.
    pub source: &'static str,
}

/// The index that has this package.
pub fn index_of(package: &str) -> Option<&'static VendorIndex> {
    indexes()
        .iter()
        .find(|index| index.packages.contains(&package))
}

/// All that kernfit knows.
pub fn indexes() -> &'static [VendorIndex] {
    static TABLE: LazyLock<Vec<VendorIndex>> = LazyLock::new(|| {
        let index =
            |[vendor, packages, address, variable, _source]: [&'static str; 5]| VendorIndex {
                vendor,
                packages: packages.split(' ').collect(),
                address,
                variable,
            };
        rows(include_str!("../data/vendor-indexes.tsv"))
            .map(index)
            .collect()
    });
    &TABLE
}

fn builds() -> &'static [Build] {
    static TABLE: LazyLock<Vec<Build>> = LazyLock::new(|| {
        let build =
            |[vendor, versions, label, systems, targets, source]: [&'static str; 6]| Build {
                index: indexes()
                    .iter()
                    .find(|index| index.vendor == vendor)
                    .expect("a build has an index"),
                versions: versions.parse().expect("a built-in range is well formed"),
                label,
                systems,
                targets: list::parse(targets, Some(Dialect::Torch), None)
                    .expect("a built-in list is well formed")
                    .targets,
                source,
            };
        rows(include_str!("../data/declared-builds.tsv"))
            .map(build)
            .collect()
    });
    &TABLE
}

impl VendorIndex {
    /// The package that the others are built for.
    pub fn lead(&self) -> &'static str {
        self.packages[0]
    }

    /// Its builds of one release of the lead package, for `linux` or `windows`. The newest toolkit
    /// comes first, and of two rows for one build the later, which is the more exact.
    pub fn builds<'a>(
        &'a self,
        release: &'a Version,
        system: &'a str,
    ) -> impl Iterator<Item = &'static Build> + 'a {
        builds().iter().rev().filter(move |build| {
            std::ptr::eq(build.index, self)
                && build.versions.contains(release)
                && build.systems.split(' ').any(|own| own == system)
        })
    }
}

impl Build {
    /// Where pip finds it.
    pub fn address(&self) -> String {
        let base = env::var(self.index.variable).unwrap_or_else(|_| self.index.address.to_owned());
        format!("{}/{}", base.trim_end_matches('/'), self.label)
    }

    /// The CUDA or ROCm release that its label names.
    fn toolkit(&self) -> Option<(Vendor, kernfit_target::Version)> {
        if let Some(release) = self.label.strip_prefix("rocm") {
            return Some((Vendor::Amd, release.parse().ok()?));
        }
        let digits: u32 = self.label.strip_prefix("cu")?.parse().ok()?;
        Some((
            Vendor::Nvidia,
            kernfit_target::Version::new(digits / 10, digits % 10),
        ))
    }

    /// The inventory that this build of a release would have, if it is as its vendor declares.
    pub fn inventory(&self, name: &str, release: &Version) -> Inventory {
        let toolkit = self.toolkit();
        let code = FileCode {
            units: vec![Unit::planned(
                &self.targets,
                toolkit.map(|(_, version)| version),
            )],
            ..FileCode::default()
        };
        let file = format!("the {} build", self.label);
        let mut inventory = metadata_alone(name, release, self.label);
        let package = &mut inventory.packages[0];
        package.stated_runtimes.extend(toolkit);
        package.files.push(File {
            path: file.clone(),
            relative: file,
            code,
            ..File::default()
        });
        inventory
    }
}

/// What is known of a build without reading it.
pub enum Published {
    /// It is the build that the usual index has.
    As(&'static Release),
    /// Its vendor declares this much.
    Declared(Inventory),
}

/// The build with this `label` of a release, for `linux` or `windows`. `entry` is the usual index's for that system.
pub fn published(
    name: &str,
    release: &Version,
    label: &str,
    system: &str,
    entry: Option<&'static Release>,
) -> Result<Published, &'static str> {
    if label == "cpu" {
        return Ok(Published::Declared(metadata_alone(name, release, label)));
    }
    let index = index_of(name).ok_or("kernfit does not know where that build is published")?;
    let is_its_lead = |lead: &&Release| match releases::release(name, release) {
        _ if name == index.lead() => lead.version == *release,
        own => own.is_some_and(|own| own.admits(lead.name, &lead.version)),
    };
    let mut leads = releases::releases(index.lead()).iter().filter(is_its_lead);
    let is_the_usual_build = |lead: &Release| {
        let cuda = lead.package().stated_runtimes.get(&Vendor::Nvidia);
        cuda.is_some_and(|cuda| label == format!("cu{}{}", cuda.major, cuda.minor))
    };
    if let Some(entry) = entry.filter(|_| leads.clone().any(is_the_usual_build)) {
        return Ok(Published::As(entry));
    }
    let build = leads.find_map(|lead| {
        index
            .builds(&lead.version, system)
            .find(|build| build.label == label)
    });
    let build = build.ok_or("kernfit does not know which GPUs that build is for")?;
    Ok(Published::Declared(build.inventory(name, release)))
}

/// What the labels of builds call the system of a wheel or a platform tag.
pub fn system_of(tag: &str) -> Option<&'static str> {
    let endings = [
        ("x86_64", "linux"),
        ("win_amd64", "windows"),
        ("aarch64", "arm-linux"),
    ];
    endings.into_iter().find_map(|(end, system)| {
        tag.trim_end_matches(".whl")
            .ends_with(end)
            .then_some(system)
    })
}

/// A build of a release with no GPU code, and with what that release requires. Only its index's other packages keep their versions.
pub fn metadata_alone(name: &str, release: &Version, label: &str) -> Inventory {
    let sibling = releases::release(name, release).map(Release::package);
    let requirements = sibling
        .into_iter()
        .flat_map(|package| &package.requirements);
    let in_any_build = |required: &Requirement| match index_of(&required.name) {
        Some(_) => required.clone(),
        None => Requirement::any(&required.name),
    };
    let package = Package {
        name: name.to_owned(),
        version: Some(format!("{release}+{label}")),
        kind: PackageKind::Python,
        requirements: requirements.map(in_any_build).collect(),
        ..Package::default()
    };
    Inventory {
        inputs: vec![Input {
            path: package.label(),
            kind: InputKind::Package,
            ..Input::default()
        }],
        packages: vec![package],
        ..Inventory::default()
    }
}
