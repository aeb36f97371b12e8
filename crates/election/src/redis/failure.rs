//! Turns the redis crate's errors into one line: a cause and a remedy, with no password in it.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use redis::{ErrorKind, RedisError};
use secrecy::{ExposeSecret, SecretString};

use crate::redis::script::Keyspace;

pub(super) const CONNECTION_CLOSED: &str = "it closed the connection";
pub(crate) const STRANGE_REPLY: &str = "its reply is not one that our scripts give";
pub(crate) const TIMED_OUT: &str = "it did not answer in time";
const TOO_OLD: &str = "it lacks RESP3 or script flags; redleader needs Redis 7 or later";
/// What Redis 6 says to a script's flags, and what a server without RESP3 says to a login.
const SIGNS_OF_AGE: [&str; 2] = ["unexpected symbol near '#'", "unknown command 'HELLO'"];
const NO_SENTINEL: &str =
    "if it is a plain server, write redis://; a Sentinel's port is often 26379";
const CHECK_THE_WAY: &str = "check the address, and any firewall or NetworkPolicy";
const WHOLE_ACL: &str = "docs/redis.md has the whole ACL";

/// Remedies for what a server or a library says, by a part of its text. The first match counts.
const REMEDIES: &[(&str, &str)] = &[
    ("failed to lookup address", "check the host's name"),
    ("Connection refused", "check the host and port, and that the server runs"),
    ("No route to host", CHECK_THE_WAY),
    ("Network is unreachable", CHECK_THE_WAY),
    ("UnknownIssuer", "set ca_file to the CA that signed the server's certificate"),
    ("BadSignature", "set ca_file to the CA that signed the server's certificate"),
    ("not valid for any names", "issue it again with a subjectAltName; its CN does not count"),
    ("not valid for name", "in the URL, use a name that the certificate lists"),
    ("certificate expired", "renew the server's certificate, or correct this machine's clock"),
    ("CaUsedAsEndEntity", "for a self-signed server, set ca_file to that very certificate"),
    ("UnsupportedCertVersion", "issue it again as X.509 version 3, with subjectAltName"),
    ("invalid peer certificate", "check the server's certificate, and ca_file"),
    ("KeyMismatch", "key_file must hold the key of cert_file"),
    ("alert: ProtocolVersion", "the server must allow TLS 1.2 or 1.3"),
    ("received fatal alert", "set cert_file and key_file to a valid certificate that it trusts"),
    ("received corrupt message", "if this port does not speak TLS, write redis://"),
    ("in cluster mode", "for a Cluster, write redis+cluster://host:port, with no database"),
    ("cluster support disabled", "it is no Cluster node, so write redis://"),
    ("unknown command 'CLUSTER'", "if it is a Sentinel, write redis+sentinel://host:port/NAME"),
    ("unknown command 'SENTINEL'", NO_SENTINEL),
    ("No such master", "correct the name in the URL; SENTINEL MASTERS lists the names"),
    ("DB index is out of range", "correct the database in the URL"),
    ("unknown command 'SELECT'", "if it is a Sentinel, write redis+sentinel://host:port/NAME/DB"),
    ("max number of clients", "raise maxclients"),
];

/// Why a server gave no usable answer.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) problem: String,
    /// Whether it let us log in, and then refused, as a full or read-only server does.
    pub(crate) is_reachable: bool,
    /// The code of the server's refusal, such as `OOM`.
    pub(crate) code: Option<String>,
}

impl Failure {
    pub(crate) fn after(error: &RedisError, problem: String) -> Self {
        Self { problem, is_reachable: !error.is_io_error(), code: error.code().map(str::to_owned) }
    }

    pub(crate) fn reachable(problem: String) -> Self {
        Self { is_reachable: true, ..problem.into() }
    }
}

impl From<String> for Failure {
    fn from(problem: String) -> Self {
        Self { problem, is_reachable: false, code: None }
    }
}

pub(crate) fn same_as(first: impl Display) -> String {
    format!("it is the same server as {first}, which has the one vote; list another in its place")
}

/// The remedy is not a command to paste: the field's name is someone else's text.
pub(crate) fn unreadable(keyspace: &Keyspace, field: &str) -> String {
    format!(
        "the field {field:?} of {} is unreadable, so that election has no vote here; \
         remove that one field with HDEL, as docs/runbook.md says",
        keyspace.state_key()
    )
}

/// Silence and a closed connection say little, so while dialling they get the likely causes.
pub(super) fn describe_dial(
    error: &RedisError,
    has_tls: bool,
    password: Option<&SecretString>,
) -> String {
    let text = describe(error, password);
    let remedy = match (text.as_str(), has_tls) {
        (TIMED_OUT, false) => CHECK_THE_WAY,
        (TIMED_OUT, true) => "check the address, any firewall, and that this port speaks TLS",
        (CONNECTION_CLOSED, false) => "if this port speaks TLS, write rediss://",
        (CONNECTION_CLOSED, true) => "check that it speaks TLS, and trusts cert_file and key_file",
        _ if error.kind() == ErrorKind::Parse => {
            "check the port; if it speaks TLS, write rediss://"
        }
        _ => return text,
    };
    format!("{text}; {remedy}")
}

