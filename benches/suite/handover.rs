//! From a signal to the leader, until the next says that it leads.

use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::peers::{Fixture, Peer};
use crate::plot;
use crate::report::{Spread, Table, network};
use crate::sizes::Sizes;
use crate::usage::now;
use testkit::wait::soon;

/// Each crash costs a lease, so several elections run side by side, with this many crashes each.
const CRASHES_PER_ELECTION: usize = 5;
const SLOW_START: Duration = Duration::from_millis(200);

pub async fn planned(peers: &[Peer], redleader: &Path, sizes: &Sizes, plot: &Path) -> Table {
    let mut table = Table::of_times("Planned handover", &["Elector", "Network", "Case"]);
    let mut drawn = Vec::new();
    for &peer in peers {
        let mut fixture = Fixture::start(peer, redleader, sizes.lease).await;
        for &delay in sizes.delays {
            fixture.set_delay(delay);
            let is_slow = fixture.start_up_time() > SLOW_START;
            let rounds = if is_slow { sizes.slow_rounds } else { sizes.rounds };
            let plain = Race { signal: Signal::TERM, standbys: 1, age: Duration::ZERO, rounds };
            let mut measure = async |case: &str, race: Race| {
                let spread = Spread::of(race.run(&fixture).await);
                table.add_times(&[&peer, &network(delay), &case], spread);
                spread
            };
            drawn.push((peer, delay, measure("1 standby", plain).await));
            if matches!(peer, Peer::Redleader | Peer::Etcdctl) {
                let standbys = sizes.many_standbys;
                measure(&format!("{standbys} standbys"), Race { standbys, ..plain }).await;
            }
            if peer == Peer::Redleader {
                fixture.redis()[0].freeze();
                // A new process waits a tenth of a lease for its last server.
                let slow = Race { rounds: sizes.slow_rounds, ..plain };
                measure("a silent server", Race { age: sizes.lease / 5, ..slow }).await;
                measure("a silent server, and a new standby", slow).await;
                fixture.redis()[0].thaw();
            }
        }
    }
    plot::draw(plot, sizes.delays, &drawn).unwrap();
    table
}

pub async fn after_a_crash(peers: &[Peer], redleader: &Path, sizes: &Sizes) -> Table {
    let mut table = Table::of_times("Failover after kill -9", &["Elector", "Network"]);
    for &peer in peers {
        let mut fixture = Fixture::start(peer, redleader, sizes.lease).await;
        let rounds = if peer == Peer::ClientGo { sizes.slow_rounds } else { sizes.rounds };
        let crashes = rounds.min(CRASHES_PER_ELECTION);
        let race = Race { signal: Signal::KILL, standbys: 1, age: Duration::ZERO, rounds: crashes };
        for &delay in sizes.delays {
            fixture.set_delay(delay);
            let races = (0..rounds / crashes).map(|_| race.run(&fixture));
            table.add_times(&[&peer, &network(delay)], Spread::of(join_all(races).await.concat()));
        }
    }
    table
}

#[derive(Clone, Copy)]
struct Race {
    signal: Signal,
    standbys: usize,
    /// How long each standby has been up, at least, when the leader gets the signal.
    age: Duration,
    rounds: usize,
}

impl Race {
    async fn run(self, fixture: &Fixture) -> Vec<Duration> {
        let Self { signal, standbys, age, rounds } = self;
        let name = format!("race-{:08x}", fastrand::u32(..));
        let (sender, mut elected) = mpsc::unbounded_channel();
        let mut next_leader = async || soon("a candidate leads", elected.recv()).await.unwrap();
        let mut candidates = vec![fixture.stand(&name, sender.clone())];
        let (mut leader, _) = next_leader().await;
        let mut gaps = Vec::new();
        while gaps.len() < rounds {
            while candidates.len() <= standbys {
                candidates.push(fixture.stand(&name, sender.clone()));
                sleep(fixture.start_up_time() + age).await;
            }
            // At any point of a standby's polls, and for a crash of the leader's renewals too.
            let span = if signal == Signal::KILL {
                fixture.lease / 3
            } else {
                fixture.start_up_time() / 2
            };
            sleep(span.mul_f64(fastrand::f64())).await;
            let old = candidates.extract_if(.., |it| it.pid() == leader).next().unwrap();
            let signalled_at = now();
            old.signal(signal);
            let (new, elected_at) = next_leader().await;
            gaps.push(elected_at.saturating_sub(signalled_at));
            leader = new;
        }
        gaps
    }
}
