name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # test-upgrade builds the last release from its commit.
          fetch-depth: 0
      - uses: ./.github/actions/set-up
      - run: make nightly

  # Apart from the tests, so that a new advisory hides no failure of theirs.
  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - run: make --keep-going audit check-web-links
