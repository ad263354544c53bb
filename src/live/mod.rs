//! Guarded access to real databases. Nothing in the core depends on it.

mod calls;
pub mod change;
pub mod drift;
pub mod hook;
mod parameters;
mod policy;
pub mod read;
mod statement;
mod target;

pub use parameters::{parameters_schema, plain};
pub use policy::projects_with_targets;
pub use target::{Access, Target};

/// For JSON schemas: a value that is no list or object.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Scalar {
    Boolean(bool),
    Number(serde_json::Number),
    Text(String),
}

/// Whether a name is among some that spaces separate.
fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}
