//! Connection strings, TLS and blocking sessions.

mod address;
mod files;
mod session;
mod syntax;
mod tls;

pub use address::{Address, Environment};
pub use session::{CONNECTION_FAILED, Row, Sent, Session, SqlError, cancelled, error_offset, major_version};
pub use tls::random_hex;
