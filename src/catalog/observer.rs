//! Takes one snapshot after another of a scratch database, as cheaply as it can.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Snapshot, data, snapshot};
use crate::connect::{Address, Session};
use crate::error::Result;

/// Hashing a large seed can take longer than any migration.
const LIMIT: Duration = Duration::from_secs(600);

pub struct Observer {
    session: Session,
    /// The latest snapshot, with the horizon at the time.
    latest: Option<(String, Snapshot)>,
}

impl Observer {
    pub fn open(address: &Address, cancel: &CancellationToken) -> Result<Self> {
        let session = Session::open(address, cancel)?.with_limit(LIMIT).keeping_plans();
        session.execute("set statement_timeout = 0; set idle_session_timeout = 0; set role none")?;
        Ok(Self { session, latest: None })
    }

    #[must_use]
    pub fn with_cancel(self, cancel: &CancellationToken) -> Self {
        Self { session: self.session.with_cancel(cancel), ..self }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Stays the same for as long as no transaction on the server writes.
    pub fn horizon(&self) -> Result<String> {
        self.session.value("select pg_catalog.pg_current_snapshot()")
    }

    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let horizon = self.horizon()?;
        let snapshot = match self.latest.take() {
            Some((then, earlier)) if then == horizon => self.with_fresh_sequences(earlier)?,
            _ => snapshot(&self.session)?,
        };
        self.latest = Some((horizon, snapshot.clone()));
        Ok(snapshot)
    }

    /// Only a sequence can move without a transaction.
    fn with_fresh_sequences(&self, mut snapshot: Snapshot) -> Result<Snapshot> {
        let queries: String = snapshot.sequences.keys().map(|name| data::position_query(name)).collect();
        for (position, row) in snapshot.sequences.values_mut().zip(self.session.rows(&queries)?) {
            (position.last_value, position.is_called) = (row.number(0), row.is_true(1));
        }
        Ok(snapshot)
    }
}
