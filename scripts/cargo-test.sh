#!/usr/bin/env bash
# cargo-test.sh CARGO_FLAG... -- [FILTER | --skip=FILTER | --flag]...
# Runs `cargo test`, but fails on a filter that matches no test: that would pass, and run nothing.
set -euo pipefail

cargo_flags=()
while [[ $1 != -- ]]; do
  cargo_flags+=("$1")
  shift
done
shift

tests=$(cargo test --quiet "${cargo_flags[@]}" -- --list --format=terse)
for word; do
  filter=${word#--skip=}
  if [[ $filter != -* && $tests != *"$filter"* ]]; then
    echo "no test matches $filter" >&2
    exit 1
  fi
done
exec cargo test "${cargo_flags[@]}" -- "$@"
