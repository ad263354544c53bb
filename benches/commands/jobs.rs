//! What is timed: each command, and the MCP tool that does the same.

use serde_json::{Value, json};

use crate::workload::CURRENT;

#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    NoCache,
    /// The cache is warm, and the current migration has just been saved.
    Edited,
    /// The same, with statements to fix.
    Broken,
    Staged,
    Seeded,
    Target,
}

pub struct Job {
    pub setting: Setting,
    /// Split as a shell would. Empty for a tool that has no command of its own.
    pub command: String,
    pub tool: Option<(&'static str, Value)>,
}

pub const QUERY: &str = "select count(*) from t0 where name like '%7'";
pub const CHANGE: &str = "update t0 set name = name || 'x' where id <= 100";

pub fn all() -> Vec<Job> {
    use Setting::*;
    let job = |setting, command: &str, tool| Job { setting, command: command.to_owned(), tool };
    let tool = |name| Some((name, json!({})));
    let with = |name, key: &str, value: Value| Some((name, json!({ key: value })));
    let (test, validate, fix) = ("test_migration_idempotency", "validate_all_migrations", "suggest_idempotency_fixes");
    vec![
        job(NoCache, "analyze", tool("analyze_migration_safety")),
        job(NoCache, "validate-all", tool(validate)),
        job(NoCache, "validate-all --test", with(validate, "includeIdempotencyTest", true.into())),
        job(NoCache, "test", tool(test)),
        job(Edited, "analyze", tool("analyze_migration_safety")),
        job(Edited, &format!("check {CURRENT}"), None),
        job(Staged, "check", None),
        job(Edited, "hook claude-code", None),
        job(Edited, "validate-all", tool(validate)),
        job(Broken, "fix --no-verify", with(fix, "analysisType", "basic".into())),
        job(Broken, "fix", tool(fix)),
        job(Edited, "test", tool(test)),
        job(Edited, "test --from HEAD", None),
        job(Edited, "impact", tool("simulate_impact")),
        job(Edited, "db inspect --migrations", tool("inspect_schema")),
        job(Edited, "doctor", None),
        job(Edited, "explain", None),
        job(Seeded, "test", tool(test)),
        job(Seeded, "impact", tool("simulate_impact")),
        job(Target, "drift --target dev", tool("check_schema_drift")),
        job(Target, "db inspect --target dev", with("inspect_schema", "target", "dev".into())),
        job(Target, "db inspect t0 --target dev", Some(("inspect_schema", json!({ "target": "dev", "table": "t0" })))),
        job(Target, &format!("db query \"{QUERY}\" --target dev"), with("query", "sql", QUERY.into())),
        job(
            Target,
            &format!("db propose \"{CHANGE}\" --target dev"),
            Some(("propose_change", json!({ "target": "dev", "sql": CHANGE }))),
        ),
        job(Target, "db apply", tool("apply_change")),
        job(Target, "db undo", None),
        job(Target, "db log", tool("get_change_history")),
    ]
}

impl Job {
    /// For example `test, seeded`.
    pub fn label(&self) -> String {
        let command = self.command.split(['"']).next().unwrap_or_default().replace("--target dev", "");
        let setting = match self.setting {
            Setting::NoCache => ", no cache",
            Setting::Staged => ", staged",
            Setting::Seeded => ", seeded",
            Setting::Edited | Setting::Broken | Setting::Target => "",
        };
        format!("`{}`{setting}", command.trim().replace(CURRENT, "FILE"))
    }
}
