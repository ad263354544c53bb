//! Writes users' text into SQL so that it stays text.

use super::{TokenKind, tokens};

/// Quotes a name only where PostgreSQL needs it.
pub fn quote_identifier(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_')
        && tokens(name).is_some_and(|found| found.iter().all(|token| token.kind == TokenKind::Word));
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// Reads the same whatever `standard_conforming_strings` is.
pub fn quote_literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_only_what_needs_it() {
        let quoted = ["users", "name", "user", "Users", "a\"b", "1a"].map(quote_identifier);
        assert_eq!(quoted, ["users", "name", "\"user\"", "\"Users\"", "\"a\"\"b\"", "\"1a\""]);
        assert_eq!(quote_literal(r"it's \"), r"E'it''s \\'");
    }
}
