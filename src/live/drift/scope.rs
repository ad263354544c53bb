//! Leaves out of a comparison what is no drift: owners, the server's version and other programs' objects.

use std::collections::{BTreeMap, BTreeSet};

use super::Observed;
use crate::catalog::{Kind, Object, ObjectKey, Snapshot};
use crate::live::lists;
use crate::project::{Layout, Project};
use crate::runner::Built;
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
    pub ignored_tables: Vec<String>,
}

struct Owners {
    /// Those of each side, where they differ.
    by_object: BTreeMap<ObjectKey, [String; 2]>,
    /// The role that runs the migrations on each side.
    migrators: [String; 2],
}

impl Comparable {
    pub(in crate::live) fn new(project: &Project, built: &Built, observed: &Observed) -> Self {
        let foreign = foreign_schemas(project, &built.schema, &observed.schema);
        let sides = [built.schema.clone(), observed.schema.clone()];
        let tracking = tracking_tables(&sides[0], &sides[1]);
        let ignored_schemas =
            foreign.iter().filter(|name| sides[1].get(Kind::Schema, "", name).is_some()).cloned().collect();
        let owners = Owners::of(project, &sides);
        let [expected, actual] = sides.map(|mut side| {
            side.objects.retain(|key, object| !is_part_of(key, object, &foreign, &tracking));
            let side = if built.major_version == observed.major_version { side } else { side.portable() };
            Snapshot { objects: side.objects.into_iter().map(|entry| owners.remove_from(entry)).collect(), ..side }
        });
        let ignored_tables =
            tracking.into_iter().filter(|table| !foreign.iter().any(|schema| table.starts_with(&format!("{schema}."))));
        Self { expected, actual, ignored_tables: ignored_tables.collect(), ignored_schemas }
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

impl Owners {
    fn of(project: &Project, [expected, actual]: &[Snapshot; 2]) -> Self {
        let (mut by_object, mut counts) = (BTreeMap::new(), BTreeMap::<&str, usize>::new());
        for (key, real) in &actual.objects {
            let Some(built) = expected.objects.get(key) else { continue };
            *counts.entry(&real.owner).or_default() += usize::from(built.owner == project.owner);
            if built.owner != real.owner {
                by_object.insert(key.clone(), [built.owner.clone(), real.owner.clone()]);
            }
        }
        let commonest = counts.into_iter().max_by_key(|&(_, count)| count).map_or("", |(role, _)| role);
        Self { by_object, migrators: [project.owner.clone(), commonest.to_owned()] }
    }

    fn remove_from(&self, (mut key, mut object): (ObjectKey, Object)) -> (ObjectKey, Object) {
        let owner = std::mem::take(&mut object.owner);
        // A role that owns the object on one side needs no grant there, so a grant to it on the other tells nothing.
        let owns_elsewhere = |role: &String| self.by_object.get(&key).is_some_and(|owners| owners.contains(role));
        object.privileges.retain(|privilege| privilege.grantee == owner || !owns_elsewhere(&privilege.grantee));
        for privilege in &mut object.privileges {
            privilege.grantor.clear();
            if privilege.grantee == owner {
                OWNER.clone_into(&mut privilege.grantee);
            }
        }
        object.privileges.sort();
        object.privileges.dedup();
        match key.kind {
            // Its version is whichever the server has installed.
            Kind::Extension => (object.options, object.comment) = (String::new(), None),
            Kind::DefaultPrivileges if self.migrators.contains(&owner) => {
                key.name = key.name.replacen(&format!("role {}", quote_identifier(&owner)), "the migrating role", 1);
            }
            _ => {}
        }
        (key, object)
    }
}
