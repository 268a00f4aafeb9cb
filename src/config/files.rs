//! Creates private folders, and writes files so that a crash never leaves half of one.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

/// Creates a folder that other users of the computer can't read, because evidence shows people and
/// premises.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o750).create(path)
}

/// Creates a temporary file in the folder of `path`, to be renamed to `path` once it is complete.
pub fn partial_for(path: &Path) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(0o666);
    tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(path))
}

/// Writes a file atomically: after a power cut, `path` has either all of `bytes` or its old
/// contents.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    make_private_folder(path.parent().unwrap_or(path))?;
    let mut partial = partial_for(path)?;
    partial.write_all(bytes)?;
    partial.as_file().sync_all()?;
    partial.persist(path)?;
    Ok(())
}
