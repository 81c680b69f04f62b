//! The GPUs and the driver that a pasted text names.

use std::ops::Range;

use itertools::Itertools;
use kernfit_target::{Driver, Gpu, Vendor, Version};
use lazy_regex::regex;

use super::plain::{matches, pattern};

/// Lines in which a program gives a GPU's name with its architecture.
const WITH_ARCHITECTURE: [&str; 8] = [
    r"(?m)(?:^|: )(?P<name>(?:NVIDIA|GeForce|Tesla|Quadro)[^:\n]*?) with CUDA capability (?P<arch>sm_\d+)",
    r"Found GPU\d+ (?P<name>.+?) which is of (?:cuda|compute) capability (?:\(CC\) )?(?P<arch>\d+\.\d)",
    r"(?m)^GPU (?:\d+|models and configuration) *: *(?P<name>.*?) *\((?P<arch>gfx[0-9a-f]+)[^)]*\)",
    // ggml.
    r"Device \d+: (?P<name>[^,\n]+), (?:compute capability )?(?P<arch>\d+\.\d|gfx[0-9a-f]+)",
    // TensorFlow.
    r"name: (?P<name>[^,\n]+), pci bus id: [^,\n]+, compute capability: (?P<arch>\d+\.\d)",
    r"name: (?P<name>[^,\n]+) computeCapability: (?P<arch>\d+\.\d)",
    // Ollama.
    r#"compute=(?P<arch>\d+\.\d|gfx[0-9a-f]+) [^\n]*?(?:name|description)="(?P<name>[^"\n]+)""#,
    r"(?:gpu_type=|AMD arch: |compute=)(?P<arch>gfx[0-9a-f]+)(?P<name>)",
];
/// Lines that hold just one name, as a tool prints it.
const PRINTED: [&str; 4] = [
    r"(?m)^(?:GPU models and configuration *: *)?GPU [\d,]+ *: *([^(|\n]+)",
    r"(?m)^\| +\d+ +(\S.*?) +(?:On|Off|N/A|WDDM|TCC) +\|",
    // ComfyUI.
    r"(?m)^(?:Name|Device): (?:cuda|xpu):\d+ (.+?)(?: : .*)?$",
    r"(?m)^device info: (.+?)-\d+,",
];
/// Lines whose label says that a person has typed GPUs there.
const TYPED: [&str; 1] =
    [r"(?im)^(?:my )?(?:GPUs?|graphics|video card|hardware|accelerator)\b[^:\n]{0,30}: *(.+)$"];

/// The GPUs that `text` mentions among other words.
fn mentioned(text: &str) -> Vec<Gpu> {
    let name = regex!(
        r"(?i)\b(?:(?:RTX|GTX|RX|Arc|Radeon|Quadro|Tesla) ?(?:PRO ?)?[A-Z]?\d{2,4}[MS]?(?: ?(?:Ti|Super|XTX|XT|GRE|Ada)\b)?|[AHBV][128]00|G[BH]200|H20|L40S?|A10G?|A[34]0|A[456]000|[TL]4|P(?:40|100)|MI\d{2,3}[XA]?|[3-5]0[5-9]0|gfx[0-9a-f]{3,4}|DGX Spark)\b"
    );
    // A bare number may be a line or a port, and a list of targets names no GPU of the reporter's.
    let is_meant = |found: &Range<usize>| {
        let (before, after) = (&text[..found.start], &text[found.end..]);
        let is_a_word = !before.ends_with(['/', '_', '-', '.', ':', '=', ';', '['])
            && !after.starts_with(['/', '_', ';', ']']);
        let is_bare = text[found.clone()]
            .bytes()
            .all(|byte| byte.is_ascii_digit());
        is_a_word
            && (!is_bare
                || text.len() < 80
                || regex!(r"(?i)(nvidia|geforce|my|an?|\dx) $").is_match(
                    before
                        .get(before.len().saturating_sub(9)..)
                        .unwrap_or_default(),
                ))
    };
    name.find_iter(text)
        .map(|found| found.range())
        .filter(is_meant)
        .filter_map(|found| Gpu::recognised(&text[found]))
        .collect()
}

/// What a text says of its GPUs.
#[derive(Clone, Debug, Default)]
pub(super) struct Named {
    pub gpus: Vec<Gpu>,
    /// The names that kernfit cannot tell.
    pub unknown: Vec<String>,
    /// The GPUs of several architectures that only its prose mentions.
    pub open: Vec<Gpu>,
}

