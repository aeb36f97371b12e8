# Publishes the image and the chart for a tag such as v0.1.0. docs/development.md has the set-up.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}
  IMAGE: ${{ vars.REGISTRY }}/redleader
  # The runner has programs of its own, such as another Helm.
  PINNED_TOOLS: "1"

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - name: Check that a registry is set
        run: ': "${REGISTRY:?set the repository variable REGISTRY to host/owner, in lower case}"'
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # test-upgrade builds the last release from its commit.
          fetch-depth: 0
      - uses: ./.github/actions/set-up
      - run: make lint test nightly
      - name: Package the chart
        run: |
          runbook="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/runbook.md"
          scripts/package-chart.sh "${GITHUB_REF_NAME#v}" "$IMAGE" "$runbook" dist
      - uses: actions/upload-artifact@v4
        with:
          name: chart
          path: dist/*.tgz

  image:
    needs: test
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
      USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build, try and push the image
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          tag="$IMAGE:${GITHUB_REF_NAME#v}-$ARCHITECTURE"
          docker build --tag "$tag" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          test "$(docker run --rm --read-only "$tag" --version)" = "redleader ${GITHUB_REF_NAME#v}"
          docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          docker push "$tag"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    env:
      USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/tools.sh helm && echo "$PWD/.tools/bin" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v5
        with:
          name: chart
      - name: Join the images, then push the chart that names them
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          docker buildx imagetools create --tag "$IMAGE:$version" "$IMAGE:$version-amd64" "$IMAGE:$version-arm64"
          helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm push "redleader-$version.tgz" "oci://$REGISTRY/charts"
