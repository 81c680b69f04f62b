//! What is known of wheels without a download: the inventories of well-known ones, and in [`declared`]
//! what vendors say of the builds in their own indexes. A [`Reader`] fetches only the rest.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod adding;
mod catalogue;
pub mod declared;
mod file;
mod reader;
mod release;
mod releases;

pub use adding::Adding;
pub use catalogue::{Catalogue, in_use, take_up_the_users, users_file};
pub use reader::{Notify, ReadError, Reader, resolved_environment};
pub use release::Release;
pub use releases::{
    CUDA_MAJORS, all, covers, entry_for, for_other_cuda, is_plain, release, releases,
    with_dependencies,
};
