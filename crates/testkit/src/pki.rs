//! A private CA, with one certificate that serves loopback and also logs in as a client.

use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// The user that the certificate logs in as.
pub const CLIENT: &str = "controller";

pub const FILES: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];

#[derive(Debug)]
pub struct Pki {
    directory: TempDir,
}

impl Pki {
    pub fn new() -> Self {
        Self::with(|_| ())
    }

    /// `change` may spoil the certificate before it is signed.
    pub fn with(change: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test CA");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let mut names =
            CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()]).unwrap();
        names.distinguished_name.push(DnType::CommonName, CLIENT);
        change(&mut names);
        let certificate = names.signed_by(&key, &authority).unwrap();

        let pki = Self { directory: TempDir::new().unwrap() };
        let pems = [authority.pem(), certificate.pem(), key.serialize_pem()];
        for (file, pem) in FILES.into_iter().zip(pems) {
            std::fs::write(pki.path(file), pem).unwrap();
        }
        pki
    }

    pub fn paths(&self) -> [String; 3] {
        FILES.map(|file| self.path(file))
    }

    /// Of one of `FILES`.
    pub fn path(&self, file: &str) -> String {
        PathBuf::from(self.directory.path()).join(file).display().to_string()
    }
}
