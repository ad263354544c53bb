//! Walks a project's history and judges the migrations that were asked for.

use super::Analysis;
use crate::cache::Cache;
use crate::project::Project;
use crate::sql;

/// One analysis for each of `wanted`, which are ascending indexes into the project's migrations.
pub fn analyze(project: &Project, wanted: &[usize], _cache: &Cache) -> Vec<Analysis> {
    let judge = |&index: &usize| {
        let script = &project.migrations[index].script;
        let mut analysis = Analysis::default();
        analysis.idempotency.issues.extend(sql::split(script.text()).err().map(|error| error.finding(script)));
        analysis
    };
    wanted.iter().map(judge).collect()
}
