//! The options that several commands have, so that each means the same everywhere.
//!
//! Start from an option's `Default`, and set the fields that you need. Each is a flag of the program.

mod building;
mod fleet;
mod listed;
mod parsed;
mod reading;
mod weighing;

pub use building::Building;
pub use fleet::{ContainerMode, Fleet, GpuSources};
pub(crate) use fleet::{none_here, unnamed_faults};
pub use kernfit_config::Prefer;
pub use kernfit_find::{PinFile, support::SupportForm};
pub use kernfit_packaging::Installer;
pub use kernfit_plan::emit::Form as ListForm;
pub use kernfit_target::{Driver, Toolkits, Vendor, Version, list::Dialect};
pub(crate) use listed::inputs_in;
pub(crate) use parsed::parsed;
pub use reading::Reading;
pub use weighing::{Configuration, Weighing};
