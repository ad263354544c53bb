//! The schema that a whole project builds, cached so that asking again starts no server.

use super::{Context, Database};
use crate::catalog::{self, Snapshot};
use crate::diagnostic::Finding;
use crate::error::Result;
use crate::project::Project;

pub struct Built {
    pub schema: Snapshot,
    pub major_version: u32,
    /// What was stood in or skipped.
    pub notes: Vec<String>,
}

/// The inner error is the migration that fails.
pub fn built_schema(context: Context, project: &Project) -> Result<std::result::Result<Built, Finding>> {
    let end = project.migrations.len();
    let mut database = Database::open(context, project, end)?;
    let major_version = database.server().major_version();
    let key = database.key_before(end).map(|key| key.with("schema"));
    let cached = key.and_then(|key| postcard::from_bytes(&context.cache.get(key)?).ok());
    let (objects, notes) = match cached {
        Some(cached) => cached,
        None => {
            if let Some(halt) = database.at_end().map_err(|error| database.explain(error))? {
                return Ok(Err(halt.finding));
            }
            let built = (catalog::schema_snapshot(database.observer()?)?.objects, database.departures().collect());
            if let Some((key, bytes)) = key.zip(postcard::to_stdvec(&built).ok()) {
                context.cache.put(key, &bytes);
            }
            built
        }
    };
    Ok(Ok(Built { schema: Snapshot { objects, ..Snapshot::default() }, major_version, notes }))
}

/// A finding as one sentence with its place.
pub fn at_place(finding: &Finding) -> String {
    format!("{}:{}: {}", finding.place.file, finding.place.line, finding.message)
}
