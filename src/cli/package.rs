//! What a package ships beside the binary: man pages and shell completions.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use super::arguments::Cli;

pub(super) fn run(folder: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Cli::command(), "firewatchd", folder)?;
    }
    Ok(clap_mangen::generate_to(Cli::command(), folder)?)
}
