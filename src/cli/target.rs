//! The flags that choose a real database.

use crate::error::Result;
use crate::live::Target;
use crate::project::Project;

#[derive(clap::Args)]
pub struct TargetArgs {
    /// A real database from [targets] in pgtwice.toml
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// A real database, by its connection string
    #[arg(long, value_name = "URL", conflicts_with = "target")]
    pub url: Option<String>,
}

impl TargetArgs {
    pub fn given(&self, project: &Project) -> Result<Option<Target>> {
        let named = self.target.as_deref().map(|name| Target::named(project, name));
        named.or_else(|| self.url.as_deref().map(|url| Target::at(project, url))).transpose()
    }

    /// Without a flag: Graphile Migrate's own database, else the only target.
    pub fn or_default(&self, project: &Project) -> Result<Target> {
        let found = self.given(project).transpose().or_else(|| Target::of_graphile(project).transpose());
        found.unwrap_or_else(|| Target::configured(project, None))
    }
}
