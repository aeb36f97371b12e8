//! The virtual machines and their network. All of it is inside this process's network namespace.

use std::net::Ipv4Addr;
use std::path::Path;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use testkit::process::{Outcome, Process, program};
use testkit::project;

/// Where the nodes find the control plane, the DNS and the samples' Redis servers.
pub const HOST: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
/// Where they find the recorder, on a second network.
pub const RECORDER: Ipv4Addr = Ipv4Addr::new(10, 1, 0, 1);
pub const BOOT: &str = include_str!("boot.sh");

async fn ip(arguments: &str) -> String {
    let mut command = program("ip");
    command.args(arguments.split(' '));
    Outcome::of(command).await.success()
}

pub async fn make_network() {
    let interfaces = ip("-oneline address show").await + &ip("-oneline link show up").await;
    assert!(interfaces.is_empty(), "this needs a new network namespace; run `make test-nodes`");
    ip("link set lo up").await;
    // With no address of its own, a bridge takes that of a node, and changes it when that one dies.
    for (index, (bridge, address)) in [("nodes", HOST), ("test", RECORDER)].iter().enumerate() {
        ip(&format!("link add {bridge} address 02:00:00:00:0{index}:ff type bridge")).await;
        ip(&format!("address add {address}/24 dev {bridge}")).await;
        ip(&format!("link set {bridge} up")).await;
    }
}

/// From now on, our requests to Services pass this node's kube-proxy.
pub async fn reach_services_through(node: u8) {
    ip(&format!("route replace 10.96.0.0/16 via 10.0.0.1{node}")).await;
}

/// Its pods run on, and still reach the recorder.
pub async fn cut_off(node: u8) {
    ip(&format!("link set nodes{node} nomaster")).await;
}

pub async fn reconnect(node: u8) {
    ip(&format!("link set nodes{node} master nodes")).await;
}

/// Runs a shell command there as root, and returns what it printed.
pub async fn on_node(node: u8, command: &str) -> String {
    let mut shell = TcpStream::connect((Ipv4Addr::new(10, 1, 0, 10 + node), 2300)).await.unwrap();
    shell.write_all(format!("{command}; exit\n").as_bytes()).await.unwrap();
    let mut printed = String::new();
    shell.read_to_string(&mut printed).await.unwrap();
    printed.trim().to_owned()
}

/// It is emulated, so its kubelet touches none of this machine's cgroups. Dropping it cuts its power.
pub async fn boot(node: u8, seed: &Path) -> Process {
    ip(&format!("route add 10.244.{node}.0/24 via 10.0.0.1{node}")).await;
    let kernel =
        "console=ttyS0 quiet root=/dev/vda rw init=/boot-node net.ifnames=0 mitigations=off";
    let mut qemu = program("qemu-system-x86_64");
    qemu.current_dir(project::path(".tools/node"));
    qemu.args("-accel tcg -cpu max -m 3072 -nographic -no-reboot".split(' '));
    qemu.args(["-kernel", "vmlinuz", "-initrd", "initrd.img"]);
    qemu.args(["-append", &format!("{kernel} panic=1 NODE={node}")]);
    qemu.args(["-drive", "file=disk.img,format=raw,if=virtio,snapshot=on"]);
    qemu.args(["-drive", &format!("file={},format=raw,if=virtio,readonly=on", seed.display())]);
    for (index, bridge) in ["nodes", "test"].iter().enumerate() {
        ip(&format!("tuntap add {bridge}{node} mode tap")).await;
        ip(&format!("link set {bridge}{node} master {bridge} up")).await;
        let tap = format!("tap,id={bridge},ifname={bridge}{node},script=no,downscript=no");
        let card =
            format!("virtio-net-pci,netdev={bridge},romfile=,mac=02:00:00:00:0{index}:0{node}");
        qemu.args(["-netdev", &tap, "-device", &card]);
    }
    Process::spawn(&format!("node-{node}"), &mut qemu)
}
