//! `UPDATE`, and the `USING` clause of a change of type.

use std::sync::Arc;

use super::batches::batch_of;
use super::triggers::{Timing, UPDATE};
use super::{MAX_ROWS, Target, is_earlier};
use crate::schema::eval::{Binding, Cells, Presence, Rows, Tuple, conjuncts};
use crate::schema::model::{Id, Row, Sample, Symbol, Value};
use crate::schema::resolve::{column_name, fingerprint};
use crate::schema::run::{Certainty, Outcome, Run};
use crate::sql::ast::{self, AsTree, NodeEnum, each_as, node_as, pg};

/// How many open conditions one inserted row is taken to meet.
const MAX_CHOICES: usize = 16;

/// How often one row and its halves are tried, before the statement counts as unknown.
const MAX_TRIES: usize = 2_000;

/// What a statement makes of one row.
pub(super) enum Effect {
    None,
    /// It depends on a condition that the row has no choice for yet.
    Open(Symbol),
    Changes(Vec<(Id, Value)>, Tuple),
}

/// How a row came to be tried.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Whole,
    /// It is taken to pass a condition that the first run did not meet.
    Guessed,
    /// It stands for the rows that fail a condition.
    Failing(Symbol),
}

impl Run<'_, '_> {
    pub fn update(&mut self, update: &pg::UpdateStmt) -> Outcome<Rows> {
        let Some(target) = self.target(&update.relation) else { return Ok(Rows::default()) };
        self.check_replica_identity(target.table)?;
        let effect = |run: &mut Self, table: Id| match run.matching(&update.from_clause, &update.where_clause)? {
            Ok(tuple) => {
                let pinned = run.pinned(&update.where_clause);
                run.seeing(&[pinned], |run| run.assigned(table, &update.target_list, tuple))
            }
            Err(effect) => Ok(effect),
        };
        let mut touched = self.rewrite(&target, true, &|run| effect(run, target.table))?;
        for table in update.relation.as_ref().map(|name| self.relatives(target.table, name)).unwrap_or_default() {
            let on_written =
                |run: &mut Self| if run.sees_written_row() { effect(run, table) } else { Ok(Effect::None) };
            touched.extend(self.rewrite(&Target { table, ..target }, true, &on_written)?);
        }
        self.fire(target.table, Timing::Statement, UPDATE, None, None);
        let assigns =
            |node: &NodeEnum| each_as!(update.target_list, ResTarget).any(|set| column_name(node) == Some(&set.name));
        let batch = batch_of(&update.relation, &update.where_clause)
            .filter(|select| ast::contains(&select.where_clause, assigns));
        self.report_batch(target.table, batch);
        self.returning(&update.returning_clause, touched)
    }

    pub fn convert_rows(&mut self, column: Id, using: &NodeEnum) -> Outcome {
        let (table, name) = (self.model[column].parent, self.model[self.model[column].parent].name.clone());
        let convert = |run: &mut Self| {
            run.evaluation.open_case = None;
            let changes = vec![(column, run.value(using)?)];
            Ok(run.evaluation.open_case.take().map_or(Effect::Changes(changes, Tuple::default()), Effect::Open))
        };
        self.rewrite(&Target { table, alias: &name }, false, &convert).map(drop)
    }

    /// The rows of the other sources with which the row in sight passes a filter.
    pub(super) fn matching(
        &mut self,
        sources: &[pg::Node],
        filter: &Option<Box<pg::Node>>,
    ) -> Outcome<Result<Tuple, Effect>> {
        let mut tuples = self.join_all(sources, filter)?;
        // The halves of a split row have equal values, but in a self-join each is only itself.
        if let Some(Cells::Table(table, row)) = self.evaluation.bindings.last().map(|binding| &binding.cells) {
            let is_other_half = |binding: &Binding| matches!(&binding.cells, Cells::Table(source, other) if source == table && is_earlier(other) && is_earlier(row) && !row.choices.starts_with(&other.choices));
            tuples.retain(|tuple| !tuple.bindings.iter().any(is_other_half));
        }
        let Some(best) =
            tuples.into_iter().min_by_key(|tuple| (!tuple.presence.is_presumed(), tuple.presence.condition.is_some()))
        else {
            return Ok(Err(Effect::None));
        };
        let Some(condition) = best.presence.condition.filter(|_| sources.is_empty() || !best.presence.is_presumed())
        else {
            return Ok(Ok(best));
        };
        Ok(match self.evaluation.bindings.last().and_then(|row| row.cells.choice(self.memory, condition)) {
            Some(true) => Ok(best),
            Some(false) => Err(Effect::None),
            None => Err(Effect::Open(condition)),
        })
    }

