//! The Python and Node clients, as installed from their packages, against real sidecars.

mod examples;

use testkit::api_sidecar::ApiSidecar;
use testkit::clients::Clients;
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::wait::soon;

/// Each file says what it is given.
async fn run_own_tests(path: &str) {
    let (servers, clients) = tokio::join!(Redis::start_many(3), Clients::install());
    let (own, other, plain) = tokio::join!(
        ApiSidecar::start("own", &servers, &["--election=job"]),
        ApiSidecar::start("other", &servers, &["--election=job"]),
        ApiSidecar::start("plain", &servers, &[]),
    );
    let mut command = clients.script(path, &plain.api);
    command.env("SIDECAR_PID", plain.process.pid().to_string());
    command.env("CANDIDATE_APIS", format!("{} {}", own.api, other.api));
    let outcome = soon("the tests end", Outcome::of(command)).await;
    println!("{}", outcome.success());
}

#[tokio::test]
async fn python() {
    run_own_tests("clients/python/tests/test_client.py").await;
}

#[tokio::test]
async fn python_with_asyncio() {
    run_own_tests("clients/python/tests/test_aio.py").await;
}

#[tokio::test]
async fn node() {
    run_own_tests("clients/node/test/client.test.js").await;
}
