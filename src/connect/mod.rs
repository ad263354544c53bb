//! Connection strings, TLS and blocking sessions.

mod address;
mod files;
mod session;
mod syntax;
mod tls;

pub use address::Address;
pub use session::{CONNECTION_FAILED, Row, Session, SqlError, cancelled, error_offset, major_version};
pub use tls::random_hex;
