//! Carries edits of the assembled script over to the user's own files.

use std::sync::Arc;

use super::edit::{Edit, Edited};
use super::plan::Change;
use super::{FileRewrite, Suggestion};
use crate::sql::{Script, SourceFile, Span};

/// A change, as edits to one file.
struct Placed<'a> {
    file: &'a Arc<SourceFile>,
    span: Span,
    edits: Vec<Edit>,
}

/// Every file of the script, changed or not.
pub fn rewrite(script: &Script, changes: &[Change]) -> Vec<FileRewrite> {
    let mut placed: Vec<Placed> = changes.iter().map(|change| place(script, change)).collect();
    // A file that is included twice is changed once.
    placed.sort_by_key(|change| (&change.file.name, change.span.start, change.span.end));
    placed.dedup_by(|this, that| (&this.file.name, &this.edits) == (&that.file.name, &that.edits));
    let rewritten = |file: &Arc<SourceFile>| {
        let edits = placed.iter().filter(|change| change.file.name == file.name).flat_map(|change| &change.edits);
        FileRewrite {
            file: file.name.clone(),
            original_sql: file.text.clone(),
            fixed_sql: Edited::new(&file.text, edits).text,
        }
    };
    script.files().into_iter().map(rewritten).collect()
}

pub fn suggestion(script: &Script, change: &Change) -> Suggestion {
    let Placed { file, span, edits } = place(script, change);
    let end = edits.iter().map(|edit| edit.span.end).fold(span.end, usize::max);
    let end = end + usize::from(end > span.start && file.text[end..].starts_with(';'));
    let relative = |edit: &Edit| {
        Edit::replace(edit.span.start.saturating_sub(span.start)..edit.span.end.saturating_sub(span.start), &edit.text)
    };
    let (place, original_code) = (file.place(span.clone()), file.text[span.start..end].to_owned());
    Suggestion {
        issue: change.issue.to_owned(),
        file: place.file,
        line: place.line,
        column: place.column,
        suggested_code: Edited::new(&original_code, &edits.iter().map(relative).collect::<Vec<_>>()).text,
        original_code,
        explanation: change.explanation.clone(),
        confidence: change.confidence,
    }
}

fn place<'a>(script: &'a Script, change: &Change) -> Placed<'a> {
    let (file, span) = script.origin(change.span.clone());
    // The undo block stands for no statement, and may name what any of them makes.
    let is_near = |value: &Span| change.span.is_empty() || change.span.contains(&value.start);
    let mut placeholders: Vec<(&str, &str)> = script
        .substitutions()
        .filter(is_near)
        .map(|value| (&script.text()[value.clone()], script.as_written(value)))
        .collect();
    placeholders.retain(|(_, written)| !written.starts_with("--"));
    placeholders.sort_unstable();
    placeholders.dedup();
    let edit = |edit: &Edit| {
        // What is added after a word belongs to that word's file, even at the very end of it.
        let span = match script.text()[..edit.span.start].chars().next_back() {
            Some(last) if edit.span.is_empty() && edit.span.start > change.span.start => {
                let end = script.origin(edit.span.start - last.len_utf8()..edit.span.start).1.end;
                end..end
            }
            _ => script.origin(edit.span.clone()).1,
        };
        Edit::replace(
            span,
            placeholders.iter().fold(edit.text.clone(), |text, (value, written)| restore(&text, value, written)),
        )
    };
    Placed { file, span, edits: change.edits.iter().map(edit).collect() }
}

/// Puts a placeholder back wherever added text has its value as a whole word.
fn restore(text: &str, value: &str, placeholder: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_whole = |&at: &usize| !text[..at].ends_with(is_word) && !text[at + value.len()..].starts_with(is_word);
    let found = text.match_indices(value).map(|(at, _)| at).filter(is_whole);
    Edited::new(text, &found.map(|at| Edit::replace(at..at + value.len(), placeholder)).collect::<Vec<_>>()).text
}
