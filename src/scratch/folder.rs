//! Temporary folders that a later run can tell are abandoned: each is locked for as long as its run lives.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::statvfs;
use nix::unistd::geteuid;
use tempfile::TempDir;

use crate::error::{Error, Result};

const MEMORY_FOLDER: &str = "/dev/shm";
/// Containers often have a `/dev/shm` of 64 MB, which a cluster would fill.
const MIN_FREE_MEMORY_BYTES: u128 = 2 << 30;
/// Written once the folder is locked, so that a sweep takes neither a brand-new folder nor a stranger's.
const MARKER: &str = "made-by-pgtwice";

pub(super) struct Folder {
    folder: TempDir,
    _lock: File,
}

/// Locked by the sweep that found it.
pub(super) struct Abandoned {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn new(prefix: &str) -> Result<Self> {
        let base = base();
        let create = || {
            let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(&base)?;
            // Under root, the server's own user has to pass through to a private folder inside.
            fs::set_permissions(&folder, Permissions::from_mode(if geteuid().is_root() { 0o711 } else { 0o700 }))?;
            let lock = File::open(&folder)?;
            lock.lock()?;
            File::create(folder.path().join(MARKER))?;
            Ok(Self { folder, _lock: lock })
        };
        create().map_err(|cause: std::io::Error| write_failure(&base, cause))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Abandoned {
    pub fn find(prefix: &str) -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(base()).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).filter_map(|entry| {
            let (path, metadata) = (entry.path(), entry.metadata().ok()?);
            let is_ours = metadata.is_dir() && metadata.uid() == geteuid().as_raw() && path.join(MARKER).exists();
            let lock = is_ours.then(|| File::open(&path))?.ok()?;
            lock.try_lock().ok().map(|()| Self { path, _lock: lock })
        })
    }

    pub fn remove(self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

pub(super) fn write_failure(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::io(
        "write the scratch server's files in",
        path,
        format!("{cause}. PGTWICE_SCRATCH_DIR names another folder."),
    )
}

fn base() -> PathBuf {
    if let Some(chosen) = std::env::var_os("PGTWICE_SCRATCH_DIR").filter(|folder| !folder.is_empty()) {
        return std::path::absolute(&chosen).unwrap_or(chosen.into());
    }
    let free = statvfs(MEMORY_FOLDER)
        .map_or(0, |space| u128::from(space.blocks_available()) * u128::from(space.fragment_size()));
    match free >= MIN_FREE_MEMORY_BYTES {
        true => MEMORY_FOLDER.into(),
        // Root's own temporary folder may be closed to the server's user.
        false if geteuid().is_root() => "/tmp".into(),
        false => std::env::temp_dir(),
    }
}
