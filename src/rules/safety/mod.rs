//! What a migration destroys, breaks or exposes, and what fails only under the migration tool.

mod destruction;

use super::rule::rules;

rules! {
    schema_drop,
    table_drop,
    column_drop,
    table_truncation,
    unfiltered_write,
    cascade_loss,
    recreation_loses_parts,
    broken_function,
    breaking_rename,
    narrowing_type,
    required_column,
    unproven_constraint,
    object_drop,
    constraint_drop,
    replica_identity_loss,
    disabled_safeguard,
    row_security_without_policy,
    policy_without_row_security,
    access_change,
    excessive_privilege,
    unpinned_search_path,
    sequence_left_behind,
    unstable_expression,
    behaviour_change,
    statement_in_transaction,
    ineffective_no_transaction,
    enum_value_too_early,
    transaction_control,
    leaking_setting,
    minifier_rejection,
    invalid_body,
    invalid_definition,
}
