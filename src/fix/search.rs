//! Finds a plan: the lightest change for each fault, and a wider one wherever the model shows that it fails.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Confidence;
use super::keywords::{Touch, touch};
use super::original::{Original, Trial};
use super::plan::{Guard, Plan};
use super::record::Recorded;
use super::witness::Witness;
use crate::schema::{Cause, Drift, Event, Kind, Model, Site, What};

const MAX_ROUNDS: usize = 60;
/// How many statements away a witness is looked for, and how many further for each drawback.
const REACH: usize = 400;
const UNRELATED: usize = 4;
const WEAK: usize = 1000;

pub struct Search<'a> {
    original: &'a Original<'a>,
    plan: Plan,
    /// The guards that have been tried, by their span and condition.
    tried: BTreeSet<(usize, usize, String)>,
    /// The statements that the user has silenced.
    is_exempt: &'a dyn Fn(&Event) -> bool,
    /// The statements that fail when repeated, so that their effects cannot have been there before.
    strict: BTreeSet<usize>,
}

impl<'a> Search<'a> {
    /// The best plan found. `None` if no trial keeps the first run as it is.
    pub fn run(
        original: &'a Original<'a>,
        model: &mut Model,
        plan: Plan,
        is_exempt: &'a dyn Fn(&Event) -> bool,
    ) -> Option<Plan> {
        let is_strict = |event: &&Event| match &event.what {
            What::Fails(failure) => !matches!(failure.cause, Cause::UsesMissing | Cause::Blocked | Cause::Raised),
            what => matches!(what, What::Drifts(Drift::Multiplies(_), _)),
        };
        let strict = original.simulation.faults().filter(is_strict).map(|event| event.site.span.start).collect();
        let mut search = Self { original, plan, tried: BTreeSet::new(), is_exempt, strict };
        let mut best = None;
        for _ in 0..MAX_ROUNDS {
            let changes = search.plan.changes(original);
            let Some(trial) = original.try_edits(model, changes.iter().flat_map(|change| &change.edits)) else { break };
            if search
                .plan
                .withdraw(search.plan.guards.keys().copied().filter(|start| !trial.reached.contains(start)).collect())
            {
                continue;
            }
            let (plan, faults) = (search.plan.clone(), search.faults(&trial));
            // A guard that a rerun gets past is no guard.
            let failed: BTreeSet<usize> =
                faults.iter().filter_map(|fault| Some(plan.guard_at(fault.site.span.start)?.span.start)).collect();
            // What a withdrawn guard had replaced may already answer these faults.
            let restores = failed.iter().any(|start| !plan.guards[start].replaced.is_empty());
            let has_failed = search.plan.withdraw(failed);
            let has_changed = restores || search.mend_each(&faults) || search.widen_each(&faults) || has_failed;
            if trial.builds == original.builds {
                best = Some(plan);
            }
            if !has_changed {
                break;
            }
        }
        best
    }

    /// Besides errors and drift: what cannot be predicted, and drops and backfills that a rerun now reaches.
    fn faults(&self, trial: &Trial) -> Vec<Event> {
        let events = trial
            .simulation
            .events
            .iter()
            .filter(|event| event.what.is_fault() || matches!(event.what, What::Unknown(_)));
        // A drop that finds nothing on the first run is the author's own way to start afresh.
        let drops_old_data = |site: &&Site| {
            let statement = self.original.recorded.get(&site.span.start);
            statement.is_some_and(|statement| statement.witnesses.iter().any(|witness| witness.finds))
        };
        let loss = |site: &Site| Event { site: site.clone(), what: What::Drifts(Drift::Schema, String::new()) };
        let refill = |site: &Site| Event { site: site.clone(), what: What::Drifts(Drift::Rewrites, String::new()) };
        let losses = trial.simulation.losses.iter().filter(drops_old_data).map(loss);
        let faults = events.cloned().chain(losses).chain(trial.simulation.refills.iter().map(refill));
        faults.filter(|fault| !(self.is_exempt)(fault)).collect()
    }

