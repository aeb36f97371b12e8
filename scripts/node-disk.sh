#!/usr/bin/env bash
# Makes what `make test-nodes` boots, in .tools/node: a kernel, a disk, and stand-ins for the
# samples' images. It needs root. Remove that directory to have it made again.
set -euo pipefail

project="$(cd "$(dirname "$0")/.." && pwd)"
node="$project/.tools/node"
PATH="$PATH:$project/.tools/bin"
[[ -f "$node/disk.img" ]] && exit
"$project/scripts/tools.sh" kubelet kube-proxy redis-server-8

root=$(mktemp --directory)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
packages=(containerd runc containernetworking-plugins iptables conntrack kmod iproute2 mount
  linux-image-cloud-amd64 busybox-static nginx-light haproxy)
mmdebstrap --quiet --variant=essential --include="${packages[*]}" bookworm "$root"
for program in kubelet kube-proxy; do
  cp --dereference "$(command -v "$program")" "$root/usr/local/bin"
done

# An image's files: busybox, and one program of the system at $2 with the libraries that it needs.
make_image() {
  local image="$node/images/$1" system=${2:-} program=${3:-} library
  mkdir -p "$image"/{bin,etc,tmp,lib64}
  chmod 1777 "$image/tmp"
  cp "$root/bin/busybox" "$image/bin"
  chroot "$image" /bin/busybox --install -s /bin
  [[ -n $program ]] || return 0
  cp --dereference "$system/$program" "$image/bin"
  mkdir "$image/lib"
  for library in $(chroot "$system" ldd "$program" | grep -o '/[^ ]*'); do
    cp --dereference "$system/$library" "$image/lib"
  done
  mv "$image"/lib/ld-linux* "$image/lib64"
}

rm -rf "$node"
make_image busybox
make_image haproxy "$root" /usr/sbin/haproxy
make_image redis / "$(realpath "$(command -v redis-server-8)")"
make_image nginx "$root" /usr/sbin/nginx
cp "$root"/etc/{passwd,group} "$node/images/nginx/etc"
mkdir -p "$node"/images/nginx/var/lib/nginx

mv "$root"/boot/vmlinuz-* "$node/vmlinuz"
mv "$root"/boot/initrd.img-* "$node/initrd.img"
# The rest of the boot comes from a second disk, so that a change to it needs no new first one.
mkdir "$root/seed"
printf '#!/bin/sh\nmount -o ro /dev/vdb /seed && exec sh /seed/boot.sh\n' >"$root/boot-node"
chmod +x "$root/boot-node"
mke2fs -q -t ext4 -d "$root" "$node/disk.new" 8G
mv "$node/disk.new" "$node/disk.img"
