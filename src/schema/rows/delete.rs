//! `DELETE` and `TRUNCATE`.

use std::sync::Arc;

use super::batches::batch_of;
use super::triggers::{DELETE, TRUNCATE, Timing};
use super::update::Effect;
use super::{Target, is_earlier};
use crate::schema::eval::{Presence, Rows, Tuple};
use crate::schema::model::{Id, Kind, Origin, Row, Sample, Value};
use crate::schema::run::{Certainty, Outcome, Run};
use crate::schema::{Cause, Failure};
use crate::sql::ast::{each_as, pg};

impl Run<'_, '_> {
    pub fn delete(&mut self, delete: &pg::DeleteStmt) -> Outcome<Rows> {
        let Some(target) = self.target(&delete.relation) else { return Ok(Rows::default()) };
        self.check_replica_identity(target.table)?;
        self.report_batch(target.table, batch_of(&delete.relation, &delete.where_clause));
        let mut removed = Vec::new();
        for table in delete.relation.iter().flat_map(|name| self.reached(target.table, name)).collect::<Vec<_>>() {
            let matching = |run: &mut Self| run.matching(&delete.using_clause, &delete.where_clause);
            removed.extend(self.delete_rows(&Target { table, ..target }, &matching)?);
        }
        for table in self.holders_above(target.table) {
            let matching = |run: &mut Self| match run.sees_written_row() {
                true => run.matching(&delete.using_clause, &delete.where_clause),
                false => Ok(Err(Effect::None)),
            };
            removed.extend(self.delete_rows(&Target { table, ..target }, &matching)?);
        }
        self.fire(target.table, Timing::Statement, DELETE, None, None);
        self.returning(&delete.returning_clause, removed)
    }

