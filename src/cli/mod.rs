//! The command line. Results go to stdout; logs and progress go to stderr.

mod annotate;
mod arguments;
mod bench;
mod check;
mod detect;
mod dispatch;
mod each_file;
mod eval;
mod logging;
mod package;
mod playback_options;
mod scan;
mod threads;

pub use self::dispatch::main;
