//! Tests many migrations in one pass over the history, each at its own point.

use std::time::Instant;

use super::compare::{Reruns, rerun_faithfully};
use super::failure::check_server_health;
use super::sequences::Sequences;
use super::{Context, Database, Halt, Outcome, Verdict, cannot_test, check_iterations, rolled_back};
use crate::catalog::Watch;
use crate::diagnostic::Finding;
use crate::error::Result;
use crate::project::{Migration, Project};
use crate::scratch::{Login, ServerInfo};

#[derive(Debug, Clone)]
pub struct HistoryTest {
    pub server: ServerInfo,
    /// One for each wanted migration.
    pub outcomes: Vec<Outcome>,
    /// What was stood in or skipped.
    pub notes: Vec<String>,
    /// The first run that failed, of a wanted migration or of one before it.
    pub failure: Option<Finding>,
}

/// `wanted` are ascending indexes into the project's migrations. `progress` hears how many of them are done.
pub fn test_history(
    context: Context,
    project: &Project,
    wanted: &[usize],
    iterations: u32,
    progress: &mut dyn FnMut(usize),
) -> Result<HistoryTest> {
    check_iterations(iterations)?;
    let mut database = Database::open(context, project, wanted.last().copied().unwrap_or(0)).map_err(cannot_test)?;
    let mut pass = Pass { database: &mut database, watch: None, iterations, outcomes: Vec::new() };
    let halt = pass.run(wanted, progress);
    let mut outcomes = pass.outcomes;
    let halt = halt.map_err(|error| cannot_test(database.explain(error)))?;
    outcomes.extend(wanted[outcomes.len()..].iter().map(|&index| match &halt {
        Some(halt) if halt.index == index => Outcome::failing_first(iterations, halt),
        _ => Outcome::without_runs(iterations, Verdict::NotRun),
    }));
    let (server, notes) = (database.server().clone(), database.notes());
    Ok(HistoryTest { server, outcomes, notes, failure: halt.map(|halt| halt.finding) })
}

struct Pass<'p, 'd> {
    database: &'p mut Database<'d>,
    watch: Option<Watch>,
    iterations: u32,
    outcomes: Vec<Outcome>,
}

impl Pass<'_, '_> {
    fn run(&mut self, wanted: &[usize], progress: &mut dyn FnMut(usize)) -> Result<Option<Halt>> {
        for &index in wanted {
            // The untested start of a history comes from the cache, and goes into it.
            let halt = match self.outcomes.is_empty() && index > 0 {
                true => self.database.before(index)?,
                false => self.database.go_to(self.database.plan.position_of(index))?,
            };
            if halt.is_some() {
                return Ok(halt);
            }
            let started = Instant::now();
            let first = match self.database.step_past(index)? {
                Ok(first) => first,
                Err(halt) => return Ok(Some(halt)),
            };
            let reruns = self.rerun(index, Some(&index) == wanted.last())?;
            let migration = &self.database.project.migrations[index];
            self.outcomes.push(Outcome::new(
                migration,
                self.iterations,
                (first, Vec::new()),
                reruns,
                started.elapsed(),
            ));
            progress(self.outcomes.len());
        }
        Ok(None)
    }

    fn rerun(&mut self, index: usize, is_last: bool) -> Result<Reruns> {
        let (database, iterations) = (&mut *self.database, self.iterations);
        let migration = &database.project.migrations[index];
        let watch = match &mut self.watch {
            Some(watch) => watch,
            empty => empty.insert(Watch::new(database.observer()?)?),
        };
        if let Some(reruns) = rolled_back::rerun(database, watch, migration, iterations)? {
            return Ok(reruns);
        }
        let position = database.plan.position_of(index) + 1;
        database.go_to(position)?;
        if !is_last {
            if let Some(reruns) = rerun_unsaved(database, migration, position, iterations)? {
                return Ok(reruns);
            }
            database.go_to(position)?;
            database.save()?;
        }
        let first = database.snapshot()?;
        rerun_faithfully(database, migration, &first, iterations)
    }
}

/// Commits the reruns with nothing saved, as most fail or write nothing, and then no snapshot is needed.
/// `None` if one succeeds and writes. Whatever writes costs a replay, and the save after it keeps the next one short.
fn rerun_unsaved(
    database: &mut Database,
    migration: &Migration,
    position: usize,
    iterations: u32,
) -> Result<Option<Reruns>> {
    let state = |database: &mut Database| -> Result<_> {
        let mut sequences = Sequences::default();
        sequences.remember(database.observer()?)?;
        Ok((database.horizon()?, sequences))
    };
    let (first, mut reruns) = (state(database)?, Reruns::default());
    for _ in 2..=iterations {
        let attempt = database.commit(migration, Login::Owner)?;
        attempt.failure.iter().try_for_each(check_server_health)?;
        let succeeded = reruns.add(attempt);
        if state(database)? != first {
            if succeeded {
                return Ok(None);
            }
            database.go_to(position)?;
            database.save()?;
            return Ok(Some(reruns));
        }
        if !succeeded {
            break;
        }
    }
    database.return_to_plan(position);
    Ok(Some(reruns))
}
