//! One migration's analysis.

use super::rule::Check;
use super::{Analysis, Idempotency, Pattern, StaticVerdict};
use crate::diagnostic::{Finding, Rerun};
use crate::project::{Migration, Project};
use crate::schema::{self, Drift, Environment, Event, Idiom, Model, Observer, What};
use crate::sql::{Statement, SyntaxError};

struct Walk;

impl Observer for Walk {}

/// Leaves the model as the migration's first run does.
pub fn judge(
    project: &Project,
    index: usize,
    environment: &Environment,
    model: &mut Model,
    parsed: &Result<Vec<Statement>, SyntaxError>,
) -> Analysis {
    let migration = &project.migrations[index];
    let mut analysis = Analysis::default();
    let statements = match parsed {
        Ok(statements) => statements,
        Err(error) => {
            analysis.idempotency.issues.push(error.finding(&migration.script));
            return analysis;
        }
    };
    let simulation = schema::simulate(model, environment, migration.script.text(), statements, &mut Walk);
    let verdict = match (simulation.faults().next(), simulation.unknowns().next()) {
        (Some(_), _) => StaticVerdict::NotIdempotent,
        (None, Some(_)) => StaticVerdict::Unknown,
        (None, None) => StaticVerdict::Idempotent,
    };
    let issues = simulation.events.iter().filter_map(|event| finding(migration, event)).collect();
    let mut patterns: Vec<Pattern> = simulation.events.iter().filter_map(|event| pattern(migration, event)).collect();
    patterns.dedup();
    analysis.idempotency = Idempotency { score: 0, verdict, issues, patterns };
    analysis
}

fn finding(migration: &Migration, event: &Event) -> Option<Finding> {
    let (message, rerun) = match &event.what {
        What::Fails(failure) => {
            (format!("A rerun fails: {} ({})", failure.message, failure.sqlstate), Some(Rerun::Error))
        }
        What::Drifts(Drift::Multiplies(_) | Drift::Schema, how) => {
            (format!("A rerun changes the schema: {how}"), Some(Rerun::SchemaDrift))
        }
        What::Drifts(_, how) => (format!("A rerun changes data: {how}"), Some(Rerun::DataDrift)),
        What::FailsFirst(failure) => (format!("The first run looks set to fail: {}", failure.message), None),
        What::Skips(why) => (format!("This is skipped even on the first run: {why}"), None),
        What::Unknown(why) => (format!("Cannot tell what a rerun of this does: {why}"), None),
        What::Uses(_) => return None,
    };
    let (rule, fix) = super::all().find_map(|rule| {
        let Check::Event(claim) = rule.check;
        Some((rule, claim(&event.what)?))
    })?;
    let place = migration.script.place(event.site.span.clone());
    Some(Finding { rerun, ..Finding::new(rule.id, rule.severity?, place, message).with_fix(fix) })
}

fn pattern(migration: &Migration, event: &Event) -> Option<Pattern> {
    let What::Uses(idiom) = event.what else { return None };
    let name = match idiom {
        Idiom::IfNotExists => "IF NOT EXISTS",
        Idiom::IfExists => "IF EXISTS",
        Idiom::OrReplace => "OR REPLACE",
        Idiom::ExceptionGuard => "exception guard",
        Idiom::CatalogGuard => "catalog guard",
        Idiom::UndoThenRedo => "undo then redo",
        Idiom::OnConflict => "ON CONFLICT",
    };
    Some(Pattern { pattern: name.to_owned(), line: migration.script.place(event.site.span.clone()).line })
}
