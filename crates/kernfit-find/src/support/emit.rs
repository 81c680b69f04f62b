//! One row's facts in the terms of installers and schedulers.
//!
//! None of those can say everything. Where one cannot, the text admits fewer machines than would work.

use std::{collections::BTreeMap, str::FromStr};

use kernfit_target::{
    Device, Gpu, Vendor, Verdict, Version,
    nvidia::{self, Capability},
    products,
};

use super::row::{GpuSupport, Row, works_on};
use crate::Error;

/// Who reads the facts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SupportForm {
    /// The properties of a wheel variant, for NVIDIA's and AMD's providers.
    WheelVariant,
    /// The run requirements of a conda recipe.
    Conda,
    /// The node affinity of a Kubernetes pod.
    Kubernetes,
    /// The lines of a Slurm batch script.
    Slurm,
}

impl FromStr for SupportForm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "wheel-variant" | "variant" | "variants" => Ok(Self::WheelVariant),
            "conda" => Ok(Self::Conda),
            "kubernetes" | "k8s" => Ok(Self::Kubernetes),
            "slurm" => Ok(Self::Slurm),
            _ => Err(format!(
                "`{text}` is no form; write wheel-variant, conda, kubernetes or slurm"
            )),
        }
    }
}

/// One NVIDIA architecture of a row.
struct Nvidia {
    capability: Capability,
    verdict: Verdict,
    /// The lowest driver branch, where that is more than the GPU itself needs.
    driver: Option<u32>,
}

/// The text of `form` for the only one of `rows`. Slurm's names the nodes of `fleet`, if there is one.
pub fn emit(rows: &[Row], form: SupportForm, fleet: &[Gpu]) -> Result<String, Error> {
    let [row] = rows else {
        return Err(Error::Usage(format!(
            "--emit describes one file or release, and there are {}; name one, such as torch==2.7.1",
            rows.len()
        )));
    };
    let nvidia: Vec<_> = row.gpus.iter().filter_map(as_nvidia).collect();
    let amd: Vec<_> = row
        .gpus
        .iter()
        .filter(|gpu| runs(gpu.verdict) && gpu.architecture.vendor() == Some(Vendor::Amd))
        .collect();
    let lines = match form {
        SupportForm::WheelVariant => variant_properties(&nvidia, &amd),
        SupportForm::Slurm => slurm_lines(row, fleet),
        SupportForm::Conda => conda_bounds(&nvidia),
        SupportForm::Kubernetes => node_affinity(&nvidia, &amd),
    };
    match lines.is_empty() {
        true => Err(Error::Usage(format!(
            "{} runs on no GPU that this form can name",
            row.label()
        ))),
        false => Ok(lines.join("\n") + "\n"),
    }
}

fn runs(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Native | Verdict::Jit)
}

fn as_nvidia(gpu: &GpuSupport) -> Option<Nvidia> {
    let Device::Nvidia { capability, .. } = gpu.device() else {
        return None;
    };
    let driver = gpu.driver_beyond_its_own();
    (!capability.is_tegra()).then_some(Nvidia {
        capability,
        verdict: gpu.verdict,
        driver,
    })
}

/// The oldest "CUDA Version" of a driver that serves all of `gpus`.
fn lowest_cuda<'a>(gpus: impl Iterator<Item = &'a Nvidia>) -> Option<Version> {
    let branch = gpus.filter_map(|gpu| gpu.driver).max()?;
    let mut toolkits = nvidia::toolkits().iter();
    toolkits
        .find(|toolkit| toolkit.driver.is_none_or(|own| own >= branch))
        .map(|toolkit| toolkit.version)
}

/// NVIDIA's provider lets `86_real` match 8.6 and every later 8.x, and `80_virtual` every 8.x.
fn variant_properties(nvidia: &[Nvidia], amd: &[&GpuSupport]) -> Vec<String> {
    let (mut lines, mut named) = (Vec::new(), Vec::new());
    for family in
        nvidia.chunk_by(|first, second| first.capability.major() == second.capability.major())
    {
        let native = family
            .iter()
            .rev()
            .take_while(|gpu| gpu.verdict == Verdict::Native);
        named.extend(native.clone());
        lines.extend(
            native
                .last()
                .map(|lowest| format!("nvidia :: sm_arch :: {}_real", lowest.capability.0)),
        );
        if family.iter().all(|gpu| runs(gpu.verdict))
            && family.iter().any(|gpu| gpu.verdict == Verdict::Jit)
        {
            named.extend(family);
            lines.push(format!(
                "nvidia :: sm_arch :: {}0_virtual",
                family[0].capability.major()
            ));
        }
    }
    let cuda = lowest_cuda(named.into_iter())
        .map(|cuda| format!("nvidia :: cuda_version_lower_bound :: {cuda}"));
    let processors = amd
        .iter()
        .map(|gpu| format!("amd :: gfx_arch :: {}", gpu.architecture));
    // An installer needs every property of a variant to match (PEP 825), so each vendor has its own.
    let variants = [
        cuda.into_iter().chain(lines).collect(),
        Vec::from_iter(processors),
    ];
    let variants = variants.into_iter().filter(|lines| !lines.is_empty());
    variants.collect::<Vec<_>>().join(&String::new())
}

