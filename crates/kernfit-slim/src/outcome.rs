//! What slimming did to one file.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_code::FileCode;
use kernfit_target::{
    Device, Floor, Placement, Target, Unit, Vendor, Verdict, products,
    roles::CountedFile,
    route,
    verdict::{self, Scope},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Policy;

/// Why device code is left whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Untouched {
    Sycl,
    Windows,
    Embedded,
    Loose,
    LinkInput,
    MixedSection,
    ReadInside,
    OtherMachine,
    NoSections,
    IrregularTables,
    AppendedData,
    InArchive,
    BehindLink,
}

impl Untouched {
    /// For a unit outside the sections that hold only containers.
    pub(crate) fn of(unit: &Unit) -> Self {
        match unit.placement {
            Placement::Loose => Self::Loose,
            Placement::Embedded => Self::Embedded,
            _ if unit.is_for(Vendor::Intel) => Self::Sycl,
            Placement::Relocatable => Self::LinkInput,
            Placement::Registered => Self::MixedSection,
        }
    }

    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::Sycl => "SYCL images, which kernfit does not slim",
            Self::Windows => "in Windows files, which kernfit does not rewrite",
            Self::Embedded => "embedded in data, where the library finds it by its own means",
            Self::Loose => "in device files, which programs load by name",
            Self::LinkInput => "the input of a device link, outside any fatbin container",
            Self::MixedSection => "in a section that holds more than CUDA and HIP containers",
            Self::ReadInside => "in containers that host code points into",
            Self::OtherMachine => "in files for a processor other than x86-64 and AArch64",
            Self::NoSections => "in files without a section table",
            Self::IrregularTables => "in files whose sections or segments overlap or do not add up",
            Self::AppendedData => "in files with data appended, which would no longer be found",
            Self::InArchive => "in archives that kernfit does not rewrite; unpack them first",
            Self::BehindLink => "behind links that lead out of the folder",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub images: usize,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Before and after.
    pub targets: BTreeMap<Target, [Tally; 2]>,
    pub untouched: BTreeMap<Untouched, u64>,
    /// Why freed bytes stay in the file, as zeros.
    pub in_place: BTreeSet<&'static str>,
    /// Architectures on which the file ran, with the worse verdict that it has now.
    pub worse: BTreeMap<Target, Verdict>,
    /// What compression asks of a driver or ROCm beyond what the input did.
    pub raised_floors: BTreeMap<Vendor, Floor>,
}

impl Outcome {
    pub(crate) fn unchanged(code: &FileCode) -> Self {
        let mut outcome = Self::default();
        outcome.count(code, 0);
        outcome.count(code, 1);
        outcome
    }

    /// A file that is not rewritten at all; without a `cause`, each unit gives its own.
    pub(crate) fn left_whole(code: &FileCode, cause: Option<Untouched>) -> Self {
        let mut outcome = Self::unchanged(code);
        for unit in &code.units {
            outcome.leave(cause.unwrap_or_else(|| Untouched::of(unit)), unit);
        }
        outcome
    }

    fn count(&mut self, code: &FileCode, side: usize) {
        self.targets
            .values_mut()
            .for_each(|tallies| tallies[side] = Tally::default());
        for image in code.units.iter().flat_map(|unit| &unit.images) {
            let tally = &mut self.targets.entry(image.target.clone()).or_default()[side];
            tally.images += 1;
            tally.bytes += image.bytes;
        }
    }

    pub(crate) fn leave(&mut self, cause: Untouched, unit: &Unit) {
        let bytes: u64 = unit.images.iter().map(|image| image.bytes).sum();
        *self.untouched.entry(cause).or_default() += bytes;
    }

    pub(crate) fn compare(&mut self, before: &FileCode, after: &FileCode, policy: &Policy) {
        self.count(after, 1);
        for gpu in products::one_per_architecture() {
            let (old, new) = (
                verdict_of(before, &gpu.device),
                verdict_of(after, &gpu.device),
            );
            if new > old && matches!(old, Verdict::Native | Verdict::Jit | Verdict::Partial) {
                self.worse.insert(gpu.device.own_target(), new);
            }
        }
        for device in policy
            .devices()
            .filter(|device| device.loader_version().is_none())
        {
            let floor = |code| {
                counted(code)
                    .filter_map(|unit| route(unit, device).floor)
                    .max()
            };
            let old = floor(before).map(|floor| floor.version);
            if let Some(new) = floor(after).filter(|new| Some(new.version) > old) {
                self.raised_floors.insert(device.vendor(), new);
            }
        }
    }

    /// Adds that of another member of the same archive, or of another file.
    pub(crate) fn absorb(&mut self, other: &Self) {
        for (target, tallies) in &other.targets {
            for (own, other) in self
                .targets
                .entry(target.clone())
                .or_default()
                .iter_mut()
                .zip(tallies)
            {
                own.images += other.images;
                own.bytes += other.bytes;
            }
        }
        for (cause, bytes) in &other.untouched {
            *self.untouched.entry(*cause).or_default() += bytes;
        }
        for (target, verdict) in &other.worse {
            let worst = self.worse.entry(target.clone()).or_insert(*verdict);
            *worst = (*worst).max(*verdict);
        }
        self.in_place.extend(&other.in_place);
        self.raised_floors.extend(&other.raised_floors);
    }
}

fn counted(code: &FileCode) -> impl Iterator<Item = &Unit> {
    let units = code.units.iter();
    units.filter(|unit| unit.placement == Placement::Registered && unit.has_kernels)
}

fn verdict_of(code: &FileCode, device: &Device) -> Verdict {
    let file = CountedFile {
        path: "",
        maker: None,
        units: counted(code).collect(),
    };
    verdict::judge(&[file], device, None, Scope::Package).verdict
}
