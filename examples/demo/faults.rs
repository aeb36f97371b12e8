//! The things that the demo breaks. Each is repaired before the next.

use std::time::Duration;

use kube::api::DeleteParams;
use rustix::process::Signal;
use tokio::time::Instant;

use crate::environment::{Environment, WEB};
use testkit::controller::Controller;
use testkit::kubelet::set_ready;
use testkit::wait::{soon, until};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    UnreadyPod,
    DeletedPod,
    Sigterm,
    Sigkill,
    Sigstop,
    OneServerKilled,
    AllServersFlushed,
    TwoServersKilled,
}

impl Fault {
    pub const ALL: [Self; 8] = [
        Self::UnreadyPod,
        Self::DeletedPod,
        Self::Sigterm,
        Self::Sigkill,
        Self::Sigstop,
        Self::OneServerKilled,
        Self::AllServersFlushed,
        Self::TwoServersKilled,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::UnreadyPod => "The active pod turns unready",
            Self::DeletedPod => "The active pod is deleted",
            Self::Sigterm => "The leading controller gets SIGTERM",
            Self::Sigkill => "The leading controller gets SIGKILL",
            Self::Sigstop => "The leading controller gets SIGSTOP, and later SIGCONT",
            Self::OneServerKilled => "One Redis server is killed",
            Self::AllServersFlushed => "All three Redis servers are flushed",
            Self::TwoServersKilled => {
                "Two Redis servers are killed, and come back empty once nobody leads"
            }
        }
    }

    pub fn recovery(self) -> &'static str {
        match self {
            Self::UnreadyPod | Self::DeletedPod => "another pod is active",
            Self::Sigterm | Self::Sigkill | Self::Sigstop => "the other controller leads",
            Self::OneServerKilled | Self::AllServersFlushed => {
                "nothing to recover: the leader and its token stayed"
            }
            Self::TwoServersKilled => {
                "the pods were left as they were; with the servers back, a controller leads"
            }
        }
    }

    /// Returns how long the recovery took, if one was needed.
    pub async fn inflict(self, environment: &mut Environment) -> Option<Duration> {
        match self {
            Self::UnreadyPod | Self::DeletedPod => {
                Some(fail_pod(environment, self == Self::DeletedPod).await)
            }
            Self::Sigterm => Some(signal_leader(environment, Signal::TERM).await),
            Self::Sigkill => Some(signal_leader(environment, Signal::KILL).await),
            Self::Sigstop => Some(signal_leader(environment, Signal::STOP).await),
            Self::OneServerKilled | Self::AllServersFlushed => {
                ride_out(environment, self == Self::AllServersFlushed).await;
                None
            }
            Self::TwoServersKilled => Some(lose_quorum(environment).await),
        }
    }
}

/// Timed from before the request that breaks the pod, until a watch shows its successor.
async fn fail_pod(environment: &Environment, delete: bool) -> Duration {
    let active = environment.active().await;
    let started = Instant::now();
    if delete {
        environment.pods.delete(&active.name, &DeleteParams::default()).await.unwrap();
    } else {
        set_ready(&environment.pods, &active.name, false).await.unwrap();
    }
    environment.watcher.successor("web", &active).await;
    let took = started.elapsed();
    if !delete {
        set_ready(&environment.pods, &active.name, true).await.unwrap();
    }
    took
}

/// Just after a renewal, which is the worst moment for a crash.
async fn signal_leader(environment: &mut Environment, signal: Signal) -> Duration {
    let ((leader, standby), active) = (environment.roles().await, environment.active().await);
    environment.controllers[leader].outlast_renewals(2).await;
    let started = Instant::now();
    environment.controllers[leader].process.signal(signal);
    until_any_leads(&environment.controllers[standby..=standby]).await;
    let took = started.elapsed();

    if signal == Signal::STOP {
        environment.controllers[leader].process.signal(Signal::CONT);
    } else {
        environment.controllers[leader].process.exit().await;
        environment.restart_controller(leader).await;
    }
    assert_eq!(environment.active().await, active);
    took
}

async fn ride_out(environment: &mut Environment, flush: bool) {
    let (leader, _) = environment.roles().await;
    let before = environment.controllers[leader].term(WEB).await;
    if flush {
        environment.redis.iter().for_each(|server| server.run(&["FLUSHALL"]));
    } else {
        environment.redis[0].kill();
    }
    // It may hold every election, and each renews four times a lease.
    environment.controllers[leader].outlast_renewals(10).await;
    assert_eq!(environment.controllers[leader].term(WEB).await, before);
    if !flush {
        environment.redis[0].restart().await;
    }
}

async fn lose_quorum(environment: &mut Environment) -> Duration {
    let versions = environment.watcher.versions().await;
    environment.redis[..2].iter_mut().for_each(|server| server.kill());
    for controller in &environment.controllers {
        until("nobody leads", async || controller.json(WEB).await["leader"].is_null()).await;
    }
    for server in &mut environment.redis[..2] {
        server.restart().await;
    }
    let started = Instant::now();
    until_any_leads(&environment.controllers).await;
    let took = started.elapsed();
    assert_eq!(environment.watcher.versions().await, versions);
    took
}

/// Asks about once a millisecond, so that the time is a close upper bound.
async fn until_any_leads(controllers: &[Controller]) {
    let poll = async {
        for controller in controllers.iter().cycle() {
            if controller.status(WEB).await == 200 {
                return;
            }
            tokio::time::sleep(Duration::from_micros(100)).await;
        }
    };
    soon("a controller leads", poll).await;
}
