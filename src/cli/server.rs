//! The flags that choose the scratch server, and the signals that stop it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::error::{Error, ErrorCode, Result};
use crate::runner::Context;
use crate::scratch::{ServerOptions, Servers};

/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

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

impl Session {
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

/// While one lives, SIGINT, SIGTERM and SIGHUP cancel its token instead of ending the process.
pub struct Signals {
    pub cancel: CancellationToken,
}

static CATCHERS: AtomicUsize = AtomicUsize::new(0);

impl Signals {
    pub fn catch() -> Result<Self> {
        let listen = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
            let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
            let listeners =
                runtime.block_on(async { kinds.map(signal).into_iter().collect::<std::io::Result<Vec<_>>>() })?;
            Ok((runtime, listeners))
        };
        let (runtime, mut listeners) =
            listen().map_err(|cause: std::io::Error| Error::new(ErrorCode::Internal, cause.to_string()))?;
        let cancel = CancellationToken::new();
        let on_signal = cancel.clone();
        CATCHERS.fetch_add(1, Ordering::SeqCst);
        std::thread::spawn(move || {
            // A handler cannot be removed, so once nothing is left to clean up this does what the default one would.
            loop {
                runtime.block_on(futures_util::future::select_all(
                    listeners.iter_mut().map(|listener| Box::pin(listener.recv())),
                ));
                if CATCHERS.load(Ordering::SeqCst) == 0 {
                    std::process::exit(INTERRUPTED);
                }
                on_signal.cancel();
            }
        });
        Ok(Self { cancel })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        CATCHERS.fetch_sub(1, Ordering::SeqCst);
    }
}
