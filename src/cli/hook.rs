//! `pgtwice hook`, which an agent calls around its tools.

use super::session::standard_input;
use super::{Session, output};
use crate::commands::hook;
use crate::diagnostic::Finding;
use crate::error::{Error, ErrorCode, Result};
use crate::integrate::claude_code::{self, Event};
use crate::report;

#[derive(clap::Args)]
#[command(after_help = "It reads the agent's event on standard input. `pgtwice install claude-code` sets it up.")]
pub struct Args {
    agent: Agent,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Agent {
    ClaudeCode,
}

/// Exit code 2 would block the agent's tool, so a failure of pgtwice's own gives 1.
pub fn run(session: &Session, Args { agent: Agent::ClaudeCode }: &Args) -> Result<bool> {
    Ok(answer(session).inspect_err(|error| output::notice(&error.message)).is_ok())
}

fn answer(session: &Session) -> Result<()> {
    let event: Event = serde_json::from_slice(&standard_input()?)
        .map_err(|cause| Error::new(ErrorCode::Usage, format!("Standard input is not a hook's event: {cause}")))?;
    if let Some(reason) = hook::bypass(&event, &session.options.env) {
        return output::print_json(&claude_code::deny(&reason));
    }
    let Some(file) = event.edited_file() else { return Ok(()) };
    let answer = match event.hook_event_name.as_str() {
        "PreToolUse" => hook::objection(&file).map(|reason| claude_code::deny(&reason)),
        "PostToolUse" => {
            let findings = hook::findings_after_edit(&file, &session.options_for_agent(), &session.cache)?;
            (!findings.is_empty()).then(|| claude_code::feedback(&feedback(&findings)))
        }
        _ => None,
    };
    answer.map_or(Ok(()), |answer| output::print_json(&answer))
}

fn feedback(findings: &[Finding]) -> String {
    let lines: String = findings.iter().map(report::plain_line).collect();
    format!("pgtwice analyzed the migration that you edited. Mend its errors, then run `pgtwice test`.\n{lines}")
}
