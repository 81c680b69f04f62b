//! One file per command. `run` returns the exit status; an `Err` is bad usage or unreadable input.

mod cache;
mod check;
mod ci;
mod diff;
mod generate;
mod gpus;
mod init;
mod inspect;
mod plan;
mod rules;
mod slim;
mod time;
mod unused;

#[derive(clap::Subcommand)]
pub enum Command {
    Check(check::Args),
    Inspect(inspect::Args),
    Diff(diff::Args),
    Plan(plan::Args),
    Time(time::Args),
    Slim(slim::Args),
    Ci(ci::Args),
    Unused(unused::Args),
    Gpus(gpus::Args),
    Rules(rules::Args),
    Init(init::Args),
    Cache(cache::Args),
    Schema(generate::JsonSchemas),
    Completions(generate::Completions),
    Man(generate::Man),
}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Check(args) => args.run(),
            Self::Inspect(args) => args.run(),
            Self::Diff(args) => args.run(),
            Self::Plan(args) => args.run(),
            Self::Time(args) => args.run(),
            Self::Slim(args) => args.run(),
            Self::Ci(args) => args.run(),
            Self::Unused(args) => args.run(),
            Self::Gpus(args) => args.run(),
            Self::Rules(args) => args.run(),
            Self::Init(args) => args.run(),
            Self::Cache(args) => args.run(),
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
        }
    }
}
