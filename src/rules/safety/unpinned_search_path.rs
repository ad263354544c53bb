use rustc_hash::{FxHashSet};

use crate::diagnostic::{Severity};
use crate::rules::{RiskLevel};
use crate::rules::draft::{Draft};
use crate::rules::examples::{USERS};
use crate::rules::rule::{Category, Check, Example, Rule};
use crate::rules::view::{End};
use crate::schema::{Id, Object};

pub static RULE: Rule = Rule {
    id: "unpinned_search_path",
    category: Category::Safety(RiskLevel::Medium),
    severity: Some(Severity::Warning),
    summary: "A SECURITY DEFINER function has no fixed search_path",
    why: "It runs with its owner's rights but looks names up on the caller's path, temporary objects first. A caller \
          can plant a table, function or operator that it then uses. Replacing a function that already lacked one is \
          a note.",
    bad: Example { history: USERS, migration: "\
create or replace function user_count() returns bigint language sql security definer
  as 'select count(*) from users';" },
    good: Example { history: USERS, migration: "\
create or replace function user_count() returns bigint language sql security definer
  set search_path = public, pg_temp
  as 'select count(*) from users';" },
    check: Check::End(check),
};

fn check(end: &End) -> Vec<Draft> {
    // A standard body has its names resolved when it is made.
    let is_exposed = |function: &Object| function.routine().is_some_and(|it| it.security_definer && it.search_path.is_none() && !it.standard_body);
    let remade: FxHashSet<Id> = end.losses.iter().filter(|loss| is_exposed(&loss.was)).filter_map(|loss| loss.successor).collect();
    let exposed = end.changes.iter().filter(|change| {
        let now = &end.model[change.id];
        !now.dropped && !now.assumed && is_exposed(now) && change.before.as_ref().is_none_or(|before| before.detail != now.detail)
    });
    let draft = |change: &crate::schema::Change| {
        let message = format!("{} is SECURITY DEFINER, but its caller controls its search_path", end.model.qualified_name(change.id));
        let fix = "Add SET search_path = …, pg_temp, listing only schemas in which callers cannot create objects.";
        let is_old_fault = remade.contains(&change.id) || change.before.as_deref().is_some_and(is_exposed);
        Some(Draft::new(end.ledger.definitions.get(&change.id)?.clone(), message, fix).note_if(is_old_fault))
    };
    exposed.filter_map(draft).collect()
}
