//! Many migrations, each at its own point in history, and the history's integrity.

use schemars::JsonSchema;
use serde::Serialize;

use super::analyze;
use crate::cache::Cache;
use crate::diagnostic::Finding;
use crate::project::Project;
use crate::rules::Analysis;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Validation {
    pub passed: bool,
    pub problems: Vec<Finding>,
    pub migrations: Vec<MigrationReport>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct MigrationReport {
    pub file: String,
    pub committed: bool,
    pub analysis: Analysis,
}

pub fn run(project: &Project, cache: &Cache) -> Validation {
    let wanted: Vec<usize> = (0..project.migrations.len()).collect();
    let analyses = analyze::analyses(project, &wanted, cache);
    let migrations: Vec<_> = (project.migrations.iter().zip(analyses))
        .map(|(migration, analysis)| MigrationReport {
            file: migration.file.clone(),
            committed: migration.committed,
            analysis,
        })
        .collect();
    let counted = migrations.iter().filter(|it| !it.committed).flat_map(|it| it.analysis.findings());
    let passed = counted.chain(&project.problems).all(|finding| finding.severity < project.config.fail_on());
    Validation { passed, problems: project.problems.clone(), migrations }
}
