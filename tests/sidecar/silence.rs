//! With no `--health-url`, the election leaves an app that has stopped asking.

use futures_util::future::join_all;
use testkit::app::App;
use testkit::controller::Controller as Sidecar;
use testkit::redis_server::{Redis, url_list};
use testkit::wait::until;

use super::{LONG_POLL, PROBE, command, start, until_history_says};

/// For a sidecar's renewals: four take a lease.
const THREE_LEASES: u32 = 12;

async fn sidecar(identity: &str, servers: &[Redis], flags: &[&str]) -> Sidecar {
    start(command(identity, &url_list(servers)).args(flags)).await
}

async fn keep_asking(sidecar: &Sidecar, path: &str) {
    until("the test has ended", async || sidecar.status(path).await == 0).await;
}

#[tokio::test]
async fn the_app_that_keeps_asking_gets_it_and_no_failback_takes_it_back() {
    join_all(["/leader", "/", LONG_POLL].map(async |path| {
        let servers = Redis::start_many(3).await;
        let dead = sidecar("dead", &servers, &["--priority=9", "--failback=1ms"]).await;
        assert_eq!(dead.status("/leader").await, 200);
        // It is ahead in the queue, and has no app either.
        let idle = sidecar("idle", &servers, &[]).await;
        let live = sidecar("live", &servers, &[]).await;
        let check = async {
            live.until_status(PROBE, 200).await;
            let token = live.json(PROBE).await["token"].clone();
            live.outlast_renewals(4).await;
            assert_eq!(live.json(PROBE).await["token"], token);
            assert_eq!(idle.count_logged("elected"), 0);
            let cause = "the app stopped asking, and another kept asking";
            until_history_says(&servers, "team/job", cause).await;

            // Its app is back.
            dead.until_status("/leader", 200).await;
        };
        tokio::select! {
            () = check => {}
            () = keep_asking(&live, path) => {}
            () = keep_asking(&dead, PROBE) => {}
        }
    }))
    .await;
}

#[tokio::test]
async fn an_app_that_seldom_asks_loses_no_run_whichever_replica_asks_first() {
    let servers = Redis::start_many(3).await;
    let (a, b) = (sidecar("a", &servers, &[]).await, sidecar("b", &servers, &[]).await);
    // Together, with the standby first, and with several workers in each.
    a.outlast_renewals(THREE_LEASES).await;
    for (sidecar, status) in [(&b, 503), (&b, 503), (&b, 503), (&a, 200), (&b, 503)] {
        assert_eq!(sidecar.status("/leader").await, status);
    }
    // The standby's app tries again and again, for less than twice the leader's pause.
    tokio::select! {
        () = a.outlast_renewals(THREE_LEASES) => {}
        () = keep_asking(&b, "/leader") => {}
    }
    assert_eq!(a.status("/leader").await, 200);
    assert_eq!(a.count_logged("elected") + b.count_logged("elected"), 1);
}

#[tokio::test]
async fn neither_a_probe_nor_one_question_unseats_a_silent_app_and_nothing_unseats_a_healthy_one() {
    let app = App::start().await;
    let health = format!("--health-url=http://{}", app.address);
    join_all([(&[][..], PROBE), (&[&*health], "/leader")].map(async |(flags, path)| {
        let servers = Redis::start_many(3).await;
        let (a, b) = (sidecar("a", &servers, flags).await, sidecar("b", &servers, &[]).await);
        let outlast = async {
            a.outlast_renewals(THREE_LEASES - 4).await;
            assert_eq!(b.status("/leader").await, 503);
            a.outlast_renewals(6).await;
        };
        tokio::select! {
            () = outlast => {}
            () = keep_asking(&b, path) => {}
        }
        assert_eq!((a.status(PROBE).await, b.count_logged("elected")), (200, 0));
    }))
    .await;
}
