//! `pgtwice cache`.

use super::Invocation;
use crate::cache::Cache;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum CacheCommand {
    /// Delete the cache; the next run rebuilds what it needs
    Clean,
}

pub fn run(invocation: &Invocation, CacheCommand::Clean: &CacheCommand) -> Result<bool> {
    let freed = Cache::for_user().clean()?;
    invocation
        .print(&serde_json::json!({ "freedBytes": freed }), || format!("Freed {}.\n", indicatif::HumanBytes(freed)))?;
    Ok(true)
}
