//! What the fixer needs to know of each statement, taken from the original's first run.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::naming::Naming;
use super::witness::{Witness, differences, label_in_use, rows, witnesses};
use crate::schema::{Change, Id, Kind, Name, Nesting, Object, Observer, References, Scope, Step};
use crate::sql::ast::{self, NodeEnum, node_as, pg};
use crate::sql::{Span, code_tokens, quote_identifier, quote_literal};

/// How many of an enum's labels are tried as one statement's witness.
const MAX_LABELS: usize = 8;

/// A statement that is written in the script, at the top or in a `DO` block.
pub struct Recorded {
    pub span: Span,
    /// The number of the top-level statement that it is, or is in.
    pub statement: usize,
    pub nested: bool,
    pub tree: NodeEnum,
    pub witnesses: Vec<Witness>,
    /// The indexes, constraints and statistics that it made, in order.
    pub made: Vec<(Kind, Name)>,
    /// It acts on a table that the history does not account for, where a generated name is a guess.
    pub on_unknown_table: bool,
    /// For an `INSERT`: a rule, a deferrable key, a sequence or another insert in its `WITH` rules out `ON CONFLICT`.
    pub forbids_on_conflict: bool,
}

/// By the start of their span.
pub struct Recorder {
    /// The migration moves sequences itself, so values that a conflict burns would matter.
    pub sets_sequences: bool,
    pub statements: BTreeMap<usize, Recorded>,
    /// The enums that have been dropped or renamed, as they were, each with the start of that statement.
    pub former_enums: Vec<(usize, Arc<Object>)>,
}

impl Recorder {
    /// An enum that takes over an earlier one's name differs from it only by its labels, which tell whether that one has gone.
    fn follow_enums(&mut self, step: Step, scope: Scope, changes: &[Change]) {
        let model = scope.model;
        for change in changes.iter().filter(|change| model[change.id].labels().is_some()) {
            let now = &model[change.id];
            let is_namesake = |old: &Object| !now.dropped && (old.parent, &old.name) == (now.parent, &now.name);
            for (start, old) in self.former_enums.extract_if(.., |(_, old)| is_namesake(old)) {
                let found =
                    differences(Naming { model, implied: &implied_schemas(step.text(), scope) }, change.id, &old);
                self.statements
                    .entry(start)
                    .and_modify(|removal| removal.witnesses.extend(found.into_iter().take(MAX_LABELS)));
            }
            self.former_enums
                .extend(change.before.clone().filter(|old| !is_namesake(old)).map(|old| (step.site.span.start, old)));
        }
    }
}

impl Observer for Recorder {
    fn after(&mut self, step: Step, scope: Scope, changes: &[Change]) {
        self.follow_enums(step, scope, changes);
        if step.nesting == Nesting::Indirect || self.statements.contains_key(&step.site.span.start) {
            return;
        }
        let model = scope.model;
        let implied = implied_schemas(step.text(), scope);
        let mut found = witnesses(Naming { model, implied: &implied }, changes);
        // Where another schema on the path has the same name, only the full one will do.
        let in_full = witnesses(Naming { model, implied: &[] }, changes);
        found.extend(in_full.into_iter().filter(|witness| !found.contains(witness)).collect::<Vec<_>>());

        let target = node_as!(step.tree, InsertStmt)
            .and_then(|insert| Some((insert, scope.relation(insert.relation.as_ref()?)?)));
        let forbids_on_conflict = target.is_some_and(|(insert, table)| {
            let inserts = |cte: &pg::Node| ast::contains(cte, |node| matches!(node, NodeEnum::InsertStmt(_)));
            let burns = self.sets_sequences && model.columns(table).any(|column| model.sequence_of(column).is_some());
            burns
                || ast::ctes(&insert.with_clause).iter().any(inserts)
                || model.children_of_kind(table, Kind::Rule).next().is_some()
                || model.indexes(table).any(|id| model[id].index().is_some_and(|index| index.deferrable))
        });
        found.extend(
            target.and_then(|(insert, table)| first_row(Naming { model, implied: &implied }, scope, insert, table)),
        );
        if matches!(step.tree, NodeEnum::InsertStmt(_) | NodeEnum::UpdateStmt(_) | NodeEnum::DeleteStmt(_)) {
            let mut references = References::new(scope, &|_| false);
            references.visit(step.tree);
            let naming = Naming { model, implied: &implied };
            found.extend(references.labels.iter().take(MAX_LABELS).map(|(id, label)| label_in_use(naming, *id, label)));
        }
        let made = changes.iter().filter(|change| change.before.is_none()).map(|change| change.id);
        let made: Vec<Id> =
            made.filter(|&id| matches!(model[id].kind, Kind::Index | Kind::Constraint | Kind::Statistics)).collect();
        let recorded = Recorded {
            span: step.site.span.clone(),
            statement: step.site.statement,
            nested: step.nesting == Nesting::Block,
            tree: step.tree.clone(),
            witnesses: found,
            on_unknown_table: made.iter().any(|&id| model.relation_of(id).is_some_and(|table| model[table].assumed)),
            made: made.into_iter().map(|id| (model[id].kind, model[id].name.clone())).collect(),
            forbids_on_conflict,
        };
        self.statements.insert(step.site.span.start, recorded);
    }
}

/// The schemas on the path that a statement does not name.
fn implied_schemas(text: &str, scope: Scope) -> Vec<Id> {
    let tokens = code_tokens(text);
    let is_written =
        |name: &str| tokens.windows(2).any(|pair| pair[1].is(".") && pair[0].name().as_deref() == Some(name));
    scope.searched(Kind::Function, None).filter(|&schema| !is_written(&scope.model[schema].name)).collect()
}

/// That the first row of `INSERT … VALUES` is missing, by a unique key that the row spells out.
fn first_row(naming: Naming, scope: Scope, insert: &pg::InsertStmt, table: Id) -> Option<Witness> {
    let model = scope.model;
    let values = ast::items(node_as!(&insert.select_stmt, SelectStmt)?.values_lists.first()?);
    let columns = scope.inserted_columns(table, &insert.cols);
    let equality = |&column: &Id| {
        let value = ast::constant(values.get(columns.iter().position(|&id| id == Some(column))?)?)?;
        let literal = if value.parse::<i64>().is_ok()
            && model[column].data_type()?.category(model) == crate::schema::Category::Number
        {
            value
        } else {
            quote_literal(&value)
        };
        Some(format!("{} = {literal}", quote_identifier(&model[column].name)))
    };
    let keys = model.indexes(table).filter_map(|id| model[id].index());
    let mut keys = keys.filter(|key| key.unique && !key.has_expressions && key.predicate.is_none());
    let filter = keys.find_map(|key| key.columns.iter().map(equality).collect::<Option<Vec<_>>>())?.join(" AND ");
    let subject = Object::new(Kind::Contents, table, &model[table].name);
    Some(Witness { lookup: rows(&naming.name(table), filter), finds: false, subject, label: None })
}
