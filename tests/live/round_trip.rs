//! Random changes to awkward tables, then their undo, give the same dump.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::real::Real;

const SCHEMA: &str = r#"
    create type mood as enum ('sad', 'a,"b');
    create type pair as (a text, b int[]);
    create domain positive as int not null check (value > 0);
    create table "Parent" (
      id int primary key, boss int references "Parent" on delete set null on update cascade,
      t text, "f (8)" float8, exact numeric, j json, b bytea, span interval, m mood, p pair, a text[], r tstzrange, x xml,
      d positive default 1, serial int generated always as identity unique,
      doubled int generated always as (id * 2) stored, stamp timestamptz default now());
    create table child (
      parent int references "Parent" on delete cascade on update cascade, n int, t text, primary key (parent, n)
    ) partition by hash (n);
    create table child_0 partition of child for values with (modulus 2, remainder 0);
    create table child_1 partition of child for values with (modulus 2, remainder 1);
    create table keyless (gone int, parent int references "Parent" on delete cascade on update cascade, t text, at point);
    alter table keyless drop gone;
    create table audit (id serial primary key, what text);
    create function stamp() returns trigger language plpgsql as 'begin new.stamp = now(); return new; end';
    create function audit() returns trigger language plpgsql as 'begin insert into audit (what) values (tg_op); return null; end';
    create trigger stamp before insert or update on "Parent" for each row execute function stamp();
    create trigger audit after delete on child for each row execute function audit();
    insert into "Parent" (id, boss) values (1, 2), (2, 1), (3, 3), (4, null);
    insert into child select id, n from "Parent", generate_series(1, 2) n;
    insert into keyless select id, null, '(0.1,2)' from "Parent", generate_series(1, 2);
    alter database app set datestyle = 'SQL, DMY'; alter database app set extra_float_digits = -3;
    alter database app set intervalstyle = sql_standard; alter database app set timezone = 'Asia/Kolkata';"#;

const VALUES: &[(&str, &str)] = &[
    ("t", "''"),
    ("t", "null"),
    ("t", r#"E' it''s "(a,b)" \\ \n\t$$ é😀'"#),
    ("t", "'NULL'"),
    ("\"f (8)\"", "0.1::float8 + 0.2"),
    ("\"f (8)\"", "'-0'"),
    ("\"f (8)\"", "'NaN'"),
    ("exact", "1.500"),
    ("j", r#"'{"a": 1,  "a": "\""}'"#),
    ("b", r"'\x00ff5c22'"),
    ("span", "'-1 day +02:00:00.000001'"),
    ("m", r#"'a,"b'"#),
    ("p", "row(null, null)"),
    ("p", r#"row('"', '[0:1]={1,NULL}')"#),
    ("a", r#"array['', null, 'NULL', '{\}']"#),
    ("r", "'[2001-02-03 04:05:06.789012, infinity)'"),
    ("x", "'a<b/>'"),
];

fn statement() -> impl Strategy<Value = String> {
    (0..9, 1..7, 1..7, select(VALUES)).prop_map(|(kind, one, other, (column, value))| match kind {
        0 => format!(r#"insert into "Parent" (id, {column}) values ({one}, {value}) on conflict do nothing"#),
        1 | 2 => format!(r#"update "Parent" set {column} = {value} where id <= {one}"#),
        3 => format!(r#"delete from "Parent" where id = {one}"#),
        4 => format!(r#"update "Parent" set id = {other} where id = {one} and {other} not in (select id from "Parent")"#),
        5 => format!(r#"insert into child select id, {other} from "Parent" where id >= {one} on conflict (parent, n) do update set t = 'again'"#),
        6 => format!("update child set n = n + 11 where parent = {one} and n < 10 and (parent, n + 11) not in (select parent, n from child)"),
        7 => format!(r#"insert into keyless select id, null, '(0.1,2)' from "Parent" where id = {one}"#),
        _ => format!("delete from keyless where ctid = (select min(ctid) from keyless where parent = {one})"),
    })
}

#[test]
fn any_changes_and_their_undo_give_the_same_dump() {
    let real = Real::with(SCHEMA);
    for (at, (column, value)) in VALUES.iter().enumerate() {
        real.sql(&format!(r#"update "Parent" set {column} = {value} where id = {}"#, at % 4 + 1));
    }
    let before = real.dump();
    let change = prop::collection::vec(statement(), 1..5).prop_map(|statements| statements.join(";\n"));
    let config = Config {
        cases: 16,
        rng_seed: RngSeed::Fixed(8),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(change, 1..3), |changes| {
        let ids: Vec<String> = changes.iter().map(|sql| real.change(sql)).collect();
        real.run(&["db", "undo", &ids[0], "--and-later"]).exits(0);
        prop_assert_eq!(&real.dump(), &before);
        Ok(())
    });
    outcome.unwrap();
    assert_ne!(real.sql("select is_called from audit_id_seq"), "f", "no cascade reached a trigger");
}
