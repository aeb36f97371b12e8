//! Reads a server's password, certificates and key from their files.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use secrecy::SecretString;
use tokio::io::AsyncReadExt;
use tokio_rustls::TlsConnector;

use super::failure;
use super::verifier::Verifier;
use crate::base::limits::MAX_CREDENTIAL_FILE_BYTES;
use crate::redis::endpoint::TlsFiles;

pub(super) async fn read_password(path: &Path) -> Result<SecretString, String> {
    let bytes = read(path).await?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.trim_end_matches(['\r', '\n']) {
        _ if malformed => Err(format!("the password file {} is not UTF-8 text", path.display())),
        "" => Err(format!("the password file {} is empty", path.display())),
        password => Ok(password.into()),
    }
}

pub(super) async fn tls_connector(
    files: &TlsFiles,
    url_host: ServerName<'static>,
) -> Result<TlsConnector, String> {
    #[allow(deprecated, reason = "ring has no post-quantum exchange, but kube defaults to it")]
    let ring = || Arc::new(rustls::crypto::ring::default_provider());
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(ring);
    let (roots, pinned) = match &files.ca {
        Some(path) => {
            let certificates = read_certificates(path).await?;
            (roots_of(&certificates, path)?, certificates)
        }
        None => (system_roots().await?, Vec::new()),
    };
    let verifier = Verifier::new(roots, pinned, url_host, provider.clone())?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| format!("the program's TLS provider cannot be used: {error}"))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match &files.certificate_and_key {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => builder
            .with_client_auth_cert(read_certificates(certificate).await?, read_key(key).await?)
            .map_err(|error| failure::describe(&std::io::Error::other(error).into(), None))?,
    };
    Ok(Arc::new(config).into())
}

fn roots_of(
    certificates: &[CertificateDer<'static>],
    path: &Path,
) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates {
        let refuse = |error| format!("{} holds a bad certificate: {error}", path.display());
        roots.add(certificate.clone()).map_err(refuse)?;
    }
    Ok(roots)
}

/// A bad entry costs only itself.
async fn system_roots() -> Result<RootCertStore, String> {
    let found = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await;
    let found = found.map_err(|error| format!("cannot read the system's CA store: {error}"))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let cause = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
        return Err(format!("the system's CA store has no usable certificate{cause}; set ca_file"));
    }
    Ok(roots)
}

async fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let certificates = CertificateDer::pem_slice_iter(&read_pem(path).await?).collect();
    match certificates {
        Ok(found) if !Vec::is_empty(&found) => Ok(found),
        _ => Err(format!("{} holds no PEM certificate, or a broken one", path.display())),
    }
}

/// The parser's own error may quote a line of the key.
async fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_slice(&read_pem(path).await?).map_err(|_| {
        format!("{} holds no PEM private key; it must not be encrypted", path.display())
    })
}

async fn read_pem(path: &Path) -> Result<Vec<u8>, String> {
    Ok(encoding_rs::UTF_8.decode(&read(path).await?).0.into_owned().into_bytes())
}

async fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = async {
        tokio::fs::File::open(path)
            .await?
            .take(MAX_CREDENTIAL_FILE_BYTES + 1)
            .read_to_end(&mut bytes)
            .await
    };
    let size = read.await.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if size as u64 > MAX_CREDENTIAL_FILE_BYTES {
        return Err(format!("{} is larger than the limit of 1 MiB", path.display()));
    }
    Ok(bytes)
}
