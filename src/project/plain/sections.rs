//! The comments with which tools mark a file's halves and its transaction.

use std::sync::Arc;

use crate::project::Layout;
use crate::sql::{Script, SourceFile};

/// The markers of a file's up and down halves, for goose, dbmate, sql-migrate and node-pg-migrate.
const HALVES: [(&str, &str); 4] = [
    ("+goose up", "+goose down"),
    ("migrate:up", "migrate:down"),
    ("+migrate up", "+migrate down"),
    ("up migration", "down migration"),
];
/// tern has no marker for the up half.
const TERN_DOWN: &str = "create above / drop below";
const NO_TRANSACTION: [&str; 4] = ["+goose no transaction", "no-transaction", "! no-transaction", "atlas:txmode none"];

/// The file without its down half. A marker that its tool does not know is a mere comment, and what follows it runs.
pub fn up_script(file: &Arc<SourceFile>, layout: Layout) -> Script {
    if !matches!(layout, Layout::Numbered | Layout::Goose | Layout::Dbmate) {
        return Script::whole(file);
    }
    let comments: Vec<(usize, &str)> = line_comments(&file.text).collect();
    let halves = HALVES.into_iter().find(|(up, _)| comments.iter().any(|(_, comment)| is_any(comment, &[up])));
    let (up, down) = halves.map_or((None, TERN_DOWN), |(up, down)| (Some(up), down));
    let mut script = Script::empty(file);
    let mut up_since = Some(0);
    for (start, comment) in comments {
        match up_since {
            Some(since) if is_any(comment, &[down]) => {
                script.push_source(file, since..start);
                up_since = None;
            }
            None if is_any(comment, up.as_slice()) => up_since = Some(start),
            _ => {}
        }
    }
    if let Some(since) = up_since {
        script.push_source(file, since..file.text.len());
    }
    script
}

pub fn forbids_transaction(text: &str, layout: Layout) -> bool {
    line_comments(text).any(|(_, comment)| {
        let has_option = |up: &str, option: &str| is_any(comment, &[up]) && comment.contains(option);
        let by_dbmate = || has_option("migrate:up", "transaction:false");
        match layout {
            Layout::Goose => is_any(comment, &["+goose no transaction"]),
            Layout::Dbmate => by_dbmate(),
            _ => is_any(comment, &NO_TRANSACTION) || by_dbmate() || has_option("+migrate up", "notransaction"),
        }
    })
}

pub fn marked_layout(text: &str) -> Option<Layout> {
    line_comments(text).find_map(|(_, comment)| {
        [("+goose up", Layout::Goose), ("migrate:up", Layout::Dbmate)]
            .into_iter()
            .find_map(|(marker, layout)| is_any(comment, &[marker]).then_some(layout))
    })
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
