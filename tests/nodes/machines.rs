//! The virtual machines and their network. All of it is inside this process's network namespace.

use std::net::Ipv4Addr;
use std::path::Path;

use testkit::process::{Outcome, Process, program};
use testkit::project;

/// Where the nodes find the control plane, the DNS and the samples' Redis servers.
pub const HOST: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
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
    ip("link add nodes address 02:00:00:00:00:ff type bridge").await;
    ip(&format!("address add {HOST}/24 dev nodes")).await;
    ip("link set nodes up").await;
}

/// From now on, our requests to Services pass this node's kube-proxy.
pub async fn reach_services_through(node: u8) {
    ip(&format!("route replace 10.96.0.0/16 via 10.0.0.1{node}")).await;
}

/// Its pods run on.
pub async fn cut_off(node: u8) {
    ip(&format!("link set tap{node} nomaster")).await;
}

/// It is emulated, so its kubelet touches none of this machine's cgroups. Dropping it cuts its power.
pub async fn boot(node: u8, seed: &Path) -> Process {
    ip(&format!("tuntap add tap{node} mode tap")).await;
    ip(&format!("link set tap{node} master nodes up")).await;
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
    qemu.args(["-netdev", &format!("tap,id=net,ifname=tap{node},script=no,downscript=no")]);
    qemu.args([
        "-device",
        &format!("virtio-net-pci,netdev=net,romfile=,mac=02:00:00:00:00:0{node}"),
    ]);
    Process::spawn(&format!("node-{node}"), &mut qemu)
}
