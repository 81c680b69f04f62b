//! The file's tables and keys, and from them to a [`Config`], with every error at its line.

use std::{collections::BTreeMap, fmt::Display, ops::Range, path::Path, str::FromStr};

use bytesize::ByteSize;
use itertools::Itertools;
use kernfit_target::{
    Gpu, Toolkits, Vendor,
    list::{self, Dialect},
};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::{
    Allowance, Budget, Build, Component, Config, ConfigError, Pattern, Prefer, values::Words,
    variable,
};

pub(crate) const PYPROJECT: &str = "pyproject.toml";

type Value = Option<Spanned<Words>>;
type Named<T> = BTreeMap<Spanned<String>, T>;

/// Which GPUs matter, what is built for them, and what a release has to satisfy.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "kernfit.toml")]
pub struct ConfigFile {
    /// The GPUs that matter, each under a name of your choice.
    #[schemars(with = "BTreeMap<String, FleetTable>")]
    fleet: Named<FleetTable>,
    build: BuildTable,
    /// Parts of the build that support only some targets.
    #[schemars(with = "BTreeMap<String, ComponentTable>")]
    component: Named<ComponentTable>,
    budget: BudgetTable,
    /// Findings that are accepted.
    allow: Vec<AllowTable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FleetTable {
    /// A product name or an architecture, or several.
    #[schemars(with = "Words")]
    gpu: Spanned<Words>,
    /// The NVIDIA driver.
    #[schemars(with = "Option<Words>")]
    driver: Value,
    /// The CUDA runtime, which selects among a package's builds for several.
    #[schemars(with = "Option<Words>")]
    cuda: Value,
    /// The ROCm release.
    #[schemars(with = "Option<Words>")]
    rocm: Value,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BuildTable {
    /// The target list, in any spelling. Left out, it is planned from the fleet.
    #[schemars(with = "Option<Words>")]
    targets: Value,
    /// A list for each toolkit that has its own, under keys such as "cuda12.8" or "rocm6.4 rocm7.0".
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Words>")]
    targets_for: Named<Spanned<Words>>,
    /// Who reads the list, where that decides what it means.
    dialect: Option<Dialect>,
    /// The CUDA or ROCm release that builds: "12.8", "rocm6.4", or one of each.
    #[schemars(with = "Option<Words>")]
    toolkit: Value,
    prefer: Option<Prefer>,
    /// Whether a planned list gets PTX for future GPUs.
    ptx: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ComponentTable {
    /// Targets, wildcards or vendors; nothing else is built.
    #[schemars(with = "Option<Words>")]
    supports: Value,
    /// Targets, wildcards or vendors that are not built.
    #[schemars(with = "Option<Words>")]
    excludes: Value,
    /// The lowest target, for each vendor that has one.
    #[schemars(with = "Option<Words>")]
    min_target: Value,
    /// The lowest CUDA or ROCm release that builds it.
    #[schemars(with = "Option<Words>")]
    min_toolkit: Value,
    /// The files that it becomes, with * and ? as wildcards.
    #[schemars(with = "Option<Words>")]
    files: Value,
    /// Its source files, or their objects, with * and ? as wildcards.
    #[schemars(with = "Option<Words>")]
    sources: Value,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BudgetTable {
    /// The most that each input may take as it is stored, such as "400 MB".
    #[schemars(with = "Option<Words>")]
    artifact: Value,
    /// The most that the GPU code of all inputs may take.
    #[schemars(with = "Option<Words>")]
    gpu_code: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AllowTable {
    /// The rule's name.
    #[schemars(with = "String")]
    rule: Spanned<String>,
    /// Only for this GPU or fleet entry.
    gpu: Option<String>,
    /// Only in packages of this name, with * and ? as wildcards.
    package: Option<String>,
    /// Only in these files, with * and ? as wildcards.
    file: Option<String>,
    /// Why it is acceptable; shown with the finding.
    #[schemars(with = "String")]
    reason: Spanned<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    tool: Tools,
}

#[derive(Default, Deserialize)]
struct Tools {
    kernfit: Option<ConfigFile>,
}

struct Source<'a> {
    text: &'a str,
    path: &'a Path,
}

/// `None` for a `pyproject.toml` without kernfit's table.
pub(crate) fn parse(text: &str, path: &Path) -> Result<Option<Config>, ConfigError> {
    let source = Source { text, path };
    let file = if path.ends_with(PYPROJECT) {
        toml::from_str(text).map(|pyproject: Pyproject| pyproject.tool.kernfit)
    } else {
        toml::from_str(text).map(Some)
    };
    let file = file.map_err(|error| source.error(error.span().unwrap_or(0..0), error.message()))?;
    file.map(|file| source.config(file)).transpose()
}

fn in_file_order<T>(tables: Named<T>) -> impl Iterator<Item = (Spanned<String>, T)> {
    let start = |(name, _): &(Spanned<String>, T)| name.span().start;
    tables.into_iter().sorted_by_key(start)
}

impl Source<'_> {
    fn line(&self, span: &Range<usize>) -> usize {
        let before = self.text.bytes().take(span.start);
        before.filter(|byte| *byte == b'\n').count() + 1
    }

    fn error(&self, span: Range<usize>, cause: impl Display) -> ConfigError {
        let line = self.line(&span);
        let excerpt = self.text.lines().nth(line - 1).unwrap_or_default();
        ConfigError::Invalid {
            path: self.path.to_owned(),
            line,
            cause: cause.to_string().trim().replace("field", "key"),
            excerpt: excerpt.trim().chars().take(200).collect(),
        }
    }

    fn read<T, E: Display>(
        &self,
        value: &Value,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, ConfigError> {
        let read = |value: &Spanned<Words>| {
            parse(&value.get_ref().joined()).map_err(|cause| self.error(value.span(), cause))
        };
        value.as_ref().map(read).transpose()
    }

    fn config(&self, file: ConfigFile) -> Result<Config, ConfigError> {
        let size = |text: &str| {
            let size = ByteSize::from_str(&text.replace('_', ""));
            size.map(|size| size.as_u64())
                .map_err(|_| format!("`{text}` is not a size; write it like 400 MB or 1.5 GiB"))
        };
        let mut config = Config {
            path: Some(self.path.to_owned()),
            build: self.build(&file.build)?,
            budget: Budget {
                artifact: self.read(&file.budget.artifact, size)?,
                gpu_code: self.read(&file.budget.gpu_code, size)?,
            },
            ..Config::default()
        };
        for (name, table) in in_file_order(file.fleet) {
            config.fleet.extend(self.gpus(name.get_ref(), &table)?);
        }
        for (name, table) in in_file_order(file.component) {
            self.check_name(&name, &config.components)?;
            let component = self.component(name.into_inner(), table)?;
            config.components.push(component);
        }
        for table in file.allow {
            config.allowances.push(self.allowance(table)?);
        }
        Ok(config)
    }

    fn gpus(&self, name: &str, table: &FleetTable) -> Result<Vec<Gpu>, ConfigError> {
        let driver = self.read(&table.driver, str::parse)?;
        let cuda = self.read(&table.cuda, str::parse)?;
        let rocm = self.read(&table.rocm, str::parse)?;
        let gpu = |text: &String| {
            let gpu = Gpu::from_str(text).map_err(|cause| self.error(table.gpu.span(), cause))?;
            Ok(Gpu {
                hosts: vec![name.to_owned()],
                ..gpu.with_versions(driver.as_ref(), cuda, rocm)
            })
        };
        table.gpu.get_ref().0.iter().map(gpu).collect()
    }

    fn build(&self, table: &BuildTable) -> Result<Build, ConfigError> {
        let mut build = Build {
            targets_for: BTreeMap::new(),
            targets: table.targets.as_ref().map(|list| list.get_ref().joined()),
            dialect: table.dialect,
            toolkits: self.read(&table.toolkit, str::parse)?.unwrap_or_default(),
            prefer: table.prefer.unwrap_or_default(),
            ptx: table.ptx.unwrap_or_default(),
        };
        self.read(&table.targets, |_| build.list())?;
        for (key, list) in &table.targets_for {
            let text = list.get_ref().joined();
            for word in key
                .get_ref()
                .split([' ', ','])
                .filter(|word| !word.is_empty())
            {
                let toolkits: Toolkits = word
                    .parse()
                    .map_err(|cause| self.error(key.span(), cause))?;
                list::parse(&text, build.dialect, toolkits.cuda)
                    .map_err(|cause| self.error(list.span(), cause))?;
                let release = Vendor::ALL
                    .into_iter()
                    .find_map(|vendor| Some((vendor, toolkits.of(vendor)?)));
                if release
                    .and_then(|release| build.targets_for.insert(release, text.clone()))
                    .is_some()
                {
                    return Err(self.error(key.span(), format!("{toolkits} has two lists")));
                }
            }
        }
        Ok(build)
    }

    /// Names become parts of CMake and shell variables.
    fn check_name(&self, name: &Spanned<String>, known: &[Component]) -> Result<(), ConfigError> {
        let text = name.get_ref();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let is_twin = |other: &&Component| variable(&other.name) == variable(text);
        let cause = if text.is_empty() || !text.chars().all(is_plain) {
            "a component's name may hold only letters, digits, _, - and .".to_owned()
        } else if let Some(twin) = known.iter().find(is_twin) {
            format!("`{text}` and `{}` would set the same variables", twin.name)
        } else {
            return Ok(());
        };
        Err(self.error(name.span(), cause))
    }

    fn component(&self, name: String, table: ComponentTable) -> Result<Component, ConfigError> {
        let targets = |text: &str| list::parse(text, Some(Dialect::Nvcc), None);
        let excludes = self.read(&table.excludes, Pattern::parse_all)?;
        let lowest = self.read(&table.min_target, targets)?;
        let min_toolkits = self.read(&table.min_toolkit, str::parse)?;
        Ok(Component {
            name,
            supports: self.read(&table.supports, Pattern::parse_all)?,
            excludes: excludes.unwrap_or_default(),
            min_targets: lowest.unwrap_or_default().targets,
            min_toolkits: min_toolkits.unwrap_or_default(),
            files: table.files.map(Spanned::into_inner).unwrap_or_default().0,
            sources: table.sources.map(Spanned::into_inner).unwrap_or_default().0,
        })
    }

    fn allowance(&self, table: AllowTable) -> Result<Allowance, ConfigError> {
        if table.reason.get_ref().trim().is_empty() {
            return Err(self.error(table.reason.span(), "say why the finding is acceptable"));
        }
        Ok(Allowance {
            line: self.line(&table.rule.span()),
            rule: table.rule.get_ref().trim().to_lowercase().replace('_', "-"),
            gpu: table.gpu,
            package: table.package,
            file: table.file,
            reason: table.reason.into_inner(),
        })
    }
}
