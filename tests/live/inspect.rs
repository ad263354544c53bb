use crate::real::Real;
use crate::support::each;

const SCHEMA: &str = r#"
    create schema other;
    create table teams (id int primary key);
    create table other.teams ();
    create table "Users" (z int primary key, a text unique check (a <> ''), team int references teams);
    create table posts (author int references "Users");
    create index by_team on "Users" (team);
    create trigger keep before update on "Users" for each row execute function suppress_redundant_updates_trigger();
    create policy own on "Users" using (z = 1);
    create table parted (n int) partition by list (n);
    create table part partition of parted default;"#;

#[test]
fn one_table_is_described_with_its_foreign_keys_both_ways() {
    let real = Real::with(SCHEMA);
    let table = real.data(&["db", "inspect", "Users", "--target", "dev"])["table"].take();
    let names = ["columns", "keys", "indexes", "triggers", "policies", "foreignKeys", "referencedBy"]
        .map(|part| each(&table[part], "name").join(" "));
    let keys = r#""Users_pkey" "Users_a_key""#;
    assert_eq!(
        names,
        ["z a team", keys, "by_team", "keep", "own", r#""Users_team_fkey""#, "posts_author_fkey on public.posts"]
    );
    assert_eq!(real.data(&["db", "inspect", "Users"])["table"], table);
    for (name, cause) in [("teams", "other.teams, public.teams"), ("post", "Did you mean posts?"), ("x'\\", "no table")]
    {
        real.run(&["db", "inspect", name, "--target", "dev"]).exits(2).says(cause);
    }
    real.run(&["db", "inspect", "teams"]).exits(2).says("other.teams, public.teams");
    real.run(&["db", "inspect", "post"]).exits(2).says("Did you mean posts?");
}

#[test]
fn only_a_real_database_has_row_estimates() {
    let real = Real::with(SCHEMA);
    real.sql("insert into parted select generate_series(1, 500); analyze part");
    let rows =
        |args: &[&str]| real.data(&[&["db", "inspect", "parted"], args].concat())["tables"][0]["estimatedRows"].take();
    assert!(rows(&["--target", "dev"]).as_u64().unwrap() >= 500);
    assert!(rows(&[]).is_null());
}