    pub(super) fn assigned(&mut self, table: Id, assignments: &[pg::Node], others: Tuple) -> Outcome<Effect> {
        self.evaluation.open_case = None;
        let changes = self.seeing(&others.bindings, |run| run.changes(table, assignments))?;
        Ok(self.evaluation.open_case.take().map_or(Effect::Changes(changes, others), Effect::Open))
    }

    /// Applies assignments to one row of the sample.
    pub(super) fn update_at(
        &mut self,
        target: &Target,
        at: usize,
        assignments: &[pg::Node],
    ) -> Outcome<Option<Arc<Row>>> {
        let mut sample = Sample::clone(&self.sample(target.table));
        let Some(slot) = sample.rows.get_mut(at) else { return Ok(None) };
        let old = Arc::clone(slot);
        let changes = self.seeing(&[target.bind(&old)], |run| run.changes(target.table, assignments))?;
        let Some(new) = self.changed(target.table, &old, changes, true) else { return Ok(None) };
        *slot = Arc::clone(&new);
        self.check_row(target.table, &new, Some(&old))?;
        self.store(target.table, sample);
        self.fire(target.table, Timing::After, UPDATE, Some(old), Some(Arc::clone(&new)));
        Ok(Some(new))
    }

    /// Takes every row of the sample through `effect`, splitting rows on the conditions that it leaves open.
    pub(super) fn rewrite(
        &mut self,
        target: &Target,
        fires_triggers: bool,
        effect: &dyn Fn(&mut Self) -> Outcome<Effect>,
    ) -> Outcome<Vec<Tuple>> {
        let mut sample = Sample::clone(&self.sample(target.table));
        let has_room = sample.rows.len() < MAX_ROWS;
        let (mut touched, mut pairs) = (Vec::new(), Vec::new());
        for original in std::mem::take(&mut sample.rows) {
            // Only the row that has matched nothing is split, so that splits do not multiply.
            let splits = is_earlier(&original) && !self.is_rerun() && original.choices.is_empty();
            let mut pending = vec![(Arc::clone(&original), Side::Whole)];
            let mut tries = 0;
            while let Some((row, side)) = pending.pop() {
                tries += 1;
                self.fuel = if tries > MAX_TRIES { 0 } else { self.fuel };
                if let Side::Failing(condition) = side {
                    self.memory.refuted.insert((target.table, condition.hash));
                }
                let found = if self.spend() { self.seeing(&[target.bind(&row)], effect)? } else { Effect::None };
                match found {
                    Effect::None => sample.rows.push(row),
                    Effect::Open(condition)
                        if !is_earlier(&row) && row.choices.len() < MAX_CHOICES || self.is_rerun() =>
                    {
                        pending.push((
                            choosing(&row, condition),
                            if self.is_rerun() { Side::Guessed } else { Side::Whole },
                        ));
                    }
                    Effect::Open(condition) => {
                        // The half that passes goes first, while a subquery on the same table can still find it.
                        let passing = splits.then(|| (choosing(&row, condition), Side::Whole));
                        pending.push((row, Side::Failing(condition)));
                        pending.extend(passing);
                    }
                    Effect::Changes(changes, mut tuple) => {
                        let outer = self.certainty;
                        self.certainty = if side == Side::Guessed { Certainty::Doubtful } else { outer };
                        let new = self
                            .changed(target.table, &row, changes, fires_triggers)
                            .unwrap_or_else(|| Arc::clone(&row));
                        let certainty = std::mem::replace(&mut self.certainty, outer);
                        self.check_row(target.table, &new, Some(&row))?;
                        pairs.push((row, Arc::clone(&new), certainty));
                        tuple.bindings.insert(0, target.bind(&new));
                        tuple.presence = tuple.presence.and(Presence::of(target.table, &new));
                        touched.push(tuple);
                        // When the sample is full, only a row that the statement would change again is worth keeping.
                        if has_room
                            || !splits
                            || original.choices == new.choices
                            || !self.is_settled(target, &new, effect)?
                        {
                            sample.rows.push(new);
                        }
                    }
                }
            }
        }
        // The row that can still be split meets each later condition first, before another refutes it.
        sample.rows.sort_by_key(|row| !is_earlier(row) || !row.choices.is_empty());
        self.store(target.table, sample);
        for (old, new, certainty) in pairs.into_iter().filter(|_| fires_triggers) {
            let outer = std::mem::replace(&mut self.certainty, certainty);
            self.fire(target.table, Timing::After, UPDATE, Some(old), Some(new));
            self.certainty = outer;
        }
        Ok(touched)
    }

