//! How each tool cuts a migration into the queries that it sends.

use super::sections::{comment_of, is_any};
use crate::project::Layout;
use crate::sql::{self, Span};

const DRIZZLE_BREAKPOINT: &str = "--> statement-breakpoint";

/// Inside a transaction, a tool that sends statements one by one gives what one query gives.
pub fn split_queries(layout: Layout, text: &str, in_transaction: bool) -> Vec<Span> {
    let mut ends: Vec<usize> = match layout {
        Layout::Goose => goose_ends(text),
        Layout::Drizzle => text.match_indices(DRIZZLE_BREAKPOINT).map(|(at, found)| at + found.len()).collect(),
        Layout::Graphile | Layout::Dbmate => Vec::new(),
        _ if in_transaction => Vec::new(),
        _ => sql::split(text).unwrap_or_default().iter().skip(1).map(|statement| statement.start).collect(),
    };
    if ends.last().is_none_or(|&end| !text[end..].trim().is_empty()) {
        ends.push(text.len());
    }
    let mut start = 0;
    ends.into_iter().map(|end| std::mem::replace(&mut start, end)..end).collect()
}

/// Whether a statement builds, drops or detaches something concurrently, which no transaction may hold.
pub fn holds_concurrently(text: &str) -> bool {
    const WORD: &[u8] = b"concurrently";
    let bytes = text.as_bytes();
    // Its last letter is its rarest.
    let mentioned = memchr::memchr2_iter(b'y', b'Y', bytes).any(|end| {
        (end + 1).checked_sub(WORD.len()).is_some_and(|start| bytes[start..=end].eq_ignore_ascii_case(WORD))
    });
    mentioned && sql::code_tokens(text).windows(2).any(|pair| pair[1].is("concurrently") && !pair[0].is("view"))
}

/// goose ends a statement at each line that ends in a semicolon, except between its markers.
fn goose_ends(text: &str) -> Vec<usize> {
    let (mut ends, mut offset, mut in_block) = (Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        offset += line.len();
        let ends_here = match comment_of(line) {
            Some(comment) if is_any(comment, &["+goose StatementBegin"]) => {
                in_block = true;
                false
            }
            Some(comment) => is_any(comment, &["+goose StatementEnd"]) && std::mem::take(&mut in_block),
            None if in_block || !line.contains(';') => false,
            None => line
                .split_whitespace()
                .take_while(|word| !word.starts_with("--"))
                .last()
                .is_some_and(|word| word.ends_with(';')),
        };
        ends.extend(ends_here.then_some(offset));
    }
    ends
}
