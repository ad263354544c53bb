use serde_json::{Value, json};

use crate::real::{Real, TARGETS};
use crate::support::Sandbox;

const SCHEMA: &str = "
    create table t (id int primary key, a text not null);
    create index t_a on t (a);
    create view v as select id from t;
    create function f() returns int language sql as 'select 1';
    grant select on t to public;
    alter default privileges grant select on tables to public;";
const FIRST: &str = "create table a (id int);";
const SECOND: &str = "create table b (id int);";
const CURRENT: &str = "create table if not exists c (id int, added int);";

fn drift(real: &Real) -> Value {
    real.data(&["drift", "--target", "production"])
}

pub fn headlines(differences: &Value) -> Vec<String> {
    let word = |item: &Value, field: &str| item[field].as_str().unwrap().to_owned();
    differences
        .as_array()
        .unwrap()
        .iter()
        .map(|item| ["status", "kind", "name"].map(|it| word(item, it)).join(" "))
        .collect()
}

/// As graphile-migrate leaves a database after the first `applied` migrations.
fn graphile(applied: usize) -> Real {
    let real = Real::empty(Sandbox::graphile(&[FIRST, SECOND], CURRENT));
    real.sql(
        "create schema graphile_migrate;
         create table graphile_migrate.migrations (hash text, previous_hash text, filename text, date timestamptz default now());
         create table graphile_migrate.current (filename text default 'current.sql', content text, date timestamptz default now());",
    );
    for (number, sql) in (1..).zip([FIRST, SECOND]).take(applied) {
        let text = real.sandbox.read(&format!("migrations/committed/00000{number}.sql"));
        let hash = text.lines().find_map(|line| line.strip_prefix("--! Hash: ")).unwrap();
        real.sql(&format!(
            "{sql} insert into graphile_migrate.migrations values ('{hash}', null, '00000{number}.sql')"
        ));
    }
    real
}

#[test]
fn each_missing_extra_or_different_object_is_named() {
    let real = Real::with(SCHEMA);
    real.run(&["drift", "--target", "production"]).exits(0).says("match after 1 migration");
    real.sql(
        "alter table t alter a drop not null, add b int; drop index t_a; revoke select on t from public;
         create or replace function f() returns int language sql as 'select 2';
         create schema leftover; create table leftover.x (id int primary key)",
    );
    real.run(&["drift", "--target", "production"]).exits(1).says("+ AS $function$select 2");
    let expected = [
        "extra schema leftover",
        "extra table leftover.x",
        "different table public.t",
        "different column a",
        "extra column b",
        "missing index t_a",
        "different function public.f()",
    ];
    assert_eq!(headlines(&drift(&real)["differences"]), expected);
}

#[test]
fn the_order_of_columns_is_told_apart_from_missing_and_extra_ones() {
    let real = Real::with("create table t (id int, a int, b int, lost int);");
    real.sql("alter table t drop a, drop lost, add a int, add stray int");
    let differences = &drift(&real)["differences"];
    assert_eq!(headlines(differences), ["different table public.t", "missing column lost", "extra column stray"]);
    assert_eq!(differences[0]["detail"], "its columns are in another order\n- id, a, b\n+ id, b, a");
}

#[test]
fn owners_and_other_programs_are_no_drift() {
    let schema = format!("{SCHEMA} grant select on v to deployer;");
    let real = Real::empty(Sandbox::with(&[("migrations/001_schema.sql", &schema)]));
    real.sql(&format!("create role deployer superuser; set role deployer; {schema} reset role"));
    real.sandbox.write("pgtwice.toml", format!("ignore-schemas = ['Reports']\n{TARGETS}"));
    real.sql(
        r#"create role vendor; create role reader login;
           alter function f owner to postgres;
           create table schema_migrations (id serial primary key);
           create schema graphile_worker; create table graphile_worker.jobs ();
           create schema queue; create table queue.migrations (); create schema "Reports";
           create schema theirs authorization vendor;"#,
    );
    let result = real.data(&["drift", "--url", &real.address.clone().with("user", "reader").secret_url()]);
    assert_eq!((&result["verdict"], &result["differences"]), (&json!("match"), &json!([])));
    assert_eq!(result["ignoredTables"], json!(["public.schema_migrations"]));
    assert_eq!(result["ignoredSchemas"], json!(["\"Reports\"", "graphile_worker", "queue", "theirs"]));
}

#[test]
fn the_tracking_tables_say_what_should_be_there() {
    let result = drift(&graphile(1));
    assert_eq!(result["verdict"], "match");
    assert_eq!(result["pending"], json!(["migrations/committed/000002.sql", "migrations/current.sql"]));

    let real = graphile(2);
    real.sql(&format!("create table c (id int); insert into graphile_migrate.current (content) values ('{CURRENT}')"));
    assert_eq!(headlines(&drift(&real)["differences"]), ["missing column added"]);
    real.sql("alter table c add added int");
    assert_eq!(drift(&real)["verdict"], "match");

    // The row of a text that has been committed since.
    real.sql(&format!("drop table c; update graphile_migrate.current set content = '{SECOND}', date = '2000-01-01'"));
    assert_eq!(drift(&real)["verdict"], "match");
    real.sql("update graphile_migrate.migrations set hash = 'sha1:other' where filename = '000002.sql'");
    real.run(&["drift", "--target", "dev"]).exits(1).says("but the database applied sha1:other");
}

#[test]
fn what_cannot_be_known_is_never_a_match() {
    let real = graphile(2);
    let unverifiable =
        |reason: &str| drop(real.run(&["drift", "--target", "dev"]).exits(1).says("unverifiable").says(reason));
    real.sql("insert into graphile_migrate.migrations values ('sha1:x', null, '000003.sql')");
    unverifiable("000003.sql, which the project lacks");
    real.sql("delete from graphile_migrate.migrations where hash = 'sha1:x'");

    let file = "migrations/committed/000002.sql";
    real.sandbox.write(file, real.sandbox.read(file) + "delete from b;\n");
    unverifiable("The files are not sound");
    real.sql("drop schema graphile_migrate cascade");
    unverifiable("tracking tables cannot be read");

    let real = Real::with(SCHEMA);
    real.sql("begin; lock t");
    assert_eq!(drift(&real)["verdict"], "unverifiable");
    real.sql("rollback");
    real.sandbox.write("migrations/002_broken.sql", "drop table nowhere;");
    assert_eq!(drift(&real)["verdict"], "unverifiable");
}
