//! The disposable cache: compressed, checksummed blobs in a folder that only this user can read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use crate::error::{Error, Result};

const MAX_BYTES: u64 = 512 << 20;
/// About how many bytes are written between two checks of the cache's size.
const TRIM_EVERY_BYTES: u64 = 4 << 20;
const BLOCK_BYTES: u64 = 4096;
/// How stale an entry's time of last use may get. Refreshing it on every read would cost a write.
const USE_PRECISION: Duration = Duration::from_secs(600);
const EXTENSION: &str = "pgtwice";

/// Reading or writing it never fails a command: a miss only costs time.
#[derive(Debug, Clone)]
pub struct Cache {
    folder: Option<PathBuf>,
    max_bytes: u64,
}

/// A hash of the build of pgtwice and of everything that went into an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    /// `kind` keeps different uses of the cache apart.
    pub fn new(kind: &str) -> Self {
        static BUILD: LazyLock<Key> = LazyLock::new(|| {
            Key(0).with(env!("CARGO_PKG_VERSION")).with_file_stamp(&std::env::current_exe().unwrap_or_default())
        });
        BUILD.with(kind)
    }

    #[must_use]
    pub fn with(self, part: impl AsRef<[u8]>) -> Self {
        Self(xxh3_128([self.0.to_le_bytes(), xxh3_128(part.as_ref()).to_le_bytes()].as_flattened()))
    }

    /// Adds a file's path, size and time of change, for files too large to read.
    #[must_use]
    pub fn with_file_stamp(self, path: &Path) -> Self {
        let stamp = fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok()));
        self.with(format!("{path:?} {stamp:?}"))
    }

    fn checksum(self, bytes: &[u8]) -> [u8; 16] {
        xxh3_128_with_seed(bytes, self.0 as u64).to_le_bytes()
    }
}

impl Cache {
    /// `PGTWICE_CACHE_DIR`, else `pgtwice` in the user's cache folder.
    pub fn for_user() -> Self {
        let chosen = std::env::var_os("PGTWICE_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let usual = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("pgtwice"));
        Self { folder: chosen.or_else(usual), max_bytes: MAX_BYTES }
    }

    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), max_bytes: MAX_BYTES }
    }

    /// Reads and writes nothing.
    pub fn disabled() -> Self {
        Self { folder: None, max_bytes: 0 }
    }

    pub fn is_enabled(&self) -> bool {
        self.folder.is_some()
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// A damaged entry is a miss.
    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)?).ok()?;
        let (mut checksum, mut bytes) = ([0; 16], Vec::new());
        file.read_exact(&mut checksum).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        if file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > USE_PRECISION) {
            let _ = file.set_modified(SystemTime::now());
        }
        (checksum == key.checksum(&bytes)).then(|| lz4_flex::block::decompress_size_prepended(&bytes).ok())?
    }

    pub fn put(&self, key: Key, bytes: &[u8]) {
        // LZ4 notes the length in 32 bits.
        if !self.is_enabled() || u32::try_from(bytes.len()).is_err() {
            return;
        }
        // A cluster is mostly empty pages. With 5,000 tables it would not fit uncompressed.
        let bytes = lz4_flex::block::compress_prepend_size(bytes);
        let size = bytes.len() as u64 + BLOCK_BYTES;
        // Keys are evenly spread, so they serve as dice, and no count has to be shared between runs.
        if size <= self.max_bytes / 2
            && self.write(key, &bytes).is_ok()
            && key.0 as u64 % TRIM_EVERY_BYTES.min(self.max_bytes / 8) < size
        {
            self.trim();
        }
    }

    /// Removes every entry and nothing else. Returns the bytes freed.
    pub fn clean(&self) -> Result<u64> {
        let remove = |entry: Entry| match fs::remove_file(&entry.path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", &entry.path, cause)),
            _ => Ok(entry.bytes),
        };
        self.entries().into_iter().map(remove).sum()
    }

    fn path(&self, key: Key) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{:032x}.{EXTENSION}", key.0)))
    }

    fn write(&self, key: Key, bytes: &[u8]) -> io::Result<()> {
        let (Some(folder), Some(path)) = (&self.folder, self.path(key)) else { return Ok(()) };
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // With the extension of an entry, a file that a killed run leaves is evicted like one.
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(folder)?;
        file.write_all(&key.checksum(bytes))?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    }

    /// Evicts the entries that were used longest ago.
    fn trim(&self) {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        let mut total = 0;
        for entry in entries {
            total += entry.bytes.next_multiple_of(BLOCK_BYTES);
            if total > self.max_bytes {
                let _ = fs::remove_file(entry.path);
            }
        }
    }

    fn entries(&self) -> Vec<Entry> {
        let entry = |file: fs::DirEntry| {
            let (path, metadata) = (file.path(), file.metadata().ok()?);
            let used = metadata.modified().ok()?;
            (metadata.is_file() && path.extension()? == EXTENSION).then_some(Entry {
                path,
                bytes: metadata.len(),
                used,
            })
        };
        self.folder.iter().flat_map(fs::read_dir).flatten().flatten().filter_map(entry).collect()
    }
}

struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn an_entry_is_private_and_comes_back_until_it_is_damaged() {
        let home = tempfile::tempdir().unwrap();
        let cache = Cache::at(home.path().join("cache"));
        let key = Key::new("test").with("ab").with("c");
        cache.put(key, b"value");
        assert_eq!(cache.get(key).unwrap(), b"value");
        assert_eq!(cache.get(Key::new("test").with("a").with("bc")), None);

        let path = cache.path(key).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0);
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        assert_eq!(cache.get(key), None);
    }

    #[test]
    fn the_size_is_bounded_and_cleaning_spares_other_files() {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("notes.txt"), "mine").unwrap();
        let cache = Cache { max_bytes: 1 << 20, ..Cache::at(home.path()) };
        let noise: Vec<u8> = (0..12_500u32).flat_map(|at| xxh3_128(&at.to_le_bytes()).to_le_bytes()).collect();
        for number in 0..20u8 {
            cache.put(Key::new("test").with([number]), &noise);
        }
        let (key, empty_pages) = (Key::new("large"), vec![0; 4 << 20]);
        cache.put(key, &empty_pages);
        assert!(cache.get(key) == Some(empty_pages));
        assert!((1..=1 << 20).contains(&cache.clean().unwrap()));
        assert_eq!(fs::read_dir(home.path()).unwrap().count(), 1);
    }
}
