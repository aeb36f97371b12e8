//! Reads the URLs that `docs/redis.md` lists.
//!
//! A password is taken as people paste it, with `@ : / # ?` in it, which a general URL parser
//! would split it at. No error quotes the URL: any part of a mistyped one may be the password.

use std::str::FromStr;

use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::Host;

use super::{Address, Endpoint, Kind, Login, Password, TlsFiles};
use crate::Error;
use crate::base::limits::MAX_URL_BYTES;

const DEFAULT_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;
const OPTIONS: [&str; 3] = ["addr=", "sentinel_username=", "sentinel_password="];

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        if url.len() > MAX_URL_BYTES {
            return Err(Error::invalid(format!(
                "the URL is longer than the limit of {MAX_URL_BYTES} bytes"
            )));
        }
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let (kind, tls) = parse_scheme(scheme)?;
        // First, because an option may hold an @ too.
        let starts_options = |at: &usize| OPTIONS.iter().any(|it| rest[at + 1..].starts_with(it));
        let options_at = rest.match_indices('?').map(|(at, _)| at).find(starts_options);
        let (rest, options) = match options_at.filter(|_| kind != Kind::Plain) {
            Some(at) => (&rest[..at], &rest[at + 1..]),
            None => (rest, ""),
        };
        let (login, location) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (username, password) = login.split_once(':').unwrap_or((login, ""));
        // Read as one URL, such a list would silently lose all its servers but the last.
        let has_host_then_comma =
            login.split_once('@').is_some_and(|(_, after)| after.contains(','));
        if rest.contains("://")
            || options.contains("://")
            || has_host_then_comma
            || username.contains(',')
            || location.contains(',')
        {
            return Err(Error::invalid(match kind {
                Kind::Plain => {
                    "this looks like several servers in one URL; give each its own redis:// URL, \
                     and write a password's , as %2C and / as %2F"
                }
                _ => {
                    "this looks like several servers in one URL; add more addresses as \
                     ?addr=host:port&addr=host:port, and write a password's , as %2C and / as %2F"
                }
            }));
        }
        let login = Login { username: decode(username)?, password: decode_password(password)? };
        let (address, path) = location.split_once('/').unwrap_or((location, ""));
        if location.contains(['?', '#']) {
            return Err(kind.malformed(kind.unknown_option()));
        }
        let address = kind.parse_address(address)?;
        let mut endpoint =
            Self { kind, address, other_addresses: Vec::new(), database: 0, login, tls };
        endpoint.read_path(path)?;
        for option in options.split('&').filter(|option| !option.is_empty()) {
            endpoint.read_option(option)?;
        }
        Ok(endpoint)
    }
}

fn parse_scheme(scheme: &str) -> Result<(Kind, Option<TlsFiles>), Error> {
    let scheme = scheme.to_ascii_lowercase();
    let (protocol, kind) = match scheme.split_once('+') {
        None => (&*scheme, Kind::Plain),
        Some((protocol, "cluster")) => (protocol, Kind::Cluster),
        Some((protocol, "sentinel")) => {
            (protocol, Kind::Sentinel { name: String::new(), login: Login::default() })
        }
        Some(_) => ("", Kind::Plain),
    };
    match protocol {
        "redis" | "valkey" => Ok((kind, None)),
        "rediss" | "valkeys" => Ok((kind, Some(TlsFiles::default()))),
        _ => Err(Kind::Plain.malformed(
            "must start with redis://, rediss://, redis+sentinel:// or redis+cluster://",
        )),
    }
}

impl Endpoint {
    fn read_path(&mut self, mut path: &str) -> Result<(), Error> {
        if let Kind::Sentinel { name, .. } = &mut self.kind {
            let (typed, rest) = path.split_once('/').unwrap_or((path, ""));
            (*name, path) = (percent_decode_str(typed).decode_utf8_lossy().into_owned(), rest);
            if name.is_empty() || name.contains(|it: char| it.is_control() || it.is_whitespace()) {
                return Err(self
                    .kind
                    .malformed("needs the name that the Sentinels give the group"));
            }
        }
        if !path.is_empty() {
            let refusal = |_| self.kind.malformed("has a path that is not a database number");
            self.database = path.parse().map_err(refusal)?;
        }
        if self.kind == Kind::Cluster && self.database != 0 {
            return Err(self.kind.malformed("names a database, and a Cluster votes only in 0"));
        }
        Ok(())
    }

