//! What can be said against a list of servers without dialling them.

use crate::base::limits;
use crate::redis::endpoint::Kind;
use crate::{Endpoint, Error};

pub(crate) fn check(servers: &[Endpoint], prefix: &str) -> Result<(), Error> {
    limits::check_server_count(servers.len())?;
    for (index, server) in servers.iter().enumerate() {
        let address = server.canonical_address();
        if servers[..index].iter().any(|other| other.canonical_address() == address) {
            return Err(Error::invalid(format!(
                "{server} is listed twice; a server has one vote, whatever the database or user"
            )));
        }
        if server.login.lacks_password() {
            return Err(Error::invalid(format!(
                "{server} has a user and no password; write redis://user:password@host, \
                 or redis://:password@host for the default user"
            )));
        }
        if matches!(&server.kind, Kind::Sentinel { login, .. } if login.lacks_password()) {
            return Err(Error::invalid(format!(
                "{server} has a sentinel_username and no sentinel_password"
            )));
        }
    }
    check_prefix(servers, prefix)
}

pub(crate) fn check_prefix(servers: &[Endpoint], prefix: &str) -> Result<(), Error> {
    if prefix.contains('{') && servers.iter().any(|server| server.kind == Kind::Cluster) {
        return Err(Error::invalid(
            "on a Cluster the prefix may hold no {, because redleader sets its own hash tags",
        ));
    }
    Ok(())
}
