//! `pgtwice explain`.

use super::Invocation;
use super::output::Format;
use crate::commands::explain;
use crate::error::Result;
use crate::report::{human, reference};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice explain
  pgtwice explain blocking_index_creation")]
pub struct Args {
    /// A rule's id, as a finding gives it [default: list them all]
    rule: Option<String>,
}

pub fn run(invocation: &Invocation, args: &Args) -> Result<bool> {
    let is_markdown = invocation.format == Format::Markdown;
    match &args.rule {
        Some(id) => {
            let page = explain::page(id)?;
            invocation
                .print(&page, || if is_markdown { reference::page(&page) } else { human::explain::page(&page) })?;
        }
        None => {
            let pages = explain::all();
            invocation
                .print(&pages, || if is_markdown { reference::list(&pages) } else { human::explain::list(&pages) })?;
        }
    }
    Ok(true)
}
