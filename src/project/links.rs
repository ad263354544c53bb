//! Git and editors may know a project's file by another path than the project does.

use std::path::{Path, PathBuf};

use super::{Project, paths};

/// Where parts of a project really are, each with the path that the project reads it by.
pub struct Links(Vec<(PathBuf, PathBuf)>);

impl Links {
    pub fn of(project: &Project) -> Self {
        let files = project.migrations.iter().flat_map(|migration| migration.script.files());
        let files = files.map(|file| project.path_of(&file.name)).filter(|path| path.is_symlink());
        let folders = ["committed", "current", "fixtures"].map(|name| project.folder.join(name));
        let parts = files.chain(folders).chain([project.folder.clone()]);
        Self(parts.filter_map(|path| Some((path.canonicalize().ok()?, path))).collect())
    }

    pub fn real_paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(real, _)| real.as_path())
    }

    /// The project's own path for a file. Any other file keeps its path.
    pub fn own_path(&self, path: &Path) -> PathBuf {
        let resolved = paths::resolved(path);
        let linked =
            self.0.iter().find_map(|(real, own)| Some(paths::absolute(&own.join(resolved.strip_prefix(real).ok()?))));
        linked.unwrap_or_else(|| path.to_owned())
    }
}
