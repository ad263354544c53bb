//! `pgtwice db`: real databases.

mod change;
mod read;

use serde_json::Value;

use super::Invocation;
use super::invocation::standard_input;
use crate::error::{Error, ErrorCode, Result};

#[derive(clap::Subcommand)]
pub enum DbCommand {
    /// List the tables, or describe one
    Inspect(read::InspectArgs),
    /// Run one read-only query
    Query(read::QueryArgs),
    /// Preview a change, and store it as a plan
    Propose(change::ProposeArgs),
    /// Approve a plan, as a person on a terminal
    Approve(change::PlanArgs),
    /// Apply a plan, once
    Apply(change::PlanArgs),
    /// Take back an applied change
    Undo(change::UndoArgs),
    /// Show the plans and the audit log
    Log(change::LogArgs),
    /// Remove old undo data
    Prune(change::PruneArgs),
}

#[derive(clap::Args)]
struct SqlArgs {
    /// The SQL, or `-` for standard input
    #[arg(allow_hyphen_values = true)]
    sql: String,
    /// The value of $1; again for $2, and so on
    #[arg(long = "param", value_name = "VALUE", allow_hyphen_values = true)]
    parameters: Vec<String>,
}

pub fn run(invocation: &Invocation, command: &DbCommand) -> Result<bool> {
    match command {
        DbCommand::Inspect(args) => read::inspect(invocation, args),
        DbCommand::Query(args) => read::query(invocation, args),
        DbCommand::Propose(args) => change::propose(invocation, args),
        DbCommand::Approve(args) => change::approve(invocation, args),
        DbCommand::Apply(args) => change::apply(invocation, args),
        DbCommand::Undo(args) => change::undo(invocation, args),
        DbCommand::Log(args) => change::log(invocation, args),
        DbCommand::Prune(args) => change::prune(invocation, args),
    }
}

impl SqlArgs {
    fn text(&self) -> Result<String> {
        if self.sql != "-" {
            return Ok(self.sql.clone());
        }
        String::from_utf8(standard_input()?).map_err(|_| Error::new(ErrorCode::Usage, "The SQL is not valid UTF-8."))
    }

    fn parameters(&self) -> Vec<Value> {
        self.parameters.iter().map(|value| value.as_str().into()).collect()
    }
}
