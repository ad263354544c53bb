//! Sets pgtwice up for git or an agent.

use std::path::Path;

use serde::Serialize;

use crate::error::Result;
use crate::integrate::git::{self, Repository};
use crate::integrate::install::{self, Edit, Installed, Launcher};
use crate::project::paths;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    /// `pgtwice check` before each commit
    GitHook,
    /// The MCP server, and hooks around edits to migrations
    ClaudeCode,
    /// The MCP server
    Cursor,
    /// The MCP server
    Codex,
}

#[derive(Debug, Serialize)]
pub struct InstallResult {
    pub files: Vec<Installed>,
    pub notes: Vec<String>,
}

/// An agent's files go to `folder` if it is given, else to the top of the repository, where agents start.
pub fn run(tool: Tool, folder: Option<&Path>) -> Result<InstallResult> {
    let start = paths::absolute(folder.unwrap_or(Path::new(".")));
    let base = git::top_level(&start).filter(|_| folder.is_none() || tool == Tool::GitHook).unwrap_or(start);
    let launcher = Launcher::detect(&base)?;
    let (edits, next) = match tool {
        Tool::GitHook => (vec![install::git_hook(&Repository::around(&base)?, &launcher)?], None),
        Tool::ClaudeCode => {
            (install::claude_code(&base, &launcher)?, Some("Restart Claude Code, and approve the server."))
        }
        Tool::Cursor => (install::cursor(&base, &launcher)?, Some("Turn the server on in Cursor's MCP settings.")),
        Tool::Codex => (install::codex(&base, &launcher)?, Some("Codex reads this file once you trust the project.")),
    };
    let files: Vec<Installed> = edits.into_iter().map(Edit::apply).collect::<Result<_>>()?;
    let mut notes = Vec::new();
    if files.iter().any(|file| file.changed) {
        if let Launcher::Absolute(program) = &launcher {
            notes.push(format!("pgtwice is not on PATH, so this names {program}, which others will not have."));
        }
        notes.extend(next.map(str::to_owned));
    }
    Ok(InstallResult { files, notes })
}
