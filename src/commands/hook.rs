//! What an agent is told before and after it edits a file.

use std::path::Path;

use super::analyze;
use crate::cache::Cache;
use crate::diagnostic::{Finding, Severity};
use crate::error::Result;
use crate::project::{self, LoadOptions, paths};

/// Why a file may not be edited, if it may not.
pub fn objection(path: &Path) -> Option<String> {
    let resolved = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    (project::is_in_committed(path) || project::is_in_committed(&resolved)).then(|| {
        format!(
            "{} is in Graphile Migrate's committed/ folder. Files there are sealed by a hash, and only \
             `graphile-migrate commit` writes them. Put the change in the current migration. To amend the last \
             migration before it is shared, run `graphile-migrate uncommit`, edit the current migration, and commit again.",
            path.display()
        )
    })
}

/// The errors and warnings of the migration that a file belongs to, worst first.
pub fn findings_after_edit(path: &Path, options: &LoadOptions, cache: &Cache) -> Result<Vec<Finding>> {
    let is_sql = path.file_name().is_some_and(|name| paths::sql_stem(&name.to_string_lossy()).is_some());
    let location = is_sql.then(|| project::locate(path, &options.overlay)).flatten();
    let Some(project) = location.map(|it| super::check::load_if_meant(&it, options)).transpose()?.flatten() else {
        return Ok(Vec::new());
    };
    let Some(index) = project.index_of(path) else { return Ok(Vec::new()) };
    let result = analyze::run(&project, index, cache);
    let mut findings: Vec<Finding> = result.findings().filter(|it| it.severity > Severity::Note).cloned().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(findings)
}
