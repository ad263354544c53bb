//! The analyzer's predicted locks and rewrites against the measured ones.

use pgtwice::internals::cache::Cache;
use pgtwice::internals::project::{self, LoadOptions};
use pgtwice::internals::rules;
use pgtwice::internals::runner::{Context, Database};
use tokio_util::sync::CancellationToken;

use crate::server::context;
use crate::support::Sandbox;

#[path = "../../examples/lock_agreement/compare.rs"]
mod compare;

#[test]
fn predictions_hold_on_every_rules_example() {
    let (mut tally, cancel) = (compare::Tally::default(), CancellationToken::new());
    let examples = rules::all().flat_map(|rule| [&rule.bad, &rule.good]);
    // With no history, there is no existing table to lock.
    for example in examples.filter(|example| !example.history.is_empty()) {
        let sandbox =
            Sandbox::with(&[("migrations/1_a.sql", example.history), ("migrations/2_b.sql", example.migration)]);
        let (project, cache) =
            (project::load(&sandbox.root, &LoadOptions::default()).unwrap(), Cache::at(&sandbox.cache));
        let context = Context { cache: &cache, cancel: &cancel, ..context() };
        // Some examples are meant to reach outside the server.
        if let Ok(mut database) = Database::open(context, &project, 1) {
            database.first_run(0).unwrap().unwrap();
            tally.add(&mut database, &project, 1, &cache).unwrap();
        }
    }
    assert_eq!(tally.disagreements, Vec::<String>::new());
    assert!(tally.statements >= 20, "only {} statements were compared", tally.statements);
}
