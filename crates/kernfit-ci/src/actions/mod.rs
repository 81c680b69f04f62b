//! A repository's workflows as jobs, each followed once for every trigger and matrix cell.

mod expression;
mod filter;
pub mod job;
mod matrix;
mod remote;
mod runner;
mod steps;
pub mod trigger;
mod value;
pub mod workflow;
