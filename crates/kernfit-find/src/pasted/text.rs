//! Finding GPUs, the driver and versions in the output of `nvidia-smi`, `pip`, `conda` and `collect_env`.

use std::collections::BTreeMap;

use kernfit_model::canonical;
use kernfit_target::{Device, Driver, Gpu};
use lazy_regex::{Regex, regex};
use pep440_rs::Version;

/// What a text says of somebody's machine.
#[derive(Clone, Debug, Default)]
pub struct Pasted {
    /// Each with the driver, where the text has that.
    pub gpus: Vec<Gpu>,
    /// The names that were given for GPUs, and that kernfit cannot tell.
    pub unknown_gpus: Vec<String>,
    /// The NVIDIA driver.
    pub driver: Option<Driver>,
    /// Such as `3.11`.
    pub python: Option<String>,
    /// As `--platform` takes it.
    pub platform: &'static str,
    /// The installed packages, by their canonical names.
    pub packages: BTreeMap<String, Listed>,
    /// The packages whose files a traceback passes through.
    pub(super) traced: Vec<String>,
}

/// An installed package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listed {
    /// A wheel of this version, which may name its build: `2.7.1+cu128`.
    Wheel(Version),
    /// A conda package of this version, which is built apart from every wheel.
    Conda(String),
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The first group of each match of each of `patterns`.
fn matches<'a>(patterns: &[&str], text: &'a str) -> Vec<&'a str> {
    let of_one = |source: &&str| {
        Vec::from_iter(
            pattern(source)
                .captures_iter(text)
                .filter_map(|found| Some(found.get(1)?.as_str().trim())),
        )
    };
    patterns.iter().flat_map(of_one).collect()
}

impl Pasted {
    /// Reads whatever it recognises in `text`, and passes over the rest.
    pub fn read(text: &str) -> Self {
        // Trackers quote, indent and mark up what is pasted into them.
        let plain = |line: &str| {
            line.trim_start_matches(['>', '-', ' ', '\t', '\u{feff}'])
                .replace('\u{a0}', " ")
                .replace(['`', '*'], "")
                .trim()
                .to_owned()
        };
        let text = &Vec::from_iter(text.split(['\n', '\r']).map(plain)).join("\n");
        let driver = driver(text);
        let (gpus, unknown_gpus) = gpus(text);
        let has = |source: &str| pattern(source).is_match(text);
        Self {
            gpus: Gpu::merge(
                gpus.into_iter()
                    .map(|gpu| gpu.with_versions(driver.as_ref(), None, None)),
            ),
            unknown_gpus,
            driver,
            python: matches(
                &[
                    r"(?i)Python version *: *(3\.\d+)",
                    r"[/\\]python(3\.\d+)[/\\]",
                    r"(?m)^python +(3\.\d+)",
                ],
                text,
            )
            .first()
            .map(|version| version.to_string()),
            platform: match () {
                () if has(r"(?im)^(?:OS|Python platform) *:.*Windows|\\site-packages\\| WDDM ") => {
                    "windows"
                }
                () if has(r"(?im)^(?:OS|Python platform|Architecture) *:.*aarch64") => {
                    "linux/arm64"
                }
                () => "linux",
            },
            packages: packages(text),
            traced: matches(&[r"(?:site|dist)-packages[/\\]+(\w+)"], text)
                .into_iter()
                .map(canonical)
                .collect(),
        }
    }
}

fn driver(text: &str) -> Option<Driver> {
    let stated = matches(
        &[
            r"(?i)(?:Driver|KMD)(?: Version)? *: *(\d{3}(?:\.\d+)+)",
            r"NVIDIA-SMI +(\d{3}(?:\.\d+)+)",
        ],
        text,
    );
    let by_version = stated.into_iter().find_map(|version| version.parse().ok());
    // PyTorch gives the driver's CUDA release as 12040 for 12.4.
    let by_complaint = || {
        let number: u32 = matches(&[r"too old \(found version (\d{5})\)"], text)
            .first()?
            .parse()
            .ok()?;
        Driver::for_cuda(kernfit_target::Version::new(
            number / 1000,
            number % 1000 / 10,
        ))
        .ok()
    };
    by_version.or_else(by_complaint)
}

