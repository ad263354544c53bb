//! One function per job, from a typed request to a typed result.

pub mod analyze;
pub mod open;
pub mod validate;