    /// Changes that stay within one statement. Returns whether there was any left to try.
    fn mend_each(&mut self, faults: &[Event]) -> bool {
        let mut mended = BTreeSet::new();
        for fault in faults {
            let start = fault.site.span.start;
            let Some(statement) = self.original.recorded.get(&start).filter(|_| !fault.site.indirect) else { continue };
            let top = self.original.statements[statement.statement].span.clone();
            let is_guarded = self.plan.guard_at(start).is_some_and(|guard| guard.span != statement.span);
            if is_guarded || statement.nested && !self.original.typesetter.has_dollar_body(top) {
                continue;
            }
            if self.touch(statement, fault) || !mended.contains(&start) && self.guard_alone(statement, fault) {
                mended.insert(start);
            }
        }
        !mended.is_empty()
    }

    fn touch(&mut self, statement: &Recorded, fault: &Event) -> bool {
        let replaces_triggers = self.original.project.pg_version.is_none_or(|version| version >= 14);
        let Some(touch) = touch(self.original.text(), statement, fault, replaces_triggers) else { return false };
        let span = &statement.span;
        if !self.tried.insert((span.start, span.end, format!("{touch:?}"))) {
            // It did not help, so it goes again. A name is still worth having.
            let touches = self.plan.touches.entry(span.start).or_default();
            let count = touches.len();
            touches.retain(|(held, _)| *held != touch || matches!(touch, Touch::Name(_)));
            return touches.len() < count && !matches!(fault.what, What::Fails(_));
        }
        self.plan.touches.entry(span.start).or_default().push((touch, issue_of(fault)));
        true
    }

    fn guard_alone(&mut self, statement: &Recorded, fault: &Event) -> bool {
        let number = statement.statement;
        if !statement.nested && !self.original.typesetter.can_wrap(&self.original.statements[number]) {
            return false;
        }
        // A row is a witness only against its own duplicate.
        let is_duplicate_row = matches!(&fault.what, What::Fails(failure) if failure.cause == Cause::DuplicateKey);
        let is_apt =
            |witness: &&Witness| self.lasts(witness) && (witness.subject.kind != Kind::Contents || is_duplicate_row);
        let uses_label = statement.witnesses.iter().any(|witness| witness.subject.kind == Kind::Member);
        let is_firm = uses_label
            || self.strict.contains(&statement.span.start)
            || matches!(statement.tree, crate::sql::ast::NodeEnum::AlterTableStmt(_));
        let is_guess = statement.on_unknown_table
            && self.plan.touches.get(&statement.span.start).is_some_and(|t| matches!(t[..], [(Touch::Name(_), _), ..]));
        let candidates: Vec<&Witness> = statement.witnesses.iter().filter(is_apt).filter(|_| is_firm).collect();
        candidates.into_iter().any(|witness| {
            self.try_guard(Guard {
                span: statement.span.clone(),
                statements: number..=number,
                nested: statement.nested,
                witness: witness.clone(),
                confidence: if is_guess { Confidence::Low } else { Confidence::High },
                issue: issue_of(fault),
                replaced: Vec::new(),
            })
        })
    }

    /// Guards each fault together with the nearest statement that leaves a witness.
    fn widen_each(&mut self, faults: &[Event]) -> bool {
        let mut widened: Vec<RangeInclusive<usize>> = Vec::new();
        for fault in faults {
            if !widened.iter().any(|range| range.contains(&fault.site.statement))
                && let Some(guard) = self.candidates(fault).into_iter().find(|guard| self.try_guard(guard.clone()))
            {
                widened.push(guard.statements);
            }
        }
        !widened.is_empty()
    }