    pub fn truncate(&mut self, truncate: &pg::TruncateStmt) -> Outcome {
        let mut tables = Vec::new();
        for name in each_as!(truncate.relations, RangeVar) {
            let named = self.require_relations([name])?;
            tables.extend(named.into_iter().flat_map(|table| self.reached(table, name)));
        }
        let mut next = 0;
        while let Some(&table) = tables.get(next) {
            next += 1;
            for referrer in
                self.foreign_keys_to(table).into_iter().map(|key| self.model[key].parent).collect::<Vec<_>>()
            {
                if !tables.contains(&referrer) && truncate.behavior() != pg::DropBehavior::DropCascade {
                    let (table, referrer) = (self.model.label(table), self.model.label(referrer));
                    self.refuse(
                        "0A000",
                        Cause::Blocked,
                        format!("{table} cannot be truncated, because {referrer} refers to it"),
                    )?;
                }
                tables.extend((!tables.contains(&referrer)).then_some(referrer));
            }
            self.store(table, Sample { deleted_at: Some((self.step(), false)), ..Sample::default() });
            self.empty_partition(table);
            self.fire(table, Timing::Statement, TRUNCATE, None, None);
            let sequences = self.model.columns(table).filter_map(|column| self.model.sequence_of(column));
            sequences
                .filter(|_| truncate.restart_seqs)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|id| self.restart(id, None));
        }
        Ok(())
    }

    /// Where it is open, earlier rows are taken to survive, and the last run's own rows to go.
    pub(super) fn delete_rows(
        &mut self,
        target: &Target,
        matching: &dyn Fn(&mut Self) -> Outcome<Result<Tuple, Effect>>,
    ) -> Outcome<Vec<Tuple>> {
        if self.has_triggers(target.table) && self.is_cancelled(target, matching)? {
            return Ok(Vec::new());
        }
        let mut sample = Sample::clone(&self.sample(target.table));
        let (mut removed, mut gone) = (Vec::new(), Vec::new());
        for row in std::mem::take(&mut sample.rows) {
            let found = self.seeing(&[target.bind(&row)], matching)?;
            let mut tuple = Tuple { bindings: vec![target.bind(&row)], presence: Presence::of(target.table, &row) };
            match found {
                Err(Effect::Open(condition)) if is_earlier(&row) || !self.is_rerun() => {
                    tuple.presence = tuple.presence.and(Presence::only_if(condition));
                    removed.extend((!self.is_rerun()).then_some(tuple));
                    self.memory.refuted.insert((target.table, condition.hash));
                    let copies = self.memory.copies.extract_if(.., |(original, _)| *original == target.table);
                    self.memory.only_copies.extend(copies.map(|(_, name)| name));
                    sample.rows.push(row);
                }
                Ok(_) | Err(Effect::Open(_)) => {
                    sample.deleted_at = Some((self.step(), found.is_err() || self.certainty == Certainty::Doubtful));
                    removed.push(tuple);
                    gone.push(row);
                }
                Err(_) => sample.rows.push(row),
            }
        }
        sample.overflowed &= !sample.rows.is_empty();
        self.store(target.table, sample);
        for row in gone {
            self.cascade(target.table, &row)?;
            self.fire(target.table, Timing::After, DELETE, Some(row), None);
        }
        Ok(removed)
    }

    /// Fires the `BEFORE` triggers of a delete. One that keeps a row is taken to keep all.
    fn is_cancelled(
        &mut self,
        target: &Target,
        matching: &dyn Fn(&mut Self) -> Outcome<Result<Tuple, Effect>>,
    ) -> Outcome<bool> {
        let mut is_cancelled = false;
        for row in &self.sample(target.table).rows {
            let condition = match self.seeing(&[target.bind(row)], matching)? {
                Ok(_) => None,
                Err(Effect::Open(condition)) => Some(condition),
                Err(_) => continue,
            };
            let fire = |run: &mut Self| {
                run.fire(target.table, Timing::Before, DELETE, Some(Arc::clone(row)), Some(Arc::clone(row)))
            };
            is_cancelled |= self.given(condition, fire).is_none();
        }
        Ok(is_cancelled)
    }

    /// What foreign keys do about a deleted row, for the rows that the migration inserted.
    fn cascade(&mut self, table: Id, parent: &Row) -> Outcome {
        for key in self.foreign_keys_to(table) {
            let object = &self.model[key];
            let first = object.constraint().and_then(|key| key.columns.first().copied());
            let Some((column, actions)) = first.zip(object.property("actions")) else { continue };
            let targets: Vec<Id> =
                object.uses.iter().map(|used| used.on).filter(|&id| self.model[id].parent == table).collect();
            let refers = |row: &mut Arc<Row>| {
                !is_earlier(row) && targets.iter().any(|&id| parent.get(id).is_same(&row.get(column)))
            };
            let (child, mut sample) = (object.parent, Sample::clone(&self.sample(object.parent)));
            let gone: Vec<_> = sample.rows.extract_if(.., refers).collect();
            let refuses = actions.ends_with(['a', 'r']) && object.property("deferrable").is_none() && child != table;
            if refuses && gone.iter().any(|row| row.origin == Origin::Inserted) && self.is_rerun() {
                let message = format!("its own rows in {} now refer to what it deletes", self.model.label(child));
                return Err(self.raise(Failure::new("23503", Cause::Blocked, message)));
            }
            if actions.ends_with('c') && !gone.is_empty() {
                self.store(child, Sample { deleted_at: Some((self.step(), false)), ..sample });
                gone.iter().try_for_each(|row| self.cascade(child, row))?;
            } else if actions.ends_with(['n', 'd']) && !gone.is_empty() {
                let value = if actions.ends_with('n') { Value::Null } else { self.default_for(column) };
                for mut row in gone {
                    let orphan = Arc::make_mut(&mut row);
                    orphan.set(column, value.clone());
                    orphan.updated_at.push((column, self.step()));
                    sample.rows.push(row);
                }
                self.store(child, sample);
            }
        }
        Ok(())
    }

    fn foreign_keys_to(&self, table: Id) -> Vec<Id> {
        self.model
            .users_of_kind(table, Kind::Constraint)
            .filter(|&id| self.model[id].constraint().is_some_and(|key| key.references == Some(table)))
            .collect()
    }
}
