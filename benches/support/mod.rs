//! Times whole programs, and prints the figures as a Markdown table.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const MOST_RUNS: usize = 9;
/// No further run starts once the runs have taken this long.
const PATIENCE: Duration = Duration::from_secs(4);

/// `PGTWICE_BINARY` names another build to time.
pub fn binary() -> String {
    std::env::var("PGTWICE_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_pgtwice").to_owned())
}

/// The arguments after `--`, without the flag that cargo adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}

/// Squawk's native binary, from `SQUAWK`. Its Node launcher would add its own start-up time.
pub fn squawk() -> Option<Command> {
    let mut command = Command::new(std::env::var_os("SQUAWK")?);
    command.args(["--reporter", "json"]);
    Some(command)
}

pub fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// Of several runs, each of which says how long its own work took.
pub fn median(mut run: impl FnMut() -> Duration) -> Duration {
    let mut times = vec![run()];
    while times.len() < MOST_RUNS && times.iter().sum::<Duration>() < PATIENCE {
        times.push(run());
    }
    times.sort();
    times[times.len() / 2]
}

/// Runs a program that must do its job, whatever its verdict. Returns its standard error.
pub fn run(command: &mut Command, input: &str) -> String {
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the program starts");
    child.stdin.take().expect("its input").write_all(input.as_bytes()).expect("it reads its input");
    let ended = child.wait_with_output().expect("the program ends");
    let log = String::from_utf8_lossy(&ended.stderr).into_owned();
    assert!(matches!(ended.status.code(), Some(0 | 1)), "{command:?}: {log}");
    log
}

pub fn shown(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds < 1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{seconds:.1} s"),
    }
}

pub fn print_heading(columns: &[&str]) {
    println!("\n| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

pub fn print_row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}
