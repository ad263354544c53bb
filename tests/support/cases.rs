//! The small, hard migrations in `fixtures/cases`.

// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::fs;

use rayon::prelude::*;
use serde_json::Value;

use crate::support::{Sandbox, fixture};

pub struct Case {
    pub name: String,
    /// The header's fields, such as `rerun`, and the sections, such as `setup` and `migration`.
    parts: BTreeMap<String, String>,
}

pub fn all() -> Vec<Case> {
    in_folder("cases")
}

pub fn in_folder(folder: &str) -> Vec<Case> {
    let mut paths: Vec<_> = fs::read_dir(fixture(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "sql"));
    paths.sort();
    paths
        .iter()
        .map(|path| Case::parse(path.file_stem().unwrap().to_str().unwrap(), &fs::read_to_string(path).unwrap()))
        .collect()
}

impl Case {
    fn parse(name: &str, text: &str) -> Self {
        let mut sections = text.split("-- == ");
        let header = sections.next().unwrap().lines().filter_map(|line| line.strip_prefix("-- ")?.split_once(": "));
        let parts = header.chain(sections.map(|section| section.split_once('\n').unwrap()));
        Self { name: name.into(), parts: parts.map(|(key, value)| (key.into(), value.into())).collect() }
    }

    /// Empty if the case lacks it.
    pub fn get(&self, part: &str) -> &str {
        self.parts.get(part).map_or("", String::as_str)
    }

    pub fn runs_on(&self, major_version: u32) -> bool {
        self.get("min-version").parse().unwrap_or(0) <= major_version
    }

    /// A Graphile Migrate project with the set-up committed and the migration current.
    pub fn sandbox(&self) -> Sandbox {
        let history: Vec<&str> = [self.get("setup")].into_iter().filter(|setup| !setup.trim().is_empty()).collect();
        Sandbox::graphile(&history, self.get("migration"))
    }

    /// The verdict of `test`, or of `validate-all --test`, in the words of the `rerun` field.
    fn verdict(&self, args: &[&str]) -> String {
        let ran = self.sandbox().run(&[args, &["--format", "json"]].concat());
        let json = ran.json();
        let last = json["data"]["migrations"].as_array().and_then(|migrations| migrations.last());
        let test: &Value = &last.unwrap_or(&json["data"])["test"];
        match test["verdict"].as_str() {
            Some("error") => {
                format!("error {}", test["details"].as_array().unwrap().last().unwrap()["sqlstate"].as_str().unwrap())
            }
            Some(verdict) => verdict.into(),
            None => json.to_string(),
        }
    }
}

#[track_caller]
pub fn assert_verdicts(cases: &[Case], args: &[&str]) {
    let miss = |case: &Case| {
        let (expected, verdict) = (case.get("rerun"), case.verdict(args));
        (verdict != expected).then(|| format!("{}: is {expected}, tested as {verdict}", case.name))
    };
    let misses: Vec<String> = cases.par_iter().filter_map(miss).collect();
    assert!(!cases.is_empty() && misses.is_empty(), "{args:?}\n{}", misses.join("\n"));
}
