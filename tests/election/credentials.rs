//! Passwords, ACL users and TLS.

use futures_util::future::join_all;
use redleader::Endpoint;
use tempfile::NamedTempFile;

use super::{builder, client_at, lead, until_problem, until_up};
use testkit::pki::Pki;
use testkit::redis_server::Redis;
use testkit::tls_redis::TlsRedis;
use testkit::wait::until;

#[tokio::test]
async fn a_password_with_any_punctuation_works_raw_or_encoded() {
    let server = Redis::start_with(&["--requirepass", "a,b@c:d/e#f?g%h"]).await;
    for password in ["a,b@c:d/e#f?g%h", "a%2Cb%40c%3Ad%2Fe%23f%3Fg%25h"] {
        until_up(&client_at("a", [format!("redis://:{password}@{}/2", server.address())]), 0).await;
    }
}

#[tokio::test]
async fn a_wrong_or_missing_password_is_named_and_not_shown() {
    let server = Redis::start_with(&["--requirepass", "right"]).await;
    let wrong = client_at("a", [format!("redis://:hunter2@{}", server.address())]);
    assert!(!until_problem(&wrong, 0, "refused the user or password").await.contains("hunter2"));
    until_problem(&client_at("a", [server.url()]), 0, "wants a password").await;
}

#[tokio::test]
async fn a_password_that_a_server_echoes_is_not_shown() {
    let server = Redis::start_with(&["--rename-command", "HELLO", ""]).await;
    // Redis quotes an unknown command's arguments, and cuts a long one short.
    let client =
        client_at("a", [format!("redis://:{}@{}", "hunter2".repeat(30), server.address())]);
    assert!(!until_problem(&client, 0, "needs Redis 7").await.contains("hunter2"));
}

#[tokio::test]
async fn the_documented_acl_is_enough_for_every_step() {
    let server = Redis::start().await;
    server.add_documented_user(|_| true);
    let url = server.documented_user_url();
    let crashed = client_at("crashed", [url.clone()]);
    let abandoned = crashed.election("abandoned").unwrap().campaign().await.unwrap();
    crashed.shutdown().await;
    drop(abandoned);

    let client = client_at("a", [url]);
    let leadership = lead(&client).await;
    until("the abandoned record is swept", async || server.record("abandoned").is_none()).await;
    server.run(&["FLUSHALL"]);
    leadership.next_token().await.unwrap();
    leadership.release().await.unwrap();
    assert_eq!(server.record("job"), None);
    assert_eq!(server.query::<Vec<redis::Value>>(&["ACL", "LOG"]), []);
}

#[tokio::test]
async fn a_user_without_channels_still_elects_and_hands_over() {
    let server = Redis::start().await;
    server.add_documented_user(|rule| !rule.starts_with('&'));
    let url = server.documented_user_url();
    let (a, b) = (client_at("a", [url.clone()]), client_at("b", [url]));
    let observer = b.election("job").unwrap().observe();
    let first = lead(&a).await;
    until("b has polled", async || observer.leader().is_some()).await;
    let token = first.token();
    first.release().await.unwrap();
    assert!(lead(&b).await.token() > token);
}

#[tokio::test]
async fn a_password_file_is_read_on_each_dial_however_it_was_saved() {
    let server = Redis::start_with(&["--requirepass", "new"]).await;
    let file = NamedTempFile::new().unwrap();
    let endpoint = server.url().parse::<Endpoint>().unwrap().password_file(file.path()).unwrap();
    let client = builder("a", [endpoint]).build().unwrap();
    until_problem(&client, 0, "is empty").await;
    std::fs::write(&file, "old\n").unwrap();
    until_problem(&client, 0, "WRONGPASS").await;
    std::fs::write(&file, "\u{feff}new\r\n").unwrap();
    until_up(&client, 0).await;
}

#[tokio::test]
async fn passwords_and_certificates_of_each_server_rotate_within_one_term() {
    let servers = join_all([(); 3].map(|()| TlsRedis::start(Pki::new()))).await;
    let endpoint = |server: &TlsRedis| {
        server.plain.add_documented_user(|_| true);
        let (password, [ca, certificate, key]) = (server.pki.path("password"), server.pki.paths());
        std::fs::write(&password, "PASSWORD\n").unwrap();
        let endpoint = server.url("redleader@").parse::<Endpoint>()?.password_file(password)?;
        endpoint.ca_file(ca)?.client_certificate_files(certificate, key)
    };
    let client =
        builder("a", servers.iter().map(|server| endpoint(server).unwrap())).build().unwrap();
    let leadership = lead(&client).await;

    for (index, TlsRedis { plain: server, pki: files, .. }) in servers.iter().enumerate() {
        let new = Pki::new();
        let [ca, certificate, key] = new.paths();
        server.run(&[
            "CONFIG",
            "SET",
            "tls-ca-cert-file",
            &ca,
            "tls-cert-file",
            &certificate,
            "tls-key-file",
            &key,
        ]);
        server.run(&["ACL", "SETUSER", "redleader", "resetpass", ">rotated"]);
        server.run(&["CLIENT", "KILL", "USER", "redleader"]);

        until_problem(&client, index, "invalid peer certificate").await;
        for (new, old) in new.paths().into_iter().zip(files.paths()) {
            std::fs::copy(new, old).unwrap();
        }
        until_problem(&client, index, "WRONGPASS").await;
        std::fs::write(files.path("password"), "rotated\n").unwrap();
        until_up(&client, index).await;
    }
    leadership.next_token().await.unwrap();
}

#[tokio::test]
async fn a_line_break_or_a_space_in_a_refused_password_is_named() {
    let server = Redis::start_with(&["--requirepass", "hunter2"]).await;
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, "hunter2\n# rotated in March\n").unwrap();
    let from_file = server.url().parse::<Endpoint>().unwrap().password_file(file.path()).unwrap();
    let in_url = |password| format!("redis://:{password}@{}", server.address()).parse().unwrap();
    for (endpoint, cause) in [
        (from_file, "has a line break in it"),
        (in_url("hunter2\n"), "has a line break in it"),
        (in_url("hunter2%20"), "starts or ends with a space"),
    ] {
        let client = redleader::Client::builder().servers([endpoint]).unwrap().build().unwrap();
        assert!(!until_problem(&client, 0, cause).await.contains("hunter2"));
    }
}

#[tokio::test]
async fn a_certificate_with_only_a_common_name_is_told_to_get_a_subject_alt_name() {
    let server = TlsRedis::start(Pki::with(|it| it.subject_alt_names.clear())).await;
    let endpoint = server.url("").parse::<Endpoint>().unwrap().ca_file(server.pki.path("ca.crt"));
    let client =
        redleader::Client::builder().servers([endpoint.unwrap()]).unwrap().build().unwrap();
    until_problem(&client, 0, "issue it again with a subjectAltName").await;
}
