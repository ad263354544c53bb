//! `pgtwice mcp`.

use super::Session;
use super::server::Signals;
use crate::error::Result;
use crate::mcp::{self, Shared};
use crate::scratch::Servers;

pub fn run(session: &Session) -> Result<bool> {
    let signals = Signals::catch()?;
    let servers = Servers::keeping_warm(session.server.clone());
    mcp::serve(
        Shared {
            home: session.folder.clone().unwrap_or_else(|| ".".into()),
            options: session.options_for_agent(),
            cache: session.cache.clone(),
            servers,
        },
        &signals.cancel,
    )?;
    Ok(true)
}
