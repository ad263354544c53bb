use crate::diagnostic::{Severity};
use crate::rules::{RiskLevel, syntax};
use crate::rules::draft::{Draft};
use crate::rules::rule::{Category, Check, Example, Rule};
use crate::rules::view::{Ran};
use crate::schema::{Id, Kind, Scope};
use crate::sql::ast::{node_as, self, pg, NodeEnum as N};
use crate::sql::ast::pg::{ConstrType};

pub static RULE: Rule = Rule {
    id: "unstable_expression",
    category: Category::Safety(RiskLevel::Medium),
    severity: Some(Severity::Warning),
    summary: "A check or an index rests on something that changes",
    why: "PostgreSQL assumes that their expressions always give the same result. A check that reads the clock can \
          reject an update, or a restore, of a row that it once accepted. When a function under an index is \
          replaced, the index silently disagrees with its table.",
    bad: Example { history: "", migration: "create table if not exists offers (id int primary key, ends timestamptz check (ends > now()));" },
    good: Example { history: "", migration: "create table if not exists offers (id int primary key, starts timestamptz, ends timestamptz check (ends > starts));" },
    check: Check::Step(check),
};

fn check(ran: &Ran) -> Option<Draft> {
    if matches!(ran.tree, N::CreateFunctionStmt(_) | N::AlterFunctionStmt(_)) {
        return changed_function(ran);
    }
    let checks = syntax::written_constraints(ran.tree).into_iter().filter(|it| it.contype() == ConstrType::ConstrCheck);
    checks.into_iter().find(|check| !ran.changes.is_empty() && ast::contains(&check.raw_expr, can_turn_false))?;
    Some(ran.draft("This check reads the clock, so a row that passes today can fail an update or a restore later", "Compare with another column, or test it in a trigger."))
}

/// A value that has been in the past stays there.
fn can_turn_false(node: &N) -> bool {
    let reads_clock = |side: &Option<Box<pg::Node>>| {
        ast::contains(side, |node| match node {
            N::FuncCall(call) => Scope::reads_clock(ast::last_name(&call.funcname)),
            N::SqlvalueFunction(keyword) => keyword.op() <= pg::SqlValueFunctionOp::SvfopLocaltimestampN,
            _ => false,
        })
    };
    node_as!(node, AExpr).is_some_and(|test| match ast::last_name(&test.name) {
        "<" | "<=" => reads_clock(&test.lexpr),
        ">" | ">=" => reads_clock(&test.rexpr),
        "=" | "BETWEEN" => reads_clock(&test.lexpr) || reads_clock(&test.rexpr),
        _ => false,
    })
}

fn changed_function(ran: &Ran) -> Option<Draft> {
    let (function, before, now) = ran.altered().next()?;
    let (old, new) = (before?.routine()?, now.routine()?);
    let stores_result = |&id: &Id| ran.existed(id) && matches!(ran.model[id].kind, Kind::Index | Kind::Column);
    let stale = ran.labels(ran.model.users(function).filter(stores_result))?;
    let is_changed = new.volatility > old.volatility || !old.body.split_whitespace().eq(new.body.split_whitespace());
    let message = format!("This changes {}, whose old results are stored in {stale}", ran.model.qualified_name(function));
    is_changed.then(|| ran.draft(message, "Keep it IMMUTABLE. If any result differs, REINDEX each index and rewrite each column."))
}
