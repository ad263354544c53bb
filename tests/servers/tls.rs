//! Each `sslmode`, against a real server.

use pgtwice::internals::connect::{Address, Session};

use crate::server::context;
use crate::setting;

/// Whether the connection is encrypted; `None` if it fails.
fn encrypts(login: &str, query: &str) -> Option<bool> {
    let url =
        format!("postgres://{login}/postgres?{}", query.replace('$', &format!("{}/tls/", setting("TEST_FOLDER"))));
    let session = Session::open(&Address::resolve(&url, &|_| None).unwrap(), context().cancel).ok()?;
    Some(session.value("select ssl from pg_stat_ssl where pid = pg_backend_pid()").unwrap() == "t")
}

#[test]
fn each_mode_encrypts_and_verifies_what_it_promises() {
    let (by_name, by_address) = ("secure:secret@localhost", "secure:secret@127.0.0.1");
    for (login, query, expected) in [
        (by_name, "sslmode=disable", None),
        (by_name, "sslmode=allow", Some(true)),
        (by_name, "", Some(true)),
        ("clear@localhost", "sslmode=prefer", Some(false)),
        ("clear@localhost", "sslmode=require", None),
        (by_address, "sslmode=require&channel_binding=require", Some(true)),
        (by_address, "sslmode=no-verify&sslrootcert=$stranger.crt", Some(true)),
        (by_name, "sslmode=require&sslrootcert=$stranger.crt", None),
        (by_address, "sslmode=verify-ca&sslrootcert=$authority.crt", Some(true)),
        (by_name, "sslmode=verify-ca&sslrootcert=$stranger.crt", None),
        (by_name, "sslmode=verify-full&sslrootcert=$authority.crt", Some(true)),
        (by_name, "sslmode=verify-full&sslrootcert=$localhost.crt", Some(true)),
        (by_address, "sslmode=verify-full&sslrootcert=$authority.crt", None),
        (by_name, "ssl=true", None),
        ("certified@localhost", "sslmode=require", None),
        ("certified@localhost", "sslmode=require&sslcert=$certified.crt&sslkey=$certified.key", Some(true)),
    ] {
        assert_eq!(encrypts(login, query), expected, "{login}?{query}");
    }
}
