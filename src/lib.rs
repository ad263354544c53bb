//! Analyzes, fixes and tests PostgreSQL migrations that must be safe to run again.
//!
//! Modules are listed in the order of the data flow, and import only from earlier groups.
//! `docs/architecture.md` describes each.

#[cfg(test)]
mod fuzzing;

pub mod diagnostic;
pub mod error;
pub mod names;

pub mod cache;
pub mod connect;

pub mod sql;

pub mod project;

pub mod schema;

pub mod rules;

pub mod catalog;
pub mod fix;

pub mod scratch;

pub mod runner;

pub mod live;

pub mod integrate;

pub mod commands;

pub mod report;

pub mod cli;
pub mod mcp;
