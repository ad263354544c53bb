//! The disposable cache.

use std::path::PathBuf;

/// Reading or writing it never fails a command: a miss only costs time.
#[derive(Debug, Clone)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// Reads and writes nothing.
    pub fn disabled() -> Self {
        Self { folder: None }
    }

    pub fn is_enabled(&self) -> bool {
        self.folder.is_some()
    }
}
