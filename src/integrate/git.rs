//! What git knows of a project's files.

use std::path::{Path, PathBuf};

/// The top of the working tree that a path is in.
pub fn top_level(path: &Path) -> Option<PathBuf> {
    path.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}
