//! Findings and scores, from a migration's simulated runs.

mod analysis;
pub mod history;
mod idempotency;
mod judge;
mod locks;
mod rule;
mod syntax;

pub use analysis::*;
pub use history::analyze;
pub use locks::{LockMode, StatementLocks, TableLock, predict_locks};
pub use rule::{Category, Example, Rule, all, find};
