//! Gives guards their permits, and revokes those that have lapsed. Every replica does, with no leader.

mod renewals;
mod revoker;
mod roster;
mod senders;
mod server;

use std::net::UdpSocket;
use std::sync::Arc;

use redleader_election::Client;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::k8s::events::Events;
use crate::permit::{Roster, SecretKey};
use crate::status::monitor::Monitor;

/// What a controller needs in order to guard pods.
pub struct Guarding {
    /// An image of the redleader program, which every guarded pod must be able to pull.
    pub image: String,
    /// Guards reach this controller at its address.
    pub socket: UdpSocket,
}

pub struct Issuer {
    pub client: Client,
    pub kube: kube::Client,
    pub monitor: Arc<Monitor>,
    pub events: Events,
    pub roster: watch::Receiver<Roster>,
}

impl Issuer {
    /// None of its tasks ever ends.
    pub fn start(
        self,
        socket: UdpSocket,
        key: SecretKey,
        tasks: &mut JoinSet<()>,
    ) -> std::io::Result<()> {
        let Self { client, kube, monitor, events, roster } = self;
        socket.set_nonblocking(true)?;
        let socket = tokio::net::UdpSocket::from_std(socket)?;
        let (renewals, batching) = renewals::Renewals::new(client.clone());
        tasks.spawn(batching);
        tasks.spawn(roster::keep_current(kube.clone(), monitor.clone(), roster.clone()));
        tasks.spawn(revoker::Revoker::new(client, kube.clone(), monitor.clone(), events).run());
        tasks.spawn(server::Server::new(socket, kube, monitor, renewals, roster).run(key));
        Ok(())
    }
}
