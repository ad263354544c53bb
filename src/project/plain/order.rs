//! Which files of a folder are migrations, and in what order their tool runs them.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::diagnostic::{Finding, Place, Severity};
use crate::error::{Error, ErrorCode, Result};
use crate::project::files::Files;
use crate::project::problem::{self, DUPLICATE_VERSION, IGNORED_FILE, INVALID_FILE, NOT_SQL};
use crate::project::{Layout, paths};

const DRIZZLE_JOURNAL: &str = "meta/_journal.json";
const CODE_EXTENSIONS: [&str; 10] = ["go", "js", "cjs", "mjs", "ts", "py", "rb", "java", "kt", "rs"];
const UP_SUFFIXES: [&str; 4] = [".up", "_up", "-up", ".do"];
const DOWN_SUFFIXES: [&str; 3] = [".down", ".undo", ".rollback"];
/// How words start in the names of the files that people keep beside their migrations, and of Flyway's callbacks.
const COMPANIONS: [&str; 25] = [
    "schema",
    "structure",
    "dump",
    "snapshot",
    "baseline",
    "setup",
    "init",
    "reset",
    "seed",
    "data",
    "fixture",
    "test",
    "sample",
    "example",
    "template",
    "quer",
    "view",
    "function",
    "trigger",
    "role",
    "grant",
    "down",
    "rollback",
    "before",
    "after",
];
const CHANGES: [&str; 5] = ["add_", "create_", "alter_", "drop_", "rename_"];
/// Flyway searches subfolders too.
const FLYWAY_DEPTH: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Version {
    Numbers(Vec<u128>),
    /// Sorts after all numbers, as Flyway's repeatable migrations do.
    Text(String),
}

/// The layout that a folder's names show. goose and dbmate show only in the files' text.
pub fn recognise(files: &Files, folder: &Path) -> Option<Layout> {
    if !files.is_folder(folder) {
        return None;
    }
    if files.is_file(&folder.join(DRIZZLE_JOURNAL)) {
        return Some(Layout::Drizzle);
    }
    let entries = files.list(folder).ok()?;
    for entry in entries.iter().filter(|entry| entry.is_folder && leading_numbers(&entry.name).is_some()) {
        let holds = |name| files.is_file(&folder.join(&entry.name).join(name));
        if holds("migration.sql") {
            return Some(if holds("snapshot.json") { Layout::Drizzle } else { Layout::Prisma });
        } else if holds("up.sql") {
            return Some(Layout::Diesel);
        }
    }
    let stems = || entries.iter().filter(|entry| !entry.is_folder).filter_map(|entry| paths::sql_stem(&entry.name));
    let mut numbered = stems().filter(|stem| leading_numbers(stem).is_some()).peekable();
    if stems().any(|stem| flyway_version(stem).is_some()) {
        Some(Layout::Flyway)
    } else if numbered.peek().is_none() {
        None
    } else if folder.ends_with("supabase/migrations") {
        Some(Layout::Supabase)
    } else if numbered.any(|stem| stem.to_ascii_lowercase().ends_with(".up")) {
        Some(Layout::UpDown)
    } else {
        Some(Layout::Numbered)
    }
}

pub fn migration_files(
    files: &Files,
    folder: &Path,
    layout: Layout,
    problems: &mut Vec<Finding>,
) -> Result<Vec<PathBuf>> {
    let mut found = match layout {
        Layout::Drizzle if files.is_file(&folder.join(DRIZZLE_JOURNAL)) => return journalled(files, folder, problems),
        Layout::Drizzle | Layout::Prisma => in_subfolders(files, folder, "migration.sql", str::to_owned, problems)?,
        Layout::Diesel => in_subfolders(
            files,
            folder,
            "up.sql",
            |name| name.split('_').next().unwrap_or(name).replace('-', ""),
            problems,
        )?,
        Layout::Flyway => versioned(files, folder, FLYWAY_DEPTH, flyway_version, problems)?,
        _ => without_downs(versioned(files, folder, 0, |stem| leading_numbers(stem).map(Version::Numbers), problems)?),
    };
    found.sort();
    for pair in found.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        problems.push(DUPLICATE_VERSION.at(
            Place::start_of(files.name_of(&pair[1].1)),
            format!("This migration has the version of {}; pgtwice runs them by name", files.name_of(&pair[0].1)),
            "Give the newer one a version of its own. Most tools refuse the pair, or run only one.",
        ));
    }
    Ok(found.into_iter().map(|(_, path)| path).collect())
}

