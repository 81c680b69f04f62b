//! What is known of wheels without a download: the inventories of well-known ones, and in [`declared`]
//! what vendors say of the builds in their own indexes. A [`Reader`] fetches only the rest.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

pub mod declared;
mod reader;
mod releases;

pub use reader::{Notify, ReadError, Reader, resolved_environment};
pub use releases::{
    CUDA_MAJORS, Release, all, covers, entry_for, for_other_cuda, has_no_gpu_code, release,
    releases, with_dependencies,
};
