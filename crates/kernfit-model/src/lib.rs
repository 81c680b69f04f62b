//! The facts about a stack: its packages, their files and requirements, and its host. No I/O.
//!
//! Nothing here is an opinion that a better rule would change. The judge draws those from it.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod exports;
mod file;
mod file_code;
mod groups;
mod host;
mod inventory;
mod kpack;
mod licence;
mod links;
pub mod machine;
pub mod marker;
mod package;
pub mod paths;
mod preloads;
mod requirement;
pub mod saved;
mod stacks;
mod trial;
mod upgrade;
mod wheel_name;

pub use exports::Exports;
pub use file::{File, KernelRecord, Kernels, Shape};
pub use file_code::{FileCode, HostFile, KpackLink};
pub use groups::UnitGroup;
pub use host::Host;
pub use inventory::{Input, InputKind, Inventory, NotRead, Problem, SideFiles, System, Waste};
pub use links::{Call, Imports, Links, is_system_library};
pub use package::{Binary, Compiler, Overwritten, Package, PackageKind, PythonCode, Site};
pub use preloads::Preload;
pub use requirement::{Requirement, canonical, is_a_name, split_extras, split_marker};
pub use stacks::{Stack, as_environment, combine, stacks};
pub use trial::{Attempt, Opening, Trial};
pub use wheel_name::WheelName;