fn in_subfolders(
    files: &Files,
    folder: &Path,
    file: &str,
    version: fn(&str) -> String,
    problems: &mut Vec<Finding>,
) -> Result<Vec<(Version, PathBuf)>> {
    let folders = files.list(folder)?.into_iter().filter(|entry| entry.is_folder && !entry.name.starts_with('.'));
    let found = folders.map(|entry| (Version::Text(version(&entry.name)), folder.join(entry.name).join(file)));
    let (present, missing): (Vec<_>, Vec<_>) = found.partition(|(_, path)| files.is_file(path));
    problems.extend(missing.iter().filter_map(|(_, path)| problem::of_lookalike(files, path)));
    Ok(present)
}

fn versioned(
    files: &Files,
    folder: &Path,
    depth: usize,
    version_of: fn(&str) -> Option<Version>,
    problems: &mut Vec<Finding>,
) -> Result<Vec<(Version, PathBuf)>> {
    let mut found = Vec::new();
    for entry in files.list(folder)? {
        let path = folder.join(&entry.name);
        if entry.is_folder {
            if depth > 0 && !entry.name.starts_with('.') {
                found.extend(versioned(files, &path, depth - 1, version_of, problems)?);
            }
            continue;
        }
        let Some((stem, extension)) = entry.name.rsplit_once('.') else { continue };
        let ignored = |why: &str, fix: &str| {
            IGNORED_FILE.at(Place::start_of(files.name_of(&path)), format!("This never runs, as {why}"), fix)
        };
        let is_sql = extension.eq_ignore_ascii_case("sql");
        let Some(version) = version_of(stem) else {
            if is_sql && leading_numbers(stem.trim_start_matches(['v', 'V'])).is_some() {
                let fix = "Name it like them: 002_users.sql, or for Flyway V2__users.sql.";
                problems.push(ignored("its version is not written like those of the other migrations", fix));
            } else if is_sql && is_meant_to_run(folder, stem) {
                let fix = "If it is a migration, start its name with a version like those of the others.";
                problems.push(Finding { severity: Severity::Note, ..ignored("its name has no version", fix) });
            }
            continue;
        };
        if is_sql {
            found.push((version, path));
        } else if paths::NEARLY_SQL.iter().any(|end| entry.name.to_lowercase().ends_with(end)) {
            problems.push(ignored("its name does not end in `.sql`", "Rename it."));
        } else if CODE_EXTENSIONS.contains(&extension) && !stem.ends_with("_test") {
            problems.push(NOT_SQL.at(
                Place::start_of(files.name_of(&path)),
                "This migration is not SQL, so pgtwice skips it, and later ones may miss what it makes",
                "If a later migration fails for want of it, create what it makes in `[scratch] setup`.",
            ));
        }
    }
    Ok(found)
}

/// Whether an SQL file without a version looks like a migration that was not given one.
fn is_meant_to_run(folder: &Path, stem: &str) -> bool {
    // Flyway's undo and baseline files, and those that are set aside.
    let is_special = stem.starts_with(['.', '_']) || stem.strip_prefix(['U', 'B']).and_then(leading_numbers).is_some();
    let is_change = CHANGES.iter().any(|verb| stem.starts_with(verb));
    paths::mentions(&folder.file_name().unwrap_or_default().to_string_lossy(), &["migrat"])
        && !is_special
        && (is_change || !paths::mentions(stem, &COMPANIONS))
}