pub(crate) fn describe(error: &RedisError, password: Option<&SecretString>) -> String {
    // A pipeline repeats one cause for each of its commands.
    let first = error.clone().into_server_errors().and_then(|errors| errors.first().cloned());
    let (code, text) = match &first {
        Some((_, refusal)) => {
            let (code, detail) = (refusal.code(), refusal.details().unwrap_or_default());
            (code, format!("{code}: {}", without_tail(detail)))
        }
        None if error.kind() == ErrorKind::RESP3NotSupported => return TOO_OLD.to_owned(),
        None if error.kind() == ErrorKind::Parse => {
            return "it does not answer as Redis".to_owned();
        }
        None if error.is_timeout() => return TIMED_OUT.to_owned(),
        None if is_closed(error) => return CONNECTION_CLOSED.to_owned(),
        None => ("", error.to_string()),
    };
    let remedy = match code {
        "WRONGPASS" => {
            let remedy = password_remedy(password.map_or("", |it| it.expose_secret()));
            return format!("WRONGPASS: it refused the user or password; {remedy}");
        }
        "NOAUTH" => {
            return "NOAUTH: it wants a password; put one in the URL or in password_file"
                .to_owned();
        }
        _ if SIGNS_OF_AGE.iter().any(|sign| text.contains(sign)) => return TOO_OLD.to_owned(),
        _ => acl_remedy(code, &text).or_else(|| remedy(code, &text).map(str::to_owned)),
    };
    // Only the foreign text is masked: a gap in our own known words would spell the password.
    let text = match password {
        Some(password) => text.replace(password.expose_secret(), "***"),
        None => text,
    };
    let text = text.replace(char::is_control, " ");
    remedy.map_or_else(|| text.clone(), |remedy| format!("{text}; {remedy}"))
}

/// Redis allows any character in a password, so an odd one is named only once it has been refused.
fn password_remedy(password: &str) -> &'static str {
    if password.contains(['\n', '\r']) {
        "the password has a line break in it; remove that from its Secret, file or variable"
    } else if password.trim() != password {
        "the password starts or ends with a space; remove that, unless it is meant"
    } else {
        "correct them, and in a URL write a % as %25"
    }
}

fn io_kind(error: &RedisError) -> Option<io::ErrorKind> {
    let source = std::error::Error::source(error)?;
    let source = source.downcast_ref::<Arc<dyn std::error::Error + Send + Sync>>()?;
    source.downcast_ref().map(io::Error::kind)
}

fn is_closed(error: &RedisError) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(io_kind(error), Some(BrokenPipe | ConnectionReset | UnexpectedEof))
}

/// Whether something answered, if only to refuse a login or a certificate.
pub(super) fn is_refusal(error: &RedisError) -> bool {
    !error.is_io_error() || io_kind(error) == Some(io::ErrorKind::InvalidData)
}

/// For a witness that its group lists: its address is not the user's to check.
pub(super) fn without_advice_on_address(reason: &str) -> &str {
    let advice = ["; check the host", "; check the address", "; if this port"];
    &reason[..advice.iter().filter_map(|it| reason.find(it)).min().unwrap_or(reason.len())]
}

/// An unknown command is echoed with its arguments, and a script's error with its hash.
fn without_tail(detail: &str) -> &str {
    let cuts = [", with args", " script: "].into_iter().filter_map(|tail| detail.find(tail));
    detail[..cuts.min().unwrap_or(detail.len())].trim_end_matches('.')
}

fn remedy(code: &str, text: &str) -> Option<&'static str> {
    Some(match code {
        "MOVED" | "ASK" | "TRYAGAIN" => "its slot is moving, and it votes again once that is done",
        "CLUSTERDOWN" => "it votes again once every slot has a primary",
        "NOINFO" => {
            "Redis Enterprise, Redis Cloud and ElastiCache Serverless hide it, so use other servers"
        }
        "READONLY" | "MASTERDOWN" => "a replica cannot vote, so list independent primaries",
        "NOREPLICAS" => "it votes again once its replica is back",
        "MISCONF" => "repair its disk, or turn persistence off",
        "OOM" | "NOROOM" => "free some memory, or raise maxmemory",
        "LOADING" | "BUSY" => "it votes again once it is done",
        "BADSTATE" => {
            "if that is another program's data, choose another prefix; otherwise repair it as \
             docs/runbook.md says"
        }
        "NEWFORMAT" => "upgrade redleader",
        _ => {
            return REMEDIES
                .iter()
                .find(|(sign, _)| text.contains(sign))
                .map(|(_, remedy)| *remedy);
        }
    })
}

fn acl_remedy(code: &str, text: &str) -> Option<String> {
    // `rights.lua` lists commands, and the server quotes one.
    let listed = text.strip_prefix("NOPERM: this user may not run ");
    let quoted = || text.split_once("no permissions to run the '")?.1.split('\'').next();
    let Some(commands) = listed.or_else(quoted) else {
        return (code == "NOPERM")
            .then(|| format!("the user's key pattern must cover the prefix; {WHOLE_ACL}"));
    };
    let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphabetic() || "|-".contains(c));
    let names = commands.split(", ").filter(is_name);
    let rules: Vec<_> = names.map(|name| format!("+{}", name.to_lowercase())).collect();
    let reason = if commands.contains("INFO") { "-@dangerous removes INFO, so " } else { "" };
    Some(format!("{reason}add {} to the user's ACL; {WHOLE_ACL}", rules.join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_server_says_loses_its_control_characters_and_the_password() {
        let reply = redis::parse_redis_value(b"-ERR \x1b[2J\x07no hunter2 here\r\n").unwrap();
        let error = reply.extract_error().unwrap_err();
        assert_eq!(describe(&error, Some(&"hunter2".into())), "ERR:  [2J no *** here");
    }
}
