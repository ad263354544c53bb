use crate::diagnostic::{Severity};
use crate::rules::{RiskLevel};
use crate::rules::draft::{Draft};
use crate::rules::losses::{How, Loss};
use crate::rules::rule::{Category, Check, Example, Rule};
use crate::rules::view::{End};
use crate::schema::{Id, Kind};

const HISTORY: &str = "\
create table users (id int primary key, email text);
create view emails as select email from users;";

pub static RULE: Rule = Rule {
    id: "object_drop",
    category: Category::Safety(RiskLevel::Low),
    severity: Some(Severity::Note),
    summary: "A view, function, type or the like that existed is dropped and not put back",
    why: "Running code that still calls it fails. A dropped default, trigger or policy changes what its writes and \
          reads do.",
    bad: Example { history: HISTORY, migration: "drop view if exists emails;" },
    good: Example { history: HISTORY, migration: "\
drop view if exists emails;
create view emails as select id, email from users;" },
    check: Check::End(check),
};

fn check(end: &End) -> Vec<Draft> {
    let model = end.model;
    let is_missed = |loss: &&Loss| {
        let is_relied_on = match loss.was.kind {
            // Nothing but a trigger can call it.
            Kind::Function => loss.was.routine().and_then(|it| it.returns.as_ref()?.scalar_name()) != Some("trigger"),
            Kind::Trigger | Kind::Policy | Kind::Rule => !model[loss.was.parent].dropped && !has_new(end, loss.was.parent, loss.was.kind),
            Kind::Default => !model[loss.was.parent].dropped && model[loss.was.parent].column().is_some_and(|it| it.not_null && !it.identity),
            Kind::Column => model[loss.was.parent].kind == Kind::CompositeType,
            Kind::Table | Kind::Index => false,
            kind => kind.is_relation() || kind.is_type() || matches!(kind, Kind::Procedure | Kind::Aggregate | Kind::Extension | Kind::Role),
        };
        loss.how == How::Named && loss.is_for_good() && is_relied_on
    };
    // One finding for the migration: each drop is plain to see, and the advice is the same.
    let mut missed: Vec<&Loss> = end.losses.iter().filter(is_missed).collect();
    missed.sort_by_key(|loss| loss.span.start);
    let draft = || {
        let message = format!("The migration drops {} for good; running code may still rely on that", end.labels(missed.iter().map(|it| it.id))?);
        Some(Draft::new(missed.first()?.span.clone(), message, "Deploy the code that does without it first."))
    };
    Vec::from_iter(draft())
}

/// Whether the table got another of the kind, which is taken for a replacement.
fn has_new(end: &End, table: Id, kind: Kind) -> bool {
    end.model.children_of_kind(table, kind).any(|id| !end.existed(id))
}
