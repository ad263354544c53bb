//! The changes chosen so far, and the edits that make them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::Confidence;
use super::edit::Edit;
use super::keywords::Touch;
use super::original::Original;
use super::typesetter::Wrapping;
use super::witness::Witness;
use crate::sql::Span;

#[derive(Default, Clone)]
pub struct Plan {
    /// The undo block.
    pub prelude: Option<Change>,
    /// By the start of their statement.
    pub touches: BTreeMap<usize, Vec<(Touch, &'static str)>>,
    /// They do not overlap.
    pub guards: BTreeMap<usize, Guard>,
}

/// Statements that run only while a witness says that they have not.
#[derive(Clone)]
pub struct Guard {
    pub span: Span,
    pub statements: RangeInclusive<usize>,
    /// It is inside a `DO` block, around one statement.
    pub nested: bool,
    pub witness: Witness,
    pub confidence: Confidence,
    /// The rule of the fault that it answers.
    pub issue: &'static str,
    /// The guards that it took the place of, which come back if it fails.
    pub replaced: Vec<Guard>,
}

/// One suggestion, in terms of the script.
#[derive(Clone)]
pub struct Change {
    pub issue: &'static str,
    pub span: Span,
    pub edits: Vec<Edit>,
    pub explanation: String,
    pub confidence: Confidence,
}

impl Plan {
    pub fn guard_at(&self, offset: usize) -> Option<&Guard> {
        self.guards.range(..=offset).next_back().map(|(_, guard)| guard).filter(|guard| offset <= guard.span.end)
    }

    /// Adds a guard in place of those inside it.
    pub fn add_guard(&mut self, mut guard: Guard) {
        let inner: Vec<usize> = self.guards.range(guard.span.clone()).map(|(&start, _)| start).collect();
        guard.replaced = inner.iter().filter_map(|start| self.guards.remove(start)).collect();
        self.guards.insert(guard.span.start, guard);
    }

    /// Takes back the guards that start at these places. Returns whether there were any.
    pub fn withdraw(&mut self, starts: BTreeSet<usize>) -> bool {
        let withdrawn: Vec<Guard> = starts.iter().filter_map(|start| self.guards.remove(start)).collect();
        self.guards
            .extend(withdrawn.into_iter().flat_map(|guard| guard.replaced).map(|guard| (guard.span.start, guard)));
        !starts.is_empty()
    }

    /// In the order of the script.
    pub fn changes(&self, original: &Original) -> Vec<Change> {
        let unguarded = self.touches.iter().filter(|(start, _)| self.guard_at(**start).is_none());
        let touched = unguarded.filter_map(|(&start, touches)| touched(original, start, touches));
        let mut changes: Vec<Change> =
            touched.chain(self.guards.values().map(|guard| self.guarded(original, guard))).collect();
        changes.sort_by_key(|change| change.span.start);
        self.prelude.iter().cloned().chain(changes).collect()
    }

    fn guarded(&self, original: &Original, guard: &Guard) -> Change {
        let statements = if guard.nested { &[] } else { &original.statements[guard.statements.clone()] };
        let mut edits =
            original.typesetter.wrap(guard.span.clone(), statements, Wrapping::If(&guard.witness), guard.nested);
        // Inside a guard nothing else is needed, but the name that it tests is better spelled out.
        for (&start, touches) in self.touches.range(guard.span.clone()) {
            let names = touches.iter().filter(|(touch, _)| matches!(touch, Touch::Name(_)));
            edits.extend(names.flat_map(|(touch, _)| edits_of(original, start, touch)));
        }
        let subject = &guard.witness.subject;
        let explanation = match statements.len() {
            0 | 1 => format!("It runs only while the state of {} shows that it has not.", subject.name),
            count => format!(
                "These {count} statements are only right together, so they run once, while the state of {} shows that they have not. Later edits to them will not reach a database that has run them.",
                subject.name
            ),
        };
        Change { issue: guard.issue, span: guard.span.clone(), edits, explanation, confidence: guard.confidence }
    }
}

fn touched(original: &Original, start: usize, touches: &[(Touch, &'static str)]) -> Option<Change> {
    let ((first, issue), statement) = (touches.first()?, original.recorded.get(&start)?);
    let (explanation, confidence) = match first {
        Touch::Words(_, why) => ((*why).to_owned(), Confidence::High),
        Touch::Name(_) if statement.on_unknown_table => (
            "PostgreSQL chooses this name if it is free, which cannot be known without the history.".to_owned(),
            Confidence::Low,
        ),
        Touch::Name(_) => (
            "It gets the name that PostgreSQL would have chosen, so that a rerun finds it.".to_owned(),
            Confidence::High,
        ),
        Touch::DropFirst(_) => {
            ("It holds no data, so it is dropped first, and later edits take effect too.".to_owned(), Confidence::High)
        }
        Touch::Handler(condition) => {
            (format!("It has no guard clause, so the {condition} error of a rerun is ignored."), Confidence::High)
        }
    };
    let edits = touches.iter().flat_map(|(touch, _)| edits_of(original, start, touch)).collect();
    Some(Change { issue, span: statement.span.clone(), edits, explanation, confidence })
}

fn edits_of(original: &Original, start: usize, touch: &Touch) -> Vec<Edit> {
    let (typesetter, Some(statement)) = (&original.typesetter, original.recorded.get(&start)) else {
        return Vec::new();
    };
    match touch {
        Touch::Words(edits, _) | Touch::Name(edits) => {
            edits.iter().map(|edit| Edit::replace(edit.span.clone(), typesetter.cased(&edit.text, start))).collect()
        }
        Touch::DropFirst(sql) => vec![typesetter.prepend(sql, start, statement.nested)],
        Touch::Handler(condition) => {
            typesetter.wrap(statement.span.clone(), &[], Wrapping::Handler(condition), statement.nested)
        }
    }
}
