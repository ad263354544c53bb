//! `pgtwice analyze`.

use std::path::PathBuf;

use super::Invocation;
use crate::commands::validate::{self, Request, Scope};
use crate::commands::{analyze, open};
use crate::error::Result;
use crate::report::{cases, human};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice analyze
  pgtwice analyze migrations/002_orders.sql --format json
  echo 'create table t (id int);' | pgtwice analyze -")]
pub struct Args {
    /// Migrations, or `-` for standard input [default: the current migration]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(invocation: &Invocation, args: &Args) -> Result<bool> {
    if args.paths.len() > 1 {
        return run_on_several(invocation, &args.paths);
    }
    let (project, index) = invocation.migration(args.paths.first().map(PathBuf::as_path))?;
    let result = analyze::run(&project, index, &invocation.cache);
    invocation.report(
        &project,
        &result,
        || human::analyze::render(&project, &result),
        || cases::of_analysis(&result),
    )?;
    Ok(result.passed)
}

fn run_on_several(invocation: &Invocation, paths: &[PathBuf]) -> Result<bool> {
    let opened = open::several(invocation.folder.as_deref(), paths, &invocation.options)?;
    let mut parts = Vec::new();
    for open::Selection { project, migrations } in &opened {
        invocation.notify(&project.notices);
        parts.push((project, validate::run(project, &Request::of(Scope::Only(migrations.clone())), &invocation.cache)));
    }
    super::validate::report(invocation, parts, human::validate::verbose)
}
