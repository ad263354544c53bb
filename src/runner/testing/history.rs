//! Tests many migrations in one pass over the history, each at its own point.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::compare::{Reruns, rerun_faithfully};
use super::fast_method;
use crate::catalog::Watch;
use crate::diagnostic::Finding;
use crate::error::Result;
use crate::project::{Migration, Project};
use crate::runner::database::plan::Step;
use crate::runner::database::sequences::Sequences;
use crate::runner::failure::check_server_health;
use crate::runner::{Context, Database, Halt, Outcome, Verdict, cannot_test, check_iterations};
use crate::scratch::{Login, ServerInfo, ServerKind};

/// Any sooner, and `now()` could round to the same `timestamp(3)` in two runs, as it never does in real ones.
const RUN_SPACING: Duration = Duration::from_millis(1);
/// From this many migrations on, two servers share the work.
const FEWEST_TO_SHARE: usize = 60;
/// The first server takes more than half, as the second has to apply those migrations too.
const EARLIER_PERCENT: usize = 60;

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
    jobs: Option<NonZeroUsize>,
    progress: &mut dyn FnMut(usize),
) -> Result<HistoryTest> {
    check_iterations(iterations)?;
    let last = wanted.last().copied().unwrap_or(0);
    let database = Database::open(context, project, last).map_err(cannot_test)?;
    let is_parallel = jobs.or_else(|| std::thread::available_parallelism().ok()).is_some_and(|jobs| jobs.get() > 1);
    if !is_parallel || !is_worth_sharing(&database, wanted) {
        return test_part(database, wanted, iterations, progress);
    }
    let (earlier, later) = wanted.split_at(wanted.len() * EARLIER_PERCENT / 100);
    let (cancel, later_done) = (context.cancel.child_token(), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let helper = scope.spawn(|| {
            let database = Database::open(Context { cancel: &cancel, ..context }, project, last)?;
            test_part(database, later, iterations, &mut |done| later_done.store(done, Ordering::Relaxed))
        });
        let _stop_helper = cancel.clone().drop_guard();
        let mut tested =
            test_part(database, earlier, iterations, &mut |done| progress(done + later_done.load(Ordering::Relaxed)))?;
        if tested.failure.is_some() {
            tested.outcomes.resize(wanted.len(), Outcome::without_runs(iterations, Verdict::NotRun));
            return Ok(tested);
        }
        // It has had the whole history, so its notes are complete.
        let mut whole = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        whole.outcomes.splice(..0, tested.outcomes);
        progress(wanted.len());
        Ok(whole)
    })
}

/// A second local server is cheap. Commands in hooks must not run twice.
fn is_worth_sharing(database: &Database, wanted: &[usize]) -> bool {
    wanted.len() >= FEWEST_TO_SHARE
        && database.server().kind == ServerKind::Local
        && !database.plan.steps.iter().any(|step| matches!(step, Step::Command { .. }))
}

fn test_part(
    mut database: Database,
    wanted: &[usize],
    iterations: u32,
    progress: &mut dyn FnMut(usize),
) -> Result<HistoryTest> {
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
            std::thread::sleep(
                first.started.map_or(Duration::ZERO, |first| RUN_SPACING.saturating_sub(first.elapsed())),
            );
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
        if let Some(reruns) = fast_method::rerun(database, watch, migration, iterations)? {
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
        Ok((database.observing()?.horizon()?, sequences))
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
