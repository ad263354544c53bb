//! Finds the project that a path belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::config::{self, TargetConfig};
use super::files::{Files, Overlay};
use super::graphile::{self, GMRC_FILES};
use super::{CONFIG_FILE, Layout, paths, plain};
use crate::error::{Error, ErrorCode, Result};

/// The files that mark a project's root.
pub const CONFIG_FILES: [&str; 4] = [CONFIG_FILE, GMRC_FILES[0], GMRC_FILES[1], GMRC_FILES[2]];
/// Where tools keep their migrations. A longer name stands before any that it ends with.
const USUAL_FOLDERS: [&str; 13] = [
    "src/main/resources/db/migration",
    "prisma/migrations",
    "supabase/migrations",
    "drizzle/migrations",
    "database/migrations",
    "db/migrations",
    "sql/migrations",
    "migrations",
    "Migrations",
    "db/migration",
    "db/migrate",
    "drizzle",
    "sql",
];
const SEARCH_DEPTH: usize = 4;
const NEVER_SEARCHED: [&str; 3] = ["node_modules", "target", "vendor"];
/// A home folder must not be searched whole.
const MAX_FOLDERS: usize = 2_000;

/// What is known of a project before its configuration is read. At least one field is set.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// The nearest folder that holds `pgtwice.toml` or a `.gmrc`.
    pub configured: Option<PathBuf>,
    /// The root and the folder of migrations that were recognised on the way up to it.
    pub bare: Option<(PathBuf, PathBuf)>,
}

impl Location {
    /// The files and folders that loading reads, as narrowly as they are known.
    pub fn paths_that_matter(&self) -> Vec<PathBuf> {
        let Some((_, folder)) = &self.bare else { return Vec::from_iter(self.configured.clone()) };
        let configs = self.configured.iter().flat_map(|root| CONFIG_FILES.map(|name| root.join(name)));
        configs.chain([folder.clone()]).collect()
    }
}

/// Walks up from a file or folder, to the top of its git repository at most.
pub fn locate(path: &Path, overlay: &Overlay) -> Option<Location> {
    let files = Files { root: PathBuf::new(), overlay: overlay.clone() };
    let path = paths::absolute(path);
    let from_file = !files.is_folder(&path);
    let mut location = Location::default();
    for (height, folder) in path.ancestors().skip(from_file.into()).enumerate() {
        if is_configured(&files, folder) {
            location.configured = Some(folder.to_owned());
            break;
        }
        if location.bare.is_none() {
            location.bare = bare_at(&files, folder, height, from_file);
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    (location != Location::default()).then_some(location)
}

/// The folder of migrations in a root whose configuration names none.
pub(super) fn usual_folder(files: &Files, root: &Path) -> Option<PathBuf> {
    let folders = USUAL_FOLDERS.iter().map(|name| root.join(name));
    folders.chain([root.to_owned()]).find(|folder| recognise(files, folder).is_some())
}

/// The only project below the top of a repository. Anything else is an error that lists the choices.
pub(super) fn only_project_below(start: &Path) -> Result<Location> {
    let root_at = |folder: &Path| match folder {
        _ if is_configured(&Files::default(), folder) => Some(folder.to_owned()),
        _ if folder.ends_with("migrations") && recognise(&Files::default(), folder).is_some() => {
            folder.parent().map(Path::to_owned)
        }
        _ => None,
    };
    let mut found: Vec<PathBuf> = Vec::new();
    if start.join(".git").exists() {
        let mut owned: Option<PathBuf> = None;
        for folder in folders_below(start) {
            if !owned.as_ref().is_some_and(|owned| folder.starts_with(owned))
                && let Some(root) = root_at(&folder)
            {
                found.push(root);
                owned = Some(folder);
            }
        }
    }
    if let [only] = &found[..]
        && let Some(location) = locate(only, &Overlay::new())
    {
        return Ok(location);
    }
    let names: Vec<String> = found.iter().map(|root| paths::relative(start, root)).collect();
    Err(if names.is_empty() {
        no_project(start)
    } else {
        let message = format!(
            "{} holds several projects: {}. Work in the folder of one, or name that folder as the project.",
            start.display(),
            names.join(", ")
        );
        Error::new(ErrorCode::NoProject, message)
    })
}

/// The root and targets of each project that has any: the nearest at or above a folder, else those a little below it.
pub fn with_targets(folder: &Path) -> Vec<(PathBuf, BTreeMap<String, TargetConfig>)> {
    let folder = paths::absolute(folder);
    let read = |root: &Path| config::targets_in(root).and_then(|targets| Some((root.canonicalize().ok()?, targets)));
    match folder.ancestors().find_map(read) {
        Some(nearest) => vec![nearest],
        None => folders_below(&folder).take(MAX_FOLDERS).filter_map(|folder| read(&folder)).collect(),
    }
}

/// Those that may hold a project, each before the ones inside it.
fn folders_below(start: &Path) -> impl Iterator<Item = PathBuf> {
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_dir() && !name.starts_with('.') && !NEVER_SEARCHED.contains(&&*name)
    };
    let walk = walkdir::WalkDir::new(start).min_depth(1).max_depth(SEARCH_DEPTH).sort_by_file_name();
    walk.into_iter().filter_entry(is_searched).flatten().map(walkdir::DirEntry::into_path)
}

pub(super) fn no_project(start: &Path) -> Error {
    let message = format!(
        "No migrations found at {}. pgtwice looks for a .gmrc, a {CONFIG_FILE}, or a folder of numbered SQL files \
         such as migrations/001_users.sql. Name the project's folder, or one SQL file.",
        start.display()
    );
    Error::new(ErrorCode::NoProject, message)
}

fn is_configured(files: &Files, folder: &Path) -> bool {
    CONFIG_FILES.iter().any(|name| files.is_file(&folder.join(name)))
}

fn bare_at(files: &Files, folder: &Path, height: usize, from_file: bool) -> Option<(PathBuf, PathBuf)> {
    let holds_start = match height {
        0 => recognise(files, folder).is_some(),
        1 => matches!(recognise(files, folder), Some(Layout::Graphile | Layout::Prisma | Layout::Diesel)),
        _ => graphile::is_migrations_folder(files, folder),
    };
    let mut usual = USUAL_FOLDERS.iter().map(|name| folder.join(name)).filter(|_| !from_file);
    // A folder that is named for migrations beats numbered files that lie beside it.
    if let Some(inner) = usual.find(|it| (!holds_start || it.ends_with("migrations")) && recognise(files, it).is_some())
    {
        return Some((folder.to_owned(), inner));
    }
    if !holds_start {
        return None;
    }
    // `committed/` and `current/` hold numbered files, but the project is the folder above.
    if let Some(parent) = folder.parent().filter(|parent| graphile::is_migrations_folder(files, parent)) {
        return bare_at(files, parent, 1, from_file);
    }
    let usual = USUAL_FOLDERS.iter().find(|name| (from_file || height > 0) && folder.ends_with(name));
    let root = folder.ancestors().nth(usual.map_or(0, |name| name.split('/').count()))?;
    Some((root.to_owned(), folder.to_owned()))
}

pub(super) fn recognise(files: &Files, folder: &Path) -> Option<Layout> {
    if graphile::is_migrations_folder(files, folder) { Some(Layout::Graphile) } else { plain::recognise(files, folder) }
}
