//! The undo style's block of drops at the top of a migration.

use super::naming::Naming;
use super::original::Original;
use super::plan::Change;
use super::{Confidence, undo};
use crate::schema::{Id, Idiom, Kind, Mark, Model, Scope, What};
use crate::sql::ast::{self, NodeEnum};

const COMMENT: &str = "Undo what this migration creates, so that every edit takes effect on the next run.";

/// `model` is as the first run leaves it. `None` if there is nothing to drop.
pub fn prelude(original: &Original, model: &Model, start: Mark) -> Option<Change> {
    let changes = model.changes_since(start);
    let session = crate::rules::history::environment(original.project).session(model);
    let default_schema = Scope { model, session: &session }.creation_schema();
    let is_written = |&schema: &Id| original.text().contains(&format!("{}.", model[schema].name));
    let implied: Vec<Id> = default_schema.filter(|schema| !is_written(schema)).into_iter().collect();

    // At the top, a name that the history also used still means the old object.
    let was_taken = |id: Id| {
        let now = &model[id];
        let mut earlier = changes.iter().filter(|change| change.id != id).filter_map(|change| change.before.as_deref());
        earlier.any(|old| (old.parent, &old.name, &old.signature) == (now.parent, &now.name, &now.signature))
    };
    let is_shared = |id: Id| matches!(model[id].kind, Kind::Role | Kind::Database | Kind::Tablespace | Kind::Extension);
    let may_be_older = |id: Id| (model.open || model[id].kind == Kind::Schema) && has_guard(original, &model[id].name);
    // Once old data is gone, a new table or column may hold the only copy of it.
    let holds_data = |id: Id| matches!(model[id].kind, Kind::Table | Kind::Column | Kind::MaterializedView);
    let deletes =
        |node: &NodeEnum| matches!(node, NodeEnum::DeleteStmt(_) | NodeEnum::TruncateStmt(_) | NodeEnum::MergeStmt(_));
    let is_stored = |id: Id| model.relation_of(id).is_some_and(|table| model[table].kind == Kind::Table);
    let removes_data = changes.iter().any(|change| {
        change.before.is_some() && model[change.id].dropped && holds_data(change.id) && is_stored(change.id)
    }) || original.recorded.values().any(|statement| ast::contains(&statement.tree, deletes));
    let may_be_only_copy = |id: Id| removes_data && holds_data(id);
    let may_drop = |id: Id| {
        !model.is_temporary(id)
            && !is_shared(id)
            && !model.ancestry(id).any(was_taken)
            && !may_be_older(id)
            && !may_be_only_copy(id)
    };
    let drops = undo::drops(Naming { model, implied: &implied }, &changes, may_drop);

    let sets_session = |tree: &NodeEnum| matches!(tree, NodeEnum::VariableSetStmt(_) | NodeEnum::TransactionStmt(_));
    let first = original.statements.iter().find(|statement| !statement.tree.as_ref().is_some_and(sets_session))?;
    let emptied = drops.iter().rev().filter(|(id, _)| matches!(model[*id].kind, Kind::Table | Kind::Column));
    let emptied: Vec<String> = emptied.map(|(id, _)| model.qualified_name(*id)).collect();
    let mut explanation = "Drops just what this migration creates.".to_owned();
    if !emptied.is_empty() {
        explanation += &format!(" Every rerun empties {}.", emptied.join(", "));
    }
    let statements: Vec<String> = drops.into_iter().map(|(_, sql)| sql).collect();
    let edit = original.typesetter.prelude(COMMENT, &statements, first.span.start);
    let issue = crate::rules::rule_of(&original.simulation.faults().next()?.what)?.id;
    (!statements.is_empty()).then(|| Change {
        issue,
        span: edit.span.clone(),
        edits: vec![edit],
        explanation,
        confidence: Confidence::Medium,
    })
}

/// Whether a statement that names an object allows for its being there already.
fn has_guard(original: &Original, name: &str) -> bool {
    let mut guarded = original.simulation.events.iter().filter(|event| {
        matches!(
            event.what,
            What::Uses(Idiom::IfNotExists | Idiom::OrReplace | Idiom::ExceptionGuard | Idiom::CatalogGuard)
        )
    });
    guarded.any(|event| original.text()[event.site.span.clone()].to_lowercase().contains(&name.to_lowercase()))
}
