//! What a user would run for the same end as a job, where there is such a thing.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::jobs::{Job, QUERY, Setting};
use crate::timing::{self, median, timed};
use crate::workload::{CURRENT, Workload};

pub fn of(workload: &Workload, job: &Job) -> Option<(&'static str, Duration)> {
    let psql = |sql| with(workload.client("psql"), ["--no-psqlrc", "--command", sql]);
    let (name, mut commands) = match job.command.as_str() {
        "analyze" => ("Squawk", vec![with(timing::squawk()?, [CURRENT])]),
        "validate-all" => ("Squawk", vec![with(timing::squawk()?, workload.files())]),
        "test" if job.setting == Setting::Edited => ("by hand", by_hand(workload)?),
        "drift --target dev" => {
            ("two `pg_dump`s", (0..2).map(|_| with(workload.client("pg_dump"), ["--schema-only"])).collect())
        }
        "db inspect --target dev" => ("`psql`", vec![psql("\\d+")]),
        "db inspect t0 --target dev" => ("`psql`", vec![psql("\\d+ t0")]),
        query if query.starts_with("db query") => ("`psql`", vec![psql(QUERY)]),
        _ => return None,
    };
    let mut run_all = || {
        for command in &mut commands {
            let ended = command.current_dir(&workload.sandbox.root).stdout(Stdio::null()).output().expect("it starts");
            // Squawk fails when it has findings.
            assert!(ended.status.success() || name == "Squawk", "{name}: {}", String::from_utf8_lossy(&ended.stderr));
        }
    };
    Some((name, median(|| timed(&mut run_all))))
}

/// A reset, three runs and three dumps, with the program that `GRAPHILE_MIGRATE` names.
fn by_hand(workload: &Workload) -> Option<Vec<Command>> {
    let (program, address) = (std::env::var("GRAPHILE_MIGRATE").ok()?, &workload.server.address);
    let url = address.clone().with("dbname", "manual").secret_url();
    let graphile = |arguments: [&str; 2]| {
        let mut command = with(workload.sandbox.command(&program), arguments);
        command.env("DATABASE_URL", &url).env("ROOT_DATABASE_URL", address.secret_url());
        command
    };
    let dump = || with(Command::new(workload.server.binaries.join("pg_dump")), [&url]);
    let runs = (0..3).flat_map(|_| [graphile(["run", CURRENT]), dump()]);
    Some([graphile(["reset", "--erase"])].into_iter().chain(runs).collect())
}

fn with(mut command: Command, arguments: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>) -> Command {
    command.args(arguments);
    command
}