/// A statement of the architecture outranks a name, which nvidia-smi may have cut short.
fn gpus(text: &str) -> (Vec<Gpu>, Vec<String>) {
    let with_architecture = [
        r"(?m)(?:^|: )((?:NVIDIA|GeForce|Tesla|Quadro)[^:\n]*?) with CUDA capability (sm_\d+)",
        r"Found GPU\d+ (.+?) which is of (?:cuda|compute) capability (?:\(CC\) )?(\d+\.\d)",
        r"(?m)^GPU (?:\d+|models and configuration) *: *(.*?) *\((gfx[0-9a-f]+)[^)]*\)",
    ];
    let mut gpus = Vec::new();
    for source in with_architecture {
        for (_, [name, architecture]) in pattern(source)
            .captures_iter(text)
            .map(|found| found.extract())
        {
            let device: Option<Device> = architecture.parse::<Gpu>().ok().map(|gpu| gpu.device);
            gpus.extend(device.map(|device| {
                Gpu::reported(if name.is_empty() { architecture } else { name }, device)
            }));
        }
    }
    let named = [
        r"(?m)^(?:GPU models and configuration *: *)?GPU \d+ *: *([^(\n]+)",
        r"(?m)^GPU(?: models and configuration)? *: *((?:NVIDIA|AMD|Radeon|Tesla|GeForce|Quadro|RTX|GTX)[^(,\n]+)",
        r"(?m)^\| +\d+ +(\S.*?) +(?:On|Off|N/A|WDDM|TCC) +\|",
    ];
    let mut unknown = Vec::new();
    for name in matches(&named, text) {
        let is_stated = |gpu: &Gpu| gpu.name.starts_with(name.trim_end_matches("...").trim());
        match name.parse::<Gpu>() {
            _ if gpus.iter().any(is_stated) => {}
            Ok(gpu) => gpus.push(gpu),
            Err(_) => unknown.push(name.to_owned()),
        }
    }
    unknown.dedup();
    (gpus, unknown)
}

fn packages(text: &str) -> BTreeMap<String, Listed> {
    let row = regex!(
        r"^(?:\[(?:pip3?|conda)\] +)?([A-Za-z][\w.-]*)(?:==| +)v?(\d[\w.+!]*)(?: +(\S+)(?: +(\S+))?)?$"
    );
    let mut packages = BTreeMap::new();
    for found in text.lines().filter_map(|line| row.captures(line)) {
        let cell = |group| found.get(group).map_or("", |cell| cell.as_str());
        let (name, version, build, channel) = (canonical(cell(1)), cell(2), cell(3), cell(4));
        let is_a_wheel = build.is_empty() || build == "pypi_0" || build.contains(['/', '\\']);
        match version.parse() {
            Ok(version) if is_a_wheel => drop(packages.insert(name, Listed::Wheel(version))),
            _ if is_a_wheel => {}
            _ => {
                let (name, listed) = conda_package(name, version, build, channel);
                packages.entry(name).or_insert(listed);
            }
        }
    }
    // What the program says of itself is the release that was imported.
    for (title, name) in [("(?:Py)?Torch", "torch"), ("vLLM", "vllm")] {
        let stated = matches(&[&format!(r"(?im)^{title}(?: version)? *: *(\d\S*)")], text);
        let is_condas = matches!(packages.get(name), Some(Listed::Conda(_)));
        if let Some(version) = stated
            .first()
            .and_then(|version| version.parse::<Version>().ok())
            .filter(|_| !is_condas)
        {
            let is_less_exact = matches!(packages.get(name), Some(Listed::Wheel(listed)) if listed.is_local() && !version.is_local());
            packages.extend((!is_less_exact).then(|| (name.to_owned(), Listed::Wheel(version))));
        }
    }
    packages
}

/// A vendor's own conda channel has the same builds as its index of wheels, and names them in the build.
fn conda_package(name: String, version: &str, build: &str, channel: &str) -> (String, Listed) {
    let index = kernfit_catalogue::declared::indexes()
        .iter()
        .find(|index| index.vendor.eq_ignore_ascii_case(channel));
    let name = match index {
        Some(index) if index.vendor.eq_ignore_ascii_case(&name) => index.lead().to_owned(),
        _ => name,
    };
    let label = match matches(&[r"_(cuda\d+\.\d+|cu\d{3}|cpu)"], build).first() {
        Some(label) if index.is_some_and(|index| index.packages.contains(&&*name)) => {
            label.replace("cuda", "cu").replace('.', "")
        }
        _ => return (name, Listed::Conda(version.to_owned())),
    };
    let listed = format!("{version}+{label}")
        .parse()
        .map_or_else(|_| Listed::Conda(version.to_owned()), Listed::Wheel);
    (name, listed)
}
