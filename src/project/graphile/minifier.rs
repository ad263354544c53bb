//! Where pg-minify gives up. graphile-migrate passes the current migration through it, and it knows
//! neither dollar quoting nor that a backslash is plain in a standard string.

use memchr::{memchr, memchr2};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MinifierRejection {
    /// Of the quote or comment that the minifier takes to be left open.
    pub offset: usize,
    /// Completes "The minifier sees …".
    pub cause: &'static str,
}

pub fn minifier_rejection(text: &str) -> Option<MinifierRejection> {
    let bytes = text.as_bytes();
    let mut offset = 0;
    while offset < bytes.len() {
        let rest = &bytes[offset..];
        let length = match rest {
            [b'-', b'-', ..] => Ok(memchr(b'\n', rest).unwrap_or(rest.len())),
            [b'/', b'*', ..] => comment_length(rest).ok_or("an unclosed comment"),
            [b'\'', ..] => string_length(rest).ok_or("an unclosed string"),
            [b'"', tail @ ..] => match memchr2(b'"', b'\n', tail) {
                Some(end) if tail[end] == b'"' => Ok(end + 2),
                _ => Err("a quoted name that does not end on its line"),
            },
            _ => Ok(1),
        };
        match length {
            Ok(length) => offset += length,
            Err(cause) => return Some(MinifierRejection { offset, cause }),
        }
    }
    None
}

fn comment_length(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match bytes.get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr(b'\'', bytes.get(at..)?)?;
        let backslashes = bytes[..at].iter().rev().take_while(|&&b| b == b'\\').count();
        if backslashes % 2 == 0 {
            let quotes = bytes[at..].iter().take_while(|&&b| b == b'\'').count();
            at += quotes;
            if quotes % 2 == 1 {
                return Some(at);
            }
        }
        at += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_valid_sql_that_it_misreads() {
        let offset = |sql| minifier_rejection(sql).map(|rejection| rejection.offset);
        assert_eq!(offset("select $$it's$$"), Some(11));
        assert_eq!(offset(r"select 'a\'"), Some(7));
        assert_eq!(offset("select $$5\"$$,\n\"a\""), Some(10));
        assert_eq!(offset("select '', 'it''s', \"a\" /* ' /* \" */ */ -- '"), None);
    }
}
