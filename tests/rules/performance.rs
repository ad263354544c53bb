//! The performance rules, beyond their own examples.

use crate::findings::{Found, PARTITIONED, TABLES, after, after_tables, configured, on_tables, project};
use crate::locks::measured;

#[test]
fn nothing_is_said_of_tables_that_the_migration_makes() {
    on_tables(
        "drop table if exists n cascade; create table n (id int, a int);
         alter table n add primary key (id), add b serial, alter a type bigint, add check (a > 0), alter a set not null;
         create index on n (a); update n set a = 1; cluster n using n_pkey; alter table n drop b; truncate n;",
    )
    .finds_nothing();
}

#[test]
fn a_guard_that_skips_the_work_leaves_only_the_lock() {
    on_tables("create index if not exists t_p_id_idx on t (p_id);")
        .is(&[])
        .says("missing_lock_timeout", "SHARE on public.t");
}

#[test]
fn a_partitioned_table_is_indexed_piece_by_piece() {
    after(PARTITIONED, "create index i on e (kind);").says("blocking_index_creation", "ON ONLY public.e");
    after(PARTITIONED, "create index i on only e (kind);").is(&[]);
    after(PARTITIONED, "--! no-transaction\ncreate index concurrently i on e (kind);")
        .is(&["error invalid_definition"]);
}

#[test]
fn a_new_partition_locks_its_parent_and_scans_the_default() {
    let create = "create table e3 partition of e for values from ('2027-01-01') to ('2028-01-01');";
    after(PARTITIONED, create).is(&[]).says("missing_lock_timeout", "ACCESS EXCLUSIVE on public.e");
    let with_default = format!("{PARTITIONED} create table rest partition of e default;");
    after(&with_default, create).says("blocking_attach", "scans public.rest");
    after(&with_default, "alter table e detach partition e1;").is(&["note blocking_detach"]);
}

#[test]
fn only_a_check_on_the_key_spares_a_partition_its_scan() {
    let range = ("range", "from (0) to (10)");
    for ((strategy, bound), columns, scans) in [
        (range, "k int not null check (k >= 0 and k < 10), v int", false),
        (range, "k int check (k is not null and k >= 0 and k < 10), v int", false),
        (range, "k int check (k >= 0 and k < 10), v int", true),
        (range, "k int not null, v int check (v > 0)", true),
        (("list", "in (1, null)"), "k int check (k is null or k = 1), v int", false),
        (("hash", "with (modulus 2, remainder 0)"), "k int not null check (k > 0), v int", true),
    ] {
        let history = format!("create table e (k int, v int) partition by {strategy} (k); create table n ({columns});");
        let sandbox = project(&history, &format!("alter table e attach partition n for values {bound};"));
        let is_scanned = measured(&sandbox)[0].locks.iter().any(|lock| lock.table == "public.n" && lock.scans);
        let is_reported = Found::in_project(&sandbox, &[]).of("blocking_attach").count() == 1;
        assert_eq!((is_reported, is_scanned), (scans, scans), "{columns}");
    }
}

#[test]
fn a_sealed_migration_is_asked_for_timeouts_only_on_request() {
    let sandbox = project("", "");
    sandbox.seal(&[TABLES, "alter table t alter a type bigint;"]);
    let found = || Found::in_project(&sandbox, &["migrations/committed/000002.sql"]);
    found().lacks("missing_lock_timeout").lacks("missing_statement_timeout");
    sandbox.write("pgtwice.toml", "rules.missing_lock_timeout = 'error'");
    found().says("missing_lock_timeout", "public.t");
}

#[test]
fn each_kind_of_new_column_that_rewrites_is_named() {
    for (column, words) in [
        ("int generated always as identity", "Numbering"),
        ("bigserial", "Numbering"),
        ("int generated always as (a + 1) stored", "Computing"),
        ("positive", "domain"),
        ("timestamptz default clock_timestamp()", "volatile"),
    ] {
        after_tables("create domain positive int check (value > 0);", &format!("alter table t add c {column};"))
            .is(&["warning column_rewrites_table"])
            .says("column_rewrites_table", words)
            .has("/performance/potentialImpact", "high");
    }
    on_tables("alter table t add c int check (c > 0);").is(&["warning blocking_check"]);
}

#[test]
fn advice_follows_the_configured_version() {
    let (set, stored) =
        ("alter table t alter a set not null;", "alter table t add c int generated always as (a) stored;");
    on_tables(set).says("blocking_not_null", "CHECK (a IS NOT NULL) NOT VALID");
    configured("pg-version = 18", TABLES, set).says("blocking_not_null", "NOT NULL a NOT VALID");
    configured("pg-version = 18", TABLES, stored).says("column_rewrites_table", "VIRTUAL");
}

