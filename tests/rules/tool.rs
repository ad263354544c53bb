//! What fails, or goes wrong, only under the migration tool.

use crate::findings::{Found, TABLES, after, alone, configured, on_tables};
use crate::support::Sandbox;

const ENUM: &str = "create type k as enum ('a'); create table r (id int primary key, kind k, note text);";
const ADD: &str = "alter type k add value if not exists 'b';";

#[test]
fn no_block_may_hold_a_concurrent_statement() {
    let (rule, index) = ("statement_in_transaction", "create index concurrently if not exists i on t (a);");
    on_tables(&format!("--! no-transaction\ndo $$ begin {index} end $$;")).says(rule, "DO block");
    on_tables(&format!("--! no-transaction\ncommit; {index}")).says(rule, "one query");
    on_tables(&format!("\n--! no-transaction\n{index}")).says(rule, "only on the first line");
    on_tables("vacuum t;").says(rule, "VACUUM");
    on_tables("analyze t;").finds_nothing();
    alone(&format!("{index} select 1;")).is(&[]);
    alone(&format!("begin; {index} commit;")).is(&["error statement_in_transaction"]);
}

#[test]
fn goose_sends_the_statements_of_an_unwrapped_file_one_by_one() {
    let indexes =
        "-- +goose NO TRANSACTION\n-- +goose Up\ncreate index concurrently if not exists i on t (a);\nvacuum t;\n";
    let sandbox =
        Sandbox::with(&[("migrations/1_a.sql", &format!("-- +goose Up\n{TABLES}")), ("migrations/2_b.sql", indexes)]);
    Found::in_project(&sandbox, &[]).finds_nothing();
}

#[test]
fn every_early_use_of_an_enum_value_is_found() {
    for early in [
        "insert into r values (1, 'b') on conflict do nothing;",
        "update r set kind = 'b' where id = 1;",
        "delete from r where kind in ('a', 'b');",
        "select 'b'::k;",
        "alter table r add other k default 'b';",
        "alter table r add check (kind <> 'b') not valid;",
        "create view w as select * from r where kind = 'b';",
        "create function f() returns k language sql as $$ select 'b'::k $$;",
    ] {
        after(ENUM, &format!("{ADD} {early}")).says("enum_value_too_early", "'b' of type public.k");
    }
    for later in [
        "update r set note = 'b' where kind::text = 'b';",
        "commit; select 'b'::k;",
        "create function f() returns k language plpgsql as $$ begin return 'b'::k; end $$;",
    ] {
        after(ENUM, &format!("{ADD} {later}")).lacks("enum_value_too_early");
    }
    let new_type = format!("{ENUM} {ADD} select 'b'::k;");
    configured("pg-version = 16", "", &new_type).is(&["error enum_value_too_early"]);
    configured("pg-version = 17", "", &new_type).is(&[]);
}

#[test]
fn transaction_control_is_judged_by_what_the_tool_does() {
    on_tables("begin; select 1; commit;").is(&["note transaction_control"]);
    on_tables("begin; select 1; commit; select 2;").is(&["warning transaction_control"]);
    on_tables("savepoint s; select 1; rollback to s;").finds_nothing();
    alone("begin; select 1; commit; begin; select 2; commit;").finds_nothing();
    alone("begin; select 1;").says("transaction_control", "Nothing commits");
    alone("begin; begin; commit;").says("transaction_control", "do not nest");
}

#[test]
fn a_setting_leaks_unless_it_is_local_or_put_back() {
    on_tables("select set_config('search_path', '', false); set row_security = off;").is(&["warning leaking_setting"]);
    on_tables("set role reader;").is(&["warning leaking_setting"]);
    on_tables("set lock_timeout = '1s';").is(&["note leaking_setting"]);
    for contained in
        ["set role reader; reset role;", "set timezone = 'UTC'; reset all;", "select set_config('a.b', 'c', true);"]
    {
        on_tables(contained).finds_nothing();
    }
}

#[test]
fn only_a_current_graphile_migration_meets_the_minifier() {
    on_tables(r"select 'a\';").is(&["error minifier_rejection"]);
    alone("select $$it's$$;").finds_nothing();
}
