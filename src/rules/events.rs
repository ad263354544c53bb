//! Which rule speaks for an event of the simulation.

use super::Rule;
use super::rule::Check;
use crate::schema::What;

pub fn rule_of(what: &What) -> Option<&'static Rule> {
    super::all().find(|rule| advice_of(rule, what).is_some())
}

/// What to do about it.
pub fn advice_on(what: &What) -> Option<&'static str> {
    super::all().find_map(|rule| advice_of(rule, what))
}

fn advice_of(rule: &Rule, what: &What) -> Option<&'static str> {
    let Check::Event(claim) = rule.check;
    claim(what)
}
