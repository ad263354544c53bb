//! The predicted locks of a whole migration, for comparing with measured ones.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{LockMode, Work, reads};
use crate::cache::Cache;
use crate::project::Project;
use crate::rules::history;
use crate::rules::view::pg_version;
use crate::schema::{self, Change, Id, Mark, Observer, Scope, Step};
use crate::sql::{self, Span};

/// What one top-level statement takes, through the blocks and functions that it runs too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatementLocks {
    /// In the migration's script.
    pub span: Span,
    /// One for each table or materialized view that existed before the migration, by name.
    pub locks: Vec<TableLock>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct TableLock {
    /// As `schema.table`, unquoted, and as it was named before the migration. `…` stands for a part that comes
    /// from the clock or from rows, as in the name of a daily partition.
    pub table: String,
    /// The strongest that the statement takes.
    pub mode: LockMode,
    /// It reads every row: to check it, to index it or to copy it.
    pub scans: bool,
    pub rewrites: bool,
    /// Only a branch or a loop that depends on rows takes the table, so on other data it may take less, or nothing.
    pub conditional: bool,
}

/// One entry for each statement of a migration; none if it has a syntax error.
pub fn predict_locks(project: &Project, index: usize, cache: &Cache) -> Vec<StatementLocks> {
    sql::on_deep_stack(|| {
        let source = project.migrations[index].script.text();
        let statements = sql::parse(source).unwrap_or_default();
        let mut model = history::model_before(project, index, cache);
        let start = model.mark();
        let mut forecast = Forecast {
            start,
            pg_version: pg_version(project),
            taken: vec![FxHashMap::default(); statements.len()],
            assumed: Vec::new(),
        };
        schema::simulate(&mut model, &history::environment(project), source, &statements, &mut forecast);
        model.roll_back(start);
        let assumed = FxHashMap::from_iter(forecast.assumed);
        let describe = |(id, Taken { mode, work, certain_mode }): (Id, Taken)| TableLock {
            table: schema::readable(&assumed.get(&id).cloned().unwrap_or_else(|| model.qualified_name(id))),
            mode,
            scans: work > Work::None,
            rewrites: work == Work::Rewrite,
            conditional: certain_mode != Some(mode),
        };
        let of_statement = |(statement, taken): (&sql::Statement, FxHashMap<_, _>)| {
            let mut locks: Vec<TableLock> = taken.into_iter().map(describe).collect();
            locks.sort_by(|one, other| one.table.cmp(&other.table));
            StatementLocks { span: statement.span.clone(), locks }
        };
        statements.iter().zip(forecast.taken).map(of_statement).collect()
    })
}

#[derive(Clone, Copy)]
struct Taken {
    mode: LockMode,
    work: Work,
    certain_mode: Option<LockMode>,
}

struct Forecast {
    start: Mark,
    pg_version: u32,
    taken: Vec<FxHashMap<Id, Taken>>,
    /// The names of tables that no known SQL made, which the model forgets when it is rolled back.
    assumed: Vec<(Id, String)>,
}

impl Observer for Forecast {
    fn after(&mut self, step: Step, scope: Scope, changes: &[Change]) {
        let Some(taken) = self.taken.get_mut(step.site.statement) else { return };
        let mut locks = super::of_statement(step.tree, scope, changes, self.pg_version);
        locks.extend(reads::of_statement(step.tree, scope, changes, self.pg_version));
        for (table, mode, work) in super::by_table(scope.model, locks) {
            if self.start.precedes(table) {
                if !scope.model[table].assumed {
                    continue;
                }
                self.assumed.push((table, scope.model.qualified_name(table)));
            }
            let certain_mode = (!step.conditional).then_some(mode);
            let held = taken.entry(table).or_insert(Taken { mode, work, certain_mode });
            *held = Taken {
                mode: held.mode.max(mode),
                work: held.work.max(work),
                certain_mode: held.certain_mode.max(certain_mode),
            };
        }
    }
}
