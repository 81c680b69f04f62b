//! Targets, GPUs, toolkits, routes, and the tables of libraries and statements. No I/O.
//!
//! Internal to kernfit: this interface may change in any release.

#![warn(missing_docs)]

pub mod alternatives;
pub mod amd;
mod cuda_fit;
mod device;
mod driver;
pub mod fault;
mod fit;
mod floor;
mod gpu;
mod gpu_error;
mod instances;
pub mod intel;
pub mod jetson;
pub mod kernel_names;
pub mod libcuda;
pub mod libraries;
pub mod list;
pub mod memo;
pub mod nvidia;
mod processor;
mod product_names;
mod product_table;
mod product_words;
pub mod products;
mod route;
pub mod statements;
pub mod table;
mod target;
pub mod toolchain;
mod toolkits;
mod unit;
mod vendor;
mod verdict;
mod version;

pub use device::Device;
pub use driver::Driver;
pub use fit::Fit;
pub use floor::{Certainty, Floor, Reason};
pub use gpu::{Gpu, SavedGpu};
pub use gpu_error::GpuError;
pub use processor::processor_name;
pub use product_table::Brand;
pub use route::{Choice, Route, fit, route};
pub use target::Target;
pub use toolkits::{Lack, ToolkitError, Toolkits};
pub use unit::{Batch, Image, Kernel, Kind, Needs, Origin, Placement, Unit};
pub use vendor::Vendor;
pub use verdict::Verdict;
pub use version::{Version, VersionError};
