//! Loading never panics, and what it loads leads back to the files, whatever they hold.

use pgtwice::internals::project::{self, LoadOptions};
use pgtwice::internals::report::Snippets;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::Sandbox;

const PIECES: &str = "--! |Previous: -|Hash: x|AllowInvalidHash|--!include a.sql|--! Included|no-transaction|\n|\n|\n|\r\n|\r| |\
                      é|\u{feff}|\u{a0}|\0|:AB|:AB_C|:|'|\"|$$|;|select 1|\\|\\.|\\restrict|COPY t| FROM stdin;|\t|\\N|\
                      -- +goose Up|-- +goose Down|-- +goose StatementBegin|-- migrate:down|--> statement-breakpoint|concurrently";

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('|'))), 0..14)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_loads(
        texts in prop::array::uniform3(text()),
        layout in prop::sample::select(&["graphile", "graphile", "numbered", "goose"][..]),
    ) {
        let sandbox = Sandbox::with(&[
            ("pgtwice.toml", &format!("layout = '{layout}'\nmigrations = '.'\nplaceholders = {{ ':AB' = 'é', ':AB_C' = '' }}")),
            ("1.sql", &texts[0]),
            ("current.sql", &texts[0]),
            ("fixtures/a.sql", &texts[1]),
            ("committed/000001.sql", &texts[2]),
        ]);
        let project = project::load(&sandbox.root, &LoadOptions::default()).unwrap();
        Snippets::new(&project).render(&project.problems);
        for migration in &project.migrations {
            let script = &migration.script;
            let replaced: Vec<_> = script.substitutions().collect();
            prop_assert!(migration.queries.iter().all(|span| script.text().get(span.clone()).is_some()));
            for (at, c) in script.text().char_indices().filter(|(at, _)| !replaced.iter().any(|span| span.contains(at))) {
                prop_assert_eq!(script.as_written(at..at + c.len_utf8()), c.to_string());
            }
            project::minifier_rejection(script.text());
        }
    }
}
