//! Every rule's examples, before the analyzer and on PostgreSQL.

use pgtwice::diagnostic::Severity;
use pgtwice::rules::{self, Category, Example, Rule};
use rayon::prelude::*;

use crate::findings::{Found, project, text};
use crate::support::Sandbox;

/// Their bad examples fail even the first run.
const REFUSED: [&str; 5] =
    ["first_run_failure", "statement_in_transaction", "enum_value_too_early", "invalid_body", "invalid_definition"];

pub fn sandbox(rule: &Rule, example: &Example) -> Sandbox {
    let sandbox = project(example.history, example.migration);
    if rule.severity.is_none() {
        sandbox.write("pgtwice.toml", format!("[rules]\n{} = 'note'", rule.id));
    }
    sandbox
}

/// Runs a check that returns its complaint, if it has one, on every rule.
#[track_caller]
pub fn for_every_rule(check: impl Fn(&'static Rule) -> Vec<String> + Sync) {
    let all: Vec<&Rule> = rules::all().collect();
    let named =
        |&rule: &&'static Rule| check(rule).into_iter().map(move |complaint| format!("{}: {complaint}", rule.id));
    let complaints: Vec<String> = all.par_iter().flat_map_iter(named).collect();
    assert!(complaints.is_empty(), "\n{}", complaints.join("\n"));
}

#[test]
fn the_bad_example_is_reported_and_the_good_one_is_not() {
    for_every_rule(|rule| {
        let [bad, good] = [&rule.bad, &rule.good].map(|example| Found::in_project(&sandbox(rule, example), &[]));
        let mut complaints = Vec::new();
        if !bad.of(rule.id).any(|finding| !text(finding, "fix").is_empty()) {
            complaints.push(format!("the bad example gives {:?}", bad.all));
        }
        if good.of(rule.id).next().is_some() {
            complaints.push(format!("the good example gives {:?}", good.all));
        }
        complaints
    });
}

#[test]
fn postgresql_reruns_each_example_as_the_analyzer_says() {
    for_every_rule(|rule| {
        let complaint = |(example, is_refused): (&Example, bool)| {
            let sandbox = sandbox(rule, example);
            let found = Found::in_project(&sandbox, &[]);
            let claims: Vec<&str> = found.all.iter().filter_map(|finding| finding["rerun"].as_str()).collect();
            let test = sandbox.data(&["test"])["test"].take();
            let agrees = match text(&test, "verdict") {
                "fails-first" => is_refused,
                _ if is_refused => false,
                "idempotent" => claims.is_empty(),
                verdict => claims.contains(&verdict),
            };
            (!agrees).then(|| format!("{claims:?} is claimed of `{}`, but the test gives {test}", example.migration))
        };
        [(&rule.bad, REFUSED.contains(&rule.id)), (&rule.good, false)].into_iter().filter_map(complaint).collect()
    });
}

#[test]
fn only_certain_failure_is_an_error_by_default() {
    for rule in
        rules::all().filter(|rule| rule.severity == Some(Severity::Error) && rule.category != Category::Idempotency)
    {
        assert!(REFUSED.contains(&rule.id) || rule.id == "minifier_rejection", "{}", rule.id);
    }
}
