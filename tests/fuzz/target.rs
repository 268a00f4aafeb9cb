//! The entry point for libFuzzer. `tests/fuzz/run` builds this file, and sets the environment
//! variable `PARSER` to the parser that is to get the random input.

#![no_main]

use std::sync::LazyLock;

use firewatchd::fuzz::{Action, Config, fuzz_output};

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match PARSER.as_str() {
    "config" =>
        drop(Config::parse(&String::from_utf8_lossy(bytes), "site.toml".as_ref(), |_| None)),
    "command" => drop(Action::read(bytes)),
    _ => fuzz_output(bytes),
});
