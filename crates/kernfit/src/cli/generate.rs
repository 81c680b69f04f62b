//! Files that are made from the program's own definitions.

use clap::{Command, builder::PossibleValuesParser};
use schemars::{JsonSchema, Schema, generate::SchemaSettings};

use super::output::print;
use crate::{Error, reports};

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
    pub fn run(self, mut program: Command) -> Result<u8, Error> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "kernfit", &mut script);
        print(&String::from_utf8_lossy(&script)).map(|()| 0)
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
    pub fn run(self, program: Command) -> Result<u8, Error> {
        let mut all = program.disable_help_subcommand(true);
        all.build();
        let command = match &self.command {
            Some(name) => all.find_subcommand(name).cloned().ok_or_else(|| {
                Error::usage(format!(
                    "there is no command `{name}`; `kernfit --help` lists them"
                ))
            })?,
            None => all,
        };
        let mut page = Vec::new();
        clap_mangen::Man::new(command)
            .render(&mut page)
            .expect("memory can be written to");
        print(&String::from_utf8_lossy(&page)).map(|()| 0)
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
    ("check", written::<reports::CheckReport>),
    ("fix", written::<reports::FixReport>),
    ("find", written::<reports::FindReport>),
    ("support", written::<reports::SupportReport>),
    ("inspect", written::<reports::Listing>),
    ("diff", written::<reports::DiffReport>),
    ("plan", written::<reports::PlanReport>),
    ("build", written::<reports::BuildReport>),
    ("ci", written::<reports::CiReport>),
    ("time", written::<reports::TimeReport>),
    ("slim", written::<reports::SlimReport>),
    ("unused-functions", written::<reports::FunctionsReport>),
    ("unused-kernels", written::<reports::KernelsReport>),
    ("rules", written::<reports::RuleManual>),
    ("gpus", written::<reports::GpuList>),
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
    pub fn run(self) -> Result<u8, Error> {
        for (_, generate) in SCHEMAS.iter().filter(|(name, _)| *name == self.name) {
            print(&(serde_json::to_string_pretty(&generate()).expect("a schema is JSON") + "\n"))?;
        }
        Ok(0)
    }
}
