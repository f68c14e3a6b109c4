//! Reading and writing the state directory: whole files, off the async thread.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

/// The next content of a file, which only its owner can read. It replaces the file whole or not at all.
pub(crate) struct Draft {
    directory: PathBuf,
    file: NamedTempFile,
}

impl Draft {
    pub(crate) fn create(directory: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
        Ok(Self { directory: directory.to_owned(), file: NamedTempFile::new_in(directory)? })
    }

    /// With `durable`, the file has reached the disk when this returns.
    pub(crate) fn save(mut self, name: &str, bytes: &[u8], durable: bool) -> io::Result<()> {
        self.file.write_all(bytes)?;
        if durable {
            self.file.as_file().sync_all()?;
        }
        self.file.persist(self.directory.join(name))?;
        if durable {
            File::open(&self.directory)?.sync_all()?;
        }
        Ok(())
    }
}

/// `None` if there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(directory: &Path, name: &str) -> io::Result<Option<T>> {
    let Some(bytes) = if_found(fs::read(directory.join(name)))? else { return Ok(None) };
    Ok(Some(serde_json::from_slice(&bytes)?))
}

/// `None` in place of the error that something is not there.
pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
