//! `validate-all`, with and without a server, and `doctor`.

use crate::support::{Sandbox, each};

const ONCE: &str = "create table t (id int primary key);";

fn verdicts(data: &serde_json::Value) -> Vec<&str> {
    data["migrations"].as_array().unwrap().iter().map(|it| it["test"]["verdict"].as_str().unwrap()).collect()
}

#[test]
fn the_fixtures_are_what_their_folders_say() {
    for name in ["idempotent", "complex", "edge-cases", "performance"] {
        let data = Sandbox::copy_of(name).data(&["validate-all", "--test"]);
        assert!(verdicts(&data).iter().all(|verdict| *verdict == "idempotent"), "{name}: {data}");
        assert_eq!(data["summary"]["notIdempotent"], 0, "{name}");
    }
    let data = Sandbox::copy_of("non-idempotent").data(&["validate-all", "--test"]);
    assert_eq!(verdicts(&data), ["error", "schema-drift", "data-drift"]);
    assert_eq!((&data["summary"]["notIdempotent"], &data["summary"]["errors"]), (&3.into(), &3.into()));
    for name in ["demo", "projects/plain", "projects/current-dir", "projects/includes", "projects/placeholders-hooks"] {
        Sandbox::copy_of(name).run(&["validate-all", "--test"]).exits(0);
    }
}

#[test]
fn a_sealed_migration_fails_only_under_strict() {
    let sandbox = Sandbox::graphile(&[ONCE], "");
    sandbox.run(&["validate-all", "--test"]).exits(0).says("1 idempotent, 1 rerun fails");
    sandbox.run(&["validate-all", "--test", "--strict"]).exits(1).says("graphile-migrate uncommit");
}

#[test]
fn a_history_that_fails_halfway_always_fails() {
    let sandbox = Sandbox::graphile(&[ONCE, "select 1;\nselect 1 / 0;", "select 2;"], "select 3;");
    assert_eq!(verdicts(&sandbox.data(&["validate-all", "--test"])), ["error", "fails-first", "not-run", "not-run"]);
    sandbox.run(&["validate-all", "--test"]).exits(1).says("division by zero").says("000002.sql:5").says("2 not run");
    sandbox.run(&["check", "--test", "migrations/current.sql"]).exits(1).says("000002.sql:5");
}

#[test]
fn four_hundred_migrations_fit_one_screen() {
    let sandbox = Sandbox::empty();
    for number in 0..400 {
        sandbox.write(format!("migrations/{number}.sql"), format!("create table t{number} (id int primary key);"));
    }
    let brief = sandbox.run(&["validate-all", "--jobs", "1"]).exits(1).says("Failed: 400 migrations").stdout;
    assert!(brief.lines().count() <= 30, "{brief}");
    let verbose = sandbox.run(&["validate-all", "--verbose"]).stdout;
    assert_eq!(verbose.matches("error[non_idempotent_table_creation]").count(), 400);
}

#[test]
fn several_paths_are_reported_in_run_order() {
    let sandbox = Sandbox::with(&[("m/1.sql", ONCE), ("m/2.sql", "select 1;"), ("m/3.sql", "select 1;")]);
    let data = sandbox.run(&["analyze", "m/3.sql", "m/1.sql", "--format", "json"]).exits(1).data();
    assert_eq!(each(&data["migrations"], "file"), ["1.sql", "3.sql"]);
}

#[test]
fn fail_on_decides_whether_a_warning_fails() {
    let sandbox = Sandbox::graphile(&[], "\u{feff}select 1;");
    for (config, code) in [("", 0), ("fail-on = 'warning'", 1), ("rules.file_encoding = 'error'", 1)] {
        sandbox.write("pgtwice.toml", config);
        sandbox.run(&["validate-all"]).exits(code);
        sandbox.run(&["analyze"]).exits(code);
    }
}

#[test]
fn bad_iterations_are_exit_2() {
    for iterations in ["1", "11", "-3", "many"] {
        let args = ["test", &format!("--iterations={iterations}"), "--format", "json"];
        assert_eq!(Sandbox::graphile(&[], ONCE).run(&args).exits(2).json()["error"]["code"], "usage");
    }
}

#[test]
fn a_damaged_cache_changes_no_result() {
    let mut sandbox = Sandbox::graphile(&[ONCE], "create index on t (id);");
    sandbox.cache = sandbox.root.join("../cache");
    let results = || (sandbox.data(&["validate-all"]), sandbox.data(&["test"])["test"]["verdict"].take());
    let sound = results();
    let files = walkdir::WalkDir::new(&sandbox.cache).into_iter().map(Result::unwrap).filter(|it| it.path().is_file());
    assert!(files.map(|file| std::fs::write(file.path(), "damaged").unwrap()).count() > 0);
    assert_eq!(results(), sound);
    sandbox.run(&["cache", "clean"]).exits(0).says("Freed");
}

#[test]
fn doctor_names_what_is_missing_and_runs_nothing() {
    let sandbox = Sandbox::graphile(&["create extension if not exists plpgsql; select 1 / 0;"], "");
    sandbox.run(&["doctor"]).exits(0).says("Graphile Migrate").says("PostgreSQL").says("plpgsql");
    sandbox.write("migrations/current.sql", "do $$ begin create extension \"no-such\"; end $$;");
    sandbox.run(&["doctor"]).exits(1).says("The server lacks no-such");
    Sandbox::empty().run(&["doctor"]).exits(1).says("No migrations found").says("PostgreSQL");
}

#[test]
fn help_has_examples_and_completions_have_the_commands() {
    let sandbox = Sandbox::empty();
    for command in ["analyze", "test", "fix", "validate-all", "check", "install"] {
        sandbox.run(&[command, "--help"]).exits(0).says("Examples:");
        sandbox.run(&["completions", "zsh"]).exits(0).says(command);
    }
}
