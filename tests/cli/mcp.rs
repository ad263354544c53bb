//! The MCP server, spoken to in plain JSON-RPC. `tests/ecosystem` drives it with the official SDK.

use serde_json::json;

use crate::client::Client;
use crate::support::{Sandbox, each};

const BROKEN: &str = "create table t (id int primary key);\n";

impl Client {
    /// Starts a test that would take a minute, and returns once its SQL is running.
    fn begin_slow_test(&mut self, sandbox: &Sandbox) {
        sandbox.write("migrations/current.sql", "select pg_sleep(59);");
        self.begin(2, "test_migration_idempotency", json!({}));
        assert_eq!(self.receive()["method"], "notifications/progress");
        wait_until(|| self.server_processes().iter().any(|title| title.contains("SELECT")));
    }

    /// The titles of the processes that work in this client's scratch folder.
    fn server_processes(&self) -> Vec<String> {
        let listed = std::process::Command::new("ps").args(["-A", "-o", "pid=,ppid=,command="]).output().unwrap();
        let listed = String::from_utf8_lossy(&listed.stdout).into_owned();
        let ours = listed.lines().filter(|line| line.contains(self.scratch.path().to_str().unwrap()));
        let parents: Vec<&str> = ours.filter_map(|line| line.split_whitespace().next()).collect();
        listed
            .lines()
            .filter(|line| line.split_whitespace().take(2).any(|id| parents.contains(&id)))
            .map(str::to_owned)
            .collect()
    }
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let waited =
        (0..600).take_while(|_| !condition()).map(|_| std::thread::sleep(std::time::Duration::from_millis(50)));
    assert!(waited.count() < 600);
}

#[test]
fn the_tools_give_what_the_commands_give_and_write_nothing() {
    let sandbox = Sandbox::graphile(&["create table old (id int primary key);"], BROKEN);
    sandbox.commit_all();
    let mut client = Client::start(&sandbox);
    assert_eq!(client.data("analyze_migration_safety", json!({})), sandbox.data(&["analyze"]));
    assert_eq!(
        client.data("validate_all_migrations", json!({ "parallelExecution": false })),
        sandbox.data(&["validate-all"])
    );
    assert_eq!(client.data("suggest_idempotency_fixes", json!({ "migrationContent": BROKEN })), sandbox.data(&["fix"]));
    let tested = client.data("test_migration_idempotency", json!({ "migrationFile": "committed/000001.sql" }));
    assert_eq!(tested["test"]["details"][1]["sqlstate"], "42P07");
    sandbox.git(&["status", "--porcelain"]).prints_nothing();
}

#[test]
fn options_leave_parts_out() {
    let sandbox = Sandbox::with(&[("migrations/1.sql", BROKEN)]);
    let mut client = Client::start(&sandbox);
    let analysis = client.data("analyze_migration_safety", json!({ "includeRecommendations": false }));
    assert_eq!(each(&analysis["idempotency"]["issues"], "fix"), ["null"]);
    let validation = client.data("validate_all_migrations", json!({ "includeSafetyAnalysis": false }));
    assert_eq!(validation["migrations"][0]["analysis"].get("safety"), None);
    let fix = client.data("suggest_idempotency_fixes", json!({ "migrationContent": BROKEN, "analysisType": "basic" }));
    assert_eq!((&fix["complete"], &fix["verified"]), (&true.into(), &false.into()));
}

#[test]
fn a_long_result_keeps_its_totals_its_worst_and_all_of_the_fix() {
    let bodies: Vec<String> =
        (0..400).map(|n| format!("create table t{n} (id int primary key, a text, b text);")).collect();
    let sandbox = Sandbox::graphile(&bodies.iter().map(String::as_str).collect::<Vec<_>>(), BROKEN);
    let mut client = Client::start(&sandbox);
    let validation = client.data("validate_all_migrations", json!({}));
    assert!(validation.to_string().len() < 21_000);
    assert_eq!((&validation["truncated"], &validation["totals"]["migrations"]), (&true.into(), &401.into()));
    assert_eq!(validation["migrations"][0]["file"], "migrations/current.sql");

    let long = bodies.join("\n").replace(" t", " u").replace("uable", "table").replace("uext", "text");
    let fix = client.data("suggest_idempotency_fixes", json!({ "migrationContent": long, "analysisType": "basic" }));
    assert_eq!(fix["fixedSql"], long.replace("table", "table if not exists"));
    assert_eq!(fix["truncated"], true);
}

#[test]
fn a_failure_says_what_to_do_and_the_server_goes_on() {
    let sandbox = Sandbox::graphile(&[], "");
    sandbox.write("../outside.sql", "select 1;");
    std::os::unix::fs::symlink("../outside.sql", sandbox.root.join("link.sql")).unwrap();
    let mut client = Client::start(&sandbox);
    for file in ["../outside.sql", "link.sql", "../missing.sql"] {
        assert!(
            client.error("analyze_migration_safety", json!({ "migrationFile": file })).contains("outside the project")
        );
    }
    assert!(client.error("analyze_migration_safety", json!({ "migrationFile": ".gmrc" })).contains("not an SQL file"));
    assert!(client.error("validate_all_migrations", json!({ "projectPath": "gone" })).contains("Check projectPath"));
    assert!(client.error("test_migration_idempotency", json!({ "iterations": 11 })).contains("from 2 to 10"));
    assert!(client.error("test_migration_idempotency", json!({ "file": "a.sql" })).contains("migrationFile"));
}

#[test]
fn a_project_elsewhere_runs_no_code() {
    let (home, elsewhere) = (Sandbox::empty(), Sandbox::graphile(&[], "select 1;"));
    elsewhere.write(".gmrc", "{afterReset: {_: 'command', command: 'touch ran'}}");
    elsewhere.write("pgtwice.toml", "scratch.run-hooks = ['afterReset']");
    let mut client = Client::start(&home);
    client.data("test_migration_idempotency", json!({ "projectPath": elsewhere.root }));
    assert!(!elsewhere.root.join("ran").exists());

    std::fs::rename(elsewhere.root.join(".gmrc"), elsewhere.root.join(".gmrc.js")).unwrap();
    assert!(
        client.error("test_migration_idempotency", json!({ "projectPath": elsewhere.root })).contains("only under")
    );
}

#[test]
fn calls_overlap_and_cancelling_one_stops_its_sql() {
    let sandbox = Sandbox::graphile(&["select 1;"], "");
    let mut client = Client::start(&sandbox);
    client.begin_slow_test(&sandbox);
    let other = client.data("test_migration_idempotency", json!({ "migrationFile": "000001.sql" }));
    assert_eq!(other["test"]["passed"], true);
    client.send(json!({ "method": "notifications/cancelled", "params": { "requestId": 2 } }));
    wait_until(|| !client.server_processes().iter().any(|title| title.contains("SELECT")));
}

#[test]
fn the_scratch_server_ends_with_the_client() {
    for by_signal in [true, false] {
        let sandbox = Sandbox::graphile(&[], "");
        let mut client = Client::start(&sandbox);
        client.begin_slow_test(&sandbox);
        if by_signal {
            nix::sys::signal::kill(nix::unistd::Pid::from_raw(client.server.id() as i32), nix::sys::signal::SIGTERM)
                .unwrap();
        } else {
            drop(client.server.stdin.take());
        }
        assert!(client.server.wait().unwrap().success());
        assert_eq!(client.server_processes(), [""; 0]);
        assert_eq!(std::fs::read_dir(&client.scratch).unwrap().count(), 0);
    }
}
