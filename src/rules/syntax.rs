//! Small questions about a statement or the model that several rules ask.

use crate::schema::{Address, DataType, Detail, Id, Model, Object, Scope};
use crate::sql::ast::pg::AlterTableType as A;
use crate::sql::ast::{self, AsTree, NodeEnum as N, each_as, node_as, pg};

pub fn added_constraint(action: &pg::AlterTableCmd) -> Option<&pg::Constraint> {
    node_as!(&action.def, Constraint).map(|added| &**added).filter(|_| action.subtype() == A::AtAddConstraint)
}

pub fn added_columns(alter: &pg::AlterTableStmt) -> impl Iterator<Item = &pg::ColumnDef> {
    let additions = each_as!(alter.cmds, AlterTableCmd).filter(|action| action.subtype() == A::AtAddColumn);
    additions.filter_map(|action| node_as!(&action.def, ColumnDef)).map(|column| &**column)
}

pub fn column_clause(column: &pg::ColumnDef, kind: pg::ConstrType) -> Option<&pg::Constraint> {
    each_as!(column.constraints, Constraint).map(|clause| &**clause).find(|clause| clause.contype() == kind)
}

pub fn switches_triggers(subtype: A) -> bool {
    (A::AtEnableTrig..=A::AtDisableTrigUser).contains(&subtype)
}

/// Whether a boolean option is given, and not as false.
pub fn is_on(options: &[pg::Node], name: &str) -> bool {
    ast::option(options, name).is_some_and(|option| ast::constant(&option.arg).is_none_or(|value| !is_off(&value)))
}

pub fn is_off(value: &str) -> bool {
    crate::schema::parse_boolean(value) == Some(false)
}

/// The tables whose foreign keys point at a table.
pub fn referrers(model: &Model, table: Id) -> impl Iterator<Item = Id> {
    let refers = move |&id: &Id| model[id].constraint().is_some_and(|key| key.references == Some(table));
    model.users(table).filter(refers).map(|key| model[key].parent)
}

/// The tables that a `TRUNCATE` names, with their partitions.
pub fn named_for_truncation(scope: Scope, truncate: &pg::TruncateStmt) -> Vec<Id> {
    let family = |name: &pg::RangeVar| match scope.relation(name) {
        Some(table) if name.inh => scope.model.with_descendants(table),
        found => Vec::from_iter(found),
    };
    each_as!(truncate.relations, RangeVar).flat_map(family).collect()
}

/// Those tables first, then the ones that `CASCADE` adds.
pub fn truncated(scope: Scope, truncate: &pg::TruncateStmt) -> Vec<Id> {
    let mut tables = named_for_truncation(scope, truncate);
    let mut seen = rustc_hash::FxHashSet::from_iter(tables.iter().copied());
    let mut next = 0;
    while let Some(&table) = tables.get(next).filter(|_| truncate.behavior() == pg::DropBehavior::DropCascade) {
        tables.extend(referrers(scope.model, table).filter(|&referrer| seen.insert(referrer)));
        next += 1;
    }
    tables
}

pub fn is_trigger_function(function: &Object) -> bool {
    function.routine().and_then(|routine| routine.returns.as_ref()?.scalar_name()) == Some("trigger")
}

/// The type under any domains.
pub fn base_type<'a>(model: &'a Model, data_type: &'a DataType) -> &'a DataType {
    match data_type.definition().map(|id| &model[id].detail) {
        Some(Detail::Domain(base)) if !data_type.array => base_type(model, base),
        _ => data_type,
    }
}

pub fn begins_transaction(control: &pg::TransactionStmt) -> bool {
    matches!(control.kind(), pg::TransactionStmtKind::TransStmtBegin | pg::TransactionStmtKind::TransStmtStart)
}

pub fn ends_transaction(control: &pg::TransactionStmt) -> bool {
    matches!(control.kind(), pg::TransactionStmtKind::TransStmtCommit | pg::TransactionStmtKind::TransStmtRollback)
}

/// What a `RENAME` or a `SET SCHEMA` names.
pub fn relocated(scope: Scope, tree: &N) -> Option<Address> {
    match tree {
        N::RenameStmt(rename) => Address::renamed_by(scope, rename),
        N::AlterObjectSchemaStmt(alter) => Address::either(scope, alter.object_type(), &alter.relation, &alter.object),
        _ => None,
    }
}

/// The constraints that a `CREATE TABLE` or an `ALTER TABLE` writes, those on columns included.
pub fn written_constraints(tree: &N) -> Vec<&pg::Constraint> {
    let parts: Vec<&N> = match tree {
        N::CreateStmt(create) => create.table_elts.iter().filter_map(AsTree::tree).collect(),
        N::AlterTableStmt(alter) => {
            each_as!(alter.cmds, AlterTableCmd).filter_map(|action| action.def.tree()).collect()
        }
        _ => return Vec::new(),
    };
    let inline =
        parts.iter().filter_map(|&part| node_as!(part, ColumnDef)).flat_map(|c| each_as!(c.constraints, Constraint));
    parts.iter().filter_map(|&part| node_as!(part, Constraint)).chain(inline).map(|constraint| &**constraint).collect()
}

/// The calls of a built-in function that a query makes.
pub fn calls_of<'a>(tree: &'a N, function: &str) -> Vec<&'a pg::FuncCall> {
    let mut calls = Vec::new();
    if matches!(tree, N::SelectStmt(_)) {
        ast::walk(tree, &mut |node| {
            calls.extend(
                node_as!(node, FuncCall).map(|call| &**call).filter(|call| ast::last_name(&call.funcname) == function),
            );
            true
        });
    }
    calls
}
