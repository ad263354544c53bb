//! What a project expects to find on its server and never creates.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::catalog::{Kind, ObjectKey};
use crate::project::{HookAction, Project};
use crate::runner::Failure;
use crate::sql::{Script, created_roles, quote_identifier, statements};

pub(in crate::runner) const WORKER_NOTE: &str =
    "Stood in a minimal graphile_worker schema, which the project uses but never creates.";
pub(in crate::runner) const WORKER_SCHEMA: &str = "
    create schema if not exists graphile_worker;
    create table graphile_worker.jobs (
      id bigserial primary key, queue_name text, task_identifier text not null, payload json not null default '{}',
      priority int not null default 0, run_at timestamptz, attempts int not null default 0, max_attempts int,
      last_error text, created_at timestamptz, updated_at timestamptz, key text unique, locked_at timestamptz,
      locked_by text, revision int not null default 0, flags jsonb);
    create function graphile_worker.add_job(
      identifier text, payload json default null, queue_name text default null, run_at timestamptz default null,
      max_attempts int default null, job_key text default null, priority int default null, flags text[] default null,
      job_key_mode text default 'replace'
    ) returns graphile_worker.jobs language sql as $$
      insert into graphile_worker.jobs (task_identifier, payload, queue_name, key) values ($1, coalesce($2, '{}'), $3, $6)
      on conflict (key) do update set payload = excluded.payload returning *
    $$;
    create function graphile_worker.remove_job(job_key text) returns graphile_worker.jobs language sql as $$
      delete from graphile_worker.jobs where key = $1 returning *
    $$;";

/// Learnt from the error of a first run, which sees through dynamic SQL and stands in nothing that a guard skips.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::runner) enum StandIn {
    Role(String),
    Database(String),
}

impl StandIn {
    pub fn missing_in(failure: &Failure) -> Option<Self> {
        let subject = failure.error.message().strip_suffix("\" does not exist")?;
        match subject.split_once(" \"")? {
            ("role", name) => Some(Self::Role(name.into())),
            ("database", name) => Some(Self::Database(name.into())),
            _ => None,
        }
    }

    /// If the project creates it somewhere, then using it too early is the project's fault.
    pub fn is_never_created(&self, project: &Project) -> bool {
        scripts(project).all(|script| match self {
            // Such a name is a placeholder that was not replaced.
            Self::Role(name) if name.starts_with(':') => false,
            Self::Role(name) => !created_roles(script.text()).contains(name),
            Self::Database(name) => !creates(script, "database", name),
        })
    }

    /// `administrator` is a role that must be able to grant it.
    pub fn sql(&self, administrator: Option<&str>) -> String {
        match self {
            Self::Role(name) => {
                let admin = administrator.map(|role| format!(" admin {}", quote_identifier(role)));
                format!("create role {}{}", quote_identifier(name), admin.unwrap_or_default())
            }
            Self::Database(name) => format!("create database {} template template0", quote_identifier(name)),
        }
    }

    pub fn key(&self) -> ObjectKey {
        let (kind, name) = match self {
            Self::Role(name) => (Kind::Role, name),
            Self::Database(name) => (Kind::Database, name),
        };
        ObjectKey { kind, parent: String::new(), name: quote_identifier(name) }
    }
}

/// One for all the roles, and one for each database.
pub(in crate::runner) fn notes(stand_ins: &[StandIn]) -> Vec<String> {
    let (mut notes, mut roles) = (Vec::new(), Vec::new());
    for stand_in in stand_ins {
        match stand_in {
            StandIn::Role(name) => roles.push(name.as_str()),
            StandIn::Database(name) => notes.push(format!(
                "Stood in an empty database {name}, which the project names but never creates. \
                 If the migrations run in it, set `database = \"{name}\"` under [scratch] in pgtwice.toml."
            )),
        }
    }
    if !roles.is_empty() {
        let noun = if roles.len() == 1 { "role" } else { "roles" };
        notes.push(format!("Stood in the {noun} {}, which the project uses but never creates.", roles.join(", ")));
    }
    notes
}

pub(in crate::runner) fn needs_worker(project: &Project) -> bool {
    static USE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u)graphile_worker"?\.|schema\s+"?graphile_worker"#).expect("valid"));
    let is_run = |action: &HookAction| matches!(action, HookAction::Command { allowed: true, .. });
    let mut users = scripts(project).filter(|script| USE.is_match(script.text())).peekable();
    // A command that runs may install the real one.
    users.peek().is_some()
        && users.all(|script| !creates(script, "schema", "graphile_worker"))
        && !project.hooks.iter().any(|hook| is_run(&hook.action))
}

fn creates(script: &Script, kind: &str, name: &str) -> bool {
    let mut found = false;
    statements(script.text(), &mut |code| {
        let at =
            code.after_command(&["create", kind]).map(|at| if code.has_at(at, &["if", "not"]) { at + 3 } else { at });
        found |= at.and_then(|at| code.name(at)).as_deref() == Some(name);
    });
    found
}

fn scripts(project: &Project) -> impl Iterator<Item = &Script> {
    let hooks = project.hooks.iter().filter_map(|hook| match &hook.action {
        HookAction::Sql(script) => Some(script),
        HookAction::Command { .. } => None,
    });
    let migrations = project.migrations.iter().map(|migration| &migration.script);
    project.setup.iter().chain(&project.seed).chain(hooks).chain(migrations)
}