    fn is_settled(
        &mut self,
        target: &Target,
        row: &Arc<Row>,
        effect: &dyn Fn(&mut Self) -> Outcome<Effect>,
    ) -> Outcome<bool> {
        Ok(match self.seeing(&[target.bind(row)], effect)? {
            Effect::Changes(changes, _) => {
                changes.iter().all(|(id, value)| value.is_same(&row.get(*id)) && value.symbol().epoch == 0)
            }
            other => matches!(other, Effect::None),
        })
    }

    fn changes(&mut self, table: Id, assignments: &[pg::Node]) -> Outcome<Vec<(Id, Value)>> {
        let mut changes = Vec::new();
        for assignment in each_as!(assignments, ResTarget) {
            let Some(column) = self.model.column(table, &assignment.name) else { continue };
            let value = match self.value(&assignment.val)? {
                value if value.is_same(&Self::default_marker()) => self.default_for(column),
                value if assignment.indirection.is_empty() => value,
                value => Value::derived(&fingerprint(assignment.indirection.iter().filter_map(AsTree::tree)), &[value]),
            };
            changes.push((column, value));
        }
        Ok(changes)
    }

    /// `None` if a trigger cancels the change.
    fn changed(
        &mut self,
        table: Id,
        old: &Arc<Row>,
        changes: Vec<(Id, Value)>,
        fires_triggers: bool,
    ) -> Option<Arc<Row>> {
        let mut new = Arc::clone(old);
        self.evaluation.assigned = changes.iter().map(|(column, _)| *column).collect();
        let was_added = |&column: &Id| self.is_new(column) && !self.started.precedes(column);
        if fires_triggers
            && is_earlier(old)
            && self.muted == 0
            && self.evaluation.assigned.iter().any(was_added)
            && self.memory.refills.last() != Some(&self.site)
        {
            self.memory.refills.push(self.site.clone());
        }
        for (column, value) in changes.into_iter().filter(|(column, value)| !value.is_same(&old.get(*column))) {
            Arc::make_mut(&mut new).set(column, self.as_stored(column, value));
        }

        if fires_triggers {
            new = self.fire(table, Timing::Before, UPDATE, Some(Arc::clone(old)), Some(new))?;
        }
        let changed = new.cells.iter().filter(|(column, value)| !value.is_same(&old.get(*column)));
        for column in changed.map(|(column, _)| *column).collect::<Vec<_>>() {
            let row = Arc::make_mut(&mut new);
            row.doubtful |= self.certainty == Certainty::Doubtful && self.is_rerun();
            row.updated_at.retain(|(other, _)| *other != column);
            row.updated_at.push((column, self.step()));
        }
        Some(new)
    }

    /// What a filter such as `a = 10` or `a > 0` shows of the values in its row.
    fn pinned(&mut self, filter: &Option<Box<pg::Node>>) -> Binding {
        let pin = |part: &NodeEnum| {
            let test = node_as!(part, AExpr)
                .filter(|test| test.kind() == pg::AExprKind::AexprOp && node_as!(&test.rexpr, AConst).is_some())?;
            let name = column_name(&test.lexpr)
                .filter(|_| node_as!(&test.lexpr, ColumnRef).is_some_and(|it| it.fields.len() == 1))?;
            let constant = ast::constant(&test.rexpr)?;
            let value = match (ast::last_name(&test.name), self.value(&test.lexpr).ok()?) {
                ("=", _) => Value::text(&constant),
                (operator @ (">" | ">="), Value::Symbol(symbol)) => {
                    let at_least = constant.parse::<i32>().ok()?.checked_add((operator == ">").into());
                    Value::Symbol(Symbol { at_least, ..symbol })
                }
                _ => return None,
            };
            Some((name.into(), value))
        };
        Binding {
            alias: "".into(),
            cells: Cells::Computed(conjuncts(filter.tree()).into_iter().filter_map(pin).collect()),
        }
    }
}

fn choosing(row: &Row, condition: Symbol) -> Arc<Row> {
    Arc::new(Row { choices: [&row.choices[..], &[condition.hash]].concat(), ..row.clone() })
}
