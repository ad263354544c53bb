//! Scores, suppression comments and `[rules]`.

use crate::findings::{Found, TABLES, configured, on_tables, project};
use crate::support::Sandbox;

const SCORES: [&str; 4] = ["/idempotency/score", "/safety/score", "/performance/score", "/bestPractices/score"];

fn scores(found: &Found) -> [u64; 4] {
    SCORES.map(|pointer| found.data.pointer(pointer).unwrap().as_u64().unwrap())
}

#[test]
fn scores_follow_the_documented_formula() {
    assert_eq!(scores(&on_tables("select 1;")), [100, 100, 100, 100]);
    assert_eq!(scores(&on_tables("create table a ();")), [50, 100, 100, 100]);
    assert_eq!(scores(&on_tables("create table a (); create table b ();")), [25, 100, 100, 100]);
    assert_eq!(scores(&on_tables("drop table if exists p;")), [100, 40, 97, 100]);
    assert_eq!(scores(&on_tables("create index if not exists i on t (a);")), [100, 100, 82, 100]);
    assert_eq!(scores(&on_tables("creat table a ();")), [0, 0, 0, 0]);
}

#[test]
fn one_failure_shows_however_long_the_file_is() {
    assert_eq!(
        scores(&on_tables(&format!("{} create table a ();", "create table if not exists b ();".repeat(500))))[0],
        50
    );
}

#[test]
fn a_further_finding_never_raises_a_score() {
    let (mut migration, mut before) = (String::new(), [100; 4]);
    for statement in [
        "grant select on t to a;",
        "grant select on t to b;",
        "grant select on t to c;",
        "grant select on t to d;",
        "truncate p;",
        "create index on t (a);",
    ] {
        migration += statement;
        let now = scores(&on_tables(&migration));
        assert!(now.iter().zip(before).all(|(&now, before)| now <= before), "{migration}: {before:?} to {now:?}");
        before = now;
    }
}

#[test]
fn a_habit_is_reported_once_and_each_case_can_be_suppressed() {
    let grants = ["a", "b", "c", "d"].map(|role| format!("grant select on t to {role};\n")).concat();
    on_tables(&grants).is(&["note access_change"]).says("access_change", "lines 2, 3 and 4");
    on_tables(&format!("-- pgtwice-ignore access_change\n{grants}")).says("access_change", "b gains");
}

#[test]
fn a_comment_covers_only_its_rules_and_the_next_statement() {
    on_tables("-- pgtwice-ignore table_truncation: cache\ntruncate t;\ntruncate p;")
        .is(&["warning table_truncation"])
        .has("/safety/risks/0/line", 3);
    on_tables("/* pgtwice-ignore table_drop, non_idempotent_table_drop, missing_lock_timeout */ drop table t;")
        .finds_nothing()
        .has("/passed", true);
    on_tables("-- pgtwice-ignore: all of it\r\ndrop table t;").finds_nothing().has("/safety/level", "low");
    on_tables("select '-- pgtwice-ignore table_drop';\ndrop table t;").is(&["warning table_drop"]);
}

#[test]
fn a_suppressed_failure_passes_but_keeps_its_verdict() {
    on_tables("-- pgtwice-ignore non_idempotent_table_creation: runs once\ncreate table n ();")
        .finds_nothing()
        .has("/passed", true)
        .has("/idempotency/verdict", "not-idempotent");
}

#[test]
fn a_comment_covers_a_whole_block_or_one_statement_in_it() {
    on_tables("-- pgtwice-ignore table_truncation\ndo $$ begin truncate t; truncate p; end $$;").is(&[]);
    on_tables(
        "do $$ begin\n-- pgtwice-ignore table_truncation\nif true then truncate t; end if;\ntruncate p;\nend $$;",
    )
    .is(&["warning table_truncation"])
    .has("/safety/risks/0/line", 4);
}

#[test]
fn a_file_comment_covers_its_own_file() {
    let sandbox = Sandbox::with(&[
        (".gmrc", "{}"),
        ("migrations/current/1-a.sql", "truncate t;\n-- pgtwice-ignore-file table_truncation: caches"),
        ("migrations/current/2-b.sql", "truncate p;"),
    ]);
    sandbox.seal(&[TABLES]);
    Found::in_project(&sandbox, &[])
        .is(&["warning table_truncation"])
        .has("/safety/risks/0/file", "migrations/current/2-b.sql");
}

#[test]
fn a_comment_that_silences_nothing_is_reported() {
    let rule = "unused_suppression";
    on_tables("-- pgtwice-ignore table_drop, column_drop\ndrop table t;")
        .is(&["warning unused_suppression"])
        .says(rule, "column_drop");
    on_tables("-- pgtwice-ignore table_drp\ndrop table t;")
        .says(rule, "Did you mean `table_drop`?")
        .says("table_drop", "public.t");
    on_tables("select 1;\n-- pgtwice-ignore table_drop").is(&["warning unused_suppression"]);
    on_tables("-- pgtwice-ignore prefer_text\nselect 1;").finds_nothing();
}

#[test]
fn rules_can_be_raised_lowered_and_turned_off() {
    let (drop, reset) = ("drop table if exists t;", "drop table if exists t; create table t ();");
    configured("[rules]\ntable_drop = 'error'", TABLES, drop).is(&["error table_drop"]).has("/passed", false);
    configured("[rules]\ntable_drop = 'note'", TABLES, reset).is(&["note table_drop"]);
    configured("[rules]\ntable_drop = 'off'", TABLES, reset).is(&[]).has("/safety/score", 100);
    configured("[rules]\nnon_idempotent_table_creation = 'off'", TABLES, "create table n ();").finds_nothing();
}

#[test]
fn taste_is_off_by_default_and_outside_the_score() {
    let migration = "create table if not exists n (id serial, a json, b varchar(3), c timestamp);";
    on_tables(migration).finds_nothing();
    configured("[rules]\nprefer_jsonb = 'warning'", TABLES, migration)
        .is(&["warning prefer_jsonb"])
        .has("/bestPractices/score", 100);
}

#[test]
fn an_unknown_rule_is_refused_with_the_nearest() {
    let sandbox = project(TABLES, "select 1;");
    sandbox.write("pgtwice.toml", "[rules]\nunindexed_foreign_keys = 'off'");
    sandbox.run(&["analyze"]).exits(2).says("Did you mean `unindexed_foreign_key`?");
}
