//! `pgtwice install`.

use super::Invocation;
use crate::commands::install::{self, Tool};
use crate::error::Result;
use crate::integrate::install::Installed;
use crate::report::human::printable;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice install git-hook
  pgtwice install claude-code

It keeps what the files already hold, and changes nothing when run again.")]
pub struct Args {
    tool: Tool,
}

pub fn run(invocation: &Invocation, args: &Args) -> Result<bool> {
    let result = install::run(args.tool, invocation.folder.as_deref())?;
    let line =
        |it: &Installed| format!("{} {}", if it.changed { "Wrote" } else { "Already set up:" }, it.file.display());
    let lines = result.files.iter().map(line).chain(result.notes.iter().cloned());
    invocation.print(&result, || lines.map(|line| printable(&line) + "\n").collect())?;
    Ok(true)
}
