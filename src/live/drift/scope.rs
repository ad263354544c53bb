//! Leaves out of a comparison what is no drift: owners, the server's version and other programs' objects.

use std::collections::BTreeSet;

use super::Observed;
use crate::catalog::{Kind, Object, ObjectKey, Snapshot};
use crate::project::{Layout, Project};
use crate::sql::{code_tokens, quote_identifier};

const OTHER_PROGRAMS: &str = "graphile_worker graphile_scheduler postgraphile_watch pgboss cron hdb_catalog hdb_views \
    drizzle supabase_migrations sqitch pgbouncer repack partman pglogical topology tiger tiger_data _heroku heroku_ext \
    neon datadog pganalyze aws_commons aws_s3 google_vacuum_mgmt";
const SUPABASE: &str = "auth storage realtime _realtime extensions graphql graphql_public vault net pgsodium \
    pgsodium_masks supabase_functions";
/// Where migration tools record what they have run.
const TRACKING_TABLES: &str = "schema_migrations flyway_schema_history _prisma_migrations __drizzle_migrations \
    __diesel_schema_migrations goose_db_version _sqlx_migrations pgmigrations knex_migrations knex_migrations_lock \
    gorp_migrations schema_version schemaversion databasechangelog databasechangeloglock migrations";
/// Stands for the role that owns an object, whatever it is called on each server.
const OWNER: &str = "its owner";

pub struct Comparable {
    pub expected: Snapshot,
    pub actual: Snapshot,
    pub ignored_schemas: Vec<String>,
}

impl Comparable {
    pub(in crate::live) fn new(project: &Project, expected: Snapshot, built_on: u32, observed: &Observed) -> Self {
        let foreign = foreign_schemas(project, &expected, &observed.schema);
        let mut sides = [expected, observed.schema.clone()];
        let tracking = tracking_tables(&sides[0], &sides[1]);
        let ignored_schemas =
            foreign.iter().filter(|name| sides[1].get(Kind::Schema, "", name).is_some()).cloned().collect();
        for (side, owner) in sides.iter_mut().zip([&project.owner, &observed.owner]) {
            side.objects.retain(|key, object| !is_part_of(key, object, &foreign, &tracking));
            if built_on != observed.major_version {
                *side = std::mem::take(side).portable();
            }
            side.objects =
                std::mem::take(&mut side.objects).into_iter().map(|entry| without_owner(entry, owner)).collect();
        }
        let [expected, actual] = sides;
        Self { expected, actual, ignored_schemas }
    }
}

/// A schema that a migration creates is always the project's, and so is an unknown one that could be a leftover.
fn foreign_schemas(project: &Project, expected: &Snapshot, actual: &Snapshot) -> BTreeSet<String> {
    let shared = actual.objects.iter().filter(|(key, _)| expected.objects.contains_key(key));
    let own_roles: BTreeSet<&str> = shared.map(|(_, object)| object.owner.as_str()).collect();
    let with_tracking: BTreeSet<&str> = tracking_candidates(actual).map(|(_, table)| table.schema.as_str()).collect();
    let is_foreign = |(key, schema): &(&ObjectKey, &Object)| {
        let name = key.name.as_str();
        let is_known = lists(OTHER_PROGRAMS, name) || project.layout == Layout::Supabase && lists(SUPABASE, name);
        let is_anothers = || !own_roles.contains(schema.owner.as_str()) || with_tracking.contains(name);
        let is_unbuilt = name != "public" && !expected.objects.contains_key(key);
        (is_known || is_unbuilt && is_anothers()) && !is_created(project, name)
    };
    let schemas = actual.of_kind(Kind::Schema).chain(expected.of_kind(Kind::Schema));
    let configured = project.config.ignore_schemas.iter().map(|name| quote_identifier(name));
    schemas.filter(is_foreign).map(|(key, _)| key.name.clone()).chain(configured).collect()
}

fn is_created(project: &Project, schema: &str) -> bool {
    let texts = project.migrations.iter().map(|migration| migration.script.text());
    texts.filter(|text| text.to_lowercase().contains(&schema.trim_matches('"').to_lowercase())).any(|text| {
        let mut tokens = code_tokens(text);
        tokens.retain(|token| !["if", "not", "exists"].iter().any(|word| token.is(word)));
        let is_named = |name: String| quote_identifier(&name) == schema;
        tokens
            .windows(3)
            .any(|three| three[0].is("create") && three[1].is("schema") && three[2].name().is_some_and(is_named))
    })
}

fn tracking_tables(expected: &Snapshot, actual: &Snapshot) -> BTreeSet<String> {
    let unbuilt = tracking_candidates(actual).filter(|(key, _)| !expected.objects.contains_key(key));
    unbuilt.map(|(key, _)| key.name.clone()).collect()
}

fn tracking_candidates(snapshot: &Snapshot) -> impl Iterator<Item = (&ObjectKey, &Object)> {
    snapshot.of_kind(Kind::Table).filter(|(key, table)| lists(TRACKING_TABLES, &key.name[table.schema.len() + 1..]))
}

fn is_part_of(key: &ObjectKey, object: &Object, schemas: &BTreeSet<String>, tables: &BTreeSet<String>) -> bool {
    let is_elsewhere = match key.kind {
        Kind::Extension => object.definition.strip_prefix("schema ").is_some_and(|schema| schemas.contains(schema)),
        Kind::EventTrigger => schemas.iter().any(|schema| object.definition.contains(&format!("function {schema}."))),
        Kind::Sequence => tables.iter().any(|table| object.options.contains(&format!("owned by {table}."))),
        _ => false,
    };
    is_elsewhere || schemas.contains(&object.schema) || tables.contains(&key.name) || tables.contains(&key.parent)
}

fn without_owner((mut key, mut object): (ObjectKey, Object), database_owner: &str) -> (ObjectKey, Object) {
    let owner = std::mem::take(&mut object.owner);
    match key.kind {
        // Its version is whichever the server has installed.
        Kind::Extension => (object.options, object.comment) = (String::new(), None),
        Kind::DefaultPrivileges if owner == database_owner => {
            key.name =
                key.name.replacen(&format!("for role {}", quote_identifier(&owner)), "for the database's owner", 1);
        }
        _ => {}
    }
    for privilege in &mut object.privileges {
        privilege.grantor.clear();
        if privilege.grantee == owner {
            privilege.grantee = OWNER.to_owned();
        }
    }
    // The database's owner may own the object on one side only, and then needs no grant there.
    object.privileges.retain(|privilege| privilege.revoked || ![OWNER, database_owner].contains(&&*privilege.grantee));
    object.privileges.sort();
    object.privileges.dedup();
    (key, object)
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}
