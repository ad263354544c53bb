//! Refuses SQL whose text shows that running it reaches outside the server. It stops accidents, and is no sandbox.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, ErrorCode, Result};
use crate::sql::{Code, Script, Span, TokenKind, statements};

/// Extensions that exist to talk to other systems, or that run on their own once installed.
const EXTENSIONS: &str = "http|pg_net|pg_curl|pgsql_http|aws_s3|aws_lambda|aws_ml|azure_storage|azure_ai|\
                          google_ml_integration|pg_amqp|pglogical|plsh|plproxy";
const UNTRUSTED_LANGUAGES: &str = "plpythonu|plpython2u|plpython3u|plperlu|pltclu|plsh|plr|plluau|javau|plproxy";
const FUNCTIONS: &str = "dblink|dblink_exec|dblink_connect|dblink_connect_u|dblink_open|dblink_send_query|\
                         lo_import|lo_export|pg_file_write|pg_file_unlink|pg_file_rename|pg_read_file|pg_read_binary_file";
/// What `ALTER SYSTEM` could set to run a shell command.
const COMMAND_SETTINGS: &str = "archive_command|ssl_passphrase_command";

/// Saves scanning the texts that cannot hold anything to refuse.
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    let words = "copy|server|wrapper|subscription|tablespace";
    let words = format!("{words}|{UNTRUSTED_LANGUAGES}|{FUNCTIONS}|{COMMAND_SETTINGS}|{EXTENSIONS}");
    Regex::new(&format!(r"(?i-u)\b({words})\b")).expect("valid")
});

struct Reach {
    span: Span,
    what: String,
    /// It only runs if this routine is called.
    routine: Option<String>,
}

/// `scripts` are all that will run.
pub fn refuse_outside_reach(scripts: &[&Script]) -> Result<()> {
    let mut inert_wrappers = Vec::new();
    for script in scripts.iter().filter(|script| HINT.is_match(script.text())) {
        let mut found = Vec::new();
        statements(script.text(), &mut |code| {
            found.extend(reach(code, &mut inert_wrappers).map(|(at, what)| Reach {
                span: code.span(at, at),
                what,
                routine: code.routine.map(str::to_owned),
            }));
        });
        let runs = |reach: &Reach| reach.routine.as_ref().is_none_or(|routine| is_called(routine, scripts));
        if let Some(Reach { span, what, .. }) = found.into_iter().find(runs) {
            let place = script.place(span);
            let message = format!(
                "Refused to run {}:{}: {what} reaches outside the scratch server. \
                 If that is safe, set `allow-external = true` under [scratch] in pgtwice.toml.",
                place.file, place.line
            );
            return Err(Error::new(ErrorCode::Refused, message));
        }
    }
    Ok(())
}

/// The position of the token that reaches outside, and what to call it.
fn reach(code: Code, inert_wrappers: &mut Vec<String>) -> Option<(usize, String)> {
    let named = |at: usize, names: &str| {
        let name = code.name(at).or_else(|| Some(code.tokens.get(at)?.string()?.1.to_lowercase()))?;
        names.split('|').any(|known| known == name).then_some(name)
    };
    let fixed = |after: Option<usize>, what: &str| after.map(|after| (after - 1, what.to_owned()));

    if let Some(after) = code.after_command(&["copy"]) {
        let target = |at: &usize| *at > after && is_file_or_program(code, *at);
        return fixed(code.after_each(&["to|from"]).find(target).map(|_| after), "COPY with a file or a program");
    }
    if let Some(at) = code.after_command(&["create|alter", "foreign", "data", "wrapper"]) {
        let handler = code.after_each(&["handler"]).find(|&after| !code.has_at(after - 2, &["no"]));
        inert_wrappers.extend(code.name(at).filter(|_| handler.is_none()));
        return fixed(handler, "a foreign data wrapper with a handler");
    }
    if code.after_command(&["create", "server"]).is_some() {
        let at = code.after_each(&["foreign", "data", "wrapper"]).next()?;
        let wrapper = code.name(at).unwrap_or_default();
        return (!inert_wrappers.contains(&wrapper))
            .then(|| (at, format!("a server of the foreign data wrapper {wrapper}")));
    }
    if let Some(at) = code.created_extension() {
        return named(at, EXTENSIONS).map(|name| (at, format!("the extension {name}")));
    }
    let is_routine = code.defined_routine().is_some() || code.after_command(&["do"]).is_some();
    let mut languages = code.after_each(&["language"]).filter(|_| is_routine);
    let mut calls = code.after_each(&[FUNCTIONS, "("]).filter(|_| !only_names_routines(code));
    (languages.find_map(|at| Some((at, format!("the untrusted language {}", named(at, UNTRUSTED_LANGUAGES)?)))))
        .or_else(|| calls.next().map(|after| (after - 2, format!("{}()", code.tokens[after - 2].text))))
        .or_else(|| fixed(code.after_command(&["create", "subscription"]), "a subscription"))
        .or_else(|| fixed(code.after_command(&["create", "tablespace"]), "a tablespace"))
        .or_else(|| fixed(code.after_command(&["alter", "system", "set", COMMAND_SETTINGS]), "a shell command"))
}

