//! Targets, GPUs, toolkits, routes and the verdict rule. No I/O.
//!
//! Internal to kernfit: this interface may change in any release.

pub mod alternatives;
pub mod amd;
pub mod batch;
mod device;
mod driver;
mod floor;
mod gpu;
mod instances;
pub mod intel;
pub mod jetson;
pub mod libraries;
pub mod list;
pub mod nvidia;
mod product_names;
pub mod products;
pub mod roles;
mod route;
pub mod statements;
pub mod table;
mod target;
mod toolkits;
mod unit;
pub mod verdict;
mod version;

pub use device::{Device, Vendor};
pub use driver::Driver;
pub use floor::{Certainty, Floor, Reason};
pub use gpu::{Gpu, GpuError};
pub use products::Brand;
pub use route::{Choice, Fit, Route, fit, route};
pub use target::Target;
pub use toolkits::{Lack, ToolkitError, Toolkits};
pub use unit::{Image, Kernel, Kind, Needs, Origin, Placement, Unit};
pub use verdict::Verdict;
pub use version::{Version, VersionError};
