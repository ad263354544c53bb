//! Files under names that are slightly off, and behind symbolic links.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Sandbox, each};

const BROKEN: &str = "create table t (id int primary key);";
const GUARDED: &str = "create table if not exists t (id int primary key);";

/// The disks of macOS usually take a name in any letter case.
fn minds_case(sandbox: &Sandbox) -> bool {
    !sandbox.root.with_file_name("PROJECT").exists()
}

#[test]
fn a_migration_that_is_misnamed_is_not_passed_over_in_silence() {
    for (other, misnamed, only_by_case) in [
        (".gmrc", "migrations/Current.sql", true),
        (".gmrc", "migrations/current.sql.txt", false),
        ("migrations/1_a.sql", "migrations/2_b.sql.txt", false),
        ("migrations/1_a.sql", "migrations/2_b.psql", false),
        ("migrations/1_a.sql", "migrations/v2_b.sql", false),
        ("migrations/1_a.sql", "migrations/b.sql", false),
        ("migrations/1_a.sql", "migrations/add_roles.sql", false),
        ("migrations/V1__a.sql", "migrations/V2_b.sql", false),
        ("migrations/V1__a.sql", "migrations/2_b.sql", false),
        ("migrations/1_a/migration.sql", "migrations/2_b/Migration.SQL", true),
    ] {
        let sandbox = Sandbox::with(&[(other, if other == ".gmrc" { "{}" } else { "" }), (misnamed, BROKEN)]);
        if only_by_case && !minds_case(&sandbox) {
            sandbox.run(&["analyze"]).exits(1);
            continue;
        }
        for command in [&["analyze"][..], &["fix", "--no-verify"], &["validate-all"], &["check", misnamed]] {
            sandbox.run(command).says(&format!("{misnamed}: This never runs"));
        }
    }
}

#[test]
fn sql_that_is_no_migration_raises_no_alarm() {
    let names = [
        "V1__a.sql",
        "U1__a.sql",
        "afterMigrate.sql",
        "views.sql",
        "V1__a.sql.conf",
        "schema.sql",
        "dev_seeds.sql",
        "auth.sql",
    ];
    let sandbox = Sandbox::with(&[("pgtwice.toml", "scratch.setup = 'Migrations/auth.sql'")]);
    names.iter().for_each(|name| sandbox.write(format!("Migrations/{name}"), ""));
    let data = sandbox.data(&["validate-all"]);
    assert_eq!((each(&data["migrations"], "passed"), each(&data["problems"], "issue")), (vec!["true".into()], vec![]));
}

#[test]
fn a_configuration_that_is_misnamed_is_pointed_out() {
    let sandbox = Sandbox::graphile(&["select 1;"], "");
    sandbox.write(".pgtwice.toml", "");
    fs::rename(sandbox.root.join(".gmrc"), sandbox.root.join(".gmrc.json")).unwrap();
    sandbox.run(&["analyze"]).exits(0).says(".pgtwice.toml is not read").says("Rename .gmrc.json to .gmrc");
    Sandbox::with(&[(".gmrc", "{migrationsFolder: 'db'}")]).run(&["analyze"]).says("The folder db does not exist");
}

#[test]
fn a_link_that_leads_nowhere_is_an_error() {
    for name in [".gmrc", "pgtwice.toml", "migrations/current.sql"] {
        let sandbox = Sandbox::graphile(&["select 1;"], "");
        let _ = fs::remove_file(sandbox.root.join(name));
        symlink("gone", sandbox.root.join(name)).unwrap();
        sandbox.run(&["analyze"]).exits(2).says(&format!("{name}: it is a link to gone, which does not exist"));
    }
}

#[test]
fn a_migration_behind_a_link_is_judged_as_itself() {
    for (config, link, target, real, own) in [
        (".gmrc", "migrations/current.sql", "../next.sql", "next.sql", "migrations/current.sql"),
        (".gmrc", "migrations", "real", "real/current.sql", "migrations/current.sql"),
        ("pgtwice.toml", "migrations", "real", "real/1.sql", "migrations/1.sql"),
    ] {
        let sandbox = Sandbox::with(&[(config, if config == ".gmrc" { "{}" } else { "" }), (real, BROKEN)]);
        let link = sandbox.root.join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(target, link).unwrap();
        assert_eq!(sandbox.data(&["analyze", real])["file"], own);

        sandbox.commit_all();
        sandbox.write(real, format!("{BROKEN}\n"));
        sandbox.git(&["add", real]).exits(0);
        sandbox.write(real, GUARDED);
        sandbox.run(&["check"]).exits(1).says("non_idempotent_table_creation");
        sandbox.run(&["check", real]).exits(0).prints_nothing();
        assert_eq!(sandbox.data(&["validate-all", "--since", "HEAD"])["summary"]["counted"], 1);
    }
}

#[test]
fn a_sealed_file_is_not_written_under_any_project() {
    let sandbox = Sandbox::graphile(&[BROKEN], "");
    sandbox.write("other/1.sql", "");
    let sealed = "migrations/committed/000001.sql";
    sandbox.run(&["fix", "--write", "--no-verify", "--project", "other", sealed]).exits(2).says("sealed");
    assert!(sandbox.read(sealed).contains(BROKEN));
}
