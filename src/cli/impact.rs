//! `pgtwice impact`.

use std::path::PathBuf;

use super::Invocation;
use super::output::{self, Format};
use super::target::TargetArgs;
use crate::commands::impact;
use crate::error::Result;
use crate::report::{self, cases, human};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice impact
  pgtwice impact --target production      With the real tables' sizes; the target is only read
  pgtwice impact --format markdown        A comment for a pull request")]
pub struct Args {
    /// A migration, or `-` for standard input [default: the current migration]
    path: Option<PathBuf>,
    /// SQL that loads rows before the migration runs
    #[arg(long, value_name = "FILE")]
    seed: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(invocation: &Invocation, args: &Args) -> Result<bool> {
    let (mut project, index) = invocation.migration(args.path.as_deref())?;
    if let Some(seed) = &args.seed {
        project.seed = Some(project.read_script(seed)?);
    }
    let target = args.target.given(&project)?;
    let result = invocation.on_scratch(|context| impact::run(context, &project, index, target.as_ref()))?;
    invocation.notify(&result.notes);
    let case = || cases::of_impact(&result);
    match invocation.format {
        Format::Markdown => output::print_exactly(report::impact_comment(&result).as_bytes())?,
        _ => invocation.report(&project, &result, || human::impact::render(&project, &result), case)?,
    }
    Ok(result.passed)
}