    /// The possible guards for a fault, best first.
    fn candidates(&self, fault: &Event) -> Vec<Guard> {
        let (original, number) = (self.original, fault.site.statement);
        let (statements, typesetter) = (original.statements, &original.typesetter);
        let file = |number: usize| &original.migration.script.origin(statements[number].span.clone()).0.name;
        let can_join = |&other: &usize| typesetter.can_wrap(&statements[other]) && file(other) == file(number);
        let Some(first) = (number.saturating_sub(REACH)..=number).rev().take_while(can_join).last() else {
            return Vec::new();
        };
        let last = (number..statements.len().min(number + REACH)).take_while(can_join).last().unwrap_or(number);
        // A later witness need not be inside the guard, if both stand or fall in one transaction.
        let reach = if original.migration.in_transaction { statements.len().min(number + REACH) - 1 } else { last };
        let mut found = Vec::new();
        for holder in
            original.recorded.range(statements[first].span.start..statements[reach].span.end).map(|(_, holder)| holder)
        {
            let at = holder.statement;
            let is_strict = self.strict.contains(&holder.span.start);
            for witness in holder
                .witnesses
                .iter()
                .filter(|witness| self.lasts(witness) && !matches!(witness.subject.kind, Kind::Contents | Kind::Member))
            {
                let mentions =
                    |number: usize| typesetter.mentions(statements[number].span.clone(), &witness.subject.name);
                // A drop before it would take the witness away on every run.
                let is_drop =
                    |&other: &usize| typesetter.mentions(statements[other].span.clone(), "drop") && mentions(other);
                let from = (first..at.min(last)).filter(|_| !is_strict && !witness.finds).find(is_drop).unwrap_or(at);
                let range = self.with_neighbours(match from > last || from > number + UNRELATED {
                    true => number..=number,
                    false => from.min(number)..=at.clamp(number, last),
                });
                let is_related = mentions(number);
                if witness.is_cluster_wide() && !range.clone().all(mentions) {
                    continue;
                }
                // What a guarded statement makes may have been there before, which only the history can rule out.
                let is_doubtful = !is_strict
                    && !witness.finds
                    && (!original.project.history_known
                        || witness.subject.kind == Kind::Schema && typesetter.mentions(holder.span.clone(), "exists"));
                let cost = at.abs_diff(number)
                    + UNRELATED * usize::from(!is_related)
                    + WEAK * (usize::from(!is_strict && !is_related) + usize::from(is_doubtful));
                found.push((
                    cost,
                    range.clone(),
                    witness,
                    if is_doubtful { Confidence::Low } else { Confidence::Medium },
                ));
            }
        }
        found.sort_by_key(|(cost, ..)| *cost);
        let guard = |(_, range, witness, confidence): (usize, RangeInclusive<usize>, &Witness, Confidence)| Guard {
            span: statements[*range.start()].span.start..statements[*range.end()].span.end,
            statements: range,
            nested: false,
            witness: witness.clone(),
            confidence,
            issue: issue_of(fault),
            replaced: Vec::new(),
        };
        found.into_iter().take(MAX_ROUNDS).map(guard).collect()
    }

    /// Stretches a range over the guards at its ends, so that none is cut in two.
    fn with_neighbours(&self, range: RangeInclusive<usize>) -> RangeInclusive<usize> {
        let around = |number: usize| {
            self.plan.guard_at(self.original.statements[number].span.start).map(|guard| guard.statements.clone())
        };
        around(*range.start()).map_or(*range.start(), |first| *first.start())
            ..=around(*range.end()).map_or(*range.end(), |last| *last.end())
    }

    /// Whether the rest of the migration leaves a witness as its statement does.
    fn lasts(&self, witness: &Witness) -> bool {
        witness.label.as_ref().is_none_or(|label| self.original.builds.contains_key(label) != witness.finds)
    }

    fn try_guard(&mut self, guard: Guard) -> bool {
        let is_new = self.tried.insert((guard.span.start, guard.span.end, guard.witness.condition(None)));
        if is_new {
            self.plan.add_guard(guard);
        }
        is_new
    }
}

fn issue_of(fault: &Event) -> &'static str {
    crate::rules::rule_of(&fault.what).map_or("", |rule| rule.id)
}
