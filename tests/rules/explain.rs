//! `pgtwice explain`, and the reference page that it generates.

use std::collections::BTreeSet;

use crate::support::{Sandbox, each};

#[test]
fn the_reference_page_is_fresh() {
    let generated = Sandbox::empty().run(&["explain", "--format", "markdown"]).exits(0).stdout;
    assert!(
        generated == include_str!("../../docs/rules.md"),
        "run: cargo run -- explain --format markdown > docs/rules.md"
    );
}

#[test]
fn every_id_is_listed_once_in_snake_case() {
    let ids = each(&Sandbox::empty().data(&["explain"]), "id");
    assert_eq!(ids.iter().collect::<BTreeSet<_>>().len(), ids.len());
    assert_eq!(
        pgtwice::internals::rules::all().filter(|rule| ids.iter().any(|id| id == rule.id)).count(),
        pgtwice::internals::rules::all().count()
    );
    assert!(ids.iter().all(|id| id.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')), "{ids:?}");
}

#[test]
fn a_page_has_the_reason_and_both_examples() {
    let sandbox = Sandbox::empty();
    sandbox
        .run(&["explain", "Blocking-Index-Creation"])
        .exits(0)
        .says("holds SHARE")
        .says("Reported:")
        .says("create index concurrently");
    sandbox.run(&["explain", "invalid_hash"]).exits(0).says("does not match its hash");
    sandbox.run(&["explain", "database_drift"]).exits(0).says("A real database differs");
    sandbox.run(&["explain", "tabel_drop"]).exits(2).says("Did you mean `table_drop`?");
}
