//! The options and subcommands. clap prints the doc comments in this file as `--help`.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::{check, detect, eval, scan};
use crate::config::shard::Shard;

/// Watches cameras for fire and smoke, and publishes alarms over MQTT.
///
/// With --config and no command, it runs the daemon. It supplements certified fire detection and
/// does not replace it.
#[derive(Parser)]
#[command(version, arg_required_else_help = true)]
pub(super) struct Cli {
    /// The configuration file
    #[arg(long, short, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Watch only share I of N of the cameras, counting from 0
    #[arg(long, global = true, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub(super) enum Command {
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
