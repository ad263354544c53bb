//! Condition names, as in PostgreSQL's appendix of error codes, for the errors that a rerun can raise.

const CONDITIONS: &[(&str, &str)] = &[
    ("feature_not_supported", "0A000"),
    ("data_exception", "22000"),
    ("null_value_not_allowed", "22004"),
    ("invalid_parameter_value", "22023"),
    ("invalid_text_representation", "22P02"),
    ("integrity_constraint_violation", "23000"),
    ("not_null_violation", "23502"),
    ("foreign_key_violation", "23503"),
    ("unique_violation", "23505"),
    ("check_violation", "23514"),
    ("dependent_privilege_descriptors_still_exist", "2B000"),
    ("dependent_objects_still_exist", "2BP01"),
    ("invalid_catalog_name", "3D000"),
    ("invalid_schema_name", "3F000"),
    ("syntax_error_or_access_rule_violation", "42000"),
    ("syntax_error", "42601"),
    ("duplicate_column", "42701"),
    ("ambiguous_column", "42702"),
    ("undefined_column", "42703"),
    ("undefined_object", "42704"),
    ("duplicate_object", "42710"),
    ("duplicate_function", "42723"),
    ("ambiguous_function", "42725"),
    ("datatype_mismatch", "42804"),
    ("wrong_object_type", "42809"),
    ("cannot_coerce", "42846"),
    ("undefined_function", "42883"),
    ("undefined_table", "42P01"),
    ("duplicate_database", "42P04"),
    ("duplicate_schema", "42P06"),
    ("duplicate_table", "42P07"),
    ("invalid_function_definition", "42P13"),
    ("invalid_table_definition", "42P16"),
    ("invalid_object_definition", "42P17"),
    ("object_not_in_prerequisite_state", "55000"),
    ("plpgsql_error", "P0000"),
    ("raise_exception", "P0001"),
    ("no_data_found", "P0002"),
    ("assert_failure", "P0004"),
];

/// The code of a condition. A code, or a name that is not listed, stands for itself.
pub fn sqlstate_of(condition: &str) -> &str {
    CONDITIONS.iter().find(|(name, _)| *name == condition).map_or(condition, |(_, code)| code)
}

pub fn condition_of(sqlstate: &str) -> Option<&'static str> {
    CONDITIONS.iter().find(|(_, code)| *code == sqlstate).map(|(name, _)| *name)
}

/// Whether `WHEN condition` handles an error. A code that ends in 000 covers its whole class.
pub fn catches(condition: &str, sqlstate: &str) -> bool {
    let code = sqlstate_of(condition);
    condition == "others"
        || code == sqlstate
        || code.strip_suffix("000").is_some_and(|class| sqlstate.starts_with(class))
}
