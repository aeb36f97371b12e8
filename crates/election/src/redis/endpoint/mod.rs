//! A server's address and credentials.

mod url;

use std::fmt;
use std::path::PathBuf;

use ::url::Host;
use secrecy::SecretString;

use crate::Error;

/// One Redis server, and how to log in to it.
///
/// Files are read on each dial. It displays as `host:port`, and never shows its password.
///
/// ```
/// # use redleader_election as redleader;
/// let endpoint: redleader::Endpoint = "redis://app:p@ss/word@redis-0:6380".parse()?;
/// assert_eq!(endpoint.to_string(), "redis-0:6380");
/// # Ok::<(), redleader::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub(crate) host: Host,
    pub(crate) port: u16,
    pub(crate) database: u16,
    pub(crate) username: Option<SecretString>,
    pub(crate) password: Option<Password>,
    /// Present for `rediss://`.
    pub(crate) tls: Option<TlsFiles>,
}

#[derive(Clone, Debug)]
pub(crate) enum Password {
    Given(SecretString),
    File(PathBuf),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TlsFiles {
    pub(crate) ca: Option<PathBuf>,
    pub(crate) certificate_and_key: Option<(PathBuf, PathBuf)>,
}

impl Endpoint {
    /// Takes the password from a file, less its final line ending.
    ///
    /// # Errors
    /// When the URL holds a password too.
    pub fn password_file(mut self, path: impl Into<PathBuf>) -> Result<Self, Error> {
        if let Some(Password::Given(_)) = self.password {
            return Err(Error::invalid("the URL holds a password too; keep one of the two"));
        }
        self.password = Some(Password::File(path.into()));
        Ok(self)
    }

    /// Trusts the certificates in this PEM file, in place of the system's.
    ///
    /// # Errors
    /// When the URL is not `rediss://`.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Result<Self, Error> {
        self.tls_files()?.ca = Some(path.into());
        Ok(self)
    }

    /// Presents the certificate and key in these PEM files to the server.
    ///
    /// # Errors
    /// When the URL is not `rediss://`.
    pub fn client_certificate_files(
        mut self,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Result<Self, Error> {
        self.tls_files()?.certificate_and_key = Some((certificate.into(), key.into()));
        Ok(self)
    }

    fn tls_files(&mut self) -> Result<&mut TlsFiles, Error> {
        self.tls.as_mut().ok_or_else(|| Error::invalid("certificates need a rediss:// URL"))
    }

    /// The same for every way of writing one address.
    pub(crate) fn canonical_address(&self) -> String {
        format!("{}:{}", self.host.to_string().trim_end_matches('.'), self.port)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}
