//! The command line. Results go to stdout; logs and progress go to stderr.

mod annotate;
mod bench;
mod check;
mod detect;
pub mod eval;
mod logging;
mod package;
mod playback_options;
mod scan;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use crate::config::shard::Shard;
use crate::config::{self, Config};

const EX_CONFIG: u8 = 78;

/// Watches cameras for fire and smoke, and publishes alarms over MQTT.
///
/// With --config and no command, it runs the daemon. It supplements certified fire detection and
/// does not replace it.
#[derive(Parser)]
#[command(version, arg_required_else_help = true)]
struct Cli {
    /// The configuration file
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Watch only share I of N of the cameras, counting from 0
    #[arg(long, global = true, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Validate the configuration, load the model and run its self-test
    Check(check::Arguments),
    /// Run recorded video through the daemon's detector and rules, as fast as possible
    Scan(scan::Arguments),
    /// Print the boxes found in each picture, as one JSON line a picture
    Detect(detect::Arguments),
    /// Score the alarms on labelled clips, naming each miss and false alarm
    Eval(eval::Arguments),
    /// Time the model on this box's providers, and say how many cameras it can carry
    Bench,
    /// Write man pages and shell completions into a folder
    #[command(hide = true)]
    Package { folder: PathBuf },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if cli.config.is_none() && matches!(cli.command, None | Some(Command::Check(_))) {
        Cli::command()
            .error(ErrorKind::MissingRequiredArgument, "--config <FILE> is required")
            .exit();
    }
    logging::init();
    let Err(error) = run(cli) else { return ExitCode::SUCCESS };
    // Whoever was reading, such as `head`, has what they wanted.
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

fn block_on<T>(future: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let output = runtime.block_on(future);
    // Dropping it would wait for a name look-up that hangs.
    runtime.shutdown_background();
    Ok(output)
}

/// Threads for a command that has the machine to itself. A session gains little from more.
fn session_threads() -> usize {
    crate::domain::cores::available().min(4)
}

/// Runs `job` on each file, carrying on past those that fail. Only a failure to write stops it.
fn each_file(
    files: &[PathBuf],
    mut job: impl FnMut(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut failed = 0;
    for file in files {
        let name = file.to_string_lossy();
        // Not repeated, as it may hold a password.
        if !file.exists() && name.contains("://") {
            tracing::error!("an argument is a URL; give a file, or put cameras in the config");
        } else {
            match job(file) {
                Ok(()) => continue,
                Err(error) if error.is::<io::Error>() => return Err(error),
                Err(error) => tracing::error!("{name}: {error:#}"),
            }
        }
        failed += 1;
    }
    anyhow::ensure!(failed == 0, "{failed} of {} file(s) could not be analysed", files.len());
    Ok(())
}
