//! The schema of a real database, or the one that the migrations build.

use crate::catalog::{self, Snapshot};
use crate::error::{Error, ErrorCode, Result};
use crate::live::read::{self, Inspection, Sizes};
use crate::live::{Access, Target};
use crate::project::Project;
use crate::runner::{self, Context};

pub fn run(context: Context, project: &Project, target: Option<&Target>, table: Option<&str>) -> Result<Inspection> {
    let Some(target) = target else { return read::inspect(&built(context, project)?, &Sizes::new(), table) };
    let found = read::inspect_real(&target.begin(Access::Read, context.cancel)?, table)?;
    Ok(Inspection { target: Some(target.name.clone()), ..found })
}

pub fn schema(context: Context, project: &Project, target: Option<&Target>) -> Result<Snapshot> {
    match target {
        Some(target) => catalog::schema_within(&target.begin(Access::Read, context.cancel)?),
        None => built(context, project),
    }
}

fn built(context: Context, project: &Project) -> Result<Snapshot> {
    let built = runner::built_schema(context, project)?.map_err(|failure| {
        Error::new(ErrorCode::Setup, format!("The migrations do not run. {}", runner::at_place(&failure)))
    })?;
    Ok(built.schema)
}
