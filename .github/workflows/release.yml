# Builds, signs and publishes a tag such as v0.1.0. docs/contributing.md has the set-up.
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

  files:
    needs: test
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, files: "redleader-*" }
          # The chart and the clients are the same on both.
          - { runner: ubuntu-24.04-arm, files: "redleader-*-linux.*" }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Not the shared set-up: what is signed is built with no cache.
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: make release
        env:
          TAG: ${{ github.ref_name }}
          RUNBOOK_URL: ${{ github.server_url }}/${{ github.repository }}/blob/${{ github.ref_name }}/docs/runbook.md
      - uses: actions/upload-artifact@v4
        with:
          name: files-${{ matrix.runner }}
          path: target/dist/${{ matrix.files }}
          if-no-files-found: error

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
    needs: [files, image]
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    env:
      USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/tools.sh helm cosign && echo "$PWD/.tools/bin" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v5
        with:
          pattern: files-*
          merge-multiple: true
          path: dist
      - name: Join the images, then push the chart that names them
        id: push
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          docker buildx imagetools create --tag "$IMAGE:$version" "$IMAGE:$version-amd64" "$IMAGE:$version-arm64"
          image=$(docker buildx imagetools inspect "$IMAGE:$version" --format '{{json .Manifest}}' | jq -er .digest)
          helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm push "dist/redleader-chart-$version.tgz" "oci://$REGISTRY/charts" 2>&1 | tee pushed
          chart=$(grep -o 'sha256:[0-9a-f]*' pushed)
          printf 'image=%s\nchart=%s\n' "$image" "$chart" >>"$GITHUB_OUTPUT"
      - name: Sign the image, the chart and the checksums of both architectures' files
        working-directory: dist
        env:
          IMAGE_DIGEST: ${{ steps.push.outputs.image }}
          CHART_DIGEST: ${{ steps.push.outputs.chart }}
        run: |
          cosign sign --yes --recursive "$IMAGE@$IMAGE_DIGEST"
          cosign sign --yes "$REGISTRY/charts/redleader@$CHART_DIGEST"
          sha256sum redleader-* >SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: dist/SHA256SUMS
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.push.outputs.image }}
          push-to-registry: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "CHANGELOG.md says what is new, and what to do before you upgrade."
        env:
          GH_TOKEN: ${{ github.token }}
