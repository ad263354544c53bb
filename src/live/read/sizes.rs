//! How large a real database's tables are, from its statistics. No table is read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::connect::Session;
use crate::error::Result;

/// Of the table `c`. `reltuples` alone is unknown until the first `ANALYZE`.
pub(super) const ROW_ESTIMATE: &str = "greatest(c.reltuples::bigint, pg_stat_get_live_tuples(c.oid))";

/// By qualified name, as in a snapshot.
pub type Sizes = BTreeMap<String, TableSize>;

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableSize {
    pub estimated_rows: u64,
    /// With its indexes.
    pub bytes: u64,
}

/// A partitioned table counts all its partitions.
pub fn table_sizes(session: &Session) -> Result<Sizes> {
    sizes_where(session, "true")
}

pub(super) fn sizes_of(session: &Session, oids: impl Iterator<Item = u32>) -> Result<Sizes> {
    let oids: Vec<String> = oids.map(|oid| oid.to_string()).collect();
    sizes_where(session, &format!("oid = any('{{{}}}')", oids.join(",")))
}

fn sizes_where(session: &Session, condition: &str) -> Result<Sizes> {
    let tables = session.rows(&format!(
        "with recursive parts (whole, part) as (
           select oid, oid from pg_class where relkind in ('r', 'p', 'm') and oid >= 16384 and relpersistence <> 't'
             and {condition}
           union all
           select whole, inhrelid from parts join pg_class on oid = part and relkind = 'p'
             join pg_inherits on inhparent = part)
         select (pg_identify_object('pg_class'::regclass, whole, 0)).identity,
           sum({ROW_ESTIMATE}) filter (where c.relkind <> 'p'), sum(pg_total_relation_size(c.oid))
         from parts join pg_class c on c.oid = part group by whole"
    ))?;
    let size = |row: &crate::connect::Row| TableSize { estimated_rows: row.number(1), bytes: row.number(2) };
    Ok(tables.iter().map(|row| (row.text(0).to_owned(), size(row))).collect())
}