/// Each site has its own names for GPUs, so only the nodes of a known `fleet` can be named exactly.
fn slurm_lines(row: &Row, fleet: &[Gpu]) -> Vec<String> {
    if fleet.is_empty() {
        let working = row
            .gpus
            .iter()
            .filter(|gpu| runs(gpu.verdict))
            .map(GpuSupport::device);
        let is_rented = |product: &&products::Product| {
            products::is_familiar(product.name)
                && !product.name.contains("GeForce")
                && !product.name.contains("Radeon")
        };
        let devices = Vec::from_iter(working.map(|device| device.own_target()));
        let names = products::all().iter().filter(is_rented).filter(|product| {
            devices.iter().any(|own| {
                product.device.own_target().to_string().split(':').next() == Some(&own.to_string())
            })
        });
        let names = Vec::from_iter(
            names
                .filter_map(|product| product.name.rsplit(' ').next())
                .map(str::to_lowercase),
        );
        let lines = [
            "# Keep the features that `sinfo -o %f` lists here. With --gpus-from, kernfit names the nodes instead.".to_owned(),
            format!("#SBATCH --constraint=\"{}\"", names.join("|")),
        ];
        return lines.into_iter().filter(|_| !names.is_empty()).collect();
    }
    let (working, others): (Vec<_>, Vec<_>) =
        fleet.iter().partition(|gpu| works_on(row, gpu).is_some());
    let is_plain = |name: &&String| {
        name.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    let nodes = std::collections::BTreeSet::from_iter(
        others
            .iter()
            .flat_map(|gpu| &gpu.hosts)
            .filter(is_plain)
            .cloned(),
    );
    match (&working[..], nodes.is_empty()) {
        ([], _) => Vec::new(),
        (_, true) if others.is_empty() => {
            vec!["# It runs on every node, so none is excluded.".to_owned()]
        }
        (_, true) => Vec::new(),
        (_, false) => vec![format!(
            "#SBATCH --exclude={}",
            Vec::from_iter(nodes).join(",")
        )],
    }
}

/// `__cuda_arch` is one number, so the bounds are those of the longest row of architectures that work.
fn conda_bounds(nvidia: &[Nvidia]) -> Vec<String> {
    let Some(range) = nvidia
        .split(|gpu| !runs(gpu.verdict))
        .max_by_key(|range| range.len())
        .filter(|range| !range.is_empty())
    else {
        return Vec::new();
    };
    let (lowest, highest) = (range[0].capability, range[range.len() - 1].capability);
    let next = nvidia.iter().find(|gpu| gpu.capability > highest);
    let upper = next.map_or(String::new(), |next| format!(",<{}", next.capability));
    let cuda = lowest_cuda(range.iter()).map(|cuda| format!("    - __cuda >={cuda}"));
    let start = ["requirements:", "  run:"].map(str::to_owned);
    start
        .into_iter()
        .chain(cuda)
        .chain([format!("    - __cuda_arch >={lowest}{upper}")])
        .collect()
}

/// The labels are those of NVIDIA's GPU Feature Discovery and of AMD's node labeller.
fn node_affinity(nvidia: &[Nvidia], amd: &[&GpuSupport]) -> Vec<String> {
    let expression = |key: &str, operator: &str, values: &[String]| {
        format!("            - {{key: {key}, operator: {operator}, values: {values:?}}}")
    };
    let mut minors: BTreeMap<(u32, Option<u32>), Vec<String>> = BTreeMap::new();
    for gpu in nvidia.iter().filter(|gpu| runs(gpu.verdict)) {
        minors
            .entry((gpu.capability.major(), gpu.driver))
            .or_default()
            .push(gpu.capability.minor().to_string());
    }
    let mut terms = Vec::new();
    for ((major, driver), minors) in minors {
        let mut term = vec![
            expression("nvidia.com/gpu.compute.major", "In", &[major.to_string()]),
            expression("nvidia.com/gpu.compute.minor", "In", &minors),
        ];
        term.extend(driver.map(|driver| {
            expression(
                "nvidia.com/cuda.driver-version.major",
                "Gt",
                &[(driver - 1).to_string()],
            )
        }));
        terms.push(term);
    }
    let is_served = |product: &&products::Product| match &product.device {
        Device::Amd { id, .. } => amd
            .iter()
            .any(|gpu| gpu.architecture.to_string() == *id.processor),
        _ => false,
    };
    let ids = products::all()
        .iter()
        .filter(is_served)
        .flat_map(|product| &product.pci_ids);
    let ids = Vec::from_iter(std::collections::BTreeSet::from_iter(
        ids.map(|id| format!("{id:04x}")),
    ));
    terms.extend((!ids.is_empty()).then(|| vec![expression("amd.com/gpu.device-id", "In", &ids)]));
    if terms.is_empty() {
        return Vec::new();
    }
    let start = [
        "affinity:",
        "  nodeAffinity:",
        "    requiredDuringSchedulingIgnoredDuringExecution:",
        "      nodeSelectorTerms:",
    ];
    let terms = terms.into_iter().flat_map(|term| {
        ["        - matchExpressions:".to_owned()]
            .into_iter()
            .chain(term)
    });
    start.into_iter().map(str::to_owned).chain(terms).collect()
}
