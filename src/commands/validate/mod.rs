//! Many migrations, each at its own point in history, and the history's integrity.

mod advice;
mod summary;

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

pub use summary::{Scores, Summary};

use super::analyze;
use crate::cache::Cache;
use crate::diagnostic::{Finding, Severity};
use crate::project::{Project, paths};
use crate::rules::Analysis;

/// Which migrations are reported, and whose findings fail the command.
#[derive(Debug, Clone)]
pub enum Scope {
    /// All are reported, and those that are not sealed count.
    Unsealed,
    /// All are reported, and all count.
    Strict,
    /// All are reported, and these count.
    Changed(BTreeSet<usize>),
    /// Only these are reported, and they count.
    Only(BTreeSet<usize>),
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Validation {
    pub passed: bool,
    pub summary: Summary,
    /// Faults of the history rather than of one migration's SQL, such as a broken hash.
    pub problems: Vec<Finding>,
    pub recommendations: Vec<String>,
    pub migrations: Vec<MigrationReport>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct MigrationReport {
    pub file: String,
    /// Sealed by a Graphile hash.
    pub committed: bool,
    /// Whether its findings can fail the command. A syntax error and a first run that fails always do.
    pub counts: bool,
    pub passed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub analysis: Option<Analysis>,
}

pub fn run(project: &Project, scope: &Scope, cache: &Cache) -> Validation {
    let wanted: Vec<usize> = match scope {
        Scope::Only(only) => only.iter().copied().collect(),
        _ => (0..project.migrations.len()).collect(),
    };
    let report = |(&index, analysis): (&usize, Analysis)| {
        let migration = &project.migrations[index];
        let counts = match scope {
            Scope::Unsealed => !migration.committed,
            Scope::Strict | Scope::Only(_) => true,
            Scope::Changed(changed) => changed.contains(&index),
        };
        let (file, committed) = (migration.file.clone(), migration.committed);
        MigrationReport { file, committed, counts, passed: true, analysis: Some(analysis) }
    };
    let migrations = wanted.iter().zip(analyze::analyses(project, &wanted, cache)).map(report).collect();
    let mut validation = Validation { problems: project.problems.clone(), migrations, ..Validation::default() };
    validation.conclude(project.config.fail_on());
    validation
}

impl Validation {
    /// The results of several projects as one, with names relative to the folder that holds them all.
    pub fn merged(mut parts: Vec<(&Project, Self)>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0).1;
        }
        let holds_all = |folder: &&std::path::Path| parts.iter().all(|(project, _)| project.root.starts_with(folder));
        let base = parts.first().and_then(|(first, _)| first.root.ancestors().find(holds_all)).map(PathBuf::from);
        let mut whole = Self { passed: true, ..Self::default() };
        for (project, mut part) in parts {
            let rebase = |file: &mut String| {
                *file = paths::relative(base.as_ref().unwrap_or(&project.root), &project.path_of(file))
            };
            part.problems.iter_mut().for_each(|problem| rebase(&mut problem.place.file));
            for migration in &mut part.migrations {
                rebase(&mut migration.file);
                migration.finding_lists().flatten().for_each(|finding| rebase(&mut finding.place.file));
            }
            whole.passed &= part.passed;
            whole.problems.append(&mut part.problems);
            whole.migrations.append(&mut part.migrations);
        }
        whole.summarize();
        whole
    }

    fn conclude(&mut self, fail_on: Severity) {
        for migration in &mut self.migrations {
            let passed = migration.counted_findings().all(|finding| finding.severity < fail_on);
            migration.passed = passed;
        }
        self.passed = self.migrations.iter().all(|migration| migration.passed)
            && self.problems.iter().all(|problem| problem.severity < fail_on);
        self.summarize();
    }

    fn summarize(&mut self) {
        self.summary = Summary::of(&self.migrations, &self.problems);
        self.recommendations = advice::recommendations(&self.migrations);
    }
}

impl MigrationReport {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.analysis.iter().flat_map(Analysis::findings)
    }

    /// The findings that can fail the command.
    pub fn counted_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings().filter(|finding| self.counts || analyze::is_syntax_error(finding))
    }

    /// Orders migrations from the worst to the best.
    pub fn badness(&self) -> impl Ord + use<> {
        let worst = self.findings().map(|finding| finding.severity).max();
        let as_bad = self.findings().filter(|finding| Some(finding.severity) == worst).count();
        (self.passed, !self.counts, std::cmp::Reverse((worst, as_bad)))
    }

    pub fn finding_lists(&mut self) -> impl Iterator<Item = &mut Vec<Finding>> {
        self.analysis.iter_mut().flat_map(analyze::finding_lists)
    }
}
