//! What each `sslmode` encrypts and verifies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Error, ErrorCode};

pub(super) struct Tls {
    /// Tried in order, until one connects.
    pub attempts: &'static [SslMode],
    pub connector: MakeRustlsConnect,
}

#[derive(Debug)]
struct Verifier {
    /// `None` trusts every certificate.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Tls {
    /// `identity` is the client's certificate and key.
    pub fn new(mode: &str, roots: Option<PathBuf>, identity: Option<(PathBuf, PathBuf)>) -> Result<Self, String> {
        let attempts: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "no-verify" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => {
                return Err(
                    "sslmode must be disable, allow, prefer, require, no-verify, verify-ca or verify-full".into()
                );
            }
        };
        let trusted = match (mode, roots) {
            ("require" | "verify-ca" | "verify-full", Some(file)) => Some(certificates(&file)?),
            ("verify-full", None) => Some(rustls_native_certs::load_native_certs().certs),
            // Anyone can get some certificate from a public authority, so that check alone would prove nothing.
            ("verify-ca", None) => return Err("sslmode=verify-ca needs a file in sslrootcert".into()),
            _ => None,
        };
        let provider = provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(|cause| cause.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                trusted,
                checks_name: mode == "verify-full",
                algorithms,
            }));
        let mut config = match identity.filter(|_| mode != "disable") {
            Some((chain, key)) => {
                let secret = PrivateKeyDer::from_pem_file(&key).map_err(|cause| unreadable(&key, cause))?;
                builder
                    .with_client_auth_cert(certificates(&chain)?, secret)
                    .map_err(|cause| unreadable(&chain, cause))?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { attempts, connector: MakeRustlsConnect::new(config) })
    }
}

/// For passwords and unique names.
pub fn random_hex(bytes: usize) -> Result<String, Error> {
    let mut random = vec![0; bytes];
    let filled = provider().secure_random.fill(&mut random);
    filled.map_err(|_| Error::new(ErrorCode::Internal, "The system gave no random numbers."))?;
    Ok(hex::encode(random))
}

#[expect(deprecated, reason = "it lacks post-quantum key exchange, but the provider that has it is a large C build")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(|cause| unreadable(file, cause))
}

fn unreadable(file: &Path, cause: impl std::fmt::Display) -> String {
    format!("cannot read {}: {cause}", file.display())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trusted) = &self.trusted {
            let parsed = ParsedCertificate::try_from(presented)?;
            // PostgreSQL's manual has users trust a self-signed certificate itself, which webpki would reject.
            if !trusted.contains(presented) {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(trusted.iter().cloned());
                verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
