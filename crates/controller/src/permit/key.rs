//! The keys of pods and of controllers.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crypto_box::aead::OsRng;
use serde::{Deserialize, Serialize};

/// An X25519 key. Its text is Base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(pub(super) [u8; 32]);

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text).ok().and_then(|it| it.try_into().ok());
        bytes.map(Self).ok_or("expected 32 bytes in Base64")
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        BASE64_STANDARD.encode(key.0)
    }
}

/// It never leaves its pod, or its controller's memory.
#[derive(Clone)]
pub struct SecretKey(pub(super) crypto_box::SecretKey);

impl SecretKey {
    /// From the system's random numbers.
    pub fn generate() -> Self {
        Self(crypto_box::SecretKey::generate(&mut OsRng))
    }

    /// Reads what `to_bytes` gave.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        crypto_box::SecretKey::from_slice(bytes).ok().map(Self)
    }

    /// For its file.
    pub fn to_bytes(&self) -> [u8; 32] {
        self.0.to_bytes()
    }

    /// What others know it by.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().to_bytes())
    }
}
