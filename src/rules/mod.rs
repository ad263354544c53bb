//! Findings and scores, from a migration's simulated runs.

mod analysis;
mod events;
pub mod history;
mod idempotency;
mod judge;
mod locks;
mod rule;
mod syntax;

pub use analysis::*;
pub use events::{advice_on, rule_of};
pub use history::analyze;
pub use locks::{LockMode, StatementLocks, TableLock, predict_locks};
pub use rule::{Category, Example, Rule, all, find};
