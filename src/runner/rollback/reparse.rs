//! Compares definitions that two versions of PostgreSQL printed, by having one of them parse and print both.

use std::collections::BTreeMap;

use super::definitions;
use super::search::try_step;
use crate::catalog::{Kind, ObjectKey, Snapshot, schema_within};
use crate::error::Result;
use crate::runner::Database;
use crate::scratch::Login;

/// Those of `keys` whose definitions in `own`, which is the database's schema, and in `other` mean the same.
pub fn same_when_reparsed(
    database: &mut Database,
    keys: &[ObjectKey],
    [own, other]: [&Snapshot; 2],
) -> Result<Vec<ObjectKey>> {
    let (own_texts, other_texts) = (reparse(database, keys, own)?, reparse(database, keys, other)?);
    Ok(own_texts.into_iter().filter(|(key, text)| other_texts.get(key) == Some(text)).map(|(key, _)| key).collect())
}

/// A definition that the server rejects is left out.
fn reparse(database: &mut Database, keys: &[ObjectKey], source: &Snapshot) -> Result<BTreeMap<ObjectKey, String>> {
    let (session, mut made) = (database.session(Login::Owner)?, Vec::new());
    session.execute(
        "begin; set local search_path = ''; set local check_function_bodies = off; create schema pgtwice_probe",
    )?;
    for (number, (key, object)) in keys.iter().filter_map(|key| source.objects.get_key_value(key)).enumerate() {
        // A query is tried as a new view, as replacing its own would depend on what uses it.
        let probe = match key.kind {
            Kind::View | Kind::MaterializedView => {
                ObjectKey { kind: Kind::View, parent: String::new(), name: format!("pgtwice_probe.v{number}") }
            }
            _ => key.clone(),
        };
        let mut object = object.clone();
        object.options.clear();
        let Some(creation) = definitions::create(&probe, &object, source) else { continue };
        let drop = if key.parent.is_empty() { String::new() } else { definitions::drop(key, &object).sql };
        if try_step(database, &session, &format!("{drop};\n{}", creation.sql))?.is_none() {
            made.push((key, probe));
        }
    }
    let mut schema = schema_within(&session)?;
    session.execute("rollback")?;
    Ok(made
        .into_iter()
        .filter_map(|(key, probe)| Some((key.clone(), schema.objects.remove(&probe)?.definition)))
        .collect())
}
