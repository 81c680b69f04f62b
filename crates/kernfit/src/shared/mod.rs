//! The flags that several commands have, so that each means the same everywhere.

pub mod building;
pub mod fleet;
pub mod output;
pub mod reading;
pub mod traces;
pub mod weighing;
