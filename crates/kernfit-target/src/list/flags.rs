//! The flags by which nvcc, clang and icpx are given targets.

use super::{ListError, names, reader::Reader, words};
use crate::{
    Target,
    nvidia::{Arch, Suffix},
};

pub(super) fn is_compiler(word: &str) -> bool {
    let program = word.rsplit('/').next().unwrap_or(word);
    ["nvcc", "hipcc", "clang", "amdclang", "icpx", "icx", "cmake"]
        .iter()
        .any(|compiler| program.starts_with(compiler))
}

/// What is only settled when all flags are in.
#[derive(Default)]
pub(super) struct Flags<'a> {
    /// The last `-arch` wins.
    arch: Option<&'a str>,
    code: Vec<Target>,
    /// The last `-fsycl-targets` wins, as in PyTorch.
    sycl: Vec<Target>,
    ignored: Vec<&'a str>,
}

/// The values up to the first that is no target, such as a source file. There must be one.
fn leading_targets(flag: &str, values: &[&str]) -> Result<Vec<Target>, ListError> {
    let is_detected = |value: &&&str| **value == "native";
    let targets: Vec<_> = values
        .iter()
        .map_while(|value| words::explicit(value))
        .flatten()
        .collect();
    // A word that looks like a target must not be dropped as if it were a file.
    let mistyped = values.iter().find(|value| {
        let looks_like_one = ["sm_", "compute_", "gfx"]
            .iter()
            .any(|start| value.starts_with(start));
        looks_like_one && words::explicit(value).is_none()
    });
    match (values.iter().find(is_detected), values.first()) {
        (Some(value), _) => Err(ListError::Detected((*value).to_owned())),
        (_, None) => Err(ListError::NoValue(flag.to_owned())),
        (_, Some(first)) if targets.is_empty() || mistyped.is_some() => {
            Err(ListError::Unknown((*mistyped.unwrap_or(first)).to_owned()))
        }
        _ => Ok(targets),
    }
}

/// Whether nvcc makes `code` from the PTX of `source`.
fn is_made_from(code: &Target, source: Arch) -> bool {
    match code {
        Target::Sm(arch) => {
            source.admits(arch.capability, true)
                && (source.suffix != Suffix::Exact || arch.suffix == Suffix::Exact)
        }
        _ => code.cuda_arch() == Some(source),
    }
}

fn generate(source: &Target, codes: Vec<Target>, reader: &mut Reader) {
    for code in codes {
        let is_virtual = !matches!(source, Target::Sm(_));
        match source.cuda_arch() {
            Some(arch) if is_virtual && is_made_from(&code, arch) => {}
            _ => reader
                .list
                .refused
                .push(format!("nvcc cannot make {code} from {source}.")),
        }
        // `arch=compute_100f,code=sm_103` yields code that is marked sm_103f.
        let from_family = source
            .cuda_arch()
            .is_some_and(|arch| arch.suffix == Suffix::Family);
        reader.add(vec![match code {
            Target::Sm(arch) if from_family && arch.suffix == Suffix::Plain => Target::Sm(Arch {
                suffix: Suffix::Family,
                ..arch
            }),
            code => code,
        }]);
    }
}

impl<'a> Flags<'a> {
    pub(super) fn read(
        &mut self,
        flag: &'a str,
        values: &[&'a str],
        reader: &mut Reader,
    ) -> Result<(), ListError> {
        let after = |key: &str| {
            let position = values.iter().position(|value| *value == key);
            let name = format!("{flag} {key}");
            leading_targets(
                &name,
                position.map_or(&[], |position| &values[position + 1..]),
            )
        };
        match flag.trim_start_matches('-') {
            "gencode" | "generate-code" => generate(&after("arch")?[0], after("code")?, reader),
            "arch" | "gpu-architecture" => {
                self.arch = Some(
                    values
                        .first()
                        .ok_or_else(|| ListError::NoValue(flag.to_owned()))?,
                );
            }
            "code" | "gpu-code" => self.code.extend(leading_targets(flag, values)?),
            "offload-arch" | "cuda-gpu-arch" | "amdgpu-target" | "device" => {
                for target in leading_targets(flag, values)? {
                    reader.add(vec![target]);
                }
            }
            // Triples such as spir64_gen name no device; another flag does.
            "fsycl-targets" => {
                let named = values.iter().filter_map(|value| {
                    words::explicit(value.trim_end_matches("-unknown-unknown"))
                });
                self.sycl = named.flatten().collect();
            }
            "fsycl" | "xs" | "xsycl-target-backend" => {}
            _ => self.ignored.push(flag),
        }
        Ok(())
    }

    pub(super) fn finish(self, reader: &mut Reader) -> Result<(), ListError> {
        match self.arch {
            Some(word @ ("all" | "all-major")) => {
                let targets = names::all(word, reader);
                reader.add(targets);
            }
            Some(word) => match leading_targets("-arch", &[word])?.remove(0) {
                source if !self.code.is_empty() => generate(&source, self.code, reader),
                Target::Sm(arch) => {
                    let plain = Target::Compute(Arch::plain(arch.capability));
                    reader.add(vec![Target::Sm(arch), plain, Target::Compute(arch)]);
                }
                target => reader.add(vec![target]),
            },
            None if self.code.is_empty() => {}
            None => return Err(ListError::NoValue("-arch".to_owned())),
        }
        for target in self.sycl {
            reader.add(vec![target]);
        }
        match self.ignored.first() {
            Some(flag) if reader.list.targets.is_empty() => {
                return Err(ListError::Unknown((*flag).to_owned()));
            }
            Some(_) => reader.assume(format!(
                "These flags are taken to name no target: {}.",
                self.ignored.join(" ")
            )),
            None => {}
        }
        Ok(())
    }
}
