//! Runs the chosen subcommand, and turns its outcome into an exit status.

use std::io;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use super::arguments::{Cli, Command};
use super::threads::block_on;
use super::{bench, check, detect, eval, logging, package, scan};
use crate::config::{self, Config};

/// The exit status for a mistake in the configuration, as in sysexits.h.
const EX_CONFIG: u8 = 78;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if cli.config.is_none() && matches!(cli.command, None | Some(Command::Check(_))) {
        Cli::command()
            .error(ErrorKind::MissingRequiredArgument, "--config <FILE> is required")
            .exit();
    }
    logging::init();
    let Err(error) = run(cli) else { return ExitCode::SUCCESS };
    // A reader such as `head` has closed stdout because it has read enough, so log no error.
    if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::FAILURE;
    }
    tracing::error!("{error:#}");
    if error.is::<config::Error>() { EX_CONFIG.into() } else { ExitCode::FAILURE }
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let config = Config::load(cli.config.as_deref())?;
    let outcome = match cli.command {
        None => {
            let file = cli.config.unwrap_or_default();
            block_on(crate::daemon::run(config.clone(), &file, cli.shard))?
        }
        Some(Command::Check(arguments)) => check::run(config.clone(), cli.shard, &arguments),
        Some(Command::Scan(arguments)) => scan::run(&config, &arguments),
        Some(Command::Detect(arguments)) => detect::run(&config, &arguments),
        Some(Command::Eval(arguments)) => eval::run(&config, &arguments),
        Some(Command::Bench) => bench::run(&config),
        Some(Command::Package { folder }) => package::run(&folder),
    };
    outcome.map_err(|error| match error.downcast_ref() {
        Some(crate::inference::Error::Model(problem)) => config.error("model.path", problem).into(),
        _ => error,
    })
}
