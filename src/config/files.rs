//! Writing files and folders.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

/// What we store shows people and premises, so other users of the box may not read it.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o750).create(path)
}

/// A file beside `path`, to be given that name once it is whole.
pub fn partial_for(path: &Path) -> io::Result<NamedTempFile> {
    let usual = Permissions::from_mode(0o666);
    tempfile::Builder::new().permissions(usual).tempfile_in(path.parent().unwrap_or(path))
}

/// After a power cut the file is whole, or as it was.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    make_private_folder(path.parent().unwrap_or(path))?;
    let mut partial = partial_for(path)?;
    partial.write_all(bytes)?;
    partial.as_file().sync_all()?;
    partial.persist(path)?;
    Ok(())
}
