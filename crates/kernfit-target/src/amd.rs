//! AMD's processors and target ids, and which code runs where.

use std::{fmt, sync::LazyLock};

use crate::{
    Fit, Version,
    table::{optional_cell, rows},
};

/// A target id such as `gfx90a:xnack+`. In code an unstated feature means either setting.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId {
    /// The name without features: `gfx90a`.
    pub processor: String,
    /// Whether error correction of the on-chip memory is on, if that is stated.
    pub sramecc: Option<bool>,
    /// Whether page faults are retried, if that is stated.
    pub xnack: Option<bool>,
}

impl TargetId {
    /// The processor with no feature stated.
    pub fn plain(processor: &str) -> Self {
        Self {
            processor: processor.to_owned(),
            sramecc: None,
            xnack: None,
        }
    }

    /// Reads a lower-case target id, with its features in any order.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(':');
        let processor = parts.next()?;
        let number = processor.strip_prefix("gfx")?;
        let well_formed = number.len() >= 3
            && number.starts_with(|c: char| c.is_ascii_digit())
            && number
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '-');
        let mut id = Self::plain(processor);
        for feature in parts {
            let (slot, on) = match feature {
                "xnack+" => (&mut id.xnack, true),
                "xnack-" => (&mut id.xnack, false),
                "sramecc+" => (&mut id.sramecc, true),
                "sramecc-" => (&mut id.sramecc, false),
                _ => return None,
            };
            if slot.replace(on).is_some() {
                return None;
            }
        }
        well_formed.then_some(id)
    }

    /// The processor that KFD and `HSA_OVERRIDE_GFX_VERSION` call major.minor.step.
    pub fn from_numbers(major: u32, minor: u32, step: u32) -> Self {
        Self::plain(&format!("gfx{major}{minor:x}{step:x}"))
    }

    /// Major, minor and step. A generic target has those of its first member.
    pub fn numbers(&self) -> Option<(u32, u32, u32)> {
        let number = self.processor.strip_prefix("gfx")?;
        if let Some(family) = number.strip_suffix("-generic") {
            let (major, minor) = family.split_once('-').unwrap_or((family, "0"));
            return Some((major.parse().ok()?, minor.parse().ok()?, 0));
        }
        let number = number.split('-').next()?;
        let (major, rest) = number.split_at_checked(number.len().checked_sub(2)?)?;
        let rest = u32::from_str_radix(rest, 16).ok()?;
        Some((major.parse().ok()?, rest >> 4, rest & 0xf))
    }

    /// Whether it stands for a family of processors, as `gfx11-generic` does.
    pub fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// Whether `other` is this processor, or its generic target.
    pub fn is_within(&self, other: &Self) -> bool {
        self.processor == other.processor
            || self
                .row()
                .is_some_and(|row| row.generic == Some(&other.processor))
    }

    /// What the table says of its processor.
    pub fn row(&self) -> Option<&'static Processor> {
        processors().iter().find(|row| row.name == self.processor)
    }

    /// The first feature that is stated although the processor lacks it.
    pub fn unsupported_feature(&self) -> Option<&'static str> {
        let row = self.row()?;
        let stated = [
            ("sramecc", self.sramecc, row.sramecc),
            ("xnack", self.xnack, row.xnack),
        ];
        let lacking = stated
            .iter()
            .find(|(_, setting, supported)| setting.is_some() && !supported);
        lacking.map(|(name, ..)| *name)
    }

    /// The same device with its unstated features as they are out of the box.
    pub fn with_default_features(&self) -> Self {
        let Some(row) = self.row() else {
            return self.clone();
        };
        let xnack_always_on = row.generic == Some("gfx12-5-generic");
        Self {
            processor: self.processor.clone(),
            sramecc: self.sramecc.or(row.sramecc.then_some(true)),
            xnack: self.xnack.or(row.xnack.then_some(xnack_always_on)),
        }
    }

    /// How a code object for this target serves `device`.
    pub(crate) fn fit(&self, device: &Self) -> Fit {
        let device = device.with_default_features();
        let agrees =
            |code: Option<bool>, device: Option<bool>| code.zip(device).is_none_or(|(a, b)| a == b);
        if !agrees(self.xnack, device.xnack) || !agrees(self.sramecc, device.sramecc) {
            return Fit::No;
        }
        if self.processor == device.processor {
            return Fit::Native;
        }
        let Some(row) = device.row() else {
            return Fit::Unsure;
        };
        let major = |id: &Self| id.numbers().map(|(major, ..)| major);
        // Membership is only known for the processors and generics that clang 22 writes.
        let membership_unknown = self.row().is_none() || (row.generic.is_none() && !row.verified);
        if row.generic == Some(&self.processor) {
            Fit::Native
        } else if self.is_generic() && membership_unknown && major(self) == major(&device) {
            Fit::Unsure
        } else {
            Fit::No
        }
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

/// A row of `data/amd-processors.tsv`.
#[derive(Debug)]
pub struct Processor {
    /// As targets spell it: `gfx90a`.
    pub name: &'static str,
    /// The low byte of a code object's `e_flags`.
    pub machine: u8,
    /// Whether it has the `sramecc` setting.
    pub sramecc: bool,
    /// Whether it has the `xnack` setting.
    pub xnack: bool,
    /// The generic target whose code it also runs.
    pub generic: Option<&'static str>,
    /// The processor that it is known to pass for under `HSA_OVERRIDE_GFX_VERSION`.
    pub passes_for: Option<&'static str>,
    /// The first ROCm release whose runtime knows it, where that is later than 4.1 and established.
    pub first_rocm: Option<Version>,
    /// Where the first is not established: the release before which none knows it.
    pub not_before: Option<Version>,
    verified: bool,
}

/// Every AMD processor and generic target that kernfit knows.
pub fn processors() -> &'static [Processor] {
    static TABLE: LazyLock<Vec<Processor>> = LazyLock::new(|| {
        let stated = |text: &'static str| Some(text).filter(|text| !text.is_empty());
        rows(crate::table::text("amd-processors"))
            .map(
                |[
                    name,
                    machine,
                    features,
                    generic,
                    passes_for,
                    first_rocm,
                    not_before,
                    source,
                ]| Processor {
                    name,
                    machine: u8::from_str_radix(machine, 16)
                        .expect("a built-in number is hexadecimal"),
                    sramecc: features.contains("sramecc"),
                    xnack: features.contains("xnack"),
                    generic: stated(generic),
                    passes_for: stated(passes_for),
                    first_rocm: optional_cell(first_rocm),
                    not_before: optional_cell(not_before),
                    verified: source.starts_with("clang"),
                },
            )
            .collect()
    });
    &TABLE
}
