//! PostgreSQL's table lock modes.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// Weakest first, in the order of PostgreSQL's numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(into = "&str")]
#[schemars(with = "String")]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

const MODES: [(LockMode, &str); 8] = [
    (LockMode::AccessShare, "ACCESS SHARE"),
    (LockMode::RowShare, "ROW SHARE"),
    (LockMode::RowExclusive, "ROW EXCLUSIVE"),
    (LockMode::ShareUpdateExclusive, "SHARE UPDATE EXCLUSIVE"),
    (LockMode::Share, "SHARE"),
    (LockMode::ShareRowExclusive, "SHARE ROW EXCLUSIVE"),
    (LockMode::Exclusive, "EXCLUSIVE"),
    (LockMode::AccessExclusive, "ACCESS EXCLUSIVE"),
];

impl LockMode {
    /// From `pg_locks.mode`, such as `AccessShareLock`.
    pub fn from_pg_locks(name: &str) -> Option<Self> {
        MODES.iter().map(|&(mode, _)| mode).find(|mode| format!("{mode:?}Lock") == name)
    }

    /// From the number in a `LOCK` statement's tree.
    pub(super) fn numbered(number: i32) -> Option<Self> {
        MODES.get(usize::try_from(number - 1).ok()?).map(|&(mode, _)| mode)
    }

    pub fn blocks_writes(self) -> bool {
        self >= Self::Share
    }

    /// Completes "It blocks …".
    pub fn blocks(self) -> &'static str {
        match self {
            Self::AccessExclusive => "reads and writes",
            _ if self.blocks_writes() => "writes",
            _ => "neither reads nor writes",
        }
    }
}

impl From<LockMode> for &'static str {
    fn from(mode: LockMode) -> Self {
        MODES[mode as usize].1
    }
}

impl fmt::Display for LockMode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str((*self).into())
    }
}
