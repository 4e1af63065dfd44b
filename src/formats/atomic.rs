//! Atomic replacement: write a temporary file beside the target, sync it, rename it over.

use super::in_file;
use crate::{Error, Result};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Puts what `write` writes at `path`, whole or not at all: after a crash, an error or a full disk,
/// an earlier file is as it was.
///
/// An earlier file's permissions are kept and a symbolic link is followed. A device or a pipe is
/// written to directly.
pub fn replace(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    let fill = |file: &File| -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out)?;
        Ok(out.flush()?)
    };
    in_file(path, || {
        let Some((temporary, target)) = stage(path)? else {
            return fill(&File::create(path)?);
        };
        fill(temporary.as_file())?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target).map_err(|failure| failure.error)?;
        // This makes the rename durable. Not every system can sync a folder, and the file is whole.
        let _ = File::open(folder_of(&target)).and_then(|folder| folder.sync_all());
        Ok(())
    })
}

/// Fails now if [`replace`] could not create `path`, so that long work is not done in vain.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    in_file(path.as_ref(), || stage(path.as_ref()).map(drop))
}

/// An empty temporary file and the path that it will take; nothing for a device or a pipe.
fn stage(path: &Path) -> Result<Option<(NamedTempFile, PathBuf)>> {
    let earlier = match fs::metadata(path) {
        Ok(file) if file.is_dir() => return Err(Error::invalid("this is a folder, not a file")),
        Ok(file) if !file.is_file() => return Ok(None),
        Ok(file) if file.permissions().readonly() => {
            return Err(Error::invalid("the file is read-only"));
        }
        file => file.ok(),
    };
    let target = if earlier.is_some() { fs::canonicalize(path)? } else { path.into() };
    // Opened by us, since a temporary file would otherwise be private to its owner.
    let temporary = tempfile::Builder::new()
        .prefix(".convlane-")
        .make_in(folder_of(&target), |name| File::create_new(name))?;
    if let Some(earlier) = earlier {
        temporary.as_file().set_permissions(earlier.permissions())?;
    }
    Ok(Some((temporary, target)))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
