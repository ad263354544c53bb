//! Snapshots of a real database, and their differences.

mod data;
mod diff;
mod model;
mod observer;
mod portable;
mod privileges;
mod read;
mod sources;
mod touched;

pub use diff::{Change, DataChange, Difference, SchemaChange, diff, recreated};
pub use model::{Kind, Object, ObjectKey, Position, Rows, Snapshot};
pub use observer::Observer;
pub use privileges::Privilege;
pub use read::{read_all, read_relations, read_schema, schema_snapshot, snapshot};
pub use touched::{Touched, Watch};
