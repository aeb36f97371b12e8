name: Set up
description: The toolchain, and caches of the build and of the programs that the tests run

runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
    - shell: bash
      run: |
        rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
        echo "$PWD/.tools/bin" >>"$GITHUB_PATH"
        # The runner has programs of its own, such as another Helm.
        echo PINNED_TOOLS=1 >>"$GITHUB_ENV"
        # bubblewrap and buildah need user namespaces.
        sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - uses: Swatinem/rust-cache@v2
    - uses: actions/cache@v4
      with:
        path: .tools
        key: tools-${{ github.job }}-${{ hashFiles('scripts/tools.sh', 'Makefile') }}
