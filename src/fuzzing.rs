//! What the parsers' property tests share. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for other runs.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub fn config() -> Config {
    Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Fewer than `most` of the pieces, in any order. `¦` separates them.
pub fn text(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    let piece = prop::sample::select(Vec::from_iter(pieces.split('¦')));
    prop::collection::vec(piece, 0..most).prop_map(|parts| parts.concat())
}
