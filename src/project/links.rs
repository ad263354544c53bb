//! Git and editors may know a project's file by another path than the project does.

use std::path::{Path, PathBuf};

use super::{Overlay, Project, paths};

pub struct Links {
    folder: PathBuf,
    /// Where parts of a project really are, each with the path that the project reads it by.
    parts: Vec<(PathBuf, PathBuf)>,
}

impl Links {
    pub fn of(project: &Project) -> Self {
        let files = project.migrations.iter().flat_map(|migration| migration.script.files());
        let files = files.map(|file| project.path_of(&file.name)).filter(|path| path.is_symlink());
        let folders = ["committed", "current", "fixtures"].map(|name| project.folder.join(name));
        let parts = files.chain(folders).chain([project.folder.clone()]);
        let parts = parts.filter_map(|path| Some((path.canonicalize().ok()?, path))).collect();
        Self { folder: project.folder.clone(), parts }
    }

    /// The folders that hold the migrations, and the files that are links, as the project names them.
    pub fn parts(&self) -> Vec<PathBuf> {
        self.parts.iter().map(|(_, own)| own).chain([&self.folder]).cloned().collect()
    }

    pub fn own_overlay(&self, overlay: &Overlay) -> Overlay {
        overlay.iter().map(|(path, content)| (self.own_path(path), content.clone())).collect()
    }

    /// The project's own path for a file. Any other file keeps its path.
    pub fn own_path(&self, path: &Path) -> PathBuf {
        if path.starts_with(&self.folder) {
            return path.to_owned();
        }
        let resolved = paths::resolved(path);
        let linked = self
            .parts
            .iter()
            .find_map(|(real, own)| Some(paths::absolute(&own.join(resolved.strip_prefix(real).ok()?))));
        linked.unwrap_or_else(|| path.to_owned())
    }
}
