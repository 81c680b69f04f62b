//! From the arguments to the exit status.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
};

use clap::{CommandFactory, Parser};
use kernfit_report::{Report, secrets::without_secrets, words};

use super::{
    arguments::{Cli, Command, Unused},
    output::{self, BAD_USAGE, Reported},
    progress,
};
use crate::{Error, Format, Monitor, commands};

/// Runs the program with these arguments, of which the first is its own name. `program` are the words that start it again.
pub fn main(arguments: impl IntoIterator<Item = OsString>, program: Vec<OsString>) -> u8 {
    let arguments = Vec::from_iter(arguments);
    if arguments.len() < 2 && std::io::IsTerminal::is_terminal(&std::io::stderr()) {
        output::say(super::arguments::WHERE_TO_START);
        return BAD_USAGE;
    }
    // Its tables have to be in place before a flag is held against them.
    let catalogue = commands::use_own_catalogue();
    let error = match Cli::try_parse_from(&arguments) {
        Ok(cli) => match catalogue.and_then(|()| run(cli.command, program)) {
            Ok(status) => return status,
            Err(error) => {
                output::say(&error.to_string());
                error
            }
        },
        Err(refusal) => {
            let text = without_secrets(&refusal.to_string());
            match text == refusal.to_string() {
                true => drop(refusal.print()),
                false => output::say(text.trim_start_matches("error: ")),
            }
            if !refusal.use_stderr() {
                return 0;
            }
            Error::usage(
                text.trim_start_matches("error: ")
                    .split("\n\n")
                    .next()
                    .unwrap_or_default(),
            )
        }
    };
    if asks_for_json(&arguments) {
        output::error_document(&error);
    }
    BAD_USAGE
}

/// This has to be told also of arguments that do not parse.
fn asks_for_json(arguments: &[OsString]) -> bool {
    let own = arguments.iter().take_while(|argument| *argument != "--");
    let line = Vec::from_iter(own.map(|argument| argument.to_string_lossy().to_lowercase()));
    line.windows(2).any(|pair| pair == ["--format", "json"])
        || line.iter().any(|argument| argument == "--format=json")
}

/// Calls `command` with a progress bar.
fn watched<O: AsMut<Monitor>, R>(
    verb: &'static str,
    options: &mut O,
    command: fn(&O) -> Result<R, Error>,
) -> Result<R, Error> {
    progress::shown(verb, |monitor| {
        *options.as_mut() = monitor;
        command(options)
    })
}

fn reading<O: clap::Args + AsMut<Monitor>, R: Report>(
    mut given: Reported<O>,
    command: fn(&O) -> Result<R, Error>,
) -> Result<u8, Error> {
    output::report(
        &watched("reading", &mut given.options, command)?,
        given.format,
    )
}

fn report_or_emitted(
    report: &impl Report,
    emitted: Option<Option<&str>>,
    format: Format,
) -> Result<u8, Error> {
    match emitted {
        Some(text) => output::emitted(report, text),
        None => output::report(report, format),
    }
}

fn run(command: Command, program: Vec<OsString>) -> Result<u8, Error> {
    match command {
        Command::Check(given) => reading(given, commands::check),
        Command::Inspect(mut given) => {
            given.options.is_only_shown = given.format != Format::Json;
            reading(given, commands::inspect)
        }
        Command::Fix(given) => super::fix::run(given),
        Command::Diff(given) => reading(given, commands::diff),
        Command::Unused(Unused::Kernels(given)) => reading(*given, commands::unused_kernels),
        Command::Find(Reported {
            mut options,
            format,
        }) => {
            let report = watched("reading", &mut options, commands::find)?;
            report_or_emitted(
                &report,
                options.emit.map(|_| report.emitted.as_deref()),
                format,
            )
        }
        Command::Support(Reported {
            mut options,
            format,
        }) => {
            let report = watched("reading", &mut options, commands::support)?;
            report_or_emitted(
                &report,
                options.emit.map(|_| report.emitted.as_deref()),
                format,
            )
        }
        Command::Plan(Reported { options, format }) => {
            let report = commands::plan(&options)?;
            report_or_emitted(
                &report,
                options.emit.map(|_| report.emitted.as_deref()),
                format,
            )
        }
        Command::Slim(Reported {
            mut options,
            format,
        }) => {
            // Without the handler, the next run beside the output cleans up instead.
            let _ = kernfit_slim::clean_up_on_interrupt();
            let report = watched("slimming", &mut options, commands::slim)?;
            output::report(&report, format)
        }
        Command::Build(Reported {
            mut options,
            format,
        }) => {
            (options.program, options.monitor) = (program, Monitor::notifying(output::say));
            options.shows_progress = io::stderr().is_terminal();
            output::report(&commands::build(&options)?, format)
        }
        Command::Time(Reported { options, .. }) if options.launcher => {
            commands::launch_compiler(&options)
        }
        Command::Time(Reported { options, format }) => {
            let timed = commands::time(&options)?;
            let own_status = output::report(&timed.report, format)?;
            timed.saving?;
            Ok(if timed.build_status == 0 {
                own_status
            } else {
                timed.build_status
            })
        }
        Command::Ci(given) => output::report(&commands::ci(&given.options)?, given.format),
        Command::Unused(Unused::Functions(given)) => {
            output::report(&commands::unused_functions(&given.options)?, given.format)
        }
        Command::Gpus(given) => output::report(&commands::gpus(&given.options)?, given.format),
        Command::Rules(given) => output::report(&commands::rules(&given.options)?, given.format),
        Command::Init(mut options) => {
            let starter = watched("reading", &mut options, commands::init)?;
            let done = |path: &std::path::PathBuf| {
                let gpus = match starter.gpus {
                    0 => "the build's targets".to_owned(),
                    count => words::count(count, "GPU"),
                };
                words::printable(&format!(
                    "Wrote {}, with {gpus}. Next, run `kernfit plan`.",
                    path.display()
                )) + "\n"
            };
            output::print(&starter.path.as_ref().map_or(starter.text.clone(), done)).map(|()| 0)
        }
        Command::Cache(given) => given.run(),
        Command::Catalogue(given) => given.run(),
        Command::Schema(given) => given.run(),
        Command::Completions(given) => given.run(Cli::command()),
        Command::Man(given) => given.run(Cli::command()),
    }
}
