//! Flags, variables and the YAML file, through the real program.

use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;
use testkit::cluster::{NoCluster, sample};
use testkit::controller::{Controller, get, http_agent, redleader};
use testkit::process::{Port, Process, limited};
use testkit::redis_server::Redis;
use testkit::wait::until;

/// Ports that nothing listens on: the program needs no server to start.
struct Fixture {
    ports: [Port; 3],
    cluster: NoCluster,
    directory: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let ports = [(); 3].map(|()| Port::claim());
        Self { ports, cluster: NoCluster::new(), directory: TempDir::new().unwrap() }
    }

    fn address(&self, index: usize) -> String {
        format!("127.0.0.1:{}", self.ports[index].number)
    }

    fn url(&self, index: usize) -> String {
        format!("redis://{}", self.address(index))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = redleader();
        command.arg("controller").args(arguments).env("KUBECONFIG", self.cluster.kubeconfig.path());
        command
    }

    fn with_file(&self, content: impl AsRef<[u8]>) -> Command {
        let path = self.directory.path().join("settings.yaml");
        std::fs::write(&path, content).unwrap();
        self.command(&["--config", path.to_str().unwrap()])
    }
}

async fn start(command: &mut Command) -> Controller {
    Controller::start(command.args(["--listen=127.0.0.1:0", "--log-format=json"])).await
}

