//! Past a stated limit, a project is refused before its text is built.

use crate::support::Sandbox;

#[track_caller]
fn is_refused(sandbox: &Sandbox, cause: &str) {
    sandbox.run(&["analyze"]).exits(2).says(cause);
}

#[test]
fn includes_are_bounded_in_depth_and_size() {
    let sandbox = Sandbox::graphile(&[], "--!include 0.sql\n");
    for number in 0..=100 {
        sandbox.write(format!("migrations/fixtures/{number}.sql"), format!("--!include {}.sql\n", number + 1));
    }
    is_refused(&sandbox, "With migrations/fixtures/100.sql, the current migration passes the limit");

    sandbox.write("migrations/fixtures/large.sql", "x".repeat(20 << 20));
    sandbox.write("migrations/current.sql", "--!include large.sql\n".repeat(1000));
    is_refused(&sandbox, "the current migration is larger than the limit of 256 MB");
}

#[test]
fn placeholders_count_toward_the_size() {
    let config = format!("placeholders.':A' = '{}'", "x".repeat(50_000));
    let sandbox = Sandbox::with(&[("pgtwice.toml", &config), ("migrations/1.sql", &":A ".repeat(100_000))]);
    is_refused(&sandbox, "migrations/1.sql is larger than the limit of 256 MB");
}

#[test]
fn statements_are_counted_and_other_semicolons_are_not() {
    let sandbox = Sandbox::with(&[("migrations/1.sql", &"select;".repeat(250_001))]);
    is_refused(&sandbox, "migrations/1.sql has more than the limit of 250000 statements");
    sandbox.write("migrations/1.sql", format!("select '{}'", ";".repeat(250_001)));
    sandbox.run(&["analyze"]).exits(0);
}

#[test]
fn deep_configuration_is_refused() {
    let deep = "[".repeat(100_000);
    is_refused(&Sandbox::with(&[(".gmrc", &format!("{{ a: {deep}"))]), "more than the limit of 500");
    is_refused(&Sandbox::with(&[("pgtwice.toml", &format!("a = {deep}"))]), "pgtwice.toml, line 1");
}

#[test]
fn a_very_long_line_is_named_but_not_printed() {
    let line = format!("select '{}'; create table t (id bigint primary key);", "é".repeat(20_000));
    let ran = Sandbox::graphile(&[], &line).run(&["analyze"]).exits(1).says("migrations/current.sql:1:20012");
    assert!(!ran.stdout.contains('é'));
}
