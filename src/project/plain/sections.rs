//! The comments with which tools mark a file's halves and its transaction.

use std::sync::Arc;

use crate::project::Layout;
use crate::sql::{Script, SourceFile};

const UP: [&str; 4] = ["+goose up", "migrate:up", "+migrate up", "up migration"];
const DOWN: [&str; 5] = ["+goose down", "migrate:down", "+migrate down", "down migration", "create above / drop below"];
const NO_TRANSACTION: [&str; 4] = ["+goose no transaction", "no-transaction", "! no-transaction", "atlas:txmode none"];

/// The file without its down half.
pub fn up_script(file: &Arc<SourceFile>) -> Script {
    let mut script = Script::empty(file);
    let mut up_since = Some(0);
    for (start, comment) in line_comments(&file.text) {
        match up_since {
            Some(since) if is_any(comment, &DOWN) => {
                script.push_source(file, since..start);
                up_since = None;
            }
            None if is_any(comment, &UP) => up_since = Some(start),
            _ => {}
        }
    }
    if let Some(since) = up_since {
        script.push_source(file, since..file.text.len());
    }
    script
}

pub fn forbids_transaction(text: &str) -> bool {
    line_comments(text).any(|(_, comment)| {
        is_any(comment, &NO_TRANSACTION)
            || is_any(comment, &UP) && (comment.contains("transaction:false") || comment.contains("notransaction"))
    })
}

pub fn marked_layout(text: &str) -> Option<Layout> {
    line_comments(text).find_map(|(_, comment)| {
        [("+goose up", Layout::Goose), ("migrate:up", Layout::Dbmate)]
            .into_iter()
            .find_map(|(marker, layout)| is_any(comment, &[marker]).then_some(layout))
    })
}

/// For a file outside any project, which has only its text to go by.
pub fn layout_of_lone(text: &str) -> Layout {
    marked_layout(text).unwrap_or_default()
}

/// Whether a comment is one of the markers. Those that are plain words must stand alone.
pub fn is_any(comment: &str, markers: &[&str]) -> bool {
    markers.iter().any(|marker| {
        comment.split_at_checked(marker.len()).is_some_and(|(head, rest)| {
            head.eq_ignore_ascii_case(marker)
                && (rest.is_empty() || marker.contains(['+', ':']) && rest.starts_with(' '))
        })
    })
}

/// The text of a line that is a comment from its first column.
pub fn comment_of(line: &str) -> Option<&str> {
    Some(line.strip_prefix("--")?.trim_matches(['-', ' ', '\t', '\r', '\n']))
}

/// Each such line's start and text.
fn line_comments(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), "\n--").map(|at| at + 1);
    std::iter::once(0).chain(starts).filter_map(|start| Some((start, comment_of(text[start..].lines().next()?)?)))
}
