//! Finds the projects with targets around a folder, without loading their migrations.

use std::path::{Path, PathBuf};

use crate::project::{CONFIG_FILE, Config, paths};

const SEARCH_DEPTH: usize = 4;
/// A home folder must not be searched whole.
const MAX_FOLDERS: usize = 2_000;
const NEVER_SEARCHED: [&str; 3] = ["node_modules", "target", "vendor"];

/// Each one's root and configuration: the nearest at or above the folder, else those a little below it.
pub fn projects_with_targets(folder: &Path) -> Vec<(PathBuf, Config)> {
    let folder = paths::absolute(folder);
    let read = |root: &Path| {
        let config: Config = toml::from_str(&std::fs::read_to_string(root.join(CONFIG_FILE)).ok()?).ok()?;
        Some((root.canonicalize().ok()?, config)).filter(|(_, config)| !config.targets.is_empty())
    };
    if let Some(nearest) = folder.ancestors().find_map(read) {
        return vec![nearest];
    }
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_dir() && !name.starts_with('.') && !NEVER_SEARCHED.contains(&&*name)
    };
    let below =
        walkdir::WalkDir::new(&folder).min_depth(1).max_depth(SEARCH_DEPTH).into_iter().filter_entry(is_searched);
    below.flatten().take(MAX_FOLDERS).filter_map(|entry| read(entry.path())).collect()
}
