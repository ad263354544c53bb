//! Whole histories of real projects, beside the other ways to check them.
//!
//! `cargo bench --bench histories -- analyze|test PROJECT…`. `test` runs the projects' SQL, with none of pgtwice's guards.

#[path = "support/mod.rs"]
mod timing;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use pgtwice::internals::cache::Cache;
use pgtwice::internals::connect::{Address, Session};
use pgtwice::internals::project::{self, HookAction, HookTime, LoadOptions, Migration, Project};
use pgtwice::internals::scratch::{Login, Scratch, ServerOptions, Servers};
use timing::{median, shown, timed};
use tokio_util::sync::CancellationToken;

type Times = [Duration; 3];

fn main() {
    let arguments = timing::arguments();
    let (columns, measure): (_, fn(&Project) -> Times) = match arguments.first().map(String::as_str) {
        Some("analyze") => (["History", "Squawk", "pgtwice, no cache", "pgtwice, cached"], analysis),
        Some("test") => (["History", "Clone and dump", "Floor", "pgtwice, no cache"], testing),
        _ => return println!("Name `analyze` or `test`, and the projects' folders."),
    };
    timing::print_heading(&columns);
    let print = |name: &str, times: Times| timing::print_row(&[&[name.to_owned()], &times.map(shown)[..]].concat());
    let mut totals = Times::default();
    for folder in arguments[1..].iter().map(Path::new) {
        let times = measure(&project::load(folder, &LoadOptions::default()).expect("a project"));
        totals.iter_mut().zip(times).for_each(|(total, time)| *total += time);
        print(&folder.file_name().unwrap_or_default().to_string_lossy(), times);
    }
    print("All", totals);
}

fn analysis(project: &Project) -> Times {
    let mut squawk = timing::squawk().expect("SQUAWK names Squawk's binary");
    let files = project.migrations.iter().flat_map(|migration| migration.script.files());
    squawk.args(files.map(|file| project.path_of(&file.name)).filter(|path| path.is_file()));
    [squawk, validate_all(project, &["--no-cache"]), validate_all(project, &[])].map(|mut command| {
        timing::run(&mut command, "");
        median(|| timed(|| drop(timing::run(&mut command, ""))))
    })
}

fn testing(project: &Project) -> Times {
    let mut ours = validate_all(project, &["--test", "--no-cache"]);
    let ours = median(|| timed(|| drop(timing::run(&mut ours, ""))));
    [on_new_server(project, clone_and_dump), on_new_server(project, run_three_times), ours]
}

fn validate_all(project: &Project, flags: &[&str]) -> Command {
    let mut command = Command::new(timing::binary());
    command.current_dir(&project.root).args(["validate-all", "--format", "json"]).args(flags);
    command
}

/// Starting the server counts, as it does for pgtwice.
fn on_new_server(project: &Project, work: fn(&Project, &dyn Scratch)) -> Duration {
    timed(|| {
        let pg_bin = std::env::var_os("PGTWICE_PG_BIN").map(PathBuf::from);
        let servers = Servers::new(ServerOptions { pg_bin, ..ServerOptions::default() });
        let mut server = servers.lease(project, &Cache::disabled(), &CancellationToken::new()).expect("a server");
        server.reset().expect("an empty database");
        let hooks = project.hooks.iter().filter(|hook| hook.when == HookTime::AfterReset);
        let hooks =
            hooks.filter_map(|hook| if let HookAction::Sql(script) = &hook.action { Some(script) } else { None });
        for script in project.setup.iter().chain(hooks) {
            connect(project, &server.address(Login::Root)).execute(script.text()).expect("the set-up runs");
        }
        work(project, &*server);
    })
}

/// The floor: one connection, and nothing compared.
fn run_three_times(project: &Project, server: &dyn Scratch) {
    let session = connect(project, &server.address(Login::Owner));
    for migration in project.migrations.iter().take_while(|migration| succeeds(&session, migration)) {
        for _ in 2..=3 {
            session.execute("begin").expect("a transaction");
            let succeeded = succeeds(&session, migration);
            session.execute("rollback").expect("a rollback");
            if !succeeded {
                break;
            }
        }
    }
}

/// Reruns each migration on a clone, and compares dumps.
fn clone_and_dump(project: &Project, server: &dyn Scratch) {
    let address = server.address(Login::Owner);
    let clone = address.clone().with("dbname", "clone");
    let admin = connect(project, &server.address(Login::Root).with("dbname", "template1"));
    let pg_dump = Path::new(&server.info().location).join("pg_dump");
    let dump = || {
        let output = Command::new(&pg_dump).args(["--restrict-key=same", &clone.secret_url()]).output();
        let output = output.expect("pg_dump runs");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    for migration in project.migrations.iter().take_while(|migration| succeeds(&connect(project, &address), migration))
    {
        let copy = format!("create database clone template \"{}\" strategy file_copy", project.database);
        admin.execute(&copy).expect("a clone");
        let first = dump();
        let _is_idempotent = (2..=3).all(|_| succeeds(&connect(project, &clone), migration) && dump() == first);
        admin.execute("drop database clone with (force)").expect("the clone goes");
    }
}

fn connect(project: &Project, address: &Address) -> Session {
    let session = Session::open(address, &CancellationToken::new()).expect("a session");
    for (name, value) in &project.pg_settings {
        session.execute(&format!("select set_config($a${name}$a$, $a${value}$a$, false)")).expect("a setting");
    }
    session
}

fn succeeds(session: &Session, migration: &Migration) -> bool {
    let mut queries = migration.queries.iter().map(|query| &migration.script.text()[query.clone()]);
    queries.all(|query| session.send(query).expect("the server answers").error.is_none())
}
