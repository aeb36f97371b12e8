#!/usr/bin/env bash
# Checks each link in the Markdown files, and each page of the manual that a message or a comment names.
# Links to other sites need the network, so only ONLINE=1 follows those.
set -euo pipefail
cd "$(dirname "$0")/.."

mentions=$(mktemp --suffix=.md)
trap 'rm -f "$mentions"' EXIT
git grep --untracked -ohE 'docs/[a-z-]+\.md(#[a-z_-]+)?' | sort -u | sed 's|.*|[a mention](/&)|' >"$mentions"

flags=(--no-progress --include-fragments --root-dir "$PWD")
[[ -n ${ONLINE:-} ]] || flags+=(--offline)
git ls-files -z --cached --others --exclude-standard '*.md' | xargs -0 lychee "${flags[@]}" "$mentions"
