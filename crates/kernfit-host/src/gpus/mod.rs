//! Where GPUs come from: the table, this machine, and what other machines' tools print.

mod cells;
mod columns;
mod error;
mod faults;
mod found;
mod heading;
mod json;
mod kubernetes;
mod list;
mod local;
mod naming;
mod nvidia_smi;
mod nvml;
mod observing;
mod printed;
mod rocminfo;
mod slurm;
mod splitting;
mod sycl_ls;
mod table;

pub use error::FleetError;
pub use found::Found;
pub use list::GpuList;
pub use local::local;
pub use printed::read_fleet;
