//! `pgtwice drift`.

use super::Session;
use super::target::TargetArgs;
use crate::diagnostic::{Finding, Place, Severity};
use crate::error::Result;
use crate::live::drift::{self, DriftVerdict};
use crate::report::{Case, human};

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

pub fn run(session: &Session, args: &Args) -> Result<bool> {
    let project = session.project(None)?;
    let target = args.target.or_default(&project)?;
    let result = session.on_scratch(|context| drift::drift(context, &project, &target))?;
    let passed = result.verdict == DriftVerdict::Match;
    let case = || {
        let file = project.migrations.last().map(|migration| migration.file.clone()).unwrap_or_default();
        let differences = result.differences.iter().map(ToString::to_string);
        let messages = result.reason.iter().chain(&result.history).cloned().chain(differences);
        let finding = |message| {
            Finding::new(
                drift::ISSUE.0,
                Severity::Error,
                Place::start_of(&file),
                format!("{}: {message}", result.target),
            )
        };
        Case { findings: messages.map(finding).collect(), file, passed, verdict: human::drift::verdict(&result).0 }
    };
    session.report(&project, &result, || human::drift::render(&result), case)?;
    Ok(passed)
}
