//! Folders of migrations that other tools run, or that people run by hand.

mod order;
mod queries;
mod sections;

use std::path::Path;

use rayon::prelude::*;

pub use order::recognise;
pub use sections::marked_layout;

use super::files::{Files, Text};
use super::load::Reader;
use super::{Layout, Migration, Project, limits, problem, psql};
use crate::diagnostic::Finding;
use crate::error::Result;

pub fn read(project: &mut Project) -> Result<()> {
    let files = &project.reader.files;
    let paths = order::migration_files(files, &project.folder, project.layout, &mut project.problems)?;
    let scratch = &project.config.scratch;
    let named: Vec<_> = scratch.setup.iter().chain(&scratch.seed).map(|name| files.path_of(name)).collect();
    project
        .problems
        .retain(|it| it.issue != problem::IGNORED_FILE.id || !named.contains(&files.path_of(&it.place.file)));
    let texts: Vec<Text> = paths.par_iter().map(|path| files.read(path)).collect::<Result<_>>()?;
    if project.config.layout.is_none() && project.layout == Layout::Numbered {
        project.layout = texts.iter().find_map(|text| marked_layout(&text.file.text)).unwrap_or_default();
    }
    let read = texts.par_iter().map(|text| migration(&project.reader, project.layout, text));
    let (migrations, problems): (Vec<Migration>, Vec<Vec<Finding>>) = read.collect::<Result<_>>()?;
    project.migrations = migrations;
    project.problems.extend(problems.into_iter().flatten());
    Ok(())
}

pub fn migration(reader: &Reader, layout: Layout, text: &Text) -> Result<(Migration, Vec<Finding>)> {
    let file = &text.file;
    let (script, for_psql) = psql::translate(sections::up_script(file, layout), layout);
    let script = reader.placeholders.apply(script)?;
    limits::check_statements(&file.name, script.text())?;
    let marked = sections::forbids_transaction(&file.text, layout)
        || settings_forbid_transaction(&reader.files, layout, &reader.files.path_of(&file.name))?;
    // These three tools always open a transaction unless told not to, so there the statement fails.
    let adapts = !matches!(layout, Layout::Goose | Layout::Drizzle | Layout::Dbmate);
    let in_transaction = !(marked || adapts && queries::holds_concurrently(script.text()));
    let queries = queries::split_queries(layout, script.text(), in_transaction);
    let migration = Migration { file: file.name.clone(), committed: false, script, queries, in_transaction };
    Ok((migration, problem::of_encoding(text, layout).into_iter().chain(for_psql).collect()))
}

/// Diesel and Flyway keep a migration's settings in a file beside it.
fn settings_forbid_transaction(files: &Files, layout: Layout, path: &Path) -> Result<bool> {
    let (path, setting) = match layout {
        Layout::Diesel => (path.with_file_name("metadata.toml"), "run_in_transaction=false"),
        Layout::Flyway => (path.with_added_extension("conf"), "executeInTransaction=false"),
        _ => return Ok(false),
    };
    let Some(text) = files.read_if_present(&path)? else { return Ok(false) };
    Ok(text.file.text.lines().any(|line| line.replace([' ', '\t'], "").starts_with(setting)))
}
