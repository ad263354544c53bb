//! The statements in a text, as tokens: at the top, inside bodies, and inside the strings that bodies execute.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Span, Token, code_tokens};

/// Deeper nesting needs more quoting than anyone writes.
const MAX_NESTING: usize = 4;

/// One statement. In PL/pgSQL it may start with the `if … then` or `begin` before it.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub tokens: &'a [Token<'a>],
    /// How many strings it is inside.
    pub depth: usize,
    /// It is text that may be executed, and may be a mere piece of a statement.
    pub is_dynamic: bool,
    /// The function or procedure whose body holds it.
    pub routine: Option<&'a str>,
    /// Where the tokens' text starts in the whole text, or the string that it was unquoted from.
    origin: &'a Origin,
}

enum Origin {
    Verbatim(usize),
    Quoted(Span),
}

/// Visits each statement of a text, outer ones first.
pub fn statements(text: &str, visit: &mut dyn FnMut(Code)) {
    scan(text, Code { tokens: &[], depth: 0, is_dynamic: false, routine: None, origin: &Origin::Verbatim(0) }, visit);
}

/// The roles that a text creates, or renames others to.
pub fn created_roles(text: &str) -> BTreeSet<String> {
    static HINT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i-u)\b(create|alter)\s+(role|user|group)\b").expect("valid"));
    let mut roles = BTreeSet::new();
    if HINT.is_match(text) {
        statements(text, &mut |code| {
            let renamed = code.after_role_command("alter").filter(|&at| code.has_at(at + 1, &["rename", "to"]));
            roles.extend(code.after_role_command("create").or(renamed.map(|at| at + 3)).and_then(|at| code.name(at)));
        });
    }
    roles
}

impl Code<'_> {
    /// Each word may list alternatives, as in `role|user`.
    pub fn has_at(&self, at: usize, words: &[&str]) -> bool {
        let tokens = self.tokens.get(at..at + words.len());
        tokens.is_some_and(|tokens| {
            tokens.iter().zip(words).all(|(token, word)| word.split('|').any(|word| token.is(word)))
        })
    }

    /// The position after each occurrence of the words.
    pub fn after_each(&self, words: &[&str]) -> impl Iterator<Item = usize> {
        (0..self.tokens.len()).filter(|&at| self.has_at(at, words)).map(|at| at + words.len())
    }

    /// The position after the words, where they start a command.
    pub fn after_command(&self, words: &[&str]) -> Option<usize> {
        let starts = |at: usize| at == 0 || self.depth > 0 && self.has_at(at - 1, &["begin|then|else|loop"]);
        self.after_each(words).find(|after| starts(after - words.len()))
    }

    /// The position of the name after `create role`, `drop user` and their like.
    pub fn after_role_command(&self, verb: &str) -> Option<usize> {
        self.after_command(&[verb, "role|user|group"]).filter(|&at| !self.has_at(at, &["mapping", "for|if"]))
    }

    /// The position of the name in a `CREATE EXTENSION`.
    pub fn created_extension(&self) -> Option<usize> {
        let at = self.after_command(&["create", "extension"])?;
        Some(if self.has_at(at, &["if", "not", "exists"]) { at + 3 } else { at })
    }

    pub fn name(&self, at: usize) -> Option<String> {
        self.tokens.get(at)?.name().map(|name| crate::names::truncate(&name).to_owned())
    }

    /// Whether spans are exact, so that text can be replaced.
    pub fn is_verbatim(&self) -> bool {
        matches!(self.origin, Origin::Verbatim(_))
    }

    /// From the token at `first` to the one at `last`, in the whole text.
    pub fn span(&self, first: usize, last: usize) -> Span {
        let token = |at: usize| self.tokens.get(at).or(self.tokens.last());
        match (self.origin, token(first), token(last)) {
            (Origin::Quoted(string), ..) => string.clone(),
            (Origin::Verbatim(base), Some(first), Some(last)) => base + first.start..base + last.end(),
            (Origin::Verbatim(base), ..) => *base..*base,
        }
    }

    pub fn whole_span(&self) -> Span {
        self.span(0, self.tokens.len())
    }

    /// The routine that this statement defines, and the position of its name.
    pub fn defined_routine(&self) -> Option<(String, usize)> {
        self.after_command(&["create", "function|procedure"])
            .or_else(|| self.after_command(&["create", "or", "replace", "function|procedure"]))?;
        let at = self.after_each(&["("]).next()?.checked_sub(2)?;
        Some((self.name(at)?, at))
    }
}

fn scan(text: &str, outer: Code, visit: &mut dyn FnMut(Code)) {
    let mut tokens = code_tokens(text);
    if tokens.is_empty() && outer.is_dynamic {
        // A piece of a statement may leave a quote open.
        tokens = code_tokens(text.split(['\'', '"']).next().unwrap_or_default());
    }
    let executes = outer.depth > 0 && tokens.iter().any(|token| token.is("execute"));
    for tokens in tokens.split(|token| token.is(";")).filter(|tokens| !tokens.is_empty()) {
        let code = Code { tokens, ..outer };
        visit(code);
        let routine = code.defined_routine().map(|(name, _)| name);
        let has_body = routine.is_some() || code.after_command(&["do"]).is_some();
        let builds_sql = executes && code.after_command(&["raise|comment"]).is_none();
        // A helper function may execute its argument.
        let calls = code.after_command(&["select|call|perform"]).is_some();
        if !(has_body || builds_sql || calls) || code.depth == MAX_NESTING {
            continue;
        }
        for (at, token) in tokens.iter().enumerate().skip(1) {
            let Some((start, content)) = token.string() else { continue };
            if !content.contains(char::is_whitespace) || !(has_body || builds_sql || code.has_at(at - 1, &["(|,"])) {
                continue;
            }
            let origin = match outer.origin {
                Origin::Verbatim(base) if token.text.starts_with('$') => Origin::Verbatim(base + start),
                _ => Origin::Quoted(code.span(at, at)),
            };
            let (routine, is_dynamic) = (routine.as_deref().or(outer.routine), outer.is_dynamic || !has_body);
            scan(&content, Code { tokens: &[], depth: code.depth + 1, is_dynamic, routine, origin: &origin }, visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_roles_in_bodies_and_executed_strings_but_not_in_prose() {
        let text = "create user a; -- create role b\n comment on table t is 'create role c';
            create user mapping for d server s; alter role a rename to \"E\";
            do $$ begin if true then create role f; end if; execute 'create role g password ''' || x;
            raise notice 'create role h'; end $$";
        assert_eq!(Vec::from_iter(created_roles(text)), ["E", "a", "f", "g"]);
    }
}
