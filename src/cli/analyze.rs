//! `pgtwice analyze`.

use std::path::PathBuf;

use super::Session;
use crate::commands::validate::{self, Request, Scope};
use crate::commands::{analyze, open};
use crate::error::Result;
use crate::report::{Case, human};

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

pub fn run(session: &Session, args: &Args) -> Result<bool> {
    if args.paths.len() > 1 {
        return run_on_several(session, &args.paths);
    }
    let (project, index) = session.migration(args.paths.first().map(PathBuf::as_path))?;
    let result = analyze::run(&project, index, &session.cache);
    let case = || Case {
        file: result.file.clone(),
        passed: result.passed,
        verdict: human::analyze::verdict(&result.analysis).0.to_owned(),
        findings: result.findings().cloned().collect(),
    };
    session.report(&project, &result, || human::analyze::render(&project, &result), case)?;
    Ok(result.passed)
}

fn run_on_several(session: &Session, paths: &[PathBuf]) -> Result<bool> {
    let opened = open::several(session.folder.as_deref(), paths, &session.options)?;
    let mut parts = Vec::new();
    for open::Selection { project, migrations, .. } in &opened {
        session.notify(&project.notices);
        parts.push((project, validate::run(project, &Request::of(Scope::Only(migrations.clone())), &session.cache)));
    }
    super::validate::report(session, parts, human::validate::verbose)
}
