//! PostgreSQL's own tokens: ten times cheaper than a tree, and they keep comments.

use std::borrow::Cow;

use pg_query::protobuf::{KeywordKind, Token as Lexeme};

use super::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword that cannot be a bare name everywhere.
    Reserved,
    /// Any other keyword, or an unquoted name.
    Word,
    QuotedName,
    String,
    Number,
    Comment,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub start: usize,
    pub text: &'a str,
}

/// `None` if the text cannot be scanned, as with an unterminated string.
pub fn tokens(text: &str) -> Option<Vec<Token<'_>>> {
    // pg_query makes a slice from a null pointer when there are no tokens.
    if text.bytes().all(|byte| byte.is_ascii_whitespace() || byte == 0x0b) {
        return Some(Vec::new());
    }
    let scanned = pg_query::scan_tokens(text).ok()?;
    let token = |raw: pg_query::protobuf::ScanToken| {
        let written = text.get(raw.start as usize..raw.end as usize)?;
        let kind = match (raw.keyword_kind(), raw.token()) {
            (KeywordKind::UnreservedKeyword, _) => TokenKind::Word,
            (KeywordKind::NoKeyword, Lexeme::Ident | Lexeme::Uident) if written.ends_with('"') => TokenKind::QuotedName,
            (KeywordKind::NoKeyword, Lexeme::Ident) => TokenKind::Word,
            (KeywordKind::NoKeyword, Lexeme::Sconst | Lexeme::Usconst) => TokenKind::String,
            (KeywordKind::NoKeyword, Lexeme::Iconst | Lexeme::Fconst) => TokenKind::Number,
            (KeywordKind::NoKeyword, Lexeme::SqlComment | Lexeme::CComment) => TokenKind::Comment,
            (KeywordKind::NoKeyword, _) => TokenKind::Symbol,
            _ => TokenKind::Reserved,
        };
        Some(Token { kind, start: raw.start as usize, text: written })
    };
    scanned.into_iter().map(token).collect()
}

/// The tokens without the comments; none if the text cannot be scanned.
pub fn code_tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = tokens(text).unwrap_or_default();
    tokens.retain(|token| token.kind != TokenKind::Comment);
    tokens
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn span(&self) -> Span {
        self.start..self.end()
    }

    /// Whether this is the given keyword or symbol, in any case.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    /// The name that the token stands for, folded or unquoted.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            TokenKind::Word | TokenKind::Reserved => Some(self.text.to_ascii_lowercase()),
            TokenKind::QuotedName => {
                let (_, inner) = self.text.strip_suffix('"')?.split_once('"')?;
                Some(inner.replace("\"\"", "\""))
            }
            _ => None,
        }
    }

    /// A string's content, and where it starts. Backslash escapes are left as written.
    pub fn string(&self) -> Option<(usize, Cow<'a, str>)> {
        if self.kind != TokenKind::String {
            return None;
        }
        if let Some(rest) = self.text.strip_prefix('$') {
            let tag = rest.find('$')? + 2;
            let content = self.text.get(tag..self.text.len() - tag)?;
            return Some((self.start + tag, content.into()));
        }
        let open = self.text.find('\'')? + 1;
        let content = self.text.get(open..self.text.len() - 1)?;
        Some((self.start + open, content.replace("''", "'").into()))
    }
}
