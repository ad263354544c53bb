//! Migrations put together at random, from a fixed seed. `PROPTEST_CASES` asks for more of them.

use pgtwice::internals::cache::Cache;
use pgtwice::internals::commands::fix;
use pgtwice::internals::fix::Style;
use pgtwice::internals::project::{self, LoadOptions, Project};
use pgtwice::internals::rules::{self, StaticVerdict};
use pgtwice::internals::runner::{self, Context, Database, Verdict};
use pgtwice::internals::scratch::{Login, ServerOptions, Servers};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::Sandbox;

const HISTORY: &str = "create table t (id int primary key, a int, b int);
    insert into t values (1, 10, 1), (2, 20, 2);
    create table u (id int primary key, a int, b int);
    insert into u values (1, 5, 6), (2, 7, 8);
    create function touch() returns trigger language plpgsql as 'begin return new; end';";

/// `T` stands for a table, `C` for a column, and `[…]` for words that may be left out.
const STATEMENTS: &[&str] = &[
    "create table [if not exists] n (id int primary key, a int, b int)",
    "create table [if not exists] n (id int primary key, a int references T, b int)",
    "create table [if not exists] n as select * from T",
    "drop table [if exists] T [cascade]",
    "alter table [if exists] T rename to T",
    "alter table T add column [if not exists] C int [default 3]",
    "alter table T add column [if not exists] m mood",
    "alter table T drop column [if exists] C [cascade]",
    "alter table T rename column C to C",
    "alter table T alter column C type bigint",
    "alter table T alter column C set default 4",
    "alter table T alter column C set default f()",
    "alter table T add [constraint k] check (C > 0)",
    "alter table T add [constraint k] unique (C)",
    "alter table T add [constraint k] foreign key (id) references T",
    "alter table T drop constraint [if exists] k [cascade]",
    "create index [if not exists] i on T (C)",
    "create index on T (C)",
    "drop index [if exists] i",
    "create [or replace] view v as select id, C from T",
    "create [or replace] view v as select * from T",
    "drop view [if exists] v",
    "create type mood as enum ('ok')",
    "alter type mood add value [if not exists] 'sad'",
    "drop type [if exists] mood [cascade]",
    "create [or replace] function f() returns int language sql as 'select 1'",
    "drop function [if exists] f() [cascade]",
    "create [or replace] trigger x before update on T for each row execute function touch()",
    "drop trigger [if exists] x on T",
    "create policy p on T using (C > 0)",
    "drop policy [if exists] p on T",
    "comment on column T.C is 'note'",
    "grant select on all tables in schema public to public",
    "insert into T (id) values (3) [on conflict do nothing]",
    "update T set C = 9 [where id = 1]",
    "update T set C = id + 1",
    "do $$ begin alter table T add column C int; exception when duplicate_column then null; end $$",
    "do $$ begin if to_regclass('i') is null then create index i on T (C); end if; end $$",
];

fn statement() -> impl Strategy<Value = String> {
    (select(STATEMENTS), prop::array::uniform6(0..60usize)).prop_map(|(template, dice)| {
        let mut dice = dice.into_iter().cycle();
        let (mut text, mut is_kept) = (String::new(), true);
        for letter in template.chars() {
            match letter {
                '[' => is_kept = dice.next().unwrap() % 4 > 0,
                ']' => is_kept = true,
                'T' => text += ["t", "t", "u", "n", "n"][dice.next().unwrap() % 5],
                'C' => text += ["a", "b", "c"][dice.next().unwrap() % 3],
                other => text.extend(is_kept.then_some(other)),
            }
        }
        text + ";"
    })
}

/// Calls `check` with each generated project whose first run succeeds, and PostgreSQL's verdict on it.
fn for_each_migration(seed: u64, check: impl Fn(Context, &Project, Verdict) -> Result<(), TestCaseError>) {
    let sandbox = Sandbox::graphile(&[HISTORY], "");
    let servers = Servers::new(ServerOptions {
        pg_bin: std::env::var_os("PGTWICE_PG_BIN").map(Into::into),
        ..ServerOptions::default()
    });
    let (cache, cancel) = (Cache::at(&sandbox.cache), Default::default());
    let context = Context { servers: &servers, cache: &cache, cancel: &cancel };
    let cases = std::env::var("PROPTEST_CASES").map_or(30, |count| count.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let load = || project::load(&sandbox.root, &LoadOptions::default()).unwrap();
    let blank = load();
    let mut database = Database::open(context, &blank, 1).unwrap();
    database.before(1).unwrap();
    let session = database.session(Login::Owner).unwrap();
    let outcome = TestRunner::new(config).run(&prop::collection::vec(statement(), 4..14), |mut lines| {
        // Only the statements that the first run gets through are kept.
        session.execute("begin").unwrap();
        lines.retain(|line| {
            let works = session.try_rows(&format!("savepoint step; {line}")).unwrap().is_ok();
            works || session.execute("rollback to step").is_err()
        });
        session.execute("rollback").unwrap();
        sandbox.write("migrations/current.sql", lines.join("\n"));
        let project = load();
        let verdict = runner::test_migration(context, &project, 1, 3).unwrap().outcome.test.verdict;
        check(context, &project, verdict).map_err(|error| TestCaseError::fail(format!("{error}\n{}", lines.join("\n"))))
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn the_analyzer_agrees_with_postgresql() {
    for_each_migration(1, |context, project, verdict| {
        let predicted = rules::analyze(project, &[1], context.cache).remove(0).idempotency;
        let expected =
            if verdict == Verdict::Idempotent { StaticVerdict::Idempotent } else { StaticVerdict::NotIdempotent };
        prop_assert!(
            [expected, StaticVerdict::Unknown].contains(&predicted.verdict),
            "is {verdict:?}: {:?}",
            predicted.issues
        );
        Ok(())
    });
}

#[test]
fn no_fix_fails_its_proof() {
    for_each_migration(2, |context, project, verdict| {
        for style in [Style::Guard, Style::Undo] {
            let (offered, proven) =
                (fix::unverified(project, 1, style, context.cache), fix::verified(context, project, 1, style).unwrap());
            let report = format!("{style:?}\n{}\n{:?}", offered.fixed_sql, proven.warnings);
            prop_assert!(offered.fixed_sql == proven.fixed_sql && offered.complete == proven.complete, "{report}");
            prop_assert!(verdict != Verdict::Idempotent || offered.fixed_sql == offered.original_sql, "{report}");
        }
        Ok(())
    });
}
