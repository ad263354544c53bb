//! `pgtwice mcp`.

use super::Invocation;
use super::signals::Signals;
use crate::error::Result;
use crate::mcp::{self, Shared};
use crate::scratch::Servers;

pub fn run(invocation: &Invocation) -> Result<bool> {
    let signals = Signals::catch()?;
    let servers = Servers::keeping_warm(invocation.server.clone());
    mcp::serve(
        Shared {
            home: invocation.home().to_owned(),
            options: invocation.options_for_agent(),
            cache: invocation.cache.clone(),
            servers,
        },
        &signals.cancel,
    )?;
    Ok(true)
}