/// `_down` can end a description, as in `7_mark_down.sql`, so it counts only beside an up file of its version.
fn without_downs(mut found: Vec<(Version, PathBuf)>) -> Vec<(Version, PathBuf)> {
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let ends_with_any = |stem: &str, suffixes: &[&str]| suffixes.iter().any(|suffix| stem.ends_with(suffix));
    let ups = found.iter().filter(|(_, path)| ends_with_any(&stem(path), &UP_SUFFIXES));
    let ups: std::collections::BTreeSet<Version> = ups.map(|(version, _)| version.clone()).collect();
    let mut stems: Vec<String> = found.iter().map(|(_, path)| stem(path)).collect();
    stems.sort();
    found.retain(|(version, path)| {
        let stem = stem(path);
        let undone = ["_down", "-down", "_rollback"].iter().find_map(|suffix| stem.strip_suffix(suffix));
        let paired = undone.is_some_and(|up| ups.contains(version) || stems.binary_search(&up.to_owned()).is_ok());
        !(paired || ends_with_any(&stem, &DOWN_SUFFIXES) || stem.contains(".undo."))
    });
    found
}

/// Drizzle runs what its journal lists, in that order.
fn journalled(files: &Files, folder: &Path, problems: &mut Vec<Finding>) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Journal {
        entries: Vec<Tagged>,
    }
    #[derive(Deserialize)]
    struct Tagged {
        tag: String,
    }
    let file = files.read(&folder.join(DRIZZLE_JOURNAL))?.file;
    let journal: Journal = serde_json::from_str(&file.text)
        .map_err(|cause| Error::new(ErrorCode::Config, format!("Cannot read {}: {cause}", file.name)))?;
    let mut unlisted: std::collections::BTreeSet<String> = files.list(folder)?.into_iter().map(|it| it.name).collect();
    let mut listed = Vec::new();
    for name in journal.entries.iter().map(|entry| format!("{}.sql", entry.tag)) {
        if unlisted.remove(&name) {
            listed.push(folder.join(name));
        } else {
            let message = format!("The journal lists {name}, which does not exist or is listed twice");
            problems.push(INVALID_FILE.at(
                Place::start_of(&file.name),
                message,
                "Restore the file, or remove its entry.",
            ));
        }
    }
    for name in unlisted.iter().filter(|name| paths::sql_stem(name).and_then(leading_numbers).is_some()) {
        problems.push(IGNORED_FILE.at(
            Place::start_of(files.name_of(&folder.join(name))),
            "Drizzle's journal does not list this file, so it never runs",
            "Delete it, or generate it again with drizzle-kit.",
        ));
    }
    Ok(listed)
}

/// The version at the start of a name: `12_users`, `1.2.3-users` or `2024-01-31-users`.
fn leading_numbers(name: &str) -> Option<Vec<u128>> {
    let parts = name.split(['.', '-', '_', ' ']);
    let mut numbers: Vec<u128> = Vec::new();
    for part in parts {
        let digits = &part[..part.bytes().take_while(u8::is_ascii_digit).count()];
        if digits.len() < part.len() && !numbers.is_empty() {
            break;
        }
        let Ok(number) = digits.parse() else { break };
        numbers.push(number);
        if digits.len() < part.len() {
            break;
        }
    }
    (!numbers.is_empty()).then_some(numbers)
}

fn flyway_version(stem: &str) -> Option<Version> {
    let (head, description) = stem.split_once("__").unwrap_or((stem, ""));
    if head == "R" {
        return Some(Version::Text(description.replace('_', " ")));
    }
    let parts = head.strip_prefix('V')?.split(['.', '_']);
    let mut numbers: Vec<u128> = parts.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    while numbers.last() == Some(&0) {
        numbers.pop();
    }
    Some(Version::Numbers(numbers))
}
