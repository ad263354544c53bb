//! `pgtwice check`.

use std::path::{Path, PathBuf};

use super::Session;
use crate::commands::check;
use crate::commands::open::Selection;
use crate::commands::validate::{Request, Scope};
use crate::error::Result;
use crate::report::human;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice check
  pgtwice check --test migrations/current.sql

It prints nothing if all is well, and ignores files that are no migrations.
`pgtwice install git-hook` runs it before each commit.")]
pub struct Args {
    /// Files to judge as they are on disk [default: what is staged in git, as it is staged]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also run each of them three times on a throwaway PostgreSQL
    #[arg(long)]
    test: bool,
}

pub fn run(session: &Session, args: &Args) -> Result<bool> {
    let touched = match &args.files[..] {
        [] => check::staged(session.folder.as_deref().unwrap_or(Path::new(".")), &session.options)?,
        files => check::named(files, &session.options)?,
    };
    // Not an error, as a list of changed files may name deleted ones.
    let missing = args.files.iter().filter(|file| !file.exists());
    session.notify(&missing.map(|file| format!("{} does not exist.", file.display())).collect::<Vec<_>>());
    let mut parts = Vec::new();
    for Selection { project, migrations, cautions } in &touched {
        session.notify(cautions);
        let result =
            super::validate::judge(session, project, &Request::of(Scope::Only(migrations.clone())), args.test)?;
        if !result.passed {
            session.notify(&project.notices);
            session.notify(&result.notes);
        }
        parts.push((project, result));
    }
    super::validate::report(session, parts, human::validate::blocking)
}
