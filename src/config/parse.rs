//! Reads each kind of value from its text.

use std::error::Error;
use std::fs::File;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use clap::ValueEnum;
use redleader::{Election, Endpoint};
use redleader_controller::named_site;

use super::layer::Server;

pub fn endpoint(server: &Server) -> Result<Endpoint, Box<dyn Error>> {
    let Server { url, password_file, sentinel_password_file, ca_file, cert_file, key_file } =
        server;
    let mut endpoint: Endpoint = url.parse()?;
    if let Some(path) = password_file {
        endpoint = endpoint.password_file(path)?;
    }
    if let Some(path) = sentinel_password_file {
        endpoint = endpoint.sentinel_password_file(path)?;
    }
    if let Some(path) = ca_file {
        endpoint = endpoint.ca_file(path)?;
    }
    match (cert_file, key_file) {
        (Some(certificate), Some(key)) => {
            endpoint = endpoint.client_certificate_files(certificate, key)?
        }
        (None, None) => {}
        _ => return Err("cert_file and key_file go together".into()),
    }
    let files = [
        ("password_file", password_file),
        ("sentinel_password_file", sentinel_password_file),
        ("ca_file", ca_file),
        ("cert_file", cert_file),
        ("key_file", key_file),
    ];
    for (key, path) in files {
        if let Some(Err(error)) = path.as_ref().map(File::open) {
            return Err(format!("cannot read its {key}: {error}").into());
        }
    }
    Ok(endpoint)
}

pub fn duration(text: &str) -> Result<Duration, String> {
    // humantime reads `5M` as five months.
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|_| "expected a duration with its unit, such as 5s, 1500ms or 1m30s".to_owned())
}

pub fn switch(text: &str) -> Result<bool, &'static str> {
    match &*text.to_lowercase() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// `[::]` takes IPv4 too. The second address is for a kernel without IPv6.
pub fn all_interfaces(port: u16) -> Vec<SocketAddr> {
    vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()]
}

pub fn listen(text: &str) -> Result<Vec<SocketAddr>, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok(all_interfaces(port));
    }
    let addresses: Vec<_> = text.to_socket_addrs().into_iter().flatten().collect();
    if addresses.is_empty() {
        return Err(
            "expected a port or an address, such as 4040, 127.0.0.1:4040 or [::1]:4040".to_owned()
        );
    }
    Ok(addresses)
}

/// A port alone is on 127.0.0.1.
pub fn loopback(text: &str) -> Result<Vec<SocketAddr>, &'static str> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into()]);
    }
    let mut addresses = listen(text).unwrap_or_default();
    // For localhost: a client dials 127.0.0.1 unless it is told otherwise.
    addresses.sort();
    let is_local = !addresses.is_empty() && addresses.iter().all(|it| it.ip().is_loopback());
    is_local.then_some(addresses).ok_or(
        "expected a port or a loopback address, such as 127.0.0.1:4041, because the API has no login",
    )
}

pub fn namespace(name: &str) -> Result<String, String> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if (1..=63).contains(&name.len())
        && name.bytes().all(is_allowed)
        && name.trim_matches('-') == name
    {
        return Ok(name.to_owned());
    }
    Err("expected a namespace's name: 1 to 63 lower-case letters, digits and inner hyphens"
        .to_owned())
}

/// Sites and identities have the limits of an election's name. A URL here is a misplaced server,
/// whose password would be shown to others.
pub fn name(name: &str) -> Result<String, String> {
    if name.contains("://") {
        return Err("expected a name, not a URL; a server goes after --redis".to_owned());
    }
    Election::check_name(name).map_err(|error| error.to_string().replace("election's ", ""))?;
    Ok(name.to_owned())
}

pub fn site(text: &str) -> Result<String, String> {
    name(named_site(text).ok_or("a name that starts with workload: is redleader's own")?)
}

/// One of an enum's names, in any case. clap's own error would quote the text.
pub fn choice<T: ValueEnum>(text: &str) -> Result<T, String> {
    T::from_str(text, true).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let mut names: Vec<_> = values.map(|value| value.get_name().to_owned()).collect();
        let last = names.pop().unwrap_or_default();
        format!("expected {} or {last}", names.join(", "))
    })
}
