//! The schema of a real database, or the one that the migrations build.

use crate::catalog::Snapshot;
use crate::error::{Error, ErrorCode, Result};
use crate::live::read::{self, Inspection, Sizes};
use crate::live::{Access, Target};
use crate::project::Project;
use crate::runner::{self, Context};

pub fn run(context: Context, project: &Project, target: Option<&Target>, table: Option<&str>) -> Result<Inspection> {
    let (schema, sizes) = schema(context, project, target)?;
    Ok(Inspection { target: target.map(|target| target.name.clone()), ..read::inspect(&schema, &sizes, table)? })
}

pub fn schema(context: Context, project: &Project, target: Option<&Target>) -> Result<(Snapshot, Sizes)> {
    let Some(target) = target else {
        let built = runner::built_schema(context, project)?.map_err(|failure| {
            Error::new(ErrorCode::Setup, format!("The migrations do not run. {}", runner::at_place(&failure)))
        })?;
        return Ok((built.schema, Sizes::new()));
    };
    let session = target.begin(Access::Read, context.cancel)?;
    Ok((runner::schema_within(&session)?, read::table_sizes(&session)?))
}
