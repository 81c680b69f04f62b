//! What the reading of one file gives.

use std::sync::Arc;

use kernfit_target::{Unit, Version};
use serde::{Deserialize, Serialize};

use crate::{hip::kpack::KpackLink, host::layout::Host, links::model::Links};

/// The device code of one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileCode {
    /// The size of the whole file.
    pub bytes: u64,
    /// `None` for a loose device file.
    pub host: Option<Host>,
    /// Its device code, in the file's order.
    pub units: Vec<Unit>,
    /// The images' bytes, and the headers and padding around them.
    pub device_bytes: u64,
    /// What it needs and gives as a library. `None` for an object, and at [`crate::Depth::Listing`].
    pub links: Option<Arc<Links>>,
    /// The newest "Cuda compilation tools, release" that it mentions: a compiler's own version.
    pub cuda_release: Option<Version>,
    /// Where a kpack-split library's code has gone.
    pub kpack: Option<KpackLink>,
    /// For a kpack archive, the `library#index` of each unit.
    pub kpack_keys: Vec<String>,
    /// Why some device code could not be read. The rest is in `units`.
    pub damage: Option<String>,
}
