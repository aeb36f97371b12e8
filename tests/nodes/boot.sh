#!/bin/sh
# A node's first process. The kernel's command line sets NODE to 1 or 2.
set -eux
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

mountpoint -q /proc || mount -t proc proc /proc
mountpoint -q /sys || mount -t sysfs sys /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm /etc/cni/net.d /etc/containerd
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
mount --make-rshared /
modprobe -a virtio_net overlay br_netfilter nf_conntrack

hostname "node-$NODE"
printf '%032d\n' "$NODE" >/etc/machine-id
echo 'nameserver 10.0.0.1' >/etc/resolv.conf
echo 1 >/proc/sys/net/ipv4/ip_forward
ip link set lo up
ip link set eth0 up
ip address add "10.0.0.1$NODE/24" dev eth0
ip route add default via 10.0.0.1
other=$((3 - NODE))
ip route add "10.244.$other.0/24" via "10.0.0.1$other"

# The test's own network, which no fault touches: to its recorder, and for its commands.
ip link set eth1 up
ip address add "10.1.0.1$NODE/24" dev eth1
iptables -t nat -A POSTROUTING -o eth1 -j MASQUERADE
busybox nc -ll -p 2300 -e sh &

cat >/etc/cni/net.d/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.$NODE.0/24"}
}]}
END
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/busybox:stable"
cni.bin_dir = "/usr/lib/cni"
END
cat >/etc/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
clusterDNS: [10.0.0.1]
clusterDomain: cluster.local
END

containerd --log-level=warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
for image in /seed/*.tar; do ctr --namespace k8s.io images import "$image"; done
kube-proxy --kubeconfig=/seed/kubeconfig --cluster-cidr=10.244.0.0/16 --conntrack-max-per-core=0 &
kubelet --kubeconfig=/seed/kubeconfig --config=/etc/kubelet.yaml --node-ip="10.0.0.1$NODE" &
wait
