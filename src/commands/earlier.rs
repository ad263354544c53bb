//! `test --from`: what a database gets that has already run an earlier text of the migration.

use std::path::Path;

use super::test::TestResult;
use crate::error::{Error, ErrorCode, Result};
use crate::integrate::git::Repository;
use crate::project::{self, LoadOptions, Migration, Project};
use crate::runner::{self, Context, Verdict};

/// The migration as a file or a git reference has it. `None` if it did not exist then, or has been committed since.
pub fn find(project: &Project, index: usize, source: &str, options: &LoadOptions) -> Result<Option<Migration>> {
    if Path::new(source).is_file() {
        let mut project = project.clone();
        let draft = project.add_draft_file(Path::new(source))?;
        return Ok(Some(project.migrations.swap_remove(draft)));
    }
    let overlay = Repository::around(&project.root).and_then(|git| git.overlay_at(source, &project.folder));
    let overlay = overlay.map_err(|error| {
        Error::new(ErrorCode::Usage, format!("--from {source} is no file, and no git reference either. {error}"))
    })?;
    let mut then = project::load(&project.folder, &LoadOptions { overlay, ..options.clone() })?;
    let wanted = &project.migrations[index];
    // Graphile's current migration is whichever follows the same committed ones, under any name.
    let found = match then.layout {
        project::Layout::Graphile => Some(index).filter(|_| index < then.migrations.len()),
        _ => {
            then.migrations.iter().position(|migration| then.path_of(&migration.file) == project.path_of(&wanted.file))
        }
    };
    Ok(found.map(|index| then.migrations.swap_remove(index)))
}

/// Adds the comparison to the result of a test.
pub fn add(
    context: Context,
    project: &Project,
    index: usize,
    earlier: (&str, &Migration),
    result: &mut TestResult,
) -> Result<()> {
    if matches!(result.test.verdict, Verdict::FailsFirst | Verdict::NotRun) {
        return Ok(());
    }
    let mut over = runner::run_over_earlier(context, project, index, earlier)?;
    result.test.passed &= over.passed;
    result.issues.append(&mut over.findings);
    result.from = Some(over);
    Ok(())
}
