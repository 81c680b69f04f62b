//! A package's own GPU code: whose each unit is, which are its main code, and how those fare on a GPU.

pub(crate) mod batches;
pub(crate) mod causes;
pub(crate) mod roles;
pub(crate) mod rule;
