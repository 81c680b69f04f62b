//! The sections of a host file, and what each means for device code.

use std::ops::Range;

use kernfit_model::HostFile;
use kernfit_target::Placement;

use crate::{
    error::{Error, damaged},
    slim_record,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Nothing but fatbin containers, bundles or offload binaries, and padding.
    Containers(Placement),
    /// SYCL images for a triple, back to back. PE merges all triples into one nameless section.
    Sycl(String),
    /// One image of an object file, under its bundle id.
    Unbundled(String),
    KpackLink,
    SlimRecord,
    Data,
    /// Its name could not be read.
    Unnamed,
    /// Machine code, symbols and debug information, where magic numbers occur only by chance.
    HostOnly,
}

impl Role {
    pub fn by_name(name: &str, loaded: bool) -> Option<Self> {
        Some(match name {
            ".nv_fatbin" | ".nv_fatb" | ".hip_fatbin" | ".hip_fat" => {
                Self::Containers(Placement::Registered)
            }
            "__nv_relfatbin" | "__nv_rel" => Self::Containers(Placement::Relocatable),
            ".llvm.offloading" => Self::Unbundled(String::new()),
            ".rocm_kpack_ref" | ".kpackrf" => Self::KpackLink,
            slim_record::SECTION => Self::SlimRecord,
            "__CLANG_" => Self::Sycl(String::new()),
            _ if name.starts_with("spir64") && loaded => Self::Sycl(name.to_owned()),
            _ => match name.strip_prefix("__CLANG_OFFLOAD_BUNDLE__")? {
                id if id.starts_with("host-") => Self::HostOnly,
                id if !loaded => Self::Unbundled(id.to_owned()),
                id => Self::Sycl(id.split('-').nth(1)?.to_owned()),
            },
        })
    }

    pub fn is_registered(&self) -> bool {
        matches!(
            self,
            Self::Containers(Placement::Registered) | Self::Sycl(_) | Self::Unnamed
        )
    }

    pub fn is_device_code(&self) -> bool {
        matches!(
            self,
            Self::Containers(_) | Self::Sycl(_) | Self::Unbundled(_)
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub name: String,
    /// Offsets in the file; never empty.
    pub range: Range<u64>,
    pub role: Role,
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub host: HostFile,
    /// In file order.
    pub sections: Vec<Section>,
}

impl Layout {
    pub fn section_at(&self, offset: u64) -> Option<&Section> {
        let after = self
            .sections
            .partition_point(|section| section.range.start <= offset);
        self.sections[..after]
            .last()
            .filter(|section| section.range.contains(&offset))
    }
}

/// A copy into a preallocated file has the right size however early it stops.
pub(crate) fn unfinished(zeros: u64, part: &str) -> Error {
    damaged(format!(
        "the file is damaged: it has only zeros from byte {zeros} on, in place of its {part}, as a copy or download that was not finished does"
    ))
}

pub(super) fn truncated(file_size: u64, part: &str, end: u64) -> Error {
    damaged(format!(
        "the file is truncated: it has {file_size} bytes, but its {part} ends at {end}"
    ))
}
