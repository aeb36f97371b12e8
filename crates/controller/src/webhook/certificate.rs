//! Each controller signs a certificate of its own, and adds it to those that the API server trusts.
//! So no key leaves its process, and no controller needs a right to Secrets.

use std::sync::{Arc, RwLock};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::tz::Offset;
use rcgen::{CertificateParams, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::cache::store::NOT_POISONED;
use crate::probe::tls::default_provider;

const VALID_FOR: Duration = Duration::from_hours(90 * 24);
const RENEW_AFTER: Duration = Duration::from_hours(30 * 24);
/// More than there are controllers. One whose certificate is pushed out adds it again.
const MOST_TRUSTED: usize = 32;
const PEM_END: &str = "-----END CERTIFICATE-----\n";

#[derive(Clone, Debug)]
pub struct Certificate {
    pub pem: String,
    key: Arc<CertifiedKey>,
    made: Timestamp,
}

impl Certificate {
    /// It is valid from long ago, so that a clock that is ahead does no harm.
    pub fn new(hosts: Vec<String>) -> anyhow::Result<Self> {
        let (made, key) = (Timestamp::now(), KeyPair::generate()?);
        let mut parameters = CertificateParams::new(hosts)?;
        let last = Offset::UTC.to_datetime(made.checked_add(VALID_FOR)?);
        let [month, day] = [last.month(), last.day()].map(i8::cast_unsigned);
        parameters.not_after = rcgen::date_time_ymd(last.year().into(), month, day);
        let certificate = parameters.self_signed(&key)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let key =
            CertifiedKey::from_der(vec![certificate.der().clone()], key, &default_provider())?;
        Ok(Self { pem: certificate.pem(), key: Arc::new(key), made })
    }

    pub fn is_due(&self) -> bool {
        self.made.duration_until(Timestamp::now()).unsigned_abs() > RENEW_AFTER
    }

    /// `trusted` with this certificate at its end, less the oldest past the limit.
    pub fn added_to(&self, trusted: &str) -> String {
        let others =
            trusted.split_inclusive(PEM_END).filter(|it| it.ends_with(PEM_END) && *it != self.pem);
        let all: Vec<_> = others.chain([&*self.pem]).collect();
        all[all.len().saturating_sub(MOST_TRUSTED)..].concat()
    }
}

/// The certificate that new connections get.
#[derive(Debug)]
pub struct Served(RwLock<Arc<CertifiedKey>>);

impl Served {
    pub fn new(certificate: &Certificate) -> Arc<Self> {
        Arc::new(Self(RwLock::new(certificate.key.clone())))
    }

    pub fn replace(&self, certificate: &Certificate) {
        *self.0.write().expect(NOT_POISONED) = certificate.key.clone();
    }

    pub fn tls(self: Arc<Self>) -> ServerConfig {
        ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("ring supports them")
            .with_no_client_auth()
            .with_cert_resolver(self)
    }
}

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().expect(NOT_POISONED).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_loop_pushes_only_the_oldest_certificates_out() {
        let all: Vec<_> =
            (0..40).map(|_| Certificate::new(vec!["a".to_owned()]).unwrap()).collect();
        let trusted = all.iter().fold("junk".to_owned(), |trusted, it| it.added_to(&trusted));
        assert_eq!(trusted, String::from_iter(all[8..].iter().map(|it| &*it.pem)));
        assert_eq!(all[39].added_to(&trusted), trusted);
    }
}
