//! Writes to the standard streams and to the output file.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{Failure, progress};

/// Writes to standard error. If that fails there is nowhere left to say so.
pub(crate) fn say(text: impl std::fmt::Display) {
    let (text, _line) = (text.to_string(), progress::hidden());
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes to standard output.
pub(crate) fn print(bytes: &[u8]) -> Result<()> {
    let (mut stdout, _line) = (io::stdout(), progress::hidden());
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Failure::ClosedPipe.into()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes the result to `path`, or to standard output for none or `-`.
pub(crate) fn write(path: Option<&Path>, bytes: &[u8]) -> Result<()> {
    match path.filter(|path| *path != "-" && *path != "/dev/stdout") {
        Some(path) => {
            replace(path, bytes).with_context(|| format!("cannot write '{}'", path.display()))
        }
        None => print(bytes),
    }
}

/// Replaces a regular file in one step, keeping its permissions and the links that lead to it.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let permissions = match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => return fs::write(path, bytes),
        Ok(existing) => {
            // Renaming would succeed over a file that the user may not write.
            fs::OpenOptions::new().write(true).open(path)?;
            Some(existing.permissions())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let path = std::path::absolute(follow_links(path))?;
    let directory = path.parent().unwrap_or(&path);
    fs::metadata(directory)?;
    let mut file = tempfile::Builder::new()
        .prefix(".lxopt")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(directory)?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions)?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Where a chain of links ends, whether or not a file is there. The chain must have no cycle.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        path.pop();
        path.push(target);
    }
    path
}
