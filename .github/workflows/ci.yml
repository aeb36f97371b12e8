name: CI

on:
  push:
    branches: ["**"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # The runner has programs of its own, such as another Helm.
  PINNED_TOOLS: "1"

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: echo "$PWD/.tools/bin" >>"$GITHUB_PATH"
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - name: Allow the user namespaces that bubblewrap and buildah need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
