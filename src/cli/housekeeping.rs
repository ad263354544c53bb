//! `pgtwice cache` and `pgtwice completions`.

use clap::CommandFactory;

use super::{Cli, Session, output};
use crate::cache::Cache;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum CacheCommand {
    /// Delete the cache; the next run rebuilds what it needs
    Clean,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice completions bash > ~/.local/share/bash-completion/completions/pgtwice
  pgtwice completions fish > ~/.config/fish/completions/pgtwice.fish")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub fn cache(session: &Session, CacheCommand::Clean: &CacheCommand) -> Result<bool> {
    let freed = Cache::for_user().clean()?;
    session
        .print(&serde_json::json!({ "freedBytes": freed }), || format!("Freed {}.\n", indicatif::HumanBytes(freed)))?;
    Ok(true)
}

pub fn completions(args: &CompletionsArgs) -> Result<bool> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "pgtwice", &mut script);
    output::print_exactly(&script)?;
    Ok(true)
}
