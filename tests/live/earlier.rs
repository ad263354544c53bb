use crate::drift::headlines;
use crate::support::Sandbox;

const EARLIER: &str = "
    create table if not exists t (id int primary key, at timestamptz default clock_timestamp());
    insert into t (id) values (1) on conflict do nothing;
    create or replace function f(a int) returns int language sql as 'select 1';";

#[test]
fn a_skipped_column_and_a_leftover_overload_are_found() {
    let sandbox = Sandbox::graphile(&[], EARLIER);
    sandbox.commit_all();
    sandbox.run(&["test", "--from", "HEAD"]).exits(0).says("the same after the text from HEAD");

    sandbox.write("migrations/current.sql", EARLIER.replace("key,", "key, email text,").replace("a int", "a bigint"));
    sandbox.run(&["test"]).exits(0);
    sandbox.write("old.sql", EARLIER);
    for source in ["HEAD", "old.sql"] {
        let result = sandbox.run(&["test", "--from", source, "--format", "json"]).exits(1).data();
        assert_eq!(
            headlines(&result["from"]["differences"])[..2],
            ["missing column email", "extra function public.f(integer)"]
        );
        assert_eq!(result["issues"][0]["line"], 2);
    }
    sandbox.run(&["test", "--from", "nowhere"]).exits(2).says("no file, and no git reference");
}

#[test]
fn an_edit_can_fail_only_over_the_earlier_text() {
    let sandbox = Sandbox::with(&[("migrations/001_f.sql", EARLIER)]);
    sandbox.commit_all();
    sandbox.write("migrations/001_f.sql", EARLIER.replace("returns int", "returns bigint"));
    sandbox.run(&["test", "--from", "HEAD"]).exits(1).says("cannot change return type");
    sandbox.write("migrations/002_new.sql", "create table if not exists u ();");
    sandbox.run(&["test", "--from", "HEAD"]).exits(0).says("no earlier text");
}

#[test]
fn the_parts_of_a_current_folder_are_read_as_they_were() {
    let sandbox = Sandbox::with(&[(".gmrc", "{}"), ("migrations/current/1-a.sql", EARLIER)]);
    sandbox.commit_all();
    std::fs::remove_file(sandbox.root.join("migrations/current/1-a.sql")).unwrap();
    sandbox.write("migrations/current/2-b.sql", "create table if not exists u ();");
    let result = sandbox.data(&["test", "--from", "HEAD"]);
    assert_eq!(headlines(&result["from"]["differences"])[0], "extra table public.t");
}

#[test]
fn the_earlier_text_is_found_behind_a_link() {
    let sandbox = Sandbox::with(&[(".gmrc", "{}"), ("real/current.sql", EARLIER)]);
    std::os::unix::fs::symlink("real", sandbox.root.join("migrations")).unwrap();
    sandbox.commit_all();
    sandbox.write("real/current.sql", EARLIER.replace("key,", "key, email text,"));
    let result = sandbox.data(&["test", "--from", "HEAD"]);
    assert_eq!(headlines(&result["from"]["differences"])[0], "missing column email");
}
