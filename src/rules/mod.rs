//! Findings and scores, from a migration's simulated runs.

mod analysis;
mod engine;

pub use analysis::*;
pub use engine::analyze;
