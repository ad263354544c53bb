//! `pgtwice completions`.

use clap::CommandFactory;

use super::{Cli, output};
use crate::error::Result;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pgtwice completions bash > ~/.local/share/bash-completion/completions/pgtwice
  pgtwice completions fish > ~/.config/fish/completions/pgtwice.fish")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<bool> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "pgtwice", &mut script);
    output::print_exactly(&script)?;
    Ok(true)
}
