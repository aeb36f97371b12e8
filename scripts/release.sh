#!/usr/bin/env bash
# Gathers a release's files in target/dist. `make release` builds their parts first, and runs it.
#   IMAGE, RUNBOOK_URL  the packaged chart's image repository, and where its alerts link to
#   TAG                 if set, the release's tag, which must name the version
set -euo pipefail
cd "$(dirname "$0")/.."

program=$PWD/target/installed/bin/redleader
dist=$PWD/target/dist
version=$("$program" --version | cut -d' ' -f2)
host=$(rustc --print host-tuple)
name=redleader-$version-${host%%-*}-linux

refuse() {
  echo "release.sh: $1" >&2
  exit 1
}

check_versions() {
  [[ ${TAG:-v$version} == "v$version" ]] || refuse "the tag is $TAG, but Cargo.toml has the version $version"
  local file line
  while read -r file line; do
    grep -qF "$line" "$file" || refuse "$file must have $line, as Cargo.toml has that version"
  done <<END
charts/redleader/Chart.yaml version: $version
charts/redleader/Chart.yaml appVersion: "$version"
clients/python/pyproject.toml version = "$version"
clients/node/package.json "version": "$version"
END
}

pack_program() {
  install -D "$program" "$work/$name/redleader"
  mkdir "$work/$name/completions"
  "$program" completions bash >"$work/$name/completions/redleader.bash"
  "$program" completions zsh >"$work/$name/completions/_redleader"
  "$program" completions fish >"$work/$name/completions/redleader.fish"
  # So that the same program gives the same archive, whoever packs it.
  tar --create --gzip --file "$work/dist/$name.tar.gz" --directory "$work" --sort=name \
    --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="@$SOURCE_DATE_EPOCH" "$name"
}

write_sbom() {
  cargo cyclonedx --quiet --format json --spec-version 1.5 --describe binaries --target "$host"
  # It names our own crates by where this checkout is.
  local sbom
  sbom=$(<redleader_bin.cdx.json)
  rm redleader_bin.cdx.json
  printf '%s\n' "${sbom//"file://$PWD"/file://.}" >"$work/dist/$name.cdx.json"
}

pack_chart() {
  local values
  cp -r charts/redleader "$work/chart"
  values=$(<charts/redleader/values.yaml)
  values=${values/'repository: redleader'/"repository: \"${IMAGE:-redleader}\""}
  values=${values/'runbookUrl: ""'/"runbookUrl: \"${RUNBOOK_URL:-}\""}
  printf '%s\n' "$values" >"$work/chart/values.yaml"
  helm package "$work/chart" --destination "$work" >/dev/null
  # Helm and npm give their files the same name.
  mv "$work/redleader-$version.tgz" "$work/dist/redleader-chart-$version.tgz"
}

copy_clients() {
  cp "target/clients/redleader-$version"{-py3-none-any.whl,.tar.gz} "$work/dist"
  cp "target/clients/redleader-$version.tgz" "$work/dist/redleader-node-$version.tgz"
}

check_versions
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export SOURCE_DATE_EPOCH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"
pack_program
write_sbom
pack_chart
copy_clients
(cd "$work/dist" && sha256sum redleader-* >SHA256SUMS)
rm -rf "$dist"
mv "$work/dist" "$dist"
cat "$dist/SHA256SUMS"
