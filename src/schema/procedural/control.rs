//! Branches and loops. Where a condition is open, what it guards is run as a possibility.

use crate::schema::Idiom;
use crate::schema::eval::{Presence, Rows, Truth};
use crate::schema::model::{Id, Symbol, Value};
use crate::schema::run::{Certainty, Outcome, Run};
use crate::sql::plpgsql::{Action, Fragment, Instruction, Iteration, Target, sqlstate_of};

const MAX_ROUNDS: usize = 5_000;

#[derive(Debug)]
pub enum Flow {
    Next,
    Return(Option<Value>),
    /// `EXIT`, or `CONTINUE` if it does not leave the loop.
    Exit {
        leaves: bool,
        label: Option<String>,
    },
}

impl Run<'_, '_> {
    pub(super) fn branch(&mut self, arms: &[(Fragment, Vec<Instruction>)], otherwise: &[Instruction]) -> Outcome<Flow> {
        // That every earlier open condition was false.
        let mut so_far = Presence::default();
        let mut chosen = otherwise;
        for (condition, body) in arms {
            self.evaluation.matched.clear();
            self.evaluation.read_catalog = false;
            let truth = Truth::of(&self.expression(condition)?);
            if self.evaluation.read_catalog && !matches!(truth, Truth::Open(_)) {
                self.idiom(Idiom::CatalogGuard);
            }
            match truth {
                Truth::False => self.check_skip(body),
                Truth::True => {
                    chosen = body;
                    break;
                }
                Truth::Open(open) => {
                    self.perhaps(so_far.and(Presence::only_if(open)).condition, body)?;
                    so_far = so_far.and(Presence::only_if(open.negated()));
                }
            }
        }
        self.perhaps(so_far.condition, chosen)
    }

