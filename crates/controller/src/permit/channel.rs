//! Seals each datagram in a NaCl box, between one pod's key and one controller's.

use std::fmt;

use crypto_box::SalsaBox;
use crypto_box::aead::{Aead, AeadCore, OsRng};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::key::{PublicKey, SecretKey};
use super::message::{Answer, Request};

/// It fits in one packet on any network that carries IPv6.
pub const MAX_DATAGRAM_BYTES: usize = 1200;
const NONCE_BYTES: usize = 24;

/// What only two keys' owners can write and read. A request does not parse as an answer, so neither
/// can be sent back as the other.
pub struct Channel(SalsaBox);

impl fmt::Debug for Channel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Channel")
    }
}

impl Channel {
    /// Both ends get the same.
    pub fn new(own: &SecretKey, other: PublicKey) -> Self {
        Self(SalsaBox::new(&other.0.into(), &own.0))
    }

    /// The pod's uid comes first, in the clear, so that a controller finds its key.
    pub fn seal_request(&self, pod: &str, request: &Request) -> Vec<u8> {
        [pod.as_bytes(), b"\n", &self.seal(request)].concat()
    }

    /// `None` unless that controller has sealed it for this pod.
    pub fn open_answer(&self, datagram: &[u8]) -> Option<Answer> {
        self.open(datagram)
    }

    pub(crate) fn seal_answer(&self, answer: &Answer) -> Vec<u8> {
        self.seal(answer)
    }

    pub(crate) fn open_request(&self, sealed: &[u8]) -> Option<Request> {
        self.open(sealed)
    }

    fn seal(&self, message: &impl Serialize) -> Vec<u8> {
        let nonce = SalsaBox::generate_nonce(&mut OsRng);
        let text = serde_json::to_vec(message).expect("it has only texts and numbers");
        [&nonce[..], &self.0.encrypt(&nonce, &*text).expect("it is short")].concat()
    }

    fn open<T: DeserializeOwned>(&self, sealed: &[u8]) -> Option<T> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        serde_json::from_slice(&self.0.decrypt(nonce.into(), sealed).ok()?).ok()
    }
}

/// The uid of the pod that a request claims to be from, and the sealed rest.
pub fn addressee(datagram: &[u8]) -> Option<(&str, &[u8])> {
    let end = datagram.iter().position(|byte| *byte == b'\n')?;
    let pod = str::from_utf8(&datagram[..end]).ok()?;
    (datagram.len() <= MAX_DATAGRAM_BYTES).then_some((pod, &datagram[end + 1..]))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::permit::roster::{Contact, MOST_CONTROLLERS, Roster};
    use crate::permit::{Holder, Verdict};

    #[test]
    fn a_datagram_opens_only_between_its_two_keys_and_in_its_direction() {
        let [pod, controller, stranger] = [(); 3].map(|()| SecretKey::generate());
        let request = Holder::new(0, Duration::from_secs(5)).request(Duration::from_secs(1), 0);
        let datagram = Channel::new(&pod, controller.public()).seal_request("uid", &request);
        let (uid, sealed) = addressee(&datagram).unwrap();
        let at_controller = Channel::new(&controller, pod.public());
        assert_eq!((uid, at_controller.open_request(sealed)), ("uid", Some(request)));
        assert_eq!(at_controller.open_answer(sealed), None);
        assert_eq!(Channel::new(&controller, stranger.public()).open_request(sealed), None);
        assert_eq!(Channel::new(&stranger, pod.public()).open_request(sealed), None);
        for index in 0..sealed.len() {
            let mut changed = sealed.to_vec();
            changed[index] ^= 1;
            assert_eq!(at_controller.open_request(&changed), None);
            assert_eq!(at_controller.open_request(&sealed[..index]), None);
        }
    }

    #[test]
    fn the_longest_answer_fits_in_a_datagram() {
        let key = SecretKey::generate();
        let address = "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535".parse().unwrap();
        let controllers = vec![Contact(address, key.public()); MOST_CONTROLLERS];
        let answer = Answer {
            sent_at: Duration::MAX,
            verdict: Verdict::Recorded(Duration::MAX),
            list: u32::MAX,
            roster: Some(Roster { version: u64::MAX, controllers }),
        };
        assert!(Channel::new(&key, key.public()).seal_answer(&answer).len() <= MAX_DATAGRAM_BYTES);
    }
}
