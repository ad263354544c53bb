//! Hooks, settings, the tracking schema, stand-ins and the cached history.

use pgtwice::internals::project;
use pgtwice::internals::runner::{Context, test_migration};
use pgtwice::internals::scratch::{ServerOptions, Servers};

use crate::server::context;
use crate::support::Sandbox;

fn asserting(condition: &str) -> String {
    format!("do $$ begin assert {condition}; end $$;")
}

#[test]
fn hooks_settings_and_tracking_rows_are_as_under_graphile_migrate() {
    let expected =
        "(select string_agg(entry, ' ' order by id) from log) = 'reset:postgres before:shop first after current'
        and current_user = 'shop' and current_setting('search_path') = 'app'
        and (select filename from graphile_migrate.migrations) = '000001.sql'";
    let sandbox = Sandbox::graphile(&["insert into log values ('first');"], &asserting(expected));
    sandbox.write(
        ".gmrc",
        "{databaseOwner: 'shop', pgSettings: {search_path: 'app'}, beforeReset: 'old.sql', afterReset: '!reset.sql',
          beforeAllMigrations: 'before.sql', afterAllMigrations: 'after.sql', beforeCurrent: 'current-hook.sql',
          afterCurrent: 'old.sql'}",
    );
    let create = "create schema app; create table log (entry text, id serial); insert into log values ('reset:' || current_user);";
    sandbox.write("migrations/reset.sql", create);
    sandbox.write("migrations/old.sql", "drop table from_an_earlier_run;");
    for (file, entry) in [("before", "'before:' || current_user"), ("after", "'after'"), ("current-hook", "'current'")]
    {
        sandbox.write(format!("migrations/{file}.sql"), format!("insert into log values ({entry});"));
    }
    sandbox.run(&["test"]).exits(0).says("The afterCurrent hook failed");
}

#[test]
fn a_command_hook_runs_only_if_allowed_and_sees_only_the_scratch_database() {
    let sandbox = Sandbox::graphile(&[], "select from made_by_hook;");
    sandbox.write(".gmrc", r#"{afterReset: {_: 'command', command: 'echo "$GM_DBURL $DATABASE_URL" > seen'}}"#);
    sandbox.run(&["test"]).exits(1).says("the afterReset command `echo");
    assert!(!sandbox.root.join("seen").exists());

    sandbox.write("pgtwice.toml", "[scratch]\nrun-hooks = ['afterReset']");
    sandbox.write("env", "DATABASE_URL=postgres://postgres@real.invalid/app");
    sandbox.run(&["test", "--env-file", "env"]).exits(1);
    let seen = sandbox.read("seen");
    assert!(seen.contains("pgtwice") && !seen.contains("real.invalid"), "{seen}");

    sandbox.write(".gmrc", "{afterReset: {_: 'command', command: 'echo out of order; exit 3'}}");
    sandbox.run(&["test"]).exits(2).says("exit status: 3\nout of order");
}

#[test]
fn what_the_project_never_creates_is_stood_in_with_and_without_the_cache() {
    let history = "create table t (id serial); insert into t default values; grant select on t to anon, \"Web User\";
        grant connect on database legacy to anon; select graphile_worker.add_job('welcome');";
    let current = format!(
        "do $$ begin execute format('grant all on t to %I', 'edit' || 'or'); end $$; {}",
        asserting("(select id from t) = 1")
    );
    let sandbox = Sandbox::graphile(&[history], &current);
    for args in [&["test"][..], &["test"], &["validate-all", "--test"]] {
        let ran = sandbox
            .run(args)
            .exits(0)
            .says("roles anon, Web User, editor")
            .says("database legacy")
            .says("graphile_worker");
        assert!(!ran.stdout.contains("added role"));
    }
    sandbox.write("migrations/current.sql", "create role anon;");
    sandbox.run(&["test"]).exits(1).says("role \"anon\" does not exist");
}

#[test]
fn nothing_is_stood_in_for_a_rerun() {
    let sql = "do $$ begin if to_regclass('t') is not null then grant select on t to late; end if; end $$;
        create table if not exists t ();";
    assert_eq!(Sandbox::graphile(&[], sql).data(&["test"])["test"]["details"][1]["sqlstate"], "42704");
}

#[test]
fn the_cached_history_follows_every_input() {
    let sandbox = Sandbox::graphile(&["create table t as select ':WORD' || current_setting('app.n') as v;"], "");
    for (word, n) in [("a", 1), ("b", 1), ("b", 2)] {
        sandbox.write(".gmrc", format!("{{placeholders: {{':WORD': '{word}'}}, pgSettings: {{'app.n': {n}}}}}"));
        sandbox.write("migrations/current.sql", asserting(&format!("(select v from t) = '{word}{n}'")));
        sandbox.run(&["test"]).exits(0);
    }
}

#[test]
fn an_ordinary_owner_meets_the_limits_of_a_managed_host() {
    let sandbox =
        Sandbox::graphile(&["create table t (n int); grant stood_in to current_user;"], "insert into t values (1);");
    sandbox.write("pgtwice.toml", "[scratch]\nsuperuser = false\ndatabase = 'postgres'");
    sandbox.run(&["test"]).exits(1).says("added 1 row");
    assert_eq!(sandbox.data(&["validate-all", "--test"])["migrations"][1]["test"]["verdict"], "data-drift");
    sandbox.write("migrations/current.sql", "create extension pageinspect;");
    sandbox.run(&["test"]).exits(1).says("42501");
}

#[test]
fn a_warm_server_starts_each_call_from_the_history() {
    let servers = Servers::keeping_warm(ServerOptions {
        pg_bin: std::env::var_os("PGTWICE_PG_BIN").map(Into::into),
        ..Default::default()
    });
    for table in ["a", "a", "b"] {
        let sandbox =
            Sandbox::graphile(&[&format!("create table {table} (n int);")], &format!("create index on {table} (n);"));
        let project = project::load(&sandbox.root, &Default::default()).unwrap();
        let tested = test_migration(Context { servers: &servers, ..context() }, &project, 1, 2).unwrap();
        let changes: Vec<String> = tested.outcome.test.details.into_iter().flat_map(|run| run.changes).collect();
        assert_eq!(changes, ["", "1"].map(|number| format!("added index {table}_n_idx{number} on public.{table}")));
    }
}
