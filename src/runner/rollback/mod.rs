//! Writes a migration's rollback, proves it on the scratch server, and says what it cannot bring back.

mod definitions;
mod properties;
mod reparse;
mod search;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

pub use reparse::same_when_reparsed;
pub use search::{converge, may_be_respelling};

use super::database::plan::{generated, one_query};
use super::failure::describe;
use super::testing::compare::Judge;
use super::{Database, StatementImpact};
use crate::catalog::{self, DataChange, Discrepancy, Kind, Object, ObjectKey, Snapshot, discrepancies};
use crate::error::Result;
use crate::project::Migration;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Rollback {
    /// To run in one transaction.
    pub sql: String,
    /// After the migration and then this SQL, the scratch server had exactly the schema from before.
    pub verified: bool,
    /// Verified, and no data is lost.
    pub complete: bool,
    /// How the schema still differed.
    pub differences: Vec<Discrepancy>,
    /// The data that it cannot bring back.
    pub unrecoverable: Vec<String>,
    /// The data stored after the migration that running it loses.
    pub discards: Vec<String>,
}

/// One run of a migration, which has left the database as `after` shows it.
pub struct Applied<'a> {
    pub migration: &'a Migration,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub statements: &'a [StatementImpact],
}

/// `known` is the undo SQL that the model wrote. The catalog gives the rest.
pub fn prove_rollback(database: &mut Database, applied: &Applied, known: &[String]) -> Result<Rollback> {
    let mut wanted = Snapshot { objects: applied.before.objects.clone(), ..Snapshot::default() };
    let statements = converge(database, &mut wanted, known)?;
    let mut rollback =
        Rollback { sql: statements.iter().map(|sql| format!("{sql};\n")).collect(), ..Default::default() };
    let failure = database.apply(&in_transaction(&rollback.sql))?.failure;
    let end = Snapshot { objects: database.snapshot()?.objects, ..Snapshot::default() };
    rollback.differences = discrepancies(&catalog::diff(&wanted, &end));
    rollback.verified = failure.is_none() && rollback.differences.is_empty();
    rollback.unrecoverable = gone(applied.before, &end).map(loss).chain(overwritten(applied)).collect();
    rollback.unrecoverable.extend(failure.map(|failure| format!("anything, as it failed: {}", describe(&failure))));
    let dropped = gone(applied.after, &end).map(|(key, _)| format!("whatever {key} holds by then"));
    let rounded =
        retyped(applied.after, &end).map(|key| format!("any digits of {key} that its old type has no room for"));
    rollback.discards = dropped.chain(rounded).collect();
    rollback.complete = rollback.verified && rollback.unrecoverable.is_empty();
    Ok(rollback)
}

/// SQL of no file, to run as a migration.
pub fn in_transaction(sql: &str) -> Migration {
    Migration { in_transaction: true, ..one_query(generated(sql)) }
}

/// What held data and is not the same object any more, whatever has its name now. A table stands for its parts.
fn gone<'a>(earlier: &'a Snapshot, later: &Snapshot) -> impl Iterator<Item = (&'a ObjectKey, &'a Object)> {
    let kinds = [Kind::Table, Kind::Column, Kind::Sequence, Kind::Extension];
    let kept: BTreeSet<_> = kinds.iter().flat_map(|&kind| later.of_kind(kind)).map(|(_, object)| object.id).collect();
    kinds.into_iter().flat_map(|kind| earlier.of_kind(kind)).filter(move |(key, object)| {
        let is_told = match key.kind {
            Kind::Column => kept.contains(&(object.id.0, 0)) && !object.definition.contains(" generated always as ("),
            Kind::Sequence => definitions::owning_column(object)
                .and_then(|(table, _)| earlier.get(Kind::Table, "", table))
                .is_none_or(|table| kept.contains(&table.id)),
            _ => true,
        };
        is_told && !kept.contains(&object.id)
    })
}

/// The columns whose values go back through a cast that can round. A text that is too long fails instead.
fn retyped<'a>(earlier: &'a Snapshot, later: &'a Snapshot) -> impl Iterator<Item = &'a ObjectKey> {
    let types: BTreeMap<_, _> =
        later.of_kind(Kind::Column).map(|(_, it)| (it.id, definitions::Column::of(it).data_type)).collect();
    let can_round = |name: &str| {
        ["numeric", "time", "date", "interval", "real", "double", "smallint", "integer", "bigint"]
            .iter()
            .any(|start| name.starts_with(start))
    };
    let is_retyped = move |(_, column): &(&ObjectKey, &Object)| {
        types.get(&column.id).is_some_and(|&old| can_round(old) && old != definitions::Column::of(column).data_type)
    };
    earlier.of_kind(Kind::Column).filter(is_retyped).map(|(key, _)| key)
}

fn loss((key, object): (&ObjectKey, &Object)) -> String {
    let column = definitions::Column::of(object);
    match key.kind {
        Kind::Column if column.is_not_null && column.default.is_none() && column.generated.is_none() => format!(
            "the values of {key}. It is NOT NULL with no default, so on a table with rows the rollback fails \
             until you give it one"
        ),
        Kind::Column => format!("the values of {key}"),
        Kind::Sequence => format!("the position of {key}"),
        Kind::Extension => format!("whatever {key} stored"),
        _ => format!("the rows of {key}"),
    }
}

fn overwritten(applied: &Applied) -> BTreeSet<String> {
    let mut losses = BTreeSet::new();
    for lock in applied.statements.iter().flat_map(|statement| &statement.locks) {
        let table = &lock.table;
        losses.extend(lock.truncates.then(|| format!("the rows of table {table}")));
        losses.extend(lock.writes.then(|| format!("the rows of {table} as they were before it wrote to them")));
        losses.extend(lock.converts.then(|| format!("whatever was lost in converting a column of {table}")));
    }
    for change in Judge::of(applied.migration).diff(applied.before, applied.after).data {
        if let DataChange::Sequence { name, .. } = change {
            losses.insert(format!("the position of sequence {name}"));
        }
    }
    losses
}
