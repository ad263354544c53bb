//! `pgtwice validate-all`.

use std::path::PathBuf;

use super::Session;
use crate::commands::validate;
use crate::error::Result;
use crate::report::human::Snippets;

#[derive(clap::Args)]
pub struct Args {
    /// The project, or a folder of migrations
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn run(session: &Session, args: &Args) -> Result<bool> {
    let project = session.project(args.folder.as_deref())?;
    let result = validate::run(&project, &session.cache);
    let findings = result.migrations.iter().flat_map(|it| it.analysis.findings()).chain(&result.problems);
    session.print(&result, || Snippets::new(&project).render(findings))?;
    Ok(result.passed)
}
