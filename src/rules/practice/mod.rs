//! Habits. The rules with no severity are matters of taste.

mod columns;

use super::rule::rules;

rules! {
    identifier_too_long,
    invalid_index_kept,
    unused_suppression,
    prefer_bigint,
    prefer_identity,
    prefer_jsonb,
    prefer_text,
    prefer_timestamptz,
    missing_primary_key,
}

pub(super) static UNUSED_SUPPRESSION: &super::Rule = &unused_suppression::RULE;
