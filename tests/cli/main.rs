//! The binary, used as people, git and agents use it.

#[path = "../support/client.rs"]
mod client;
#[path = "../support/mod.rs"]
mod support;

mod check;
mod config;
mod docs;
mod fuzz;
mod graphile;
mod install;
mod layouts;
mod mcp;
mod reports;
mod validate;
