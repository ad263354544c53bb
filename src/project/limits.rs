//! How much SQL one migration may hold.

use std::fmt::Display;

use crate::error::{Error, ErrorCode, Result};
use crate::sql;

const MAX_BYTES: u64 = 256 << 20;
/// A statement's tree takes about 9 kB, and the analyzer holds all of a migration's.
const MAX_STATEMENTS: usize = 250_000;

pub fn check_size(name: impl Display, bytes: u64) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(Error::new(ErrorCode::Limit, format!("{name} is larger than the limit of {} MB.", MAX_BYTES >> 20)))
}

pub fn check_statements(name: &str, text: &str) -> Result<()> {
    let semicolons = memchr::memchr_iter(b';', text.as_bytes()).count();
    if semicolons < MAX_STATEMENTS || sql::split(text).map_or(0, |spans| spans.len()) <= MAX_STATEMENTS {
        return Ok(());
    }
    let message = format!(
        "{name} has more than the limit of {MAX_STATEMENTS} statements. Put many rows in one INSERT, as \
         `pg_dump --rows-per-insert` does."
    );
    Err(Error::new(ErrorCode::Limit, message))
}