/// Whether the token after `to` or `from` in a `COPY` is a target outside, and not a table in its query.
fn is_file_or_program(code: Code, at: usize) -> bool {
    let balance = |text: &str| code.tokens[..at].iter().filter(|token| token.is(text)).count();
    balance("(") == balance(")")
        && code
            .tokens
            .get(at)
            .is_none_or(|token| token.kind == TokenKind::String || token.is("program") || token.text.starts_with('%'))
}

fn only_names_routines(code: Code) -> bool {
    code.after_command(&["grant|revoke|comment"])
        .or(code.after_command(&["drop|alter", "function|procedure|routine"]))
        .is_some()
}

/// Whether anything calls a routine, or has a trigger call it.
fn is_called(routine: &str, scripts: &[&Script]) -> bool {
    let mut called = false;
    let lower = routine.to_lowercase();
    for script in scripts.iter().filter(|script| script.text().to_lowercase().contains(&lower)) {
        statements(script.text(), &mut |code| {
            let own_name = code.defined_routine().map(|(_, at)| at);
            let mut callees =
                code.after_each(&["("]).filter_map(|after| after.checked_sub(2)).filter(|&at| Some(at) != own_name);
            called |= !only_names_routines(code) && callees.any(|at| code.name(at).as_deref() == Some(routine));
        });
    }
    called
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::SourceFile;

    fn refusal(sql: &str) -> Option<String> {
        let script = Script::whole(&SourceFile::new("m.sql", format!("select 1;\n{sql}")));
        refuse_outside_reach(&[&script]).err().map(|error| error.message)
    }

    #[test]
    fn refuses_what_reaches_outside_with_its_line() {
        for sql in [
            "copy t from program 'true'",
            "COPY (select * from t) TO '/tmp/t'",
            "do $$ begin execute format('copy t to %L', x); end $$",
            "do $$ begin execute 'copy t to ''' || x || ''''; end $$",
            "select public.dblink_exec('dbname=x', 'select 1')",
            "create function f() returns void language sql as $$ select dblink_exec('x') $$; select f()",
            "create server s foreign data wrapper postgres_fdw",
            "create foreign data wrapper w handler h",
            "create subscription s connection 'x' publication p",
            "do language plpython3u $$ pass $$",
            "create function f() returns int as $$ it's $$ language 'plperlu'",
            "create extension if not exists \"http\"",
        ] {
            assert!(refusal(sql).is_some_and(|message| message.contains("m.sql:2")), "{sql}");
        }
    }

    #[test]
    fn lets_through_what_only_looks_like_it() {
        for sql in [
            "-- copy t from program 'x'\ncomment on table t is 'copy t from ''/etc/x'''",
            "create table subscription (copy text, server text, program int); insert into subscription values ('dblink(')",
            "create foreign data wrapper w; create server s foreign data wrapper w",
            "create extension dblink; revoke all on function dblink(text) from public",
            "create function f() returns void language sql as $$ select dblink_exec('x') $$; grant all on function f() to a",
            "do $$ begin raise notice 'copy t to %', x; end $$",
        ] {
            assert_eq!(refusal(sql), None, "{sql}");
        }
    }
}
