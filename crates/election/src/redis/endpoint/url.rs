//! Reads `redis[s]://[user:password@]host[:port][/database]`.
//!
//! A password is taken as people paste it, with `@ : / # ?` in it, which a general URL parser
//! would split it at. No error quotes the URL: any part of a mistyped one may be the password.

use std::str::FromStr;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::Host;

use super::{Endpoint, Password, TlsFiles};
use crate::Error;
use crate::limits::MAX_URL_BYTES;

const DEFAULT_PORT: u16 = 6379;

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        if url.len() > MAX_URL_BYTES {
            return Err(Error::invalid(format!(
                "the URL is longer than the limit of {MAX_URL_BYTES} bytes"
            )));
        }
        let (tls, rest) = match url.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("redis") => (None, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("rediss") => {
                (Some(TlsFiles::default()), rest)
            }
            _ => return Err(malformed("must start with redis:// or rediss://")),
        };
        let (login, location) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (username, password) = login.split_once(':').unwrap_or((login, ""));
        // Read as one URL, such a list would silently lose all its servers but the last.
        let has_host_then_comma =
            login.split_once('@').is_some_and(|(_, after)| after.contains(','));
        if rest.contains("://")
            || has_host_then_comma
            || username.contains(',')
            || location.contains(',')
        {
            return Err(Error::invalid(
                "this looks like several servers in one URL; give each its own redis:// URL, \
                 and write a password's , as %2C and / as %2F",
            ));
        }
        if location.contains(['?', '#']) {
            return Err(malformed("takes no ? or # options"));
        }
        let (address, database) = location.split_once('/').unwrap_or((location, ""));
        let (host, port) = parse_address(address)?;
        let database = match database {
            "" => 0,
            number => {
                number.parse().map_err(|_| malformed("has a path that is not a database number"))?
            }
        };
        let password = decode(password)?.map(Password::Given);
        Ok(Self { host, port, database, username: decode(username)?, password, tls })
    }
}

fn parse_address(address: &str) -> Result<(Host, u16), Error> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port.parse().unwrap_or(0)),
        _ => (address, DEFAULT_PORT),
    };
    let is_host_character = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    match Host::parse(host) {
        _ if port == 0 => Err(malformed("has a port that is not a number from 1 to 65535")),
        Ok(Host::Domain(name)) if !name.chars().all(is_host_character) => {
            Err(malformed("has no valid host"))
        }
        Ok(host) => Ok((host, port)),
        Err(_) if host.contains(':') => {
            Err(Error::invalid("an IPv6 address goes in brackets: redis://[::1]:6379"))
        }
        Err(_) => Err(malformed("has no valid host")),
    }
}

/// `None` for the empty text. A `%` without two hex digits after it stands for itself.
fn decode(text: &str) -> Result<Option<SecretString>, Error> {
    let decoded = percent_decode_str(text)
        .decode_utf8()
        .map_err(|_| Error::invalid("write a % in the user or password as %25"))?;
    Ok((!decoded.is_empty()).then(|| decoded.into_owned().into()))
}

fn malformed(problem: &str) -> Error {
    Error::invalid(format!("the URL {problem}; it looks like redis://user:password@host:6379"))
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn password(url: &str) -> String {
        match url.parse::<Endpoint>().unwrap().password {
            Some(Password::Given(password)) => password.expose_secret().to_owned(),
            other => panic!("{url} has the password {other:?}"),
        }
    }

    #[test]
    fn addresses_are_read_as_people_write_them() {
        for (url, address, database, tls) in [
            ("redis://cache", "cache:6379", 0, false),
            (" REDIS://Cache.Example:7000/ ", "cache.example:7000", 0, false),
            ("rediss://redis_0:6380/3", "redis_0:6380", 3, true),
            ("redis://[::1]", "[::1]:6379", 0, false),
            ("redis://:pw@[0:0::1]:7000/1", "[::1]:7000", 1, false),
        ] {
            let endpoint: Endpoint = url.parse().unwrap();
            let found = (endpoint.to_string(), endpoint.database, endpoint.tls.is_some());
            assert_eq!(found, (address.to_owned(), database, tls), "{url}");
        }
    }

    #[test]
    fn a_password_is_read_raw_or_percent_encoded() {
        assert_eq!(password("redis://app:a,b@c:d/e#f?g%h@host"), "a,b@c:d/e#f?g%h");
        assert_eq!(password("redis://:%40%3A%2F%23%3F%25%2C@host"), "@:/#?%,");
        assert_eq!(password("redis://:two words@host"), "two words");
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause_and_without_its_password() {
        for (url, cause) in [
            (":hunter2@host", "must start with redis://"),
            ("http://:hunter2@host", "must start with redis://"),
            ("redis://:hunter2", "port"),
            ("redis://:hunter2@host:0", "port"),
            ("redis://:hunter2@host:70000", "port"),
            ("redis://:hunter2@", "no valid host"),
            ("redis://:hunter2@$HOST", "no valid host"),
            ("redis://:hunter2@::1:6379", "brackets"),
            ("redis://host?password=hunter2", "no ? or #"),
            ("redis://host/hunter2", "database number"),
            ("redis://:hunter2%ff@host", "%25"),
            ("redis://a,b,c", "several servers"),
            ("redis://:hunter2@a,:hunter2@b", "several servers"),
            ("redis://:hunter2@a;redis://:hunter2@b", "several servers"),
            (&format!("redis://:hunter2{}@host", "x".repeat(2048)), "limit of 2048"),
        ] {
            let message = url.parse::<Endpoint>().unwrap_err().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{url}: {message}");
        }
    }

    #[test]
    fn debug_output_holds_no_password() {
        for url in ["redis://:hunter2@host", "redis://hunter2@host"] {
            assert!(!format!("{:?}", url.parse::<Endpoint>().unwrap()).contains("hunter2"));
        }
    }
}
