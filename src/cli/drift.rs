//! `pgtwice drift`.

use super::Invocation;
use super::target::TargetArgs;
use crate::error::Result;
use crate::live::drift;
use crate::report::{cases, human};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice drift                        In a Graphile Migrate project: its own database
  pgtwice drift --target production

The database is only read. It exits 0 on a match, and 1 on drift or when it cannot verify.")]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(invocation: &Invocation, args: &Args) -> Result<bool> {
    let project = invocation.project(None)?;
    let target = args.target.or_default(&project)?;
    let result = invocation.on_scratch(|context| drift::drift(context, &project, &target))?;
    invocation.report(&project, &result, || human::drift::render(&result), || cases::of_drift(&project, &result))?;
    Ok(result.is_match())
}
