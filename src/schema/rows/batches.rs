//! Writes that pick their rows by rank, and so find others on each run.

use super::is_earlier;
use crate::schema::model::Id;
use crate::schema::resolve::output_name;
use crate::schema::run::Run;
use crate::schema::{Drift, Nesting, What};
use crate::sql::ast::{self, AsTree, NodeEnum, each_as, node_as, pg};

impl Run<'_, '_> {
    /// Inside a block, such a write is usually repeated until no rows are left.
    pub(super) fn report_batch(&mut self, table: Id, batch: Option<&pg::SelectStmt>) {
        if batch.is_some()
            && self.is_rerun()
            && self.nesting == Nesting::Top
            && self.sample(table).rows.iter().any(|row| is_earlier(row))
        {
            let problem =
                format!("it picks the rows of {} by their rank, so each run can pick others", self.model.label(table));
            self.report(What::Drifts(Drift::Rewrites, problem));
        }
    }
}

/// The subquery of a filter such as `id IN (SELECT … LIMIT 10)` or `id = (SELECT max(id) …)`, on the written table.
pub fn batch_of<'a>(table: &Option<pg::RangeVar>, filter: &'a Option<Box<pg::Node>>) -> Option<&'a pg::SelectStmt> {
    let (operator, link) = match filter.tree()? {
        NodeEnum::AExpr(comparison) => (ast::last_name(&comparison.name), node_as!(&comparison.rexpr, SubLink)?),
        NodeEnum::SubLink(link) if link.sub_link_type() == pg::SubLinkType::AnySublink => ("=", link),
        _ => return None,
    };
    let select = node_as!(&link.subselect, SelectStmt)?;
    let picks = match select.target_list.first().and_then(output_name) {
        Some("avg") => true,
        Some("max" | "min") => operator == "=" && select.having_clause.is_none(),
        _ => operator == "=" && select.limit_count.is_some(),
    };
    let is_same_table = each_as!(select.from_clause, RangeVar)
        .any(|name| table.as_ref().is_some_and(|table| table.relname == name.relname));
    (picks && is_same_table).then_some(select)
}
