//! How often the analyzer's predicted locks and rewrites are the measured ones, over whole histories.
//!
//! `cargo run --release --example lock_agreement PROJECT…`

mod compare;

use std::path::{Path, PathBuf};

use compare::Tally;
use pgtwice::internals::cache::Cache;
use pgtwice::internals::error::Result;
use pgtwice::internals::project::{self, LoadOptions};
use pgtwice::internals::runner::{Context, Database};
use pgtwice::internals::scratch::{ServerOptions, Servers};
use tokio_util::sync::CancellationToken;

fn main() {
    let pg_bin = std::env::var_os("PGTWICE_PG_BIN").map(PathBuf::from);
    let servers = Servers::new(ServerOptions { pg_bin, ..ServerOptions::default() });
    let context = Context { servers: &servers, cache: &Cache::for_user(), cancel: &CancellationToken::new() };
    let mut tally = Tally::default();
    for folder in std::env::args().skip(1) {
        let (statements, disagreements) = (tally.statements, tally.disagreements.len());
        if let Err(error) = replay(context, Path::new(&folder), &mut tally) {
            println!("{folder}: stopped early: {error}");
        }
        tally.disagreements[disagreements..].iter().for_each(|disagreement| println!("{folder}/{disagreement}"));
        println!(
            "{folder}: {} of {} disagree",
            tally.disagreements.len() - disagreements,
            tally.statements - statements
        );
    }
    let exact = tally.statements - tally.disagreements.len() - tally.untaken;
    println!(
        "{exact} of {} statements agree; {} more do but for a branch that no row led to",
        tally.statements, tally.untaken
    );
}

fn replay(context: Context, folder: &Path, tally: &mut Tally) -> Result<()> {
    let project = project::load(folder, &LoadOptions::default())?;
    let mut database = Database::open(context, &project, project.migrations.len())?;
    // A whole run first, which finds the roles to stand in and how far the history gets.
    let end = database.before(project.migrations.len())?.map_or(project.migrations.len(), |halt| halt.index);
    database.before(0)?;
    for index in 0..end {
        if !tally.add(&mut database, &project, index, context.cache)? {
            println!("{}: cannot run one statement at a time", project.migrations[index].file);
            database.before(index + 1)?;
        }
    }
    Ok(())
}
