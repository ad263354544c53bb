//! Impact and rollbacks, and all that touches a real database. Each test starts its own "real" server.

#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod drift;
mod earlier;
mod impact;
mod inspect;
mod query;
mod real;
mod rollback;