/// ROCm's torch gives a Radeon a "cuda capability", so the vendor comes from the name.
fn stated(name: &str, architecture: &str) -> Option<Gpu> {
    let device = architecture.parse::<Gpu>().ok()?.device;
    let is_anothers = device.vendor() == Vendor::Nvidia
        && regex!(r"(?i)\b(AMD|Radeon|Instinct|Intel|Arc)\b").is_match(name);
    match is_anothers {
        true => name.parse().ok().or_else(|| mentioned(name).pop()),
        false => Some(Gpu::reported(
            if name.is_empty() { architecture } else { name },
            device,
        )),
    }
}

/// A statement of the architecture outranks a name, which nvidia-smi may have cut short. Both outrank what was typed.
pub(super) fn gpus(text: &str) -> Named {
    let mut named = Named::default();
    for source in WITH_ARCHITECTURE {
        for found in pattern(source).captures_iter(text) {
            let (name, architecture) = (found["name"].trim(), &found["arch"]);
            match stated(name, architecture) {
                Some(gpu)
                    if name.is_empty()
                        && named.gpus.iter().any(|other| other.device == gpu.device) => {}
                Some(gpu) => named.gpus.push(gpu),
                None => named.unknown.push(name.to_owned()),
            }
        }
    }
    for name in matches(&PRINTED, text) {
        let is_stated = |gpu: &Gpu| gpu.name.starts_with(name.trim_end_matches("...").trim());
        match name.parse::<Gpu>() {
            _ if named.gpus.iter().any(is_stated) => {}
            Ok(gpu) => named.gpus.push(gpu),
            Err(_) => named.unknown.push(name.to_owned()),
        }
    }
    let is_printed = !named.gpus.is_empty();
    for line in matches(&TYPED, text).into_iter().filter(|_| !is_printed) {
        let whole = line
            .split([',', '('])
            .next()
            .and_then(|name| Gpu::recognised(name.trim()));
        match (mentioned(line), whole) {
            (several, _) if several.len() > 1 => named.gpus.extend(several),
            (_, Some(gpu)) => named.gpus.push(gpu),
            (one, None) => named.gpus.extend(one),
        }
    }
    if named.gpus.is_empty() {
        named.gpus = mentioned(text)
            .into_iter()
            .unique_by(|gpu| gpu.device.own_target())
            .collect();
        if named.gpus.len() > 1 {
            named.open = std::mem::take(&mut named.gpus);
        }
    }
    // What nvidia-smi cut short, the reporter has often typed out.
    let is_typed_out = !is_printed && !named.gpus.is_empty();
    named
        .unknown
        .retain(|name| !(is_typed_out && name.ends_with("...")));
    named.unknown = named.unknown.into_iter().unique().collect();
    named
}

/// Each branch of the driver that the text states.
pub(super) fn drivers(text: &str) -> Vec<Driver> {
    let stated = [
        r"(?i)(?:Driver|KMD)(?: Version)?(?: is)?[ :=]+v?(\d{3}(?:\.\d+)+)\b",
        r"NVIDIA-SMI +(\d{3}(?:\.\d+)+)",
        r"(?im)^(?:NVIDIA |GPU |CUDA )?Drivers?(?: Version)? *: *R?(\d{3})\b",
    ];
    let stated = matches(&stated, text)
        .into_iter()
        .flat_map(str::parse::<Driver>);
    let stated = stated
        .filter(Driver::is_plausible)
        .unique_by(|driver| driver.version().major)
        .collect_vec();
    // PyTorch gives the driver's CUDA release as 12040 for 12.4, and Ollama gives it as it is.
    let of_torch = matches(&[r"too old \(found version (\d{5})\)"], text)
        .into_iter()
        .flat_map(str::parse::<u32>);
    let of_ollama = matches(&[r"(?i)library=cuda [^\n]*driver=(1\d\.\d+)"], text)
        .into_iter()
        .flat_map(str::parse);
    let by_cuda = of_torch
        .map(|number| Version::new(number / 1000, number % 1000 / 10))
        .chain(of_ollama);
    match stated.is_empty() {
        true => by_cuda.unique().flat_map(Driver::for_cuda).collect(),
        false => stated,
    }
}
