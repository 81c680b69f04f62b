//! What slimming did to one file.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_judge::{Scope, judge_units};
use kernfit_model::FileCode;
use kernfit_target::{Device, Floor, Placement, Target, Unit, Vendor, Verdict, products, route};
use schemars::JsonSchema;
use serde::Serialize;

use crate::policy::Policy;

/// One file after slimming.
#[derive(Debug)]
pub struct Slimmed<Contents = Vec<u8>> {
    /// `None` if nothing changes.
    pub bytes: Option<Contents>,
    /// What was removed, and what was left.
    pub outcome: Outcome,
}

impl<Contents> Slimmed<Contents> {
    pub(crate) fn unchanged(outcome: Outcome) -> Self {
        Self {
            bytes: None,
            outcome,
        }
    }
}

/// Why GPU code is left whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Untouched {
    /// It is SYCL code.
    Sycl,
    /// It is in a Windows file.
    Windows,
    /// It is among a library's data, where only that library can find it.
    Embedded,
    /// It is a file of its own, such as a cubin.
    Loose,
    /// It is waiting to be linked, outside any fatbin.
    LinkInput,
    /// Its section holds other things too.
    MixedSection,
    /// The library's CPU code points into the middle of it.
    ReadInside,
    /// Its file is for a processor other than x86-64 and AArch64.
    OtherMachine,
    /// Its file has no section table.
    NoSections,
    /// The sections or segments of its file overlap or do not add up.
    IrregularTables,
    /// Its file has data appended.
    AppendedData,
    /// It is in an archive that kernfit does not rewrite.
    InArchive,
    /// It is behind a link that leads out of the input.
    BehindLink,
    /// It is NVIDIA's closed code, linked into somebody else's library.
    Proprietary,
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

    /// What follows "because it is".
    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::Sycl => "SYCL code, which kernfit does not slim",
            Self::Windows => "in Windows files, which kernfit does not rewrite",
            Self::Embedded => "stored among ordinary data, where only its library can find it",
            Self::Loose => "in files of its own, such as cubins, which programs open by name",
            Self::LinkInput => "still to be linked, in a form that kernfit does not rewrite",
            Self::MixedSection => "in a section that holds other things too",
            Self::ReadInside => "read directly by the library's CPU code",
            Self::OtherMachine => "in files for a processor other than x86-64 and AArch64",
            Self::NoSections => "in files without a section table",
            Self::IrregularTables => "in files whose sections or segments overlap or do not add up",
            Self::AppendedData => "in files with data appended, which would no longer be found",
            Self::InArchive => "in archives that kernfit does not rewrite; unpack them first",
            Self::BehindLink => "behind links that lead out of the input",
            Self::Proprietary => "NVIDIA's closed code",
        }
    }
}

/// The code for one target in a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// The number of pieces, of which each compiled source file gives one.
    pub images: usize,
    /// Their size in the file.
    pub bytes: u64,
}

impl Tally {
    fn add(&mut self, images: usize, bytes: u64) {
        self.images += images;
        self.bytes += bytes;
    }
}

/// The same thing before and after slimming.
#[derive(Clone, Copy, Debug, Default)]
pub struct Change<T> {
    /// In the input.
    pub before: T,
    /// In the output.
    pub after: T,
}

/// What slimming did to one file, or to several together.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The code for each target.
    pub targets: BTreeMap<Target, Change<Tally>>,
    /// The bytes that were left whole, by cause.
    pub untouched: BTreeMap<Untouched, u64>,
    /// Why freed bytes stay in the file, as zeros.
    pub in_place: BTreeSet<&'static str>,
    /// Architectures on which the file ran, with the worse verdict that it has now.
    pub worse: BTreeMap<Target, Verdict>,
    /// What compression asks of a driver or ROCm beyond what the input did.
    pub raised_floors: BTreeMap<Vendor, Floor>,
    /// NVIDIA's closed libraries that are linked into the file, each with the bytes that slimming
    /// removes from it, or would.
    pub linked_in: BTreeMap<&'static str, u64>,
}

impl Outcome {
    pub(crate) fn unchanged(code: &FileCode) -> Self {
        let mut outcome = Self::default();
        outcome.count(code, |change| &mut change.before);
        outcome.count(code, |change| &mut change.after);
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

    fn count(&mut self, code: &FileCode, side: fn(&mut Change<Tally>) -> &mut Tally) {
        self.targets
            .values_mut()
            .for_each(|change| *side(change) = Tally::default());
        for image in code.units.iter().flat_map(|unit| &unit.images) {
            side(self.targets.entry(image.target.clone()).or_default()).add(1, image.bytes);
        }
    }

    pub(crate) fn leave(&mut self, cause: Untouched, unit: &Unit) {
        let bytes: u64 = unit.images.iter().map(|image| image.bytes).sum();
        *self.untouched.entry(cause).or_default() += bytes;
    }

    pub(crate) fn compare(&mut self, before: &FileCode, after: &FileCode, policy: &Policy) {
        self.count(after, |change| &mut change.after);
        for gpu in products::one_per_architecture() {
            let [old, new] = [before, after].map(|code| verdict_of(code, &gpu.device));
            if new > old && runs(old) {
                self.worse.insert(gpu.device.own_target(), new);
            }
        }
        let has_no_version = |device: &&Device| device.loader_version().is_none();
        for device in policy.devices().filter(has_no_version) {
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
        for (target, added) in &other.targets {
            let own = self.targets.entry(target.clone()).or_default();
            own.before.add(added.before.images, added.before.bytes);
            own.after.add(added.after.images, added.after.bytes);
        }
        for (library, bytes) in &other.linked_in {
            *self.linked_in.entry(library).or_default() += bytes;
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

/// Whether any kernel is launched.
pub(crate) fn runs(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Native | Verdict::Jit | Verdict::Partial)
}

fn counted(code: &FileCode) -> impl Iterator<Item = &Unit> {
    let units = code.units.iter();
    units.filter(|unit| unit.placement == Placement::Registered && unit.has_kernels)
}

fn verdict_of(code: &FileCode, device: &Device) -> Verdict {
    judge_units(counted(code).collect(), device, Scope::Package).verdict
}
