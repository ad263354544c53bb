//! libpq's password and service files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::syntax::{Parameters, split_escaped};

/// `wanted` is the host, port, database and user. As in libpq, a file that others can read is ignored.
pub(super) fn password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    if fs::metadata(file).ok()?.permissions().mode() & 0o077 != 0 {
        return None;
    }
    let text = fs::read_to_string(file).ok()?;
    text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let fields = split_escaped(line, Some(':'));
        let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.get(4).filter(|_| matches).cloned()
    })
}

pub(super) fn service(file: &Path, name: &str) -> Option<Parameters> {
    let text = fs::read_to_string(file).ok()?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let heading = format!("[{name}]");
    lines.find(|line| *line == heading)?;
    let pairs = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    Some(pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect())
}