#[test]
fn a_key_on_a_prepared_index_still_scans_a_nullable_column() {
    let history = "create table k (id int); create unique index k_id on k (id);";
    after(history, "alter table k add primary key using index k_id;")
        .lacks("blocking_key")
        .says("blocking_not_null", "scans");
}

#[test]
fn the_time_zone_decides_whether_timestamptz_rewrites() {
    let change = "alter table t alter at type timestamptz;";
    on_tables(change).is(&["note blocking_type_change"]).says("blocking_type_change", "time zone is UTC");
    on_tables(&format!("set local timezone = 'UTC'; {change}")).is(&[]);
    on_tables(&format!("set local timezone = 'Asia/Tokyo'; {change}"))
        .says("blocking_type_change", "rewrites public.t");
}

#[test]
fn a_new_collation_rebuilds_only_indexes() {
    let change = "alter table t alter s type text collate \"POSIX\";";
    on_tables(change).is(&[]);
    after_tables("create index on t (s);", change).says("blocking_type_change", "Rebuilding the indexes on s");
}

#[test]
fn every_way_to_copy_a_table_is_a_rewrite() {
    on_tables("--! no-transaction\nvacuum full t;").is(&["warning table_rewrite"]);
    on_tables("--! no-transaction\nvacuum (full false, analyze) t;").finds_nothing();
    after_tables("create unlogged table u ();", "alter table u set logged;").is(&["warning table_rewrite"]);
    on_tables("alter table t set tablespace fast;").is(&["warning table_rewrite"]);
    on_tables("alter table t set logged;").is(&[]);
}

#[test]
fn triggers_policies_and_dropped_keys_take_locks_that_need_a_timeout() {
    let trigger = "trigger g before update on t for each row execute function suppress_redundant_updates_trigger();";
    let rule = "missing_lock_timeout";
    after_tables(&format!("create {trigger}"), &format!("create or replace {trigger}"))
        .says(rule, "SHARE ROW EXCLUSIVE");
    after_tables(&format!("create {trigger}"), "drop trigger g on t;").says(rule, "ACCESS EXCLUSIVE on public.t");
    on_tables("drop trigger if exists g on t;").finds_nothing();
    on_tables("create policy mine on t using (true);").says(rule, "ACCESS EXCLUSIVE on public.t");
    after_tables("create table c (p bigint references p);", "drop table c;")
        .has("/performance/locks/0/table", "public.p");
}

#[test]
fn a_timeout_that_is_zero_long_or_late_does_not_count() {
    let (add, rule) = ("alter table t add c text;", "missing_lock_timeout");
    on_tables(&format!("set local lock_timeout = 0; {add}")).says(rule, "no lock_timeout");
    on_tables(&format!("set local lock_timeout = '10min'; {add}")).says(rule, "a lock_timeout of 10min");
    on_tables(&format!("{add} set local lock_timeout = '1s';")).says(rule, "no lock_timeout");
    after_tables("alter database app set lock_timeout = '3s';", add).lacks(rule);
    assert_eq!(on_tables(&format!("{add} alter table p add c text;")).of(rule).count(), 1);
}

#[test]
fn a_lock_ends_with_its_transaction() {
    let (add, validate) =
        ("alter table t add constraint c check (a > 0) not valid;", "alter table t validate constraint c;");
    on_tables(&format!("{add}\n{validate}")).says("blocking_validation", "held from line 1");
    on_tables(&format!("{add} commit; {validate}")).lacks("blocking_validation");
}

#[test]
fn bulk_work_is_worse_under_a_lock() {
    on_tables("create table copy as select * from t;").is(&["note unbatched_write"]);
    on_tables("create table copy as select * from t with no data;").is(&[]);
    on_tables("delete from t where a < 0;").is(&["note unbatched_write"]);
    on_tables("update t set a = 1 where s = 'admin';").is(&[]);
    on_tables("alter table p add c int; create table copy as select * from t;")
        .says("slow_work_under_lock", "on public.p");
}

#[test]
fn closing_many_tables_at_once_is_noted_once() {
    let each = |sql: &str| (0..12).map(|number| sql.replace('#', &number.to_string())).collect::<String>();
    after(&each("create table t# ();"), &each("alter table t# add c int;")).is(&["note wide_lock"]);
}

#[test]
fn a_new_foreign_key_on_an_old_table_wants_an_index() {
    on_tables("alter table t add q bigint references p;").is(&["note unindexed_foreign_key"]);
    on_tables("alter table t add foreign key (p_id) references p not valid;").is(&[]);
}
