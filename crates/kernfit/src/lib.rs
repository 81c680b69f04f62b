//! Says whether a wheel, environment or image will run on a GPU, why not, and what to install instead.
//!
//! [`commands`] has a function for each command of the program. It takes the same options, has the
//! same defaults, and returns the report whose JSON the program prints.
//!
//! ```
//! use kernfit::{Format, Verdict, commands::{self, CheckOptions}};
//!
//! # std::env::set_current_dir("../..")?;
//! let mut options = CheckOptions::default();
//! options.inputs = vec!["examples/sample_ops-1.0-py3-none-linux_x86_64.whl".into()];
//! options.fleet.gpus = vec!["RTX 5090".to_owned()];
//! options.fleet.driver = Some("570".parse()?);
//!
//! let report = commands::check(&options)?;
//! assert_eq!(report.verdict, Some(Verdict::Fails));
//! assert_eq!(report.findings[0].rule, "no-code-for-gpu");
//! assert!(kernfit::render(&report, Format::Text).starts_with("fails: "));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To read an input once and ask about it many times, use [`Inventory`] with [`check`].
//!
//! What is documented here keeps working in later releases. The `kernfit-*` crates beneath it do not.
#![warn(missing_docs)]

#[doc(hidden)]
pub mod cli;
pub mod commands;
mod error;
mod facade;
mod files;
mod monitor;
pub mod options;
mod render;

pub use error::{Error, ErrorKind};
pub use facade::{
    Code, Component, Config, Gpu, GpuResult, Inventory, PackageResult, Plan, Report, check, plan,
};
pub use kernfit_report::{Finding, Place, Report as CommandReport, Severity};
pub use kernfit_target::Verdict;
pub use monitor::Monitor;
pub use render::{Format, render};

/// What the functions of [`commands`] return. Their public fields are fields of the JSON, and [`render`] gives all of it.
pub mod reports {
    pub use kernfit_build::{BuildReport, Compiled};
    pub use kernfit_check::{
        Changed, CheckReport, GpuResult, Listing, PackageResult, PlanReport, StackResult,
        TrialResult, WhatIf, diff::DiffReport,
    };
    pub use kernfit_ci::CiReport;
    pub use kernfit_find::{
        Alternative, Basis, FindReport, PassedOver, Pin,
        mending::Change,
        support::{GpuSupport, Row as SupportRow, SupportReport},
    };
    pub use kernfit_fix::{FixReport, Outcome};
    pub use kernfit_host::gpus::GpuList;
    pub use kernfit_report::manual::RuleManual;
    pub use kernfit_slim::SlimReport;
    pub use kernfit_time::TimeReport;
    pub use kernfit_unused::{functions::FunctionsReport, kernels::KernelsReport};
}
