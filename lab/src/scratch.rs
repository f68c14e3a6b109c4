//! A temporary directory that is removed even when no destructor runs, as for a `static`.

use std::{
    env,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use nix::sys::statvfs::statvfs;

const MEMORY: &str = "/dev/shm";
/// Waits for its input to close. It tries more than once, because programs that end at the same
/// moment may still be writing.
const SWEEPER: &str = r#"read -r _; for _ in 1 2 3 4 5; do rm -rf "$1" && break; sleep 1; done"#;

pub struct ScratchDir {
    path: PathBuf,
    sweeper: Child,
}

impl ScratchDir {
    pub fn new() -> Result<Self> {
        Self::under(&env::temp_dir())
    }

    /// In memory, where files are quicker to make, if that has so many bytes to spare.
    pub(crate) fn in_memory_if_room(bytes: u128) -> Result<Self> {
        let free = statvfs(MEMORY)
            .map_or(0, |it| u128::from(it.blocks_available()) * u128::from(it.fragment_size()));
        if free >= bytes { Self::under(Path::new(MEMORY)) } else { Self::new() }
    }

    fn under(parent: &Path) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("berth-")
            .tempdir_in(parent)
            .context("making a temporary directory")?;
        let sweeper = Command::new("/bin/sh")
            .args(["-c", SWEEPER, "sweeper"])
            .arg(directory.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("starting /bin/sh")?;
        Ok(Self { path: directory.keep(), sweeper })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        // `wait` closes the sweeper's input first.
        let _ = self.sweeper.wait();
    }
}
