//! How PostgreSQL shortens and invents names.

/// The longest identifier, in bytes.
pub const MAX_NAME_BYTES: usize = 63;

pub fn truncate(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// The name that PostgreSQL gives an unnamed object, such as `users_email_idx1`.
pub fn generated(table: &str, columns: &[&str], label: &str, taken: impl Fn(&str) -> bool) -> String {
    let columns = columns.join("_");
    let mut name = assemble(table, &columns, label);
    let mut attempt = 0;
    while taken(&name) {
        attempt += 1;
        name = assemble(table, &columns, &format!("{label}{attempt}"));
    }
    name
}

/// Shortens the longer part first, as `makeObjectName` does.
fn assemble(table: &str, columns: &str, label: &str) -> String {
    let separators = if columns.is_empty() { 1 } else { 2 };
    let room = MAX_NAME_BYTES - label.len() - separators;
    let (mut table_bytes, mut column_bytes) = (table.len(), columns.len());
    while table_bytes + column_bytes > room {
        if table_bytes > column_bytes {
            table_bytes -= 1;
        } else {
            column_bytes -= 1;
        }
    }
    let table = &table[..table.floor_char_boundary(table_bytes)];
    match &columns[..columns.floor_char_boundary(column_bytes)] {
        "" => format!("{table}_{label}"),
        columns => format!("{table}_{columns}_{label}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taken_name_gets_the_next_number() {
        let taken = |name: &str| ["t_a_b_idx", "t_a_b_idx1"].contains(&name);
        assert_eq!(generated("t", &["a", "b"], "idx", taken), "t_a_b_idx2");
    }

    #[test]
    fn a_long_name_keeps_its_label_and_whole_characters() {
        let column = "a_rather_long_column_name_for_a_customer_reference";
        assert_eq!(
            generated(&"é".repeat(25), &[column], "idx", |_| false),
            "éééééééééééééé_a_rather_long_column_name_for_idx"
        );
    }
}
