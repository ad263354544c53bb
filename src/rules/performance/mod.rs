//! What a migration costs the traffic on tables that existed before it. Every rule reads the predictions of `locks`.

mod cost;
mod timeout;

use super::rule::rules;

rules! {
    blocking_index_creation,
    blocking_index_drop,
    blocking_reindex,
    blocking_check,
    blocking_foreign_key,
    blocking_validation,
    blocking_key,
    blocking_exclusion,
    blocking_not_null,
    column_rewrites_table,
    blocking_type_change,
    blocking_domain_check,
    table_rewrite,
    blocking_refresh,
    blocking_attach,
    blocking_detach,
    slow_work_under_lock,
    unbatched_write,
    repeated_rewrite,
    wide_lock,
    missing_lock_timeout,
    missing_statement_timeout,
    unindexed_foreign_key,
}
