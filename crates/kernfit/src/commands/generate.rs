//! Files that are made from the program's own definitions.

use clap::{CommandFactory, builder::PossibleValuesParser};
use schemars::{JsonSchema, Schema, generate::SchemaSettings};

use crate::{Cli, shared::output::print};

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit completions bash > ~/.local/share/bash-completion/completions/kernfit")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "kernfit", &mut script);
        print(&String::from_utf8(script)?).map(|()| 0)
    }
}

/// Print the man page of kernfit, or of one command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit man > ~/.local/share/man/man1/kernfit.1
  kernfit man check | man -l -")]
pub struct Man {
    command: Option<String>,
}

impl Man {
    pub fn run(self) -> anyhow::Result<u8> {
        let mut all = Cli::command().disable_help_subcommand(true);
        all.build();
        let command = match &self.command {
            Some(name) => all.find_subcommand(name).cloned().ok_or_else(|| {
                anyhow::anyhow!("there is no command `{name}`; `kernfit --help` lists them")
            })?,
            None => all,
        };
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        print(&String::from_utf8(page)?).map(|()| 0)
    }
}

fn written<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::default().for_serialize();
    settings.into_generator().into_root_schema_for::<T>()
}

type Generate = fn() -> Schema;

const SCHEMAS: &[(&str, Generate)] = &[
    ("config", || {
        schemars::schema_for!(kernfit_config::ConfigFile)
    }),
    ("check", written::<kernfit_check::CheckReport>),
    ("inspect", written::<kernfit_scan::listing::Listing>),
    ("diff", written::<kernfit_check::diff::DiffReport>),
    ("plan", written::<kernfit_check::PlanReport>),
    ("ci", written::<kernfit_ci::CiReport>),
    ("time", written::<kernfit_time::TimeReport>),
    ("slim", written::<kernfit_slim::SlimReport>),
    (
        "unused-functions",
        written::<kernfit_unused::functions::FunctionsReport>,
    ),
    (
        "unused-kernels",
        written::<kernfit_unused::kernels::KernelsReport>,
    ),
    ("rules", written::<kernfit_report::manual::RuleManual>),
    ("gpus", written::<kernfit_scan::gpus::GpuList>),
];

/// Print the JSON Schema of kernfit.toml, or of a command's report
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit schema config > kernfit.schema.json")]
pub struct JsonSchemas {
    #[arg(value_parser = PossibleValuesParser::new(SCHEMAS.iter().map(|(name, _)| name)))]
    name: String,
}

impl JsonSchemas {
    pub fn run(self) -> anyhow::Result<u8> {
        for (_, generate) in SCHEMAS.iter().filter(|(name, _)| *name == self.name) {
            print(&(serde_json::to_string_pretty(&generate())? + "\n"))?;
        }
        Ok(0)
    }
}
