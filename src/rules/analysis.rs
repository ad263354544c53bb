//! What the analyzer says of one migration.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Finding;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Analysis {
    pub idempotency: Idempotency,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub safety: Option<Safety>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub performance: Option<Performance>,
    pub best_practices: BestPractices,
    /// SQL that runs earlier has a syntax error, so this was judged as if anything might exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub history_has_gap: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Idempotency {
    pub score: u32,
    pub verdict: StaticVerdict,
    /// A syntax error is reported here too.
    pub issues: Vec<Finding>,
    /// The safe patterns that were recognised.
    pub patterns: Vec<Pattern>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StaticVerdict {
    Idempotent,
    NotIdempotent,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pattern {
    pub pattern: String,
    pub line: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Safety {
    pub score: u32,
    pub destructive: bool,
    pub level: RiskLevel,
    pub risks: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RiskLevel {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Performance {
    pub score: u32,
    pub potential_impact: Impact,
    pub concerns: Vec<Finding>,
    /// What each statement takes on tables that existed before, whether or not that is a concern.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<PlacedLock>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlacedLock {
    pub file: String,
    pub line: usize,
    pub table: String,
    /// Such as "ACCESS EXCLUSIVE".
    pub mode: String,
    /// Such as "reads and writes".
    pub blocks: String,
    pub scans: bool,
    pub rewrites: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Impact {
    #[default]
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BestPractices {
    pub score: u32,
    pub recommendations: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Analysis {
    /// The findings of every category.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.idempotency.issues.iter().chain(self.hazards()).chain(&self.best_practices.findings)
    }

    pub fn findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        (self.idempotency.issues.iter_mut())
            .chain(self.safety.iter_mut().flat_map(|safety| &mut safety.risks))
            .chain(self.performance.iter_mut().flat_map(|performance| &mut performance.concerns))
            .chain(&mut self.best_practices.findings)
    }

    /// The findings of safety and of performance.
    pub fn hazards(&self) -> impl Iterator<Item = &Finding> {
        (self.safety.iter().flat_map(|safety| &safety.risks))
            .chain(self.performance.iter().flat_map(|performance| &performance.concerns))
    }
}

impl RiskLevel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}