    pub(super) fn repeat(&mut self, label: Option<&String>, over: &Iteration, body: &[Instruction]) -> Outcome<Flow> {
        let outer = self.certainty;
        let listed = self.iterated(over)?;
        for round in 0.. {
            let condition = match (&listed, over) {
                (Some((targets, rows)), _) => {
                    let Some((values, presence)) = rows.rows.get(round) else { break };
                    self.assign_row(targets, &rows.names, values);
                    presence.condition
                }
                // Once it is open whether the loop goes on, one round stands for all.
                _ if round > 0 && self.certainty != outer || round > 1 && outer != Certainty::Certain => break,
                _ if round == MAX_ROUNDS => {
                    self.fuel = 0;
                    break;
                }
                (None, Iteration::While(test)) => match Truth::of(&self.expression(test)?) {
                    Truth::False => break,
                    Truth::Open(open) => {
                        self.certainty = self.certainty_of(open);
                        None
                    }
                    Truth::True => None,
                },
                (None, _) => None,
            };
            match self.perhaps(condition, body)? {
                Flow::Exit { leaves, label: target } if target.is_none() || target.as_ref() == label => {
                    if leaves {
                        break;
                    }
                }
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        self.certainty = outer;
        Ok(Flow::Next)
    }

    /// The rows of a `FOR` or `FOREACH` loop, and where each goes.
    fn iterated(&mut self, over: &Iteration) -> Outcome<Option<(Vec<Target>, Rows)>> {
        let listed = |items: Option<Vec<Value>>, source: Value| {
            let unknown = Symbol::of("item", &[source]);
            let rows = match items {
                Some(items) => items.into_iter().map(|item| (vec![item], Presence::default())).collect(),
                None => vec![(vec![Value::Symbol(unknown)], Presence::only_if(unknown))],
            };
            Rows { names: Vec::new(), rows }
        };
        Ok(Some(match over {
            Iteration::Forever | Iteration::While(_) => return Ok(None),
            Iteration::Query { targets, query } => (targets.clone(), self.rows(query)?),
            Iteration::Execute { targets, command } => (targets.clone(), self.dynamic(command)?),
            Iteration::Cursor { targets, cursor } => (targets.clone(), self.cursor_rows(cursor)?),
            Iteration::Array { targets, array } => {
                let array = self.expression(array)?;
                (targets.clone(), listed(crate::schema::eval::array_items(&array), array))
            }
            Iteration::Range { variable, bounds, reverse } => {
                let bounds = self.rows(bounds)?;
                let [first, last, step] = [0, 1, 2].map(|column| bounds.scalar(column));
                (vec![vec![variable.clone()]], listed(range(&first, &last, &step, *reverse), last))
            }
        }))
    }

    /// Under an open condition, an exit makes what follows uncertain.
    fn perhaps(&mut self, condition: Option<Symbol>, body: &[Instruction]) -> Outcome<Flow> {
        let Some(condition) = condition else { return self.instructions(body) };
        if let Some(raise) = body.iter().find(|instruction| matches!(instruction.action, Action::Raise { .. })) {
            return self.assertion(condition, raise);
        }
        let (before, mark) = (self.frame().variables.clone(), self.model.mark());
        let flow = self.given(Some(condition), |run| run.instructions(body))?;
        let has_written = mark != self.model.mark();
        for ((_, new), (_, old)) in self.frame().variables.iter_mut().zip(before) {
            // The model now has the row that a lookup may have missed, so the variable names that one.
            if !(has_written && old.symbol().doubtful) {
                *new = either(condition, new, &old);
            }
        }
        if !matches!(flow, Flow::Next) {
            self.frame().ambiguous |= matches!(flow, Flow::Return(_));
            self.certainty = self.certainty_of(condition.negated());
        }
        Ok(Flow::Next)
    }

    /// An error under an open condition. The first run got past it, which says nothing once the condition has changed.
    fn assertion(&mut self, condition: Symbol, raise: &Instruction) -> Outcome<Flow> {
        let is_caught =
            matches!(&raise.action, Action::Raise { condition: Some(name), .. } if self.is_handled(sqlstate_of(name)));
        if condition.presumed == Some(true)
            && (!is_caught || self.is_rerun() && !self.memory.assumptions.contains(&condition.hash))
        {
            self.instructions(std::slice::from_ref(raise))?;
        } else if self.muted == 0 && condition.presumed.is_none() && !self.memory.assumptions.contains(&condition.hash)
        {
            self.unknown("whether it raises its error depends on what the first run changed");
        }
        self.certainty_of(condition);
        Ok(Flow::Next)
    }

    /// Warns if a guard found another object of the name that its skipped body would have created.
    fn check_skip(&mut self, body: &[Instruction]) {
        let matched = std::mem::take(&mut self.evaluation.matched);
        if self.is_rerun() || self.muted > 0 || matched.is_empty() {
            return;
        }
        let confusion = self.trial(|run| {
            let mark = run.model.mark();
            run.handled.push("others".to_owned());
            let succeeds = run.instructions(body).is_ok();
            run.handled.pop();
            let model = &*run.model;
            let is_namesake = |found: Id, made: Id| {
                (model[found].kind.family(), &model[found].name) == (model[made].kind.family(), &model[made].name)
                    && !model[found].dropped
            };
            let mut made = model.changes_since(mark).into_iter().filter(|change| succeeds && change.before.is_none());
            made.find_map(|new| {
                Some((*matched.iter().find(|&&found| is_namesake(found, new.id))?, model.label(new.id)))
            })
        });
        if let Some((holder, wanted)) = confusion {
            self.skips(holder, format!("the guard takes it for {wanted}"));
        }
    }
}

/// A variable after a body that may not have run. A record keeps the fields that the body left alone.
fn either(condition: Symbol, new: &Value, old: &Value) -> Value {
    match (new, old) {
        _ if new == old => old.clone(),
        (Value::Record(fields), Value::Record(before)) => {
            let merged = |(name, value): &(crate::schema::Name, Value)| {
                let earlier = before.iter().find(|(other, _)| other == name).map_or(&Value::Null, |(_, value)| value);
                (name.clone(), either(condition, value, earlier))
            };
            Value::Record(fields.iter().map(merged).collect())
        }
        _ => Value::doubtful("either", &[Value::Symbol(condition), new.clone(), old.clone()]),
    }
}

fn range(first: &Value, last: &Value, step: &Value, reverse: bool) -> Option<Vec<Value>> {
    let (first, last, step) =
        (first.integer()?, last.integer()?, usize::try_from(step.integer()?).ok().filter(|&step| step > 0)?);
    if first.abs_diff(last) > MAX_ROUNDS as u64 {
        return None;
    }
    let numbers: Vec<i64> =
        if reverse { (last..=first).rev().step_by(step).collect() } else { (first..=last).step_by(step).collect() };
    Some(numbers.into_iter().map(Value::Int).collect())
}
