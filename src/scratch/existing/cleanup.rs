//! Removes a run's database and roles. The server holds the record of them, so that a later run can do it too.

use super::FIRST_VERSION_WITH_OWNED_ROLES;
use crate::connect::Session;
use crate::error::Result;

pub(super) const NAME_PREFIX: &str = "pgtwice_";
pub(super) const RANDOM_BYTES: usize = 10;

/// Removes what killed runs left, as far as this user may.
pub(super) fn sweep(session: &Session) -> Result<()> {
    let abandoned = session.rows(&format!(
        "select name from (select datname from pg_database union select rolname from pg_roles) names (name)
         where name ~ '^{NAME_PREFIX}[0-9a-f]{{{}}}$' and name not in (select application_name from pg_stat_activity
           where application_name is not null)",
        RANDOM_BYTES * 2
    ))?;
    for name in abandoned {
        let _ = remove(session, name.text(0));
    }
    Ok(())
}

/// Adds the OIDs of the named roles to a comment on the run's role. A name alone could later be a stranger's.
pub(super) fn record_roles(session: &Session, run: &str, quoted_names: &str) -> Result<()> {
    let statements = session.rows(&format!(
        "select format('comment on role {run} is %L', array(select unnest({RECORDED})
           union select oid from pg_roles where rolname in ({quoted_names}))) from pg_roles run where rolname = '{run}'"
    ))?;
    statements.iter().try_for_each(|statement| session.execute(statement.text(0)))
}

const RECORDED: &str = "substring(shobj_description(run.oid, 'pg_authid') from '^[{][0-9,]*[}]$')::oid[]";

pub(super) fn remove(session: &Session, run: &str) -> Result<()> {
    session.execute(&format!("drop database if exists {run} with (force)"))?;
    let roles = if session.major_version() >= FIRST_VERSION_WITH_OWNED_ROLES {
        // The bootstrap superuser makes a role's creator its administrator, and nobody else can revoke that.
        format!(
            "with recursive made (oid) as (select oid from pg_roles where rolname = '{run}'
               union select roleid from pg_auth_members, made
               where member = made.oid and admin_option and grantor = 10 and roleid > made.oid)
             select oid from made"
        )
    } else {
        format!("select unnest({RECORDED} || run.oid) from pg_roles run where rolname = '{run}'")
    };
    // The run's own role goes last, as the right to drop the others comes through it.
    let names = session.value(&format!(
        "select string_agg(oid::regrole::text, ', ' order by oid desc) from pg_roles where oid in ({roles})"
    ))?;
    if names.is_empty() { Ok(()) } else { session.execute(&format!("drop role {names}")) }
}
