//! A rewrite in the terms of the formats for CI.

use super::Case;
use crate::commands::fix::FixResult;
use crate::diagnostic::{Finding, Place, Severity};
use crate::fix::Suggestion;

pub fn case_of_fix(file: &str, result: &FixResult, passed: bool) -> Case {
    let severity = if passed { Severity::Note } else { Severity::Error };
    let finding = |suggestion: &Suggestion| {
        let (line, column) = (suggestion.line, suggestion.column);
        let place = Place { file: suggestion.file.clone(), line, column, end_line: line, end_column: column };
        Finding::new(&suggestion.issue, severity, place, &suggestion.explanation).with_fix(&suggestion.suggested_code)
    };
    let verdict = match (passed, result.complete) {
        (true, _) => "idempotent",
        (false, true) => "fix pending",
        (false, false) => "fix incomplete",
    };
    Case {
        file: file.to_owned(),
        passed,
        verdict: verdict.to_owned(),
        findings: result.suggestions.iter().map(finding).collect(),
    }
}
