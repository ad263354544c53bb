//! Folders to an ordered list of migrations.

mod model;

pub use model::*;
