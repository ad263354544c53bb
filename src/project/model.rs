//! A loaded project: everything that the analyzer and the runner need, with no file left to read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::diagnostic::{Finding, Severity};
use crate::sql::{Script, Span};

#[derive(Debug, Clone, Default)]
pub struct Project {
    pub root: PathBuf,
    pub layout: Layout,
    /// In run order. A Graphile project's current migration is the last, even when blank.
    pub migrations: Vec<Migration>,
    /// False for a lone file, which may run on anything.
    pub history_known: bool,
    /// `[scratch] setup`: runs first, as superuser, in the new database.
    pub setup: Option<Script>,
    /// `[scratch] seed`: rows to load before the migration under test.
    pub seed: Option<Script>,
    /// The actions for the main database, in the order of the configuration.
    pub hooks: Vec<Hook>,
    /// What the migration tool sets on each connection.
    pub pg_settings: BTreeMap<String, String>,
    pub database: String,
    pub owner: String,
    /// The major version that production runs.
    pub pg_version: Option<u32>,
    /// `[rules]`; `None` turns a rule off.
    pub rule_levels: BTreeMap<String, Option<Severity>>,
    /// Broken hashes, duplicate versions and the like.
    pub problems: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    Graphile,
    #[default]
    Numbered,
    UpDown,
    Prisma,
    Drizzle,
    Diesel,
    Flyway,
    Goose,
    Dbmate,
    Supabase,
}

#[derive(Debug, Clone)]
pub struct Migration {
    /// Relative to the project's root, with forward slashes. It may be a `current` folder.
    pub file: String,
    /// Sealed by a Graphile hash.
    pub committed: bool,
    pub script: Script,
    /// The parts of the script that the migration tool sends, each as one simple query.
    pub queries: Vec<Span>,
    /// Whether the migration tool puts `begin` and `commit` around them.
    pub in_transaction: bool,
}

#[derive(Debug, Clone)]
pub struct Hook {
    pub when: HookTime,
    pub action: HookAction,
    pub as_root: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookTime {
    BeforeReset,
    AfterReset,
    BeforeAllMigrations,
    AfterAllMigrations,
    BeforeCurrent,
    AfterCurrent,
}

#[derive(Debug, Clone)]
pub enum HookAction {
    Sql(Script),
    /// Shell, which runs only if `[scratch] run-hooks` allows it.
    Command {
        command: String,
        allowed: bool,
    },
}
