//! Short ways to say what the analyzer should find.

use serde_json::Value;

use crate::support::Sandbox;

pub const TABLES: &str = "
    create table p (id bigint primary key);
    create table t (id int primary key, a int, v varchar(20), s text, at timestamp, n numeric(10, 2), p_id bigint);
    create index t_p_id_idx on t (p_id);";

pub const PARTITIONED: &str = "
    create table e (day date not null, kind text) partition by range (day);
    create table e1 partition of e for values from ('2025-01-01') to ('2026-01-01');
    create table e2 (like e);";

pub struct Found {
    pub data: Value,
    pub all: Vec<Value>,
}

/// In a Graphile Migrate project whose one committed migration is `history`.
pub fn after(history: &str, migration: &str) -> Found {
    Found::in_project(&project(history, migration), &[])
}

/// After `TABLES` and some more history.
pub fn after_tables(history: &str, migration: &str) -> Found {
    after(&format!("{TABLES}\n{history}"), migration)
}

pub fn on_tables(migration: &str) -> Found {
    after(TABLES, migration)
}

pub fn configured(config: &str, history: &str, migration: &str) -> Found {
    let sandbox = project(history, migration);
    sandbox.write("pgtwice.toml", config);
    Found::in_project(&sandbox, &[])
}

/// In a file outside any project.
pub fn alone(migration: &str) -> Found {
    Found::in_project(&Sandbox::with(&[("change.sql", migration)]), &["change.sql"])
}

pub fn project(history: &str, migration: &str) -> Sandbox {
    Sandbox::graphile(if history.is_empty() { &[] } else { std::slice::from_ref(&history) }, migration)
}

impl Found {
    pub fn in_project(sandbox: &Sandbox, paths: &[&str]) -> Self {
        let data = sandbox.data(&[&["analyze", "--no-cache"], paths].concat());
        let lists = ["/idempotency/issues", "/safety/risks", "/performance/concerns", "/bestPractices/findings"];
        let all = lists.iter().flat_map(|list| data.pointer(list).unwrap().as_array().unwrap().clone()).collect();
        Self { data, all }
    }

    /// The findings are exactly these, each as "severity rule", bar those about reruns and timeouts.
    #[track_caller]
    pub fn is(self, expected: &[&str]) -> Self {
        let is_aside =
            |finding: &&Value| finding.get("rerun").is_some() || text(finding, "issue").ends_with("_timeout");
        let name = |finding: &Value| format!("{} {}", text(finding, "severity"), text(finding, "issue"));
        let mut found: Vec<String> = self.all.iter().filter(|finding| !is_aside(finding)).map(name).collect();
        let mut expected = expected.to_vec();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{:#?}", self.all);
        self
    }

    #[track_caller]
    pub fn finds_nothing(self) -> Self {
        assert!(self.all.is_empty(), "{:#?}", self.all);
        self
    }

    /// A finding of the rule has these words in its message or its fix.
    #[track_caller]
    pub fn says(self, rule: &str, words: &str) -> Self {
        let has_them =
            |finding: &Value| format!("{} {}", text(finding, "message"), text(finding, "fix")).contains(words);
        assert!(self.of(rule).any(has_them), "no {rule} says `{words}`: {:#?}", self.all);
        self
    }

    #[track_caller]
    pub fn lacks(self, rule: &str) -> Self {
        assert_eq!(self.of(rule).count(), 0, "{:#?}", self.all);
        self
    }

    /// A field of the analysis, by its JSON pointer.
    #[track_caller]
    pub fn has(self, pointer: &str, value: impl Into<Value>) -> Self {
        assert_eq!(self.data.pointer(pointer), Some(&value.into()), "{:#}", self.data);
        self
    }

    #[track_caller]
    pub fn reruns_cleanly(self) -> Self {
        self.has("/idempotency/verdict", "idempotent")
    }

    pub fn of(&self, rule: &str) -> impl Iterator<Item = &Value> {
        self.all.iter().filter(move |finding| finding["issue"] == rule)
    }
}

pub fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}
