//! The single pass gives the verdicts of the faithful method.

use crate::cases;
use crate::server::context;
use crate::support::Sandbox;

fn cases_for_this_server() -> Vec<cases::Case> {
    let sandbox = Sandbox::graphile(&[], "");
    let project = pgtwice::project::load(&sandbox.root, &Default::default()).unwrap();
    let version = context().servers.describe(&project).unwrap().major_version();
    cases::all().into_iter().filter(|case| case.runs_on(version)).collect()
}

#[test]
fn it_agrees_with_every_case() {
    cases::assert_verdicts(&cases_for_this_server(), &["validate-all", "--test"]);
}

/// The suite in `tests/servers` runs them all, on each version.
#[test]
fn the_faithful_method_agrees_with_a_sample() {
    cases::assert_verdicts(&cases_for_this_server().into_iter().step_by(8).collect::<Vec<_>>(), &["test"]);
}
