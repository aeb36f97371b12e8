//! Checks a server's certificate as rustls does, and takes two more kinds that Redis users have.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Debug)]
pub(super) struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    /// The certificates in `ca_file`. A server may present one of them itself.
    pinned: Vec<CertificateDer<'static>>,
    /// A group announces its nodes by address, and often gives them one certificate for one name.
    url_host: ServerName<'static>,
}

impl Verifier {
    pub(super) fn new(
        roots: RootCertStore,
        pinned: Vec<CertificateDer<'static>>,
        url_host: ServerName<'static>,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
        let usual = usual.map_err(|error| format!("cannot use the CA certificates: {error}"))?;
        Ok(Self { usual, pinned, url_host })
    }
}

/// `openssl req -x509` marks a certificate as a CA's, and lists no name in it. rustls finds either
/// only after it has checked the dates.
fn is_usual_when_self_signed(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::Other(cause)) => {
            matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => lists_no_name(error),
    }
}

fn lists_no_name(error: &Error) -> bool {
    matches!(
        error,
        Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. })
            if presented.is_empty()
    )
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verify = |name: &ServerName<'_>| match self.usual.verify_server_cert(
            certificate,
            intermediates,
            name,
            ocsp,
            now,
        ) {
            Err(error)
                if self.pinned.contains(certificate) && is_usual_when_self_signed(&error) =>
            {
                match verify_server_name(&ParsedCertificate::try_from(certificate)?, name) {
                    Err(error) if !lists_no_name(&error) => Err(error),
                    _ => Ok(ServerCertVerified::assertion()),
                }
            }
            result => result,
        };
        verify(name).or_else(|error| verify(&self.url_host).map_err(|_| error))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
