//! The flags that choose the scratch server, and work on it.

use std::path::PathBuf;

use super::Invocation;
use super::signals::Signals;
use crate::error::Result;
use crate::runner::Context;
use crate::scratch::{ServerOptions, Servers};

#[derive(clap::Args)]
#[command(next_help_heading = "Scratch server, for commands that run SQL")]
pub struct ServerArgs {
    /// The folder of PostgreSQL's server binaries [default: found automatically]
    #[arg(long, global = true, value_name = "DIR", env = "PGTWICE_PG_BIN")]
    pg_bin: Option<PathBuf>,
    /// Run PostgreSQL in Docker, from this image; {version} stands for the major version
    #[arg(long, global = true, value_name = "IMAGE")]
    docker_image: Option<String>,
    /// Make throwaway databases on this existing server
    #[arg(long, global = true, value_name = "URL", conflicts_with = "docker_image")]
    server_url: Option<String>,
}

impl ServerArgs {
    pub fn options(self) -> ServerOptions {
        ServerOptions {
            pg_bin: self.pg_bin,
            docker_image: self.docker_image,
            server_url: self.server_url,
            pg_version: None,
        }
    }
}

impl Invocation {
    /// Runs work that needs a scratch server. A signal interrupts it, and whatever it started is gone on return.
    pub fn on_scratch<T>(&self, work: impl FnOnce(Context) -> Result<T>) -> Result<T> {
        self.on_version(None, work)
    }

    /// As `on_scratch`, on the given major version of PostgreSQL.
    pub fn on_version<T>(&self, pg_version: Option<u32>, work: impl FnOnce(Context) -> Result<T>) -> Result<T> {
        let signals = Signals::catch()?;
        let servers = Servers::new(ServerOptions { pg_version, ..self.server.clone() });
        work(Context { servers: &servers, cache: &self.cache, cancel: &signals.cancel })
    }
}
