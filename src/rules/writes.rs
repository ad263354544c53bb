//! Which rows a statement writes, as far as its text shows.

use crate::sql::ast::{self, AsTree, NodeEnum as N, each_as, node_as, pg};

/// One `INSERT`, `UPDATE`, `DELETE` or `MERGE`.
pub struct RowChange<'a> {
    pub tree: &'a N,
    pub table: &'a pg::RangeVar,
    pub filter: Option<&'a N>,
}

impl RowChange<'_> {
    pub fn alters_existing_rows(&self) -> bool {
        matches!(self.tree, N::UpdateStmt(_) | N::DeleteStmt(_))
    }

    /// Whether it asks for one given value, as an edit of a few known rows does.
    fn is_targeted(&self) -> bool {
        let names_value = |part: &N| {
            let test = node_as!(part, AExpr).filter(|test| ast::last_name(&test.name) == "=");
            let is_value = |side: &N| {
                node_as!(side, AConst).is_some_and(|it| !matches!(it.val, Some(pg::a_const::Val::Boolval(_))))
            };
            test.is_some_and(|test| {
                test.rexpr.tree().is_some_and(|side| is_value(side) || node_as!(side, List).is_some())
            })
        };
        self.filter.is_some_and(|filter| match node_as!(filter, BoolExpr) {
            Some(logic) => logic.args.iter().filter_map(AsTree::tree).any(names_value),
            None => names_value(filter),
        })
    }

    pub fn takes_every_row(&self) -> bool {
        match self.tree {
            N::MergeStmt(merge) => deletes_every_row(merge),
            _ => self.alters_existing_rows() && self.filter.is_none_or(|filter| constant_truth(filter) == Some(true)),
        }
    }
}

/// The value of a condition such as `true` or `1 = 0`.
fn constant_truth(condition: &N) -> Option<bool> {
    match node_as!(condition, AExpr).filter(|test| ast::last_name(&test.name) == "=") {
        Some(test) => Some(ast::constant(&test.lexpr)? == ast::constant(&test.rexpr)?),
        None => ast::constant(condition)?.parse().ok(),
    }
}

fn deletes_every_row(merge: &pg::MergeStmt) -> bool {
    use pg::MergeMatchKind::{MergeWhenMatched, MergeWhenNotMatchedBySource};
    // The first clause that applies to a row settles it.
    let deletes = |kind| {
        each_as!(merge.merge_when_clauses, MergeWhenClause).find(|when| when.match_kind() == kind).is_some_and(|when| {
            when.command_type() == pg::CmdType::CmdDelete
                && when.condition.tree().is_none_or(|condition| constant_truth(condition) == Some(true))
        })
    };
    let join = merge.join_condition.tree();
    let all_match = if pairs_rows_with_themselves(merge) { Some(true) } else { join.and_then(constant_truth) };
    (all_match == Some(false) || deletes(MergeWhenMatched))
        && (all_match == Some(true) || deletes(MergeWhenNotMatchedBySource))
}

/// As in `MERGE INTO t USING t AS s ON t.id = s.id`.
fn pairs_rows_with_themselves(merge: &pg::MergeStmt) -> bool {
    let tables = merge.relation.as_ref().zip(node_as!(&merge.source_relation, RangeVar));
    let test = node_as!(&merge.join_condition, AExpr).filter(|test| ast::last_name(&test.name) == "=");
    let columns = test.and_then(|test| node_as!(&test.lexpr, ColumnRef).zip(node_as!(&test.rexpr, ColumnRef)));
    tables
        .is_some_and(|(target, source)| (&target.schemaname, &target.relname) == (&source.schemaname, &source.relname))
        && columns.is_some_and(|(left, right)| ast::last_name(&left.fields) == ast::last_name(&right.fields))
}

/// Whether a statement changes rows, and only ones that it picks by value.
pub fn is_targeted(tree: &N) -> bool {
    let changes = row_changes(tree);
    !changes.is_empty() && changes.iter().all(RowChange::is_targeted)
}

/// What a statement writes, in its `WITH` clause too.
pub fn row_changes(tree: &N) -> Vec<RowChange<'_>> {
    let (with, table, filter) = match tree {
        N::InsertStmt(insert) => (&insert.with_clause, insert.relation.as_ref(), None),
        N::UpdateStmt(update) => (&update.with_clause, update.relation.as_ref(), update.where_clause.tree()),
        N::DeleteStmt(delete) => (&delete.with_clause, delete.relation.as_ref(), delete.where_clause.tree()),
        N::MergeStmt(merge) => (&merge.with_clause, merge.relation.as_ref(), None),
        N::SelectStmt(select) => (&select.with_clause, None, None),
        _ => return Vec::new(),
    };
    let inner = each_as!(ast::ctes(with), CommonTableExpr).filter_map(|cte| cte.ctequery.tree()).flat_map(row_changes);
    inner.chain(table.map(|table| RowChange { tree, table, filter })).collect()
}
