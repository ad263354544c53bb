//! Runs a command hook as graphile-migrate does, against the scratch database.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio_util::sync::CancellationToken;

use crate::connect::{Address, cancelled};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{HookTime, Project};
use crate::scratch::Login;

/// They lead to the project's real databases.
const HIDDEN_VARIABLES: [&str; 3] = ["DATABASE_URL", "SHADOW_DATABASE_URL", "ROOT_DATABASE_URL"];
const UNUSABLE_URL: &str = "postgres://use-gm-dburl.invalid/USE_GM_DBURL";
const SHOWN_LINES: usize = 10;

pub(in crate::runner) fn run(
    project: &Project,
    (when, command, login): (HookTime, &str, Login),
    address: &Address,
    cancel: &CancellationToken,
) -> Result<()> {
    let failure = |cause: String| {
        Error::new(ErrorCode::Setup, format!("The {} command `{command}` failed: {cause}", when.name()))
    };
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(&project.root).envs(&project.env.0).process_group(0);
    shell.envs(HIDDEN_VARIABLES.map(|name| (name, UNUSABLE_URL))).env_remove("GM_SHADOW").env_remove("GM_DBUSER");
    shell.env("GM_DBURL", address.secret_url()).env("GM_DBNAME", address.database());
    if login == Login::Owner {
        shell.env("GM_DBUSER", address.user());
    }
    // Standard output is for results, and a pipe that nobody reads would fill up.
    let spawned = tempfile::tempfile().and_then(|log| {
        Ok((shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?, log))
    });
    let (mut child, mut log) = spawned.map_err(|cause| failure(cause.to_string()))?;

    let (started, limit) = (Instant::now(), crate::runner::database::time_limit(project));
    while matches!(child.try_wait(), Ok(None)) && !cancel.is_cancelled() && started.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(5));
    }
    // This also ends what it left running in the background.
    let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
    let status = child.wait().map_err(|cause| failure(cause.to_string()))?;
    if cancel.is_cancelled() {
        return Err(cancelled());
    }
    if status.success() {
        return Ok(());
    }
    let mut output = Vec::new();
    let _ = log.rewind().and_then(|()| log.read_to_end(&mut output));
    let output = address.without_password(&String::from_utf8_lossy(&output));
    let lines: Vec<&str> = output.lines().collect();
    let ending = if started.elapsed() < limit { status.to_string() } else { format!("it ran for over {limit:?}") };
    Err(failure(format!("{ending}\n{}", lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"))))
}
