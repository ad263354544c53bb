use crate::support::{Sandbox, each};

fn verdict_alone(sql: &str) -> serde_json::Value {
    Sandbox::with(&[("change.sql", sql)]).data(&["analyze", "change.sql"])["idempotency"]["verdict"].take()
}

#[test]
fn without_a_history_the_first_run_is_taken_to_succeed() {
    let guarded = |test: &str, body: &str| format!("do $$ begin if {test} then {body}; end if; end $$;");
    let has_b = "exists (select from information_schema.columns where table_name = 't' and column_name = 'b')";
    for sql in [
        "alter table t add column if not exists c int; update t set c = a where c is null;",
        "drop view v; create view v as select a from t;",
        "insert into t (id) values (1) on conflict do nothing;",
        &guarded(has_b, "alter table t rename b to c"),
        &guarded(&format!("not {has_b}"), "alter table t add b int"),
    ] {
        assert_eq!(verdict_alone(sql), "idempotent", "{sql}");
    }
    for sql in [
        "alter table if exists t add column c int;",
        "alter table t rename b to c;",
        "update t set c = b; alter table t drop column if exists b;",
        "alter type mood add value 'ok';",
        &guarded("to_regclass('t') is not null", "alter table t add b int"),
    ] {
        assert_eq!(verdict_alone(sql), "not-idempotent", "{sql}");
    }
}

#[test]
fn a_syntax_error_hides_no_finding_in_another_file() {
    let files = [
        ("1_a.sql", "create table t ();"),
        ("2_b.sql", "\ncreat table u ();"),
        ("3_c.sql", "alter table u add a int;"),
    ];
    let data = Sandbox::with(&files).data(&["validate-all", "."]);
    let first_issue = |at: usize| data["migrations"][at]["analysis"]["idempotency"]["issues"][0].clone();
    assert_eq!(first_issue(0)["issue"], "non_idempotent_table_creation");
    assert_eq!(first_issue(1)["message"], "SQL syntax error at line 2: unexpected token 'creat'");
    assert_eq!(first_issue(2)["issue"], "non_idempotent_column_addition");
}

#[test]
fn hooks_and_settings_are_part_of_the_history() {
    let sandbox = Sandbox::graphile(
        &[],
        "drop table if exists app.n;\ncreate table n ();\ninsert into app.kinds values (1) on conflict do nothing;",
    );
    sandbox.write(".gmrc", r#"{"afterReset": ["init.sql"], "pgSettings": {"search_path": "app,public"}}"#);
    sandbox.write("migrations/init.sql", "create schema app; create table app.kinds (id int);");
    assert_eq!(each(&sandbox.data(&["analyze"])["idempotency"]["issues"], "line"), ["3"]);
}

#[test]
fn the_cache_follows_every_edit() {
    let sandbox = Sandbox::with(&[
        ("1_a.sql", "create table t (id int);"),
        ("2_b.sql", "insert into t values (1) on conflict do nothing;"),
    ]);
    let verdict = || {
        let cached = sandbox.data(&["validate-all", "."])["migrations"].take();
        assert_eq!(cached, sandbox.data(&["validate-all", "."])["migrations"]);
        assert_eq!(cached, sandbox.data(&["validate-all", ".", "--no-cache"])["migrations"]);
        assert_eq!(cached[1]["analysis"]["idempotency"], sandbox.data(&["analyze", "2_b.sql"])["idempotency"]);
        cached[1]["analysis"]["idempotency"]["verdict"].clone()
    };
    assert_eq!(verdict(), "not-idempotent");
    sandbox.write("1_a.sql", "create table t (id int primary key);");
    assert_eq!(verdict(), "idempotent");
    sandbox.write("2_b.sql", "\n\ninsert into t values (1);");
    assert_eq!(verdict(), "not-idempotent");
}
