//! Puts sequences back after a rolled-back rerun, as a rollback does not.

use std::collections::{BTreeMap, BTreeSet};

use crate::connect::Session;
use crate::error::Result;

#[derive(Default, PartialEq, Eq)]
pub(in crate::runner) struct Sequences {
    /// The last value and whether it was handed out, by OID. `None` if anything may have moved.
    positions: Option<BTreeMap<u32, (i64, bool)>>,
    moved: BTreeSet<u32>,
}

impl Sequences {
    /// If not, `remember` reads them all anyway.
    pub fn are_known(&self) -> bool {
        self.positions.is_some()
    }

    pub fn note_moved(&mut self, oids: &BTreeSet<u32>) {
        self.moved.extend(oids);
    }

    /// Reads the positions that are not known.
    pub fn remember(&mut self, session: &Session) -> Result<()> {
        let chosen = match self.positions {
            None => "true".to_owned(),
            Some(_) if self.moved.is_empty() => return Ok(()),
            Some(_) => format!("oid in ({})", self.moved.iter().map(u32::to_string).collect::<Vec<_>>().join(", ")),
        };
        let queries = session.rows(&format!(
            "select format('select %s, last_value, is_called from %s;', oid, oid::regclass)
             from pg_catalog.pg_class where relkind = 'S' and relpersistence <> 't' and {chosen}"
        ))?;
        let read = session.rows(&queries.iter().map(|query| query.text(0)).collect::<String>())?;
        let positions = self.positions.get_or_insert_default();
        positions.extend(read.iter().map(|row| (row.number(0), (row.number(1), row.is_true(2)))));
        self.moved.clear();
        Ok(())
    }

    pub fn restore(&self, session: &Session, oids: &BTreeSet<u32>) -> Result<()> {
        let statement = |oid: &u32| match self.positions.as_ref().and_then(|positions| positions.get(oid)) {
            Some((value, is_called)) => format!("select pg_catalog.setval({oid}, '{value}', {is_called});"),
            // Nothing has read it since it was made.
            None => format!(
                "select pg_catalog.setval({oid}, seqstart, false) from pg_catalog.pg_sequence where seqrelid = {oid};"
            ),
        };
        if oids.is_empty() { Ok(()) } else { session.execute(&oids.iter().map(statement).collect::<String>()) }
    }
}
