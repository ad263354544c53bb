//! One migration's analysis.

use super::draft::{self, Claimed};
use super::score::Scored;
use super::view::Subject;
use super::walk::Walk;
use super::{Analysis, Performance, Safety, rerun, score, suppression};
use crate::diagnostic::Finding;
use crate::project::Project;
use crate::schema::{self, Environment, Model};
use crate::sql::{Statement, SyntaxError};

/// Leaves the model as the migration's first run does.
pub fn judge(
    project: &Project,
    index: usize,
    environment: &Environment,
    model: &mut Model,
    parsed: &Result<Vec<Statement>, SyntaxError>,
) -> Analysis {
    let migration = &project.migrations[index];
    let mut analysis =
        Analysis { safety: Some(Safety::default()), performance: Some(Performance::default()), ..Analysis::default() };
    analysis.history_has_gap = project.history_known && model.open;
    let statements = match parsed {
        Ok(statements) => statements,
        Err(error) => {
            // Nothing could be judged, so every score stays at zero.
            analysis.idempotency.issues.push(error.finding(&migration.script));
            return analysis;
        }
    };
    let subject = Subject { project, migration, statements, start: model.mark() };
    let mut walk = Walk::new(subject);
    let simulation = schema::simulate(model, environment, migration.script.text(), statements, &mut walk);
    let mut drafts = walk.drafts;
    drafts.extend(simulation.events.iter().filter_map(rerun::draft));
    suppression::apply(subject, &mut drafts);

    analysis.idempotency.verdict = rerun::verdict(&simulation);
    analysis.idempotency.patterns = rerun::patterns(&migration.script, &simulation);
    analysis.performance.get_or_insert_default().locks = walk.locks;
    let drafts = draft::condensed(&migration.script, draft::grouped(drafts));
    score::fill(&mut analysis, drafts.into_iter().filter_map(|claimed| finding(subject, claimed)));
    analysis
}

/// A level in `[rules]` holds for all of a rule's findings.
fn finding(subject: Subject, (rule, draft): Claimed) -> Option<Scored> {
    let severity = subject.project.rule_levels.get(rule.id).copied().unwrap_or(draft.severity.or(rule.severity))?;
    let finding =
        Finding::new(rule.id, severity, subject.migration.script.place(draft.span), schema::readable(&draft.message));
    Some(Scored {
        rule,
        count: draft.count,
        finding: Finding { rerun: draft.rerun, ..finding.with_fix(schema::readable(&draft.fix)) },
    })
}
