//! Refuses statements that would change what was on the server before.

use std::collections::BTreeSet;

use crate::error::{Error, ErrorCode, Result};
use crate::sql::{Code, Script, statements};

/// What is on the server that is not pgtwice's.
pub(super) struct Strangers {
    pub roles: BTreeSet<String>,
    pub databases: BTreeSet<String>,
    /// PostgreSQL itself stops the run's role from changing them, so a computed name does no harm.
    pub server_protects_them: bool,
    /// The migrations run as the user, who may change its own role and databases.
    pub runs_as_user: bool,
}

impl Strangers {
    pub fn refuse_changes(&self, script: &Script) -> Result<()> {
        let mut refusal = None;
        statements(script.text(), &mut |code| {
            if refusal.is_none() {
                refusal = self.objection(code).map(|(at, reason)| (script.place(code.span(at, at)), reason));
            }
        });
        let Some((place, reason)) = refusal else { return Ok(()) };
        let message = format!(
            "Refused to run {}:{} on an existing server: {reason}. \
             Without --server-url, pgtwice starts a private server where this is safe.",
            place.file, place.line
        );
        Err(Error::new(ErrorCode::Refused, message))
    }

    /// The position of the offending token, and what is wrong.
    fn objection(&self, code: Code) -> Option<(usize, String)> {
        let server_wide: [&[&str]; 4] = [
            &["alter", "system"],
            &["create|alter|drop", "tablespace"],
            &["create", "database"],
            &["alter", "role|user", "all"],
        ];
        if let Some(after) = server_wide.iter().find_map(|words| code.after_command(words)) {
            return Some((after - 1, "it changes the whole server".into()));
        }
        let (roles, databases) = (changed_roles(code), changed_databases(code));
        if let Some(&at) = roles.first().filter(|_| self.runs_as_user) {
            return Some((at, "it changes a role, and the user in the connection string lacks CREATEROLE".into()));
        }
        for (kind, positions, strangers) in [("role", &roles, &self.roles), ("database", &databases, &self.databases)] {
            for &at in positions {
                if let Some(name) = code.name(at).filter(|name| strangers.contains(name)) {
                    return Some((at, format!("it would change the {kind} {name}, which already exists there")));
                }
            }
        }
        let unprotected =
            roles.iter().filter(|_| !self.server_protects_them).chain(databases.iter().filter(|_| self.runs_as_user));
        // The last word of a piece of text may be only the start of a name.
        let is_whole =
            |at: usize| code.name(at).is_some() && at + 1 < code.tokens.len() && !code.has_at(at + 1, &["%"]);
        let at = unprotected.into_iter().find(|&&at| code.is_dynamic && !is_whole(at));
        at.map(|&at| {
            (at, "it computes the name of a role or database, which may be one that already exists there".into())
        })
    }
}

/// The positions of the names of roles that a statement changes. A name that is missing has a position too.
fn changed_roles(code: Code) -> Vec<usize> {
    let lists = |words: &[&str], from: usize| -> Vec<usize> {
        code.after_each(words).filter(|&at| at > from).flat_map(|at| list(code, at)).collect()
    };
    if let Some(at) = code.after_role_command("create") {
        // Creating a role that exists changes nothing, but its clauses grant memberships.
        let own = code.is_dynamic.then_some(at);
        return own.into_iter().chain(lists(&["role|group|user|admin"], at)).collect();
    }
    if let Some(at) = code.after_role_command("alter") {
        return [at].into_iter().chain(lists(&["add|drop", "user"], at)).collect();
    }
    if let Some(at) = code.after_role_command("drop") {
        return list(code, if code.has_at(at, &["if", "exists"]) { at + 2 } else { at });
    }
    if let Some(at) =
        code.after_command(&["drop|reassign", "owned", "by"]).or(code.after_command(&["comment", "on", "role"]))
    {
        return list(code, at);
    }
    match code.after_command(&["grant|revoke"]) {
        Some(at) if code.after_each(&["on"]).all(|on| on < at) => {
            let granted = if code.has_at(at + 1, &["option", "for"]) { at + 3 } else { at };
            [list(code, granted), lists(&["to|from"], at)].concat()
        }
        _ => Vec::new(),
    }
}

fn changed_databases(code: Code) -> Vec<usize> {
    if let Some(at) = code.after_command(&["alter|drop", "database"]) {
        return vec![if code.has_at(at, &["if", "exists"]) { at + 2 } else { at }];
    }
    let names_one = code.after_command(&["grant|revoke|comment"]).or(code.after_role_command("alter")).is_some();
    code.after_each(&["on|in", "database"]).filter(|_| names_one).flat_map(|at| list(code, at)).collect()
}

/// The positions in a list of names with commas between them.
fn list(code: Code, first: usize) -> Vec<usize> {
    std::iter::successors(Some(first), |at| code.has_at(at + 1, &[","]).then_some(at + 2)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::SourceFile;

    fn is_refused(sql: &str, server_protects_them: bool) -> bool {
        let (roles, databases) = (["boss".to_owned()].into(), ["shop".to_owned()].into());
        let strangers = Strangers { roles, databases, server_protects_them, runs_as_user: false };
        strangers.refuse_changes(&Script::whole(&SourceFile::new("m.sql", sql))).is_err()
    }

    #[test]
    fn refuses_changes_to_what_exists() {
        for sql in [
            "ALTER USER Boss password 'x'",
            "drop role if exists mine, \"boss\"",
            "create role mine in role boss",
            "grant mine to other, boss",
            "revoke admin option for boss from mine",
            "drop owned by boss",
            "do $$ begin if true then execute 'drop role boss'; end if; end $$",
            "alter database shop set work_mem = 100",
            "grant connect on database shop to mine",
            "alter system set work_mem = 100",
            "select run('drop role boss')",
            "do $$ declare s text; begin select 'drop role boss' into s; execute s; end $$",
        ] {
            assert!(is_refused(sql, true), "{sql}");
        }
    }

    #[test]
    fn lets_through_what_only_uses_it() {
        for sql in ["grant select on t to boss", "create role boss", "drop role mine", "alter table t drop user_id"] {
            assert!(!is_refused(sql, false), "{sql}");
        }
    }

    #[test]
    fn a_computed_name_needs_the_protection_of_the_server() {
        for text in
            ["format('drop role %I', x)", "'alter role ' || x", "'drop role bo' || x", "format('create role a_%s', x)"]
        {
            let sql = format!("do $$ begin execute {text}; end $$");
            assert!(is_refused(&sql, false) && !is_refused(&sql, true), "{sql}");
        }
    }
}
