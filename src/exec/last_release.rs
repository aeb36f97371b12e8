//! The watchdog's release of the election, once the supervisor and the command are both dead.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Seek, Write};
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use redleader::Client;
use redleader_election::internal::slot_name;
use redleader_election::internal::term::release_orphaned;
use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};
use tokio::runtime::Builder;

use super::clock;
use crate::config::layer::Server;
use crate::config::parse;

/// A process's sockets close a moment before its children get a new parent.
const LONGEST_DEATH: Duration = Duration::from_secs(1);

/// What the watchdog needs. It cannot read the settings again: they may have come from a pipe.
#[derive(Serialize, Deserialize)]
pub struct LastRelease {
    pub supervisor: u32,
    pub prefix: Option<String>,
    pub lease: Duration,
    pub election: String,
}

impl LastRelease {
    /// A file in memory, to pass with an order. It can hold passwords, and may be too long for one.
    pub fn with_servers(&self, servers: &[Server]) -> std::io::Result<File> {
        let mut file = File::from(memfd_create("last-release", MemfdFlags::CLOEXEC)?);
        let servers: Vec<_> = servers.iter().map(ServerText::of).collect();
        file.write_all(&serde_json::to_vec(&(self, servers))?)?;
        file.rewind()?;
        Ok(file)
    }
}

/// A URL and its files. JSON cannot hold every path, but it can hold an `OsString`.
#[derive(Serialize, Deserialize)]
struct ServerText(String, [Option<OsString>; 5]);

impl ServerText {
    fn of(server: &Server) -> Self {
        let Server { url, password_file, sentinel_password_file, ca_file, cert_file, key_file } =
            server;
        let files = [password_file, sentinel_password_file, ca_file, cert_file, key_file];
        Self(url.clone(), files.map(|file| file.clone().map(OsString::from)))
    }

    fn read(self) -> Server {
        let [password_file, sentinel_password_file, ca_file, cert_file, key_file] =
            self.1.map(|it| it.map(PathBuf::from));
        Server { url: self.0, password_file, sentinel_password_file, ca_file, cert_file, key_file }
    }
}

/// Releases the term once the supervisor's socket has closed, unless the supervisor is still alive.
pub fn release_if_orphaned(settings: Option<File>, slot: usize, term: &str) -> anyhow::Result<()> {
    // The parser's own error could quote a password.
    let settings = settings.and_then(|file| serde_json::from_reader(BufReader::new(file)).ok());
    let (settings, servers): (LastRelease, Vec<ServerText>) =
        settings.context("its settings cannot be read")?;
    let gives_up_at = clock::now() + LONGEST_DEATH;
    while parent_id() == settings.supervisor {
        if clock::now() > gives_up_at {
            return Ok(());
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    let servers: Result<Vec<_>, _> =
        servers.into_iter().map(|it| parse::endpoint(&it.read())).collect();
    let servers = servers.map_err(|error| anyhow!("{error}"))?;
    let mut client = Client::builder().servers(servers)?.lease(settings.lease)?;
    if let Some(prefix) = &settings.prefix {
        client = client.prefix(prefix)?;
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let election = slot_name(&settings.election, slot);
    let released = runtime.block_on(release_orphaned(&client, &election, term));
    // Dropping it would wait for any DNS lookup that hangs.
    runtime.shutdown_background();
    released.map_err(anyhow::Error::msg)
}
