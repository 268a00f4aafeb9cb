//! Runs a command on each file named on the command line.

use std::io;
use std::path::{Path, PathBuf};

/// Runs `job` on each file. A file that fails is logged and the others still run, but an I/O error,
/// such as a closed stdout, stops at once.
pub(super) fn each_file(
    files: &[PathBuf],
    mut job: impl FnMut(&Path) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut failed = 0;
    for file in files {
        let name = file.to_string_lossy();
        // The URL is not logged, because it may hold a password.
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
