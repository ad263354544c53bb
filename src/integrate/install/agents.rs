//! The MCP server and the edit hooks, in each agent's project configuration.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{Edit, Launcher};
use crate::error::{Error, ErrorCode, Result};
use crate::integrate::claude_code::{EDITING_TOOLS, SHELL_TOOL};

const SERVER: &str = "pgtwice";
/// Codex's default can be too short for a long history's first test.
const CODEX_TOOL_SECONDS: i64 = 300;

pub fn claude_code(base: &Path, launcher: &Launcher) -> Result<Vec<Edit>> {
    let command = format!("{} hook claude-code", launcher.shell_word("\"$CLAUDE_PROJECT_DIR\""));
    let settings = edit_json(base.join(".claude/settings.json"), |settings| {
        let hooks = settings.entry("hooks").or_insert(json!({})).as_object_mut()?;
        let editing = EDITING_TOOLS.join("|");
        for (event, matcher) in [("PreToolUse", format!("{editing}|{SHELL_TOOL}")), ("PostToolUse", editing)] {
            let groups = hooks.entry(event).or_insert(json!([])).as_array_mut()?;
            if !groups.iter().map(Value::to_string).any(|group| group.contains(SERVER) && group.contains("claude-code"))
            {
                let handler = json!({ "type": "command", "command": command, "timeout": 30 });
                groups.push(json!({ "matcher": matcher, "hooks": [handler] }));
            }
        }
        Some(())
    })?;
    Ok(vec![add_server(base.join(".mcp.json"), &launcher.program("."))?, settings])
}

pub fn cursor(base: &Path, launcher: &Launcher) -> Result<Vec<Edit>> {
    Ok(vec![add_server(base.join(".cursor/mcp.json"), &launcher.program("${workspaceFolder}"))?])
}

pub fn codex(base: &Path, launcher: &Launcher) -> Result<Vec<Edit>> {
    use toml_edit::{Array, DocumentMut, Item, Table, value};
    let path = base.join(".codex/config.toml");
    let edit = Edit::new(path.clone(), |existing| {
        let parsed = existing.unwrap_or_default().parse::<DocumentMut>();
        let mut config = parsed.map_err(|cause| unmergeable(&path, cause.message()))?;
        let mut no_servers = Table::new();
        no_servers.set_implicit(true);
        let servers = config.entry("mcp_servers").or_insert(Item::Table(no_servers)).as_table_like_mut();
        let servers = servers.ok_or_else(|| unmergeable(&path, "`mcp_servers` is not a table"))?;
        if servers.contains_key(SERVER) {
            return Ok(existing.unwrap_or_default().to_owned());
        }
        let mut server = Table::new();
        server["command"] = value(launcher.program("."));
        server["args"] = value(Array::from_iter(["mcp"]));
        server["tool_timeout_sec"] = value(CODEX_TOOL_SECONDS);
        servers.insert(SERVER, Item::Table(server));
        Ok(config.to_string())
    })?;
    Ok(vec![edit])
}

/// An entry that is there already stays as it is, with whatever flags and variables it has.
fn add_server(path: PathBuf, program: &str) -> Result<Edit> {
    edit_json(path, |config| {
        let servers = config.entry("mcpServers").or_insert(json!({})).as_object_mut()?;
        servers.entry(SERVER).or_insert(json!({ "command": program, "args": ["mcp"] }));
        Some(())
    })
}

/// `merge` gives `None` if a value is not of the kind that the agent documents.
fn edit_json(path: PathBuf, merge: impl FnOnce(&mut Map<String, Value>) -> Option<()>) -> Result<Edit> {
    Edit::new(path.clone(), |existing| {
        let text = existing.map(|text| text.trim_start_matches('\u{feff}')).filter(|text| !text.trim().is_empty());
        let text = text.unwrap_or("{}");
        let before: Map<String, Value> = serde_json::from_str(text).map_err(|cause| unmergeable(&path, cause))?;
        let mut config = before.clone();
        merge(&mut config).ok_or_else(|| unmergeable(&path, "a setting has an unexpected shape"))?;
        Ok(if config == before {
            existing.unwrap_or(text).to_owned()
        } else {
            format!("{:#}\n", Value::Object(config))
        })
    })
}

fn unmergeable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Config, format!("Cannot merge into {}: {cause}. Nothing was changed.", path.display()))
}