async fn servers(controller: &Controller) -> Vec<String> {
    let readiness = controller.json("/readyz").await;
    readiness["servers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|server| server["address"].as_str().unwrap().to_owned())
        .collect()
}

async fn assert_refused(command: &mut Command, expected: &str) {
    let mut process = Process::spawn("redleader", command);
    let (status, message) = (process.exit().await, process.log());
    assert_eq!(status.code(), Some(2), "{expected}");
    assert!(
        message.contains(expected) && !message.contains("hunter2"),
        "expected {expected:?} in {message:?}"
    );
}

#[tokio::test]
async fn flags_win_over_variables_which_win_over_the_file() {
    let fixture = Fixture::new();
    let mut command = fixture.with_file(format!("identity: file\nredis: {}", fixture.url(0)));
    let controller = start(&mut command).await;
    assert_eq!(
        (controller.identity.as_str(), servers(&controller).await),
        ("file", vec![fixture.address(0)])
    );

    command
        .env("REDLEADER_IDENTITY", "variable")
        .env("REDLEADER_REDIS", format!("{}, {},", fixture.url(1), fixture.url(2)));
    let controller = start(&mut command).await;
    assert_eq!(
        (controller.identity.as_str(), servers(&controller).await),
        ("variable", vec![fixture.address(1), fixture.address(2)])
    );

    let controller = start(command.args(["--identity=flag", "--redis", &fixture.url(2)])).await;
    assert_eq!(
        (controller.identity.as_str(), servers(&controller).await),
        ("flag", vec![fixture.address(2)])
    );
}

#[tokio::test]
async fn variables_that_kubernetes_injects_and_empty_ones_are_ignored() {
    let fixture = Fixture::new();
    let mut command = fixture.command(&["--redis", &fixture.url(0)]);
    for name in ["PORT", "PORT_4040_TCP", "SERVICE_HOST", "REDIS_PORT", "REDIS_SERVICE_HOST"] {
        command.env(format!("REDLEADER_{name}"), "tcp://10.96.0.7:4040");
    }
    let controller = start(command.env("REDLEADER_LEASE", "").env("REDLEADER_CONFIG", "")).await;
    assert_eq!(controller.identity, rustix::system::uname().nodename().to_str().unwrap());
}

#[tokio::test]
async fn the_example_file_reads_the_same_however_it_was_saved() {
    let fixture = Fixture::new();
    let mut clean = std::fs::read_to_string(sample("redleader.yaml"))
        .unwrap()
        .replace("# identity: controller-a", "identity: zoë")
        .replace("# kind: ", "kind: ")
        .replace("# site: ", "site: ")
        .replace("# failover: ", "failover: ");
    for (index, port) in (6379..=6381).enumerate() {
        clean = clean.replace(&format!("127.0.0.1:{port}"), &fixture.address(index));
    }
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        clean.clone().into_bytes(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        format!("---\n{}", clean.replace('\n', "  \n").replace("log-", "log_")).into_bytes(),
        [b"# caf\xe9\n", clean.as_bytes()].concat(),
        clean.replace(": ", ":\u{a0}").into_bytes(),
        utf16,
    ] {
        let controller = start(&mut fixture.with_file(saved)).await;
        assert_eq!(controller.identity, "zoë");
        assert_eq!(servers(&controller).await, [0, 1, 2].map(|index| fixture.address(index)));
    }
}

#[tokio::test]
async fn durations_are_read_as_people_write_them() {
    let fixture = Fixture::new();
    for lease in ["1500ms", "1.5s", "1m30s", "1m 30s", "500ms", "5m", "5M", "5S"] {
        start(&mut fixture.command(&["--redis", &fixture.url(0), "--lease", lease]))
            .await
            .process
            .assert_running();
    }
    for lease in ["5", "0s", "-1s", "499ms", "301s", "soon", "99999999999999999999h"] {
        assert_refused(
            &mut fixture.command(&["--redis", &fixture.url(0), "--lease", lease]),
            " 5s",
        )
        .await;
    }
}

#[tokio::test]
async fn bad_flags_and_variables_exit_2_and_name_the_place_but_no_password() {
    let fixture = Fixture::new();
    let url = format!("redis://:hunter2@{}", fixture.address(0));
    let ten = (1..=10).map(|n| format!("redis://127.0.0.{n}")).collect::<Vec<_>>().join(",");
    let namespaces = (0..257).map(|n| format!("n{n}")).collect::<Vec<_>>().join(",");
    for (arguments, expected) in [
        (&["--redis", "redis://:hunter2@127.0.0.1:port"][..], "--redis[1]: the URL has a port"),
        (
            &["--redis", &format!("{}/3", fixture.url(0))],
            &format!("--redis: {} is listed twice", fixture.address(0)),
        ),
        (&["--redis", "redis://LOCALHOST,rediss://localhost.:6379"], "listed twice"),
        (&["--redis", "redis://hunter2@127.0.0.1"], "has a user and no password"),
        (&["--redis", &ten], "11 servers are given, and the limit is 9"),
        (&["--lease", &url], "--lease: expected a duration"),
        (
            &["--identity", &"x".repeat(254)],
            "--identity: the identity has 254 bytes, and the limit is 253",
        ),
        (&["--prefix", "a\nb"], "--prefix: the prefix holds a control character"),
        (&["--namespace", ""], "--namespace[0]: expected a namespace's name"),
        (&["--namespace", "ok,Not/ok"], "--namespace[1]:"),
        (&["--namespace", &namespaces], "the limit is 256"),
        (&["--watch-nodes=maybe"], "--watch-nodes: expected true or false"),
        (&["--kind", "argoproj.io/v1alpha1/Rollout,Rollout"], "--kind[1]: expected GROUP/KIND"),
        (&["--kind", &url], "--kind[0]: expected GROUP/KIND"),
        (&["--kind", &["a/B"; 33].join(",")], "the limit is 32"),
        (&["--site", "east"], "--site: a site needs --failover: auto"),
        (&["--webhook-url", "http://127.0.0.1:9443"], "--webhook-url: expected https://HOST:PORT"),
        (&["--webhook-url", "https://a:hunter2@127.0.0.1:9443"], "--webhook-url: expected"),
        (&["--webhook-url", "https://0.0.0.0:9443"], "the API server can reach"),
        (&["--webhook-url", "https://127.0.0.1:9443/mutate"], "--webhook-url: expected"),
        (&["--webhook-service", "webhook"], "--webhook-service: expected NAMESPACE/NAME"),
        (&["--webhook-service=a/b", "--webhook-url=https://[::1]"], "cannot go with --webhook-url"),
        (&["--failover", "auto"], "--failover: it needs a site"),
        (&["--site", "east", "--failover", "never"], "--failover: expected auto or manual"),
        (&["--site", &url, "--failover", "auto"], "--site: expected a name, not a URL"),
        (&["--site", "a\tb", "--failover", "auto"], "--site: the name holds a control character"),
        (&["--site", "workload:1", "--failover", "auto"], "is redleader's own"),
        (&["--listen", "99999:"], "--listen: expected a port"),
        (&["--log-format", "xml"], "--log-format: expected text or json"),
        (&["--config", "/no/such/file"], "/no/such/file: cannot read it"),
        (&["--config", "/dev/zero"], "limit of 64 KiB"),
        (&["--config", &url], "cannot read it"),
        (&["--leese=5s"], "--leese"),
        (&[&url], "unexpected argument"),
        (&["hunter2"], "unexpected argument"),
    ] {
        assert_refused(fixture.command(&["--redis", &url]).args(arguments), expected).await;
    }
    assert_refused(&mut fixture.command(&[]), "set --redis, REDLEADER_REDIS").await;
    assert_refused(
        fixture.command(&[]).env("REDLEADER_REDIS", ":hunter2@host"),
        "REDLEADER_REDIS[0]: the URL must start",
    )
    .await;
    assert_refused(
        fixture.command(&["--redis", &url]).env("REDLEADER_LEASE", "5"),
        "REDLEADER_LEASE: expected",
    )
    .await;

    let help = fixture.command(&["--help"]).env("REDLEADER_REDIS", &url).output().unwrap();
    assert!(help.status.success() && !String::from_utf8_lossy(&help.stdout).contains("hunter2"));
}

#[tokio::test]
async fn a_bad_file_exits_2_and_names_the_place_but_no_password() {
    let fixture = Fixture::new();
    let laughs: String =
        (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (content, expected) in [
        ("leese: 5s", "settings.yaml: leese: unknown key; the keys here are redis, prefix, lease"),
        ("redis: [redis://127.0.0.1]\nlease: 5", "settings.yaml: lease: expected a duration"),
        (
            "redis: [redis://127.0.0.1, 'http://:hunter2@b']",
            "settings.yaml: redis[1]: the URL must start",
        ),
        ("redis:\n- url: redis://127.0.0.1\n  password: hunter2", "redis[0].password: unknown key"),
        ("redis: [{url: redis://127.0.0.1, password:hunter2}]", "redis[0].password…: unknown key"),
        (
            "redis: [{url: redis://127.0.0.1, password_file: hunter2}]",
            "redis[0]: cannot read its password_file",
        ),
        ("redis: [{url: redis://127.0.0.1, ca_file: settings.yaml}]", "need a rediss:// URL"),
        (
            "redis: [{url: rediss://127.0.0.1, cert_file: settings.yaml}]",
            "cert_file and key_file go together",
        ),
        (
            "redis: [{url: 'redis://:hunter2@127.0.0.1', password_file: settings.yaml}]",
            "keep one of the two",
        ),
        ("redis: []", "settings.yaml: redis: no Redis server is given"),
        ("lease: 5s\nlease: 6s", "duplicate entry with key \"lease\""),
        ("log-level: info\nlog_level: warn", "given twice"),
        ("prefix: [a, b]", "prefix: expected one piece of text"),
        ("redis: 'redis://:hunter2@127.0.0.1", "line 1"),
        ("redis: !!int redis://:hunter2@127.0.0.1", "line 1"),
        ("redis:\n\t- redis://127.0.0.1", "indent with spaces, not tabs"),
        ("hunter2", "expected lines of `key: value`"),
        (&format!("a0: &a0 x\n{laughs}"), "limit"),
        (&"#".repeat(64 * 1024 + 1), "limit of 64 KiB"),
    ] {
        assert_refused(&mut fixture.with_file(content), expected).await;
    }
    assert_refused(&mut fixture.with_file(b"identity: zo\xeb"), "identity: this is not UTF-8")
        .await;
}

#[tokio::test]
async fn a_broken_kubeconfig_exits_2_and_shows_no_credential() {
    let fixture = Fixture::new();
    for content in ["users:\n- name: a\n  user: {token: hunter2\nclusters: 3", "kind: Config"] {
        std::fs::write(&fixture.cluster.kubeconfig, content).unwrap();
        assert_refused(&mut fixture.command(&["--redis", &fixture.url(0)]), "set KUBECONFIG").await;
    }
}

#[tokio::test]
async fn passwords_work_in_a_list_and_from_a_file_and_reach_no_output() {
    let fixture = Fixture::new();
    let servers = [
        Redis::start_with(&["--requirepass", "hunter2, with a comma"]).await,
        Redis::start_with(&["--user", "app", "on", ">hunter2", "~*", "&*", "+@all"]).await,
        Redis::start_with(&["--requirepass", "something else"]).await,
    ];
    let [first, second, third] = [0, 1, 2].map(|index| servers[index].address());
    std::fs::write(fixture.directory.path().join("password"), "hunter2\n").unwrap();
    let mut command = fixture.with_file(format!(
        "log-level: debug\nredis:\n- 'redis://:hunter2, with a comma@{first},redis://:hunter2@{third}'\n\
         - {{url: 'redis://app@{second}', password_file: password}}"
    ));
    let controller = start(&mut command).await;

    until("two are up, and one refuses", async || {
        let servers = &controller.json("/readyz").await["servers"];
        servers[0]["up"] == true
            && servers[2]["up"] == true
            && controller.process.log().contains("WRONGPASS")
    })
    .await;
    for output in [
        controller.process.log(),
        controller.get("/readyz").await.1,
        controller.get("/metrics").await.1,
    ] {
        assert!(!output.contains("hunter2"), "{output}");
    }
}

#[tokio::test]
async fn it_listens_on_ipv6_logs_text_by_default_and_exits_0_on_sigterm_with_all_servers_down() {
    let fixture = Fixture::new();
    let address = format!("[::1]:{}", fixture.ports[2].number);
    let mut command = fixture.command(&["--redis", &fixture.url(1), "--listen", &address]);
    let mut process = Process::spawn("redleader", &mut command);
    let agent = http_agent();
    until("it serves", async || {
        matches!(get(&agent, format!("http://{address}/healthz")).await, Ok((200, _)))
    })
    .await;
    assert!(process.log().contains(" INFO started version="));

    let mut second = Process::spawn("redleader", &mut command);
    assert_eq!(second.exit().await.code(), Some(1));
    assert!(second.log().contains(&format!("cannot listen on {address}")));

    process.signal(Signal::TERM);
    assert_eq!(process.exit().await.code(), Some(0));
}

#[tokio::test]
async fn a_port_alone_listens_on_ipv4_and_ipv6() {
    let fixture = Fixture::new();
    let port = fixture.ports[2].number;
    let arguments =
        ["--redis", &fixture.url(0), "--log-format=json", "--listen", &port.to_string()];
    let _controller = Controller::start(&mut fixture.command(&arguments)).await;
    for host in ["127.0.0.1", "[::1]"] {
        assert_eq!(
            get(&http_agent(), format!("http://{host}:{port}/healthz")).await.unwrap().0,
            200
        );
    }
}

#[tokio::test]
async fn a_small_file_that_would_be_slow_or_huge_to_parse_is_refused() {
    let fixture = Fixture::new();
    let list = |item: &str, count| format!("[{}]", vec![item; count].join(","));
    for (text, cause) in [
        ("[".repeat(65_000), "more [ and { than the limit of 256"),
        ("{a: ".repeat(16_000), "more [ and { than the limit of 256"),
        (format!("a: &a {}\nb: {}", list("x", 3000), list("*a", 15_000)), "limit of 4096 values"),
        (format!("a: &a {}\nb: {}", "x".repeat(50_000), list("*a", 4000)), "or 128 KiB"),
        (format!("%TAG ! {}\n---\n{}", "x".repeat(30_000), list("!a b", 6000)), "%TAG"),
        ("- ".repeat(32_000), "recursion limit"),
    ] {
        assert_refused(&mut limited("--data=100000000", &fixture.with_file(text)), cause).await;
    }
}
