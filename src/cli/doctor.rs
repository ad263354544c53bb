//! `pgtwice doctor`.

use std::path::Path;

use super::Session;
use crate::commands::doctor;
use crate::error::Result;
use crate::report::human;

pub fn run(session: &Session) -> Result<bool> {
    let folder = session.folder.as_deref().unwrap_or(Path::new("."));
    let result = session.on_scratch(|context| Ok(doctor::run(context, folder, &session.options)))?;
    session.print(&result, || human::doctor::render(&result))?;
    Ok(result.passed)
}
