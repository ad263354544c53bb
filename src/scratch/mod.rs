//! A throwaway server: from local binaries, in Docker, or as a guest on an existing one.

mod code;
mod docker;
mod existing;
mod folder;
mod local;
mod outside;
mod private;
mod server;
mod servers;

pub use code::{Code, created_roles, statements};
pub use local::Image;
pub use outside::refuse_outside_reach;
pub use server::{Login, Scratch, ServerInfo, ServerKind};
pub use servers::{NEWEST_VERSION, ServerOptions, Servers};

use crate::project::OLDEST_VERSION;
