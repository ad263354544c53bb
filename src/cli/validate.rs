//! `pgtwice validate-all`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Session;
use crate::commands::check;
use crate::commands::validate::{self, MigrationReport, Request, Scope, Validation};
use crate::error::Result;
use crate::project::Project;
use crate::report::{Case, human};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice validate-all --test
  pgtwice validate-all --since origin/main --format github

A committed Graphile migration has already run, so its findings fail only under --strict or --since.
A syntax error, a broken hash or chain, and a first run that fails always do.")]
pub struct Args {
    /// The project, or a folder of migrations
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Also run each migration three times on a throwaway PostgreSQL
    #[arg(long)]
    test: bool,
    /// Count exactly the migrations added or changed since this git commit or branch
    #[arg(long, value_name = "REF", conflicts_with = "strict")]
    since: Option<String>,
    /// Count committed migrations too
    #[arg(long)]
    strict: bool,
    /// List every migration and every finding
    #[arg(long, short)]
    verbose: bool,
    /// How many threads analyze [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
}

pub fn run(session: &Session, args: &Args) -> Result<bool> {
    let mut project = session.project(args.folder.as_deref())?;
    project.current()?;
    let scope = match &args.since {
        Some(reference) => Scope::Changed(check::since(&mut project, reference)?),
        None if args.strict => Scope::Strict,
        None => Scope::Unsealed,
    };
    let result = judge(session, &project, &Request { threads: args.jobs, ..Request::of(scope) }, args.test)?;
    session.notify(&result.notes);
    report(
        session,
        vec![(&project, result)],
        if args.verbose { human::validate::verbose } else { human::validate::brief },
    )
}

/// A test shows its progress if standard error is a terminal.
pub fn judge(session: &Session, project: &Project, request: &Request, test: bool) -> Result<Validation> {
    if !test {
        return Ok(validate::run(project, request, &session.cache));
    }
    let style = ProgressStyle::with_template("Testing {bar:40} {pos}/{len}").unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut show = |done: usize, total: usize| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    session.on_scratch(|context| validate::run_and_test(context, project, request, &mut show))
}

/// Prints the results of one or more projects, and says whether all passed.
pub fn report(
    session: &Session,
    parts: Vec<(&Project, Validation)>,
    render: fn(&Project, &Validation) -> String,
) -> Result<bool> {
    let passed = parts.iter().all(|(_, result)| result.passed);
    if session.format == super::output::Format::Json {
        session.print(&Validation::merged(parts), String::new)?;
    } else {
        let human = || parts.iter().map(|(project, result)| render(project, result)).collect();
        let cases = || parts.iter().map(|(project, result)| (*project, cases(project, result))).collect();
        session.report_many(&(), human, cases)?;
    }
    Ok(passed)
}

/// CI hears only of what counts: findings in old files would bury the change under review.
fn cases(project: &Project, result: &Validation) -> Vec<Case> {
    let mut problems: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for problem in &result.problems {
        problems.entry(&problem.place.file).or_default().push(problem.clone());
    }
    let sound =
        |problems: &[crate::diagnostic::Finding]| problems.iter().all(|it| it.severity < project.config.fail_on());
    let case = |migration: &MigrationReport| {
        let mut findings = problems.remove(migration.file.as_str()).unwrap_or_default();
        let passed = migration.passed && sound(&findings);
        findings.extend(migration.counted_findings().cloned());
        let verdict = human::validate::outcome(migration).0.to_owned();
        (migration.counts || !findings.is_empty()).then(|| Case {
            file: migration.file.clone(),
            passed,
            verdict,
            findings,
        })
    };
    let mut cases: Vec<Case> = result.migrations.iter().filter_map(case).collect();
    for (file, findings) in problems {
        cases.push(Case {
            file: file.to_owned(),
            passed: sound(&findings),
            verdict: "not analyzed".to_owned(),
            findings,
        });
    }
    cases
}
