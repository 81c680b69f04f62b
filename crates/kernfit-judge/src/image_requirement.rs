//! `NVIDIA_REQUIRE_CUDA` and its like, as libnvidia-container reads them (`src/cli/dsl.c`): a space
//! is "or", a comma is "and", and a term compares `cuda`, `driver`, `arch` or `brand`.

use std::cmp::Ordering;

use kernfit_target::{Brand, Device, Gpu, Version};

/// The names that the driver may give the GPU's brand.
fn brand_names(gpu: &Gpu) -> &'static [&'static str] {
    const ALL: [&str; 9] = [
        "tesla",
        "nvidia",
        "quadro",
        "quadrortx",
        "nvidiartx",
        "geforce",
        "geforcertx",
        "titan",
        "titanrtx",
    ];
    match gpu.brand() {
        Some(Brand::DataCentre) => &ALL[..2],
        Some(Brand::Workstation) => &ALL[2..5],
        Some(Brand::Consumer) => &ALL[5..],
        _ => &ALL,
    }
}

/// `None` where the machine's side of the term is not known, or the term is not understood.
fn term_holds(term: &str, device: &Device, brand: &str) -> Option<bool> {
    let is_operator = |c: char| "<>=!".contains(c);
    let (name, rest) = term.split_at(term.find(is_operator)?);
    let (operator, value) = rest.split_at(rest.find(|c| !is_operator(c))?);
    let compare = |own: Version| {
        let mut numbers = value.split('.').map(str::parse);
        Some(own.cmp(&Version::new(
            numbers.next()?.ok()?,
            numbers.next().unwrap_or(Ok(0)).ok()?,
        )))
    };
    let order = match (name.to_lowercase().as_str(), device) {
        ("brand", _) if value.eq_ignore_ascii_case(brand) => Ordering::Equal,
        ("brand", _) => Ordering::Less,
        ("driver", _) => compare(device.loader_version()?)?,
        // The last driver that the tables know may know a later CUDA than they do.
        ("cuda", _) => compare(device.newest_cuda()?)
            .filter(|order| order.is_ge() || !device.has_the_last_known_driver())?,
        ("arch", Device::Nvidia { capability, .. }) => {
            compare(Version::new(capability.major(), capability.minor()))?
        }
        _ => return None,
    };
    Some(match operator {
        "=" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

/// "And" if `decisive` is false, and "or" if it is true, over answers that may be unknown.
fn combine(answers: impl Iterator<Item = Option<bool>>, decisive: bool) -> Option<bool> {
    let answers: Vec<_> = answers.collect();
    match answers.contains(&Some(decisive)) {
        true => Some(decisive),
        false => (!answers.contains(&None)).then_some(!decisive),
    }
}

/// Whether the container runtime accepts `gpu` under `condition`. `None` where that is not known.
pub(crate) fn is_met(condition: &str, gpu: &Gpu) -> Option<bool> {
    if condition.trim().is_empty() {
        return Some(true);
    }
    let with_brand = |brand: &&str| {
        let all_of = |terms: &str| {
            let terms = terms.split(',').filter(|term| !term.is_empty());
            combine(
                terms.map(|term| term_holds(term, &gpu.device, brand)),
                false,
            )
        };
        combine(condition.split_whitespace().map(all_of), true)
    };
    let answers: Vec<_> = brand_names(gpu).iter().map(with_brand).collect();
    answers[0].filter(|first| answers.iter().all(|answer| *answer == Some(*first)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The long condition is the start of that in NVIDIA's CUDA 12.8 images.
    #[test]
    fn conditions_are_read_as_the_container_runtime_reads_them() {
        let official =
            "cuda>=12.8 brand=tesla,driver>=535,driver<536 brand=nvidia,driver>=535,driver<536";
        for (condition, name, driver, expected) in [
            ("cuda>=12.8", "H100", "550.144.03", Some(false)),
            ("cuda>=12.8", "H100", "570", Some(true)),
            (official, "A100", "535.216.03", Some(true)),
            (official, "A100", "550.144.03", Some(false)),
            (official, "RTX 4090", "535.216.03", Some(false)),
            (official, "sm_80", "535.216.03", None),
            ("arch>=8.0,cuda>=12", "T4", "570", Some(false)),
            ("arch>=8.0 driver>=570.26", "T4", "570.133.20", Some(true)),
            ("future=1", "T4", "570", None),
        ] {
            let gpu = name.parse::<Gpu>().unwrap().with_versions(
                Some(&driver.parse().unwrap()),
                None,
                None,
            );
            assert_eq!(is_met(condition, &gpu), expected, "{condition} on {gpu}");
        }
    }
}
