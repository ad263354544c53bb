//! What a rule is, and the list of them all.

use crate::diagnostic::Severity;
use crate::schema::What;

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub category: Category,
    /// `None` for a matter of taste, which is off unless `[rules]` turns it on.
    pub severity: Option<Severity>,
    pub summary: &'static str,
    pub why: &'static str,
    pub bad: Example,
    pub good: Example,
    pub(super) check: Check,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Category {
    Idempotency,
    Safety,
    Performance,
    Practice,
}

#[derive(Debug)]
pub struct Example {
    /// What exists before the migration.
    pub history: &'static str,
    pub migration: &'static str,
}

#[derive(Debug)]
pub(super) enum Check {
    /// Claims an event of the simulation, and says what to do about it.
    Event(fn(&What) -> Option<&'static str>),
}

pub fn all() -> impl Iterator<Item = &'static Rule> {
    super::idempotency::RULES.iter().copied()
}

pub fn find(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

/// Declares each rule's file and lists its `RULE` in `RULES`.
macro_rules! rules {
    ($($rule:ident,)+) => {
        $(mod $rule;)+
        pub(super) static RULES: &[&crate::rules::Rule] = &[$(&$rule::RULE),+];
    };
}
pub(super) use rules;
