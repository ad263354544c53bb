//! Findings and scores, from a migration's simulated runs.

mod analysis;
pub mod history;
mod idempotency;
mod judge;
mod rule;

pub use analysis::*;
pub use history::analyze;
pub use rule::{Category, Example, Rule, all, find};
