//! One word of a list.

use super::{Dialect, ListError, names, reader::Reader};
use crate::{Gpu, Target, amd::TargetId, intel, nvidia::Arch};

/// The targets that a word names whoever reads it: `sm_80`, `gfx942:xnack+`, `pvc`, `xe-lpg`.
pub(super) fn explicit(word: &str) -> Option<Vec<Target>> {
    let word = ["nvidia_gpu_", "amd_gpu_", "amdgcn-amd-amdhsa--"]
        .iter()
        .find_map(|prefix| word.strip_prefix(prefix))
        .unwrap_or(word);
    let unseparated = || Arch::parse(word.strip_prefix("sm")?).map(Target::Sm);
    let target = match Target::from_name(word) {
        Target::Other(_) => {
            unseparated().or_else(|| intel::IpVersion::parse(word).map(Target::Intel))
        }
        Target::Gfx(id) if !is_processor(&id) => None,
        target => Some(target),
    };
    let group: Vec<_> = intel::architectures()
        .iter()
        .filter(|row| row.groups.contains(&word))
        .map(|row| Target::Intel(row.ip))
        .collect();
    target
        .map(|target| vec![target])
        .or((!group.is_empty()).then_some(group))
}

/// Future processors are welcome, but not wildcards such as `gfx110x`.
fn is_processor(id: &TargetId) -> bool {
    id.numbers().is_some()
}

pub(super) fn read(word: &str, reader: &mut Reader) -> Result<Vec<Target>, ListError> {
    let (stem, with_ptx) = match word.strip_suffix("+ptx") {
        Some(stem) => (stem, true),
        None => (word, false),
    };
    let targets = match stem {
        "native" | "auto" | "common" => return Err(ListError::Detected(word.to_owned())),
        "off" | "spir64_gen" => Some(Vec::new()),
        "all" if matches!(reader.dialect, Some(Dialect::Torch | Dialect::TorchCmake)) => {
            return Err(ListError::Detected(word.to_owned()));
        }
        "all" | "all-major" => Some(names::all(stem, reader)),
        _ => explicit(stem)
            .or_else(|| number(stem, with_ptx, reader))
            .or_else(|| names::torch(stem, with_ptx, reader)),
    };
    let mut targets = targets.ok_or_else(|| why_not(word))?;
    if with_ptx {
        let ptx = targets
            .iter()
            .map(|target| target.cuda_arch().map(Target::Compute));
        let ptx: Option<Vec<_>> = ptx.collect();
        targets.extend(ptx.ok_or_else(|| why_not(word))?);
    }
    Ok(targets)
}

/// `8.0`, `8.6(8.0)`, `80`, `90a-real` and `90-virtual`.
fn number(stem: &str, with_ptx: bool, reader: &mut Reader) -> Option<Vec<Target>> {
    // PyTorch's CMake names in brackets the PTX that the machine code is made from.
    let stem = stem.split_once('(').map_or(stem, |(code, _)| code);
    let (digits, form) = stem.split_once('-').unwrap_or((stem, ""));
    let arch = Arch::parse(digits).filter(|arch| arch.capability.major() >= 2)?;
    let (code, ptx) = (Target::Sm(arch), Target::Compute(arch));
    Some(match (form, reader.dialect) {
        ("real", _) => vec![code],
        ("virtual", _) => vec![ptx],
        ("", _) if with_ptx || digits.contains('.') => vec![code],
        ("", Some(Dialect::Cmake)) => vec![code, ptx],
        ("", Some(_)) => vec![code],
        ("", None) => {
            reader.assume(
                "Bare numbers such as 80 are taken as CMake takes them: machine code and PTX."
                    .to_owned(),
            );
            vec![code, ptx]
        }
        _ => return None,
    })
}

fn why_not(word: &str) -> ListError {
    let is_major = word
        .parse()
        .is_ok_and(|major: u32| (3..20).contains(&major));
    match word.parse::<Gpu>() {
        _ if is_major => ListError::LostFraction(word.to_owned()),
        Ok(gpu) if !word.starts_with("gfx") => {
            ListError::Gpu(word.to_owned(), gpu.device.own_target())
        }
        _ => ListError::Unknown(word.to_owned()),
    }
}

/// PyTorch builds SPIR-V beside any Intel devices that it is given.
pub(super) fn add_implied(reader: &mut Reader) {
    let is_torch = matches!(reader.dialect, Some(Dialect::Torch | Dialect::TorchCmake));
    let is_intel = |target: &Target| matches!(target, Target::Intel(_));
    if is_torch && reader.list.targets.iter().any(is_intel) {
        reader.list.include(Target::Spir64);
    }
}
