//! The ways in which a kubeconfig reaches the API server and logs in.

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use testkit::cluster::{ADMIN, CONTROLLER, TENANT};
use testkit::controller::Controller;
use testkit::fixture::Fixture;
use testkit::process::{Outcome, Port};

fn kubeconfig_of(fixture: &Fixture, user: &str) -> Value {
    serde_json::from_slice(&std::fs::read(fixture.cluster.kubeconfig(user)).unwrap()).unwrap()
}

async fn start_with(fixture: &Fixture, kubeconfig: &Value) -> Controller {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    fixture.controller_with("a", file.path()).await
}

/// An HTTP or SOCKS5 proxy that takes every connection to `upstream`.
async fn tunnel(listener: TcpListener, scheme: &'static str, upstream: &str) {
    let mut tunnels = tokio::task::JoinSet::new();
    loop {
        let (mut client, _) = listener.accept().await.unwrap();
        let mut server = TcpStream::connect(upstream).await.unwrap();
        tunnels.spawn(async move {
            if scheme == "socks5" {
                // One method, which is no login; then a request for an IPv4 address.
                client.read_exact(&mut [0; 3]).await?;
                client.write_all(&[5, 0]).await?;
                client.read_exact(&mut [0; 10]).await?;
                client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
            } else {
                let mut request = Vec::new();
                while !request.ends_with(b"\r\n\r\n") {
                    request.push(client.read_u8().await?);
                }
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            }
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}

#[tokio::test]
async fn a_client_certificate_a_token_file_and_a_credential_plugin_each_log_in() {
    let fixture = Fixture::new().await;
    let mut kubeconfig = kubeconfig_of(&fixture, CONTROLLER);
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap().to_owned();
    let token_file = NamedTempFile::new().unwrap();
    std::fs::write(&token_file, &token).unwrap();
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({ "apiVersion": version, "kind": "ExecCredential", "status": { "token": token } });
    let pki = &fixture.cluster.pki;

    for user in [
        json!({ "client-certificate": pki.path("tls.crt"), "client-key": pki.path("tls.key") }),
        json!({ "tokenFile": token_file.path() }),
        json!({ "exec": { "apiVersion": version, "command": "echo", "args": [credential.to_string()] } }),
    ] {
        kubeconfig["users"][0]["user"] = user;
        start_with(&fixture, &kubeconfig).await.until_status("/readyz", 200).await;
    }
}

#[tokio::test]
async fn a_kubeconfig_that_impersonates_has_only_that_users_rights() {
    let fixture = Fixture::new().await;
    let mut kubeconfig = kubeconfig_of(&fixture, ADMIN);
    kubeconfig["users"][0]["user"]["as"] = json!(TENANT);
    let controller = start_with(&fixture, &kubeconfig).await;
    controller.process.until_logged("is forbidden").await;
    assert!(controller.process.log().contains(TENANT));
}

#[tokio::test]
async fn an_http_or_socks_proxy_url_is_followed() {
    let fixture = Fixture::new().await;
    tokio::join!(follows_a_proxy(&fixture, "http"), follows_a_proxy(&fixture, "socks5"));
}

async fn follows_a_proxy(fixture: &Fixture, scheme: &'static str) {
    let (listener, closed) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Port::claim());
    let mut kubeconfig = kubeconfig_of(fixture, CONTROLLER);
    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    let upstream = cluster["server"].as_str().unwrap().replace("https://", "");
    cluster["server"] = json!(format!("https://127.0.0.1:{}", closed.number));
    cluster["proxy-url"] = json!(format!("{scheme}://{}", listener.local_addr().unwrap()));

    let controller = start_with(fixture, &kubeconfig).await;
    tokio::select! {
        () = tunnel(listener, scheme, &upstream) => unreachable!("the proxy never ends"),
        () = controller.until_status("/readyz", 200) => {}
    }
}

#[tokio::test]
async fn a_missing_file_in_kubeconfig_and_a_newline_in_a_token_file_are_named() {
    let fixture = Fixture::new().await;
    let paths = format!("{}:/no/such/file", fixture.cluster.kubeconfig(CONTROLLER).display());
    let Outcome { code, stderr, .. } = Outcome::of(fixture.command("a", paths.as_ref())).await;
    assert_eq!(code, Some(2));
    assert!(stderr.contains("/no/such/file") && stderr.contains("No such file"), "{stderr}");

    let (mut kubeconfig, token_file) =
        (kubeconfig_of(&fixture, CONTROLLER), NamedTempFile::new().unwrap());
    std::fs::write(&token_file, "hunter2\n").unwrap();
    kubeconfig["users"][0]["user"] = json!({ "tokenFile": token_file.path() });
    let controller = start_with(&fixture, &kubeconfig).await;
    controller.process.until_logged("the token has a line ending").await;
    assert!(!controller.process.log().contains("hunter2"));
}

#[tokio::test]
async fn https_proxy_is_passed_by_for_a_loopback_server_and_is_named_when_it_fails() {
    let (fixture, closed) = (Fixture::new().await, Port::claim());
    let proxy = format!("127.0.0.1:{}", closed.number);
    let start = async |server: &str| {
        let (mut kubeconfig, file) =
            (kubeconfig_of(&fixture, CONTROLLER), NamedTempFile::new().unwrap());
        kubeconfig["clusters"][0]["cluster"]["server"] = json!(server);
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        let mut command = fixture.command("a", file.path());
        command.args(["--namespace", &fixture.namespace]);
        Controller::start(command.env("HTTPS_PROXY", format!("http://me:hunter2@{proxy}"))).await
    };
    start(&fixture.cluster.url()).await.until_status("/readyz", 200).await;

    let controller = start("https://cluster.invalid").await;
    controller.process.until_logged(&format!("through the proxy {proxy}, which HTTPS_PROXY")).await;
    assert!(!controller.process.log().contains("hunter2"));
}
