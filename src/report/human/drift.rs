//! A real database against its migrations.

use anstyle::Style;

use super::{BAD, CAUTION, GOOD, STRONG, bullets, count, paint, printable};
use crate::live::drift::{Drift, DriftVerdict};

pub fn render(drift: &Drift) -> String {
    let differences: Vec<String> = drift.differences.iter().map(ToString::to_string).collect();
    let (verdict, style) = verdict(drift);
    let reason = drift.reason.as_deref().map(|reason| format!("{}\n", printable(reason))).unwrap_or_default();
    format!(
        "{}{}{}{}{}{reason}{}: {}\n",
        bullets(
            "Not compared, as they belong to other programs",
            &[&drift.ignored_schemas[..], &drift.ignored_tables].concat()
        ),
        bullets("Not applied yet", &drift.pending),
        bullets("History", &drift.history),
        bullets("In the database (- what the migrations build, + what it has)", &differences),
        bullets("This may be why", &drift.notes),
        paint(STRONG, printable(&drift.target)),
        paint(style, verdict),
    )
}

pub fn verdict(drift: &Drift) -> (String, Style) {
    let pending =
        if drift.pending.is_empty() { String::new() } else { format!(", with {} pending", drift.pending.len()) };
    match drift.verdict {
        DriftVerdict::Match => (format!("match after {}{pending}", count(drift.applied, "migration")), GOOD),
        DriftVerdict::Drift => {
            (format!("drift: {}", count(drift.differences.len() + drift.history.len(), "difference")), BAD)
        }
        DriftVerdict::Unverifiable => ("unverifiable".to_owned(), CAUTION),
    }
}
