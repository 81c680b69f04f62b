//! A plan as a build system takes it.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

use itertools::Itertools;
use kernfit_config::variable;
use kernfit_report::{Finding, words};
use kernfit_target::{
    Target, Vendor,
    list::spell::{self, Unspellable},
};
use serde::Serialize;

use crate::{Plan, cmake_module};

/// A way to write a list, which `--emit` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The value of PyTorch's variable.
    Torch,
    /// The value of CMake's variable.
    Cmake,
    /// The flags of the vendor's compiler.
    Flags(Vendor),
    /// `export` lines for a shell.
    Env,
    /// A matrix for GitHub Actions, with a job for each architecture.
    GithubMatrix,
    /// A file for CMake to include.
    CmakeModule,
}

impl Form {
    /// Each form, after its name on the command line.
    pub const NAMES: [(&str, Self); 8] = [
        ("torch", Self::Torch),
        ("cmake", Self::Cmake),
        ("nvcc", Self::Flags(Vendor::Nvidia)),
        ("hipcc", Self::Flags(Vendor::Amd)),
        ("sycl", Self::Flags(Vendor::Intel)),
        ("env", Self::Env),
        ("github-matrix", Self::GithubMatrix),
        ("cmake-module", Self::CmakeModule),
    ];
}

impl FromStr for Form {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut forms = Self::NAMES.into_iter();
        let found = forms.find(|(name, _)| name.eq_ignore_ascii_case(text));
        found
            .map(|(_, form)| form)
            .ok_or_else(|| format!("`{text}` is nothing that --emit can write"))
    }
}

/// Why a plan cannot be written in some form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmitError {
    /// The form has no word for one of the targets.
    #[error(transparent)]
    Unspellable(#[from] Unspellable),
    /// The form holds one vendor's targets, and the list has these vendors'.
    #[error(
        "the list has {0} targets, but this --emit format can hold only one vendor's; choose one with --vendor"
    )]
    SeveralVendors(String),
    /// PyTorch refuses one of the targets, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The list has no target of the vendor that was asked for.
    #[error("the list has no {0} target")]
    NothingFor(Vendor),
    /// The component that was asked for is not in the configuration.
    #[error("there is no component `{name}`; the configuration has {known}")]
    NoComponent {
        /// The name that was asked for.
        name: String,
        /// The components that there are, in words.
        known: String,
    },
}

/// The part of a plan to write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Part<'a> {
    /// Only this vendor's targets.
    pub vendor: Option<Vendor>,
    /// This component's list, in place of the whole one.
    pub component: Option<&'a str>,
}

/// Writes a part of `plan` in `form`. A component that is off gives an empty list.
pub fn emit(plan: &Plan, form: Form, part: Part<'_>) -> Result<String, EmitError> {
    let vendor = match form {
        Form::Flags(vendor) => Some(vendor),
        _ => part.vendor,
    };
    if let Some(vendor) = vendor.filter(|vendor| !spell::vendors(&plan.targets).contains(vendor)) {
        return Err(EmitError::NothingFor(vendor));
    }
    let mut targets = targets_of(plan, part.component)?.to_vec();
    targets.retain(|target| vendor.is_none_or(|vendor| target.vendor() == Some(vendor)));
    let sole_vendor = || match spell::vendors(&targets)[..] {
        [] => Ok(Vendor::Nvidia),
        [vendor] => Ok(vendor),
        ref several => Err(EmitError::SeveralVendors(words::list(several))),
    };
    Ok(match form {
        Form::Torch => for_torch(plan, &targets, sole_vendor()?)? + "\n",
        Form::Cmake => spell::cmake(&targets, sole_vendor()?)? + "\n",
        Form::Flags(vendor) => spell::flags(&targets, vendor) + "\n",
        Form::Env if part.component.is_some() => exports(plan, &targets),
        Form::Env => exports(plan, &targets) + &component_exports(plan),
        Form::GithubMatrix => matrix(plan, &targets) + "\n",
        Form::CmakeModule => cmake_module::module(plan)?,
    })
}

/// One vendor's part of `targets` as PyTorch's variable holds it, unless PyTorch refuses one of them.
pub fn for_torch(plan: &Plan, targets: &[Target], vendor: Vendor) -> Result<String, EmitError> {
    let is_own = |target: &&Target| target.vendor() == Some(vendor);
    let mut own = targets.iter().filter(is_own);
    match own.find_map(|target| plan.torch?.refusal(target)) {
        Some(Finding { message, fix, .. }) => Err(EmitError::Refused(format!("{message} {fix}"))),
        None => Ok(spell::torch(targets, vendor)?),
    }
}

fn targets_of<'a>(plan: &'a Plan, component: Option<&str>) -> Result<&'a [Target], EmitError> {
    let Some(name) = component else {
        return Ok(&plan.targets);
    };
    let mut components = plan.components.iter();
    if let Some(found) = components.find(|component| variable(&component.name) == variable(name)) {
        return Ok(&found.targets);
    }
    let known = match &plan.components[..] {
        [] => "none".to_owned(),
        components => words::list(components.iter().map(|component| &component.name)),
    };
    let name = name.to_owned();
    Err(EmitError::NoComponent { name, known })
}

fn exports(plan: &Plan, targets: &[Target]) -> String {
    let mut lines = String::new();
    for vendor in spell::vendors(targets) {
        let torch = for_torch(plan, targets, vendor);
        lines += &export(spell::torch_variable(vendor), torch);
        // CMake reads this one from the environment, and none for HIP; ROCm's projects read the other.
        let for_cmake = match vendor {
            Vendor::Nvidia => "CUDAARCHS",
            Vendor::Amd => "GPU_TARGETS",
            Vendor::Intel => continue,
        };
        lines += &export(for_cmake, spell::cmake(targets, vendor));
    }
    lines
}

fn export(name: &str, value: Result<String, impl Display>) -> String {
    match value {
        Ok(value) => format!("export {name}='{value}'\n"),
        Err(why) => format!("# {why}\n"),
    }
}

fn component_exports(plan: &Plan) -> String {
    let exports = plan.components.iter().map(|component| {
        format!(
            "export KERNFIT_{name}_ENABLED={}\nexport KERNFIT_{name}_TARGETS='{}'\n",
            u8::from(component.enabled),
            component.targets.iter().join(";"),
            name = variable(&component.name),
        )
    });
    exports.collect()
}

/// One job for each architecture, with its machine code and PTX together.
fn matrix(plan: &Plan, targets: &[Target]) -> String {
    #[derive(Serialize)]
    struct Job {
        name: String,
        vendor: Vendor,
        targets: String,
        torch: Option<String>,
        cmake: Option<String>,
        flags: String,
    }
    let mut groups: Vec<Vec<Target>> = Vec::new();
    for target in targets {
        let arch = target.cuda_arch();
        let same = |group: &&mut Vec<Target>| arch.is_some() && group[0].cuda_arch() == arch;
        match groups.iter_mut().find(same) {
            Some(group) => group.push(target.clone()),
            None => groups.push(vec![target.clone()]),
        }
    }
    let job = |group: &Vec<Target>| {
        let vendor = group[0].vendor()?;
        Some(Job {
            name: group[0].to_string(),
            vendor,
            targets: group.iter().join(";"),
            torch: for_torch(plan, group, vendor).ok(),
            cmake: spell::cmake(group, vendor).ok(),
            flags: spell::flags(group, vendor),
        })
    };
    let matrix = BTreeMap::from([("include", groups.iter().filter_map(job).collect_vec())]);
    serde_json::to_string(&matrix).expect("strings serialize")
}
