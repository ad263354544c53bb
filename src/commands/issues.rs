//! The ids that a finding can have: those of the analyzer, of loading and of the runner.

use crate::error::{Error, ErrorCode, Result};
use crate::project::{self, CONFIG_FILE, Project, problem};
use crate::{rules, runner};

pub fn summary(id: &str) -> Option<&'static str> {
    known().find(|(known, _)| *known == id).map(|(_, summary)| summary)
}

/// A mistyped id in `[rules]` would otherwise change nothing, silently.
pub(super) fn verify_levels(project: &Project) -> Result<()> {
    let Some(typed) = project.rule_levels.keys().find(|id| summary(id).is_none()) else { return Ok(()) };
    let near = project::nearest(typed, known().map(|(id, _)| id)).unwrap_or_default();
    Err(Error::new(ErrorCode::Config, format!("{CONFIG_FILE}: unknown rule `{typed}`. Did you mean `{near}`?")))
}

fn known() -> impl Iterator<Item = (&'static str, &'static str)> {
    rules::all()
        .map(|rule| (rule.id, rule.summary))
        .chain(problem::ALL.iter().map(|kind| (kind.id, kind.summary)))
        .chain(runner::ISSUES)
        .chain([crate::live::drift::ISSUE])
}