    fn read_option(&mut self, option: &str) -> Result<(), Error> {
        match (option.split_once('='), &mut self.kind) {
            (Some(("addr", address)), kind) => {
                let address =
                    kind.parse_address(&percent_decode_str(address).decode_utf8_lossy())?;
                if self.addresses().all(|known| known.canonical() != address.canonical()) {
                    self.other_addresses.push(address);
                }
            }
            (Some(("sentinel_username", name)), Kind::Sentinel { login, .. }) => {
                login.username = decode(name)?;
            }
            (Some(("sentinel_password", password)), Kind::Sentinel { login, .. }) => {
                login.password = decode_password(password)?;
            }
            (_, kind) => return Err(kind.malformed(kind.unknown_option())),
        }
        Ok(())
    }
}

impl Kind {
    fn parse_address(&self, address: &str) -> Result<Address, Error> {
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => (host, port.parse().unwrap_or(0)),
            _ if matches!(self, Self::Sentinel { .. }) => (address, SENTINEL_PORT),
            _ => (address, DEFAULT_PORT),
        };
        let is_host_character = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        match Host::parse(host) {
            _ if port == 0 => {
                Err(self.malformed("has a port that is not a number from 1 to 65535"))
            }
            Ok(Host::Domain(name)) if !name.chars().all(is_host_character) => {
                Err(self.malformed("has no valid host"))
            }
            Ok(host) => Ok(Address { host, port }),
            Err(_) if host.contains(',') => Err(self.malformed("has several hosts in one addr")),
            Err(_) if host.contains(':') => {
                Err(Error::invalid("an IPv6 address goes in brackets: redis://[::1]:6379"))
            }
            Err(_) => Err(self.malformed("has no valid host")),
        }
    }

    fn unknown_option(&self) -> &'static str {
        match self {
            Self::Plain => "takes no ? or # options",
            Self::Sentinel { .. } => {
                "takes no option but addr, sentinel_username and sentinel_password, where & is %26"
            }
            Self::Cluster => "takes no option but addr",
        }
    }

    fn malformed(&self, problem: &str) -> Error {
        let example = match self {
            Self::Plain => "redis://user:password@host:6379",
            Self::Sentinel { .. } => {
                "redis+sentinel://user:password@host:26379/NAME?addr=host:26379"
            }
            Self::Cluster => "redis+cluster://user:password@host:6379?addr=host:6379",
        };
        Error::invalid(format!("the URL {problem}; it looks like {example}"))
    }
}

fn decode_password(text: &str) -> Result<Option<Password>, Error> {
    Ok(decode(text)?.map(Password::Given))
}

/// `None` for the empty text. A `%` without two hex digits after it stands for itself.
fn decode(text: &str) -> Result<Option<SecretString>, Error> {
    let decoded = percent_decode_str(text)
        .decode_utf8()
        .map_err(|_| Error::invalid("write a % in the user or password as %25"))?;
    Ok((!decoded.is_empty()).then(|| decoded.into_owned().into()))
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn password(url: &str) -> String {
        match url.parse::<Endpoint>().unwrap().login.password {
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
            ("valkey://cache/2", "cache:6379", 2, false),
            ("valkeys://cache", "cache:6379", 0, true),
            ("redis+sentinel://s0/main", "s0:26379/main", 0, false),
            ("Rediss+Sentinel://:p/w?@s0:1/Main/4?addr=s1", "s0:1/Main", 4, true),
            ("valkeys+cluster://n0/0?addr=n1:7000&", "n0:6379", 0, true),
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
    fn a_group_has_its_addresses_in_any_order_and_its_sentinels_own_login() {
        let url =
            "redis+sentinel://app:a@b@s1/main?sentinel_password=c@d/e%26&addr=[::1]%3A7&addr=S1.";
        let endpoint: Endpoint = url.parse().unwrap();
        assert_eq!(
            (password(url), endpoint.canonical_address()),
            ("a@b".into(), "[::1]:7+s1:26379/main".into())
        );
        let login = Login { username: None, password: Some(Password::Given("c@d/e&".into())) };
        assert_eq!(endpoint.kind, Kind::Sentinel { name: "main".into(), login });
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
            ("redis+ring://:hunter2@host", "must start with redis://"),
            ("redis+sentinel://:hunter2@host", "needs the name"),
            ("redis+sentinel://:hunter2@a:1,b:1/main", "?addr=host:port"),
            ("redis+sentinel://host/main?password=hunter2", "no option but addr"),
            ("redis+sentinel://host/main?sentinel_password=a&hunter2", "%26"),
            ("redis+sentinel://host/main?addr=a:1,b:1", "several hosts"),
            ("redis+cluster://host?sentinel_password=hunter2", "no option but addr"),
            ("redis+cluster://:hunter2@host/1", "only in 0"),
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
        for url in [
            "redis://:hunter2@host",
            "redis://hunter2@host",
            "redis+sentinel://a/b?sentinel_password=hunter2",
        ] {
            assert!(!format!("{:?}", url.parse::<Endpoint>().unwrap()).contains("hunter2"));
        }
    }
}
