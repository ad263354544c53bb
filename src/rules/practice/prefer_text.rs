use super::columns::columns_where;
use crate::rules::draft::Draft;
use crate::rules::rule::{Category, Check, Example, Rule};
use crate::rules::view::Ran;

pub static RULE: Rule = Rule {
    id: "prefer_text",
    category: Category::Practice,
    severity: None,
    summary: "A column is varchar(n) or char(n)",
    why: "Lowering the limit rewrites the table, and char pads its values. A check on text can be changed online.",
    bad: Example { history: "", migration: "create table if not exists users (name varchar(80));" },
    good: Example {
        history: "",
        migration: "create table if not exists users (name text check (length(name) <= 80));",
    },
    check: Check::Step(check),
};

fn check(ran: &Ran) -> Option<Draft> {
    let columns =
        columns_where(ran, |written, name, _| name == "bpchar" || name == "varchar" && !written.typmods.is_empty())?;
    Some(ran.draft(format!("The type limits the length of {columns}"), "Use text, with a CHECK on its length."))
}
