//! A rewrite as a unified diff, and what there is to say about it.

use similar::TextDiff;

use super::{BAD, CAUTION, FAINT, GOOD, STRONG, Snippets, bullets, count, paint, printable};
use crate::commands::fix::{FixResult, ProofState};
use crate::fix::{Confidence, Suggestion};
use crate::project::Project;

pub fn diff(project: &Project, result: &FixResult) -> String {
    let snippets = Snippets::new(project);
    let mut text = String::new();
    for file in &result.changed {
        let name = snippets.name(&file.file);
        let patch =
            TextDiff::from_lines(&file.original_sql, &file.fixed_sql).unified_diff().header(&name, &name).to_string();
        for (number, line) in patch.split_terminator('\n').enumerate() {
            // A patch applies only with the file's own line ends.
            let (line, end) = line.strip_suffix('\r').map_or((line, "\n"), |line| (line, "\r\n"));
            let line = &printable(line);
            text += &match line.chars().next() {
                _ if number < 2 => paint(STRONG, line),
                Some('+') => paint(anstyle::AnsiColor::Green.on_default(), line),
                Some('-') => paint(anstyle::AnsiColor::Red.on_default(), line),
                Some('@') => paint(FAINT, line),
                _ => line.to_owned(),
            };
            text += end;
        }
    }
    text
}

/// `is_applied`: the user already has the fixed text, in the file or on standard output.
pub fn summary(project: &Project, result: &FixResult, is_applied: bool) -> String {
    let snippets = Snippets::new(project);
    let of = |confidence| result.suggestions.iter().filter(move |suggestion| suggestion.confidence == confidence);
    let explained = |suggestion: &Suggestion| {
        format!("{}:{}: {}", snippets.name(&suggestion.file), suggestion.line, suggestion.explanation)
    };
    let with_code = |suggestion: &Suggestion| format!("{}\n{}", explained(suggestion), suggestion.suggested_code);
    let changes = count(result.suggestions.len() - of(Confidence::Low).count(), "change");
    let proof = if result.proof == ProofState::Run { "Verified on PostgreSQL." } else { "Unverified." };
    let outcome = match (result.changed.is_empty(), result.complete) {
        _ if result.proof == ProofState::FailsFirst => paint(BAD, "Not fixed: a first run fails."),
        (true, true) => paint(GOOD, "Nothing to fix."),
        (true, false) => paint(BAD, "Not fixed."),
        (false, true) => format!("{} {proof}", paint(GOOD, format!("Safe to run again after {changes}."))),
        (false, false) => format!("{} {proof}", paint(CAUTION, format!("Only partly fixed by {changes}."))),
    };
    let next = if is_applied || result.changed.is_empty() || result.proof == ProofState::FailsFirst {
        ""
    } else {
        " Add --write to apply."
    };
    [
        if result.changed.is_empty() { String::new() } else { "\n".to_owned() },
        bullets("Worth a look", &of(Confidence::Medium).map(explained).collect::<Vec<_>>()),
        bullets("Not applied", &of(Confidence::Low).map(with_code).collect::<Vec<_>>()),
        bullets("Warnings", &result.warnings),
        format!("{outcome}{next}\n"),
    ]
    .concat()
}
