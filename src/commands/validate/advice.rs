//! What a project's findings say when they are taken together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::MigrationReport;
use crate::diagnostic::Severity;

const HABITS_NAMED: usize = 3;

pub fn recommendations(migrations: &[MigrationReport]) -> Vec<String> {
    let breaks = |migration: &&MigrationReport| migration.findings().any(|finding| finding.rerun.is_some());
    let (counted, old): (Vec<_>, Vec<_>) = migrations.iter().filter(breaks).partition(|migration| migration.counts);
    if let Some(halt) = migrations.iter().find(|migration| migration.fails_first()) {
        return vec![format!("{} fails on a fresh database, so nothing after it ran. Mend that first.", halt.file)];
    }
    let mut advice = Vec::new();
    match counted[..] {
        [] => {}
        [only] if only.committed => advice.push("Run `graphile-migrate uncommit`, then `pgtwice fix`.".to_owned()),
        [only] => advice.push(format!("`pgtwice fix {}` shows a form that can run again.", only.file)),
        [.., last] if !last.committed && counted.iter().all(|migration| !migration.committed) => advice.push(
            "`pgtwice fix FILE` guards a migration. To leave applied files alone, count only new ones: `--since REF`."
                .to_owned(),
        ),
        _ => {}
    }
    if !old.is_empty() {
        advice.push(
            "Old migrations that cannot run again need no change. `pgtwice install git-hook` stops new ones."
                .to_owned(),
        );
    }
    advice.extend(habits(migrations));
    advice
}

fn habits(migrations: &[MigrationReport]) -> Option<String> {
    let mut tally: BTreeMap<&str, usize> = BTreeMap::new();
    for migration in migrations {
        let findings = migration.analysis.findings().filter(|it| it.severity > Severity::Note);
        for issue in findings.map(|finding| finding.issue.as_str()).collect::<BTreeSet<_>>() {
            *tally.entry(issue).or_default() += 1;
        }
    }
    let mut tally: Vec<(&str, usize)> = tally.into_iter().filter(|(_, files)| *files > 1).collect();
    tally.sort_by_key(|(_, files)| Reverse(*files));
    let named: Vec<String> =
        tally.iter().take(HABITS_NAMED).map(|(issue, files)| format!("{issue} ({files})")).collect();
    (!named.is_empty()).then(|| {
        format!(
            "The rules that the most migrations break; `pgtwice explain RULE` has the remedy:\n{}",
            named.join(", ")
        )
    })
}
