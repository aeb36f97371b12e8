#!/usr/bin/env bash
# Installs each named program that is not on PATH into .tools/bin.
# With PINNED_TOOLS=1 it installs those that are on PATH too.
set -euo pipefail

project="$(cd "$(dirname "$0")/.." && pwd)"
tools="$project/.tools"
mkdir -p "$tools/bin"
PATH="$PATH:$tools/bin"

conda_package() {
  case "$1" in
    redis-server | redis-server-8) echo redis-server=8.8.0 ;;
    redis-server-7) echo redis-server=7.0.12 ;;
    redis-server-6) echo redis-server=6.2.6 ;;
    valkey-server) echo valkey-server=9.1.0 ;;
    etcd | etcdctl) echo etcd=3.4.16 ;;
    kube-apiserver | kube-controller-manager | kube-scheduler) echo kubernetes-server=1.34.3 ;;
    kubectl) echo kubernetes-client=1.34.3 ;;
    kubelet | kube-proxy) echo kubernetes-node=1.34.3 ;;
    coredns) echo coredns=1.8.4 ;;
    helm) echo kubernetes-helm=4.2.0 ;;
    openssl) echo openssl=3.6.5 ;;
    bwrap) echo bubblewrap=0.11.1 ;;
    buildah) echo buildah=1.43.0 ;;
    faketime) echo libfaketime=0.9.8 ;;
    actionlint) echo actionlint=1.7.12 ;;
    prometheus) echo prometheus=2.34.0 ;;
    python3) echo python=3.11.17 ;;
    node | npm) echo nodejs=22.22.3 ;;
    helm-docs) echo helm-docs=1.14.2 ;;
    lychee) echo lychee=0.23.0 ;;
    cosign) echo cosign=3.0.4 ;;
    cargo-deny) echo cargo-deny=0.19.0 ;;
    shellcheck) echo shellcheck=0.11.0 ;;
    *) echo "tools.sh: no package is known for $1" >&2 && return 1 ;;
  esac
}

need() {
  command -v "$1" >/dev/null && return
  echo "tools.sh: installing $2 needs $1; install either one and put it on PATH" >&2
  return 1
}

# Each package gets its own prefix, so that their dependencies cannot clash.
# A name such as redis-server-7 stands for that major version of the program.
install_from_conda_forge() {
  local package prefix program=${1%-[0-9]}
  package=$(conda_package "$1")
  prefix="$tools/${package/=/-}"
  if [[ ! -x "$prefix/bin/$program" ]]; then
    need micromamba "$1"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package"
  fi
  ln -sfr "$prefix/bin/$program" "$tools/bin/$1"
}

# For what conda-forge lacks. It unpacks the distribution's package, and needs no root.
install_from_apt() {
  need apt-get "$1"
  local work="$tools/$1" package=$1 archive program libraries
  local apt=(-qq -o "Dir::State::Lists=$work/apt/lists" -o "Dir::Cache=$work/apt/cache"
    -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)")
  rm -rf "$work"
  mkdir -p "$work/apt/lists/partial" "$work/apt/cache/archives/partial"
  apt-get "${apt[@]}" update
  if [[ $1 == promtool ]]; then
    # Only newer releases give it a package of its own. It needs no library.
    [[ -n $(apt-cache "${apt[@]}" search --names-only '^promtool$') ]] || package=prometheus
    (cd "$work/apt/cache/archives" && apt-get "${apt[@]}" download "$package")
  else
    # With any library that this machine lacks.
    apt-get "${apt[@]}" install --download-only --reinstall --no-install-recommends "$package" >/dev/null
  fi
  for archive in "$work"/apt/cache/archives/*.deb; do dpkg-deb --extract "$archive" "$work"; done
  rm -rf "$work/apt"
  program=$(find "$work/usr" -path "*bin/$1" -print -quit)
  libraries=$(find "$work" -name 'lib*.so.*' -printf '%h\n' | sort -u | paste -sd:)
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$libraries" "$program" >"$tools/bin/$1"
  chmod +x "$tools/bin/$1"
}

# A name such as redleader-c03d906 stands for that commit's program.
install_release() {
  local commit=${1#redleader-} source="$tools/$1"
  if ! git -C "$project" cat-file -e "$commit^{commit}"; then
    echo "tools.sh: this clone lacks the released commit $commit; run git fetch --unshallow" >&2
    return 1
  fi
  rm -rf "$source"
  mkdir -p "$source"
  git -C "$project" archive "$commit" | tar --extract --directory "$source"
  cargo build --quiet --locked --config profile.dev.debug=false --bin redleader \
    --manifest-path "$source/Cargo.toml" --target-dir "$source/target"
  mv "$source/target/debug/redleader" "$tools/bin/$1"
  rm -rf "$source"
}

for program in "$@"; do
  [[ -x "$tools/bin/$program" ]] && continue
  [[ -z ${PINNED_TOOLS:-} ]] && command -v "$program" >/dev/null && continue
  echo "Installing $program into .tools/" >&2
  case "$program" in
    promtool | haproxy) install_from_apt "$program" ;;
    cargo-cyclonedx) cargo install --quiet --locked --debug --root "$tools" cargo-cyclonedx@0.5.10 ;;
    redleader-*) install_release "$program" ;;
    *) install_from_conda_forge "$program" ;;
  esac
done
