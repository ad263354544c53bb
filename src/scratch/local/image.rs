//! A stopped cluster's files as one blob. A cluster's databases share most files, so each content is stored once.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_128;

use super::process::hand_over;

/// What `ALTER SYSTEM` wrote could keep the server from starting again.
const LEFT_OUT: [&str; 2] = ["postgresql.auto.conf", "postmaster.opts"];

/// The contents, then the list of entries, then where that list starts. Cheap to clone.
#[derive(Clone)]
pub struct Image(Arc<Vec<u8>>);

#[derive(Serialize, Deserialize)]
struct Entry {
    path: PathBuf,
    /// `None` for a folder.
    content: Option<Range<usize>>,
}

impl Image {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn pack(folder: &Path) -> io::Result<Self> {
        let (mut bytes, mut entries, mut stored) = (Vec::with_capacity(16 << 20), Vec::new(), HashMap::new());
        for file in WalkDir::new(folder).min_depth(1) {
            let file = file?;
            let path = file.path().strip_prefix(folder).map_err(io::Error::other)?.to_owned();
            if file.file_type().is_dir() {
                entries.push(Entry { path, content: None });
            } else if LEFT_OUT.iter().any(|name| path == Path::new(name)) {
                fs::remove_file(file.path())?;
            } else if file.file_type().is_file() {
                let start = bytes.len();
                File::open(file.path())?.read_to_end(&mut bytes)?;
                let content = stored.entry(xxh3_128(&bytes[start..])).or_insert(start..bytes.len()).clone();
                bytes.truncate(content.end.max(start));
                entries.push(Entry { path, content: Some(content) });
            }
        }
        let list_start = bytes.len();
        let mut bytes = postcard::to_extend(&entries, bytes).map_err(io::Error::other)?;
        bytes.extend(list_start.to_le_bytes());
        Ok(bytes.into())
    }

    pub(super) fn unpack(&self, folder: &Path) -> io::Result<()> {
        let damaged = || io::Error::other("the saved cluster is damaged");
        let make = |entry: &Entry| {
            let path = folder.join(&entry.path);
            match entry.content.clone() {
                Some(content) => fs::write(&path, self.0.get(content).ok_or_else(damaged)?)?,
                None => fs::create_dir(&path)?,
            }
            hand_over(&path)
        };
        let entries = self.entries().ok_or_else(damaged)?;
        entries.iter().filter(|entry| entry.content.is_none()).try_for_each(make)?;
        entries.par_iter().filter(|entry| entry.content.is_some()).try_for_each(make)
    }

    fn entries(&self) -> Option<Vec<Entry>> {
        let (rest, list_start) = self.0.split_last_chunk()?;
        postcard::from_bytes(rest.get(usize::from_le_bytes(*list_start)..)?).ok()
    }
}

impl From<Vec<u8>> for Image {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes))
    }
}
