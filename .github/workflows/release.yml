name: Release
on:
  push:
    tags: ['v*']
  # A trial: it builds everything, and drafts no release.
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    # The executable is a copy of the Node.js that builds it, so each platform needs a runner.
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-amd64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-amd64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: windows-amd64, runner: windows-2025 }
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -j .version package.json)"
      - run: npm ci
      - name: Build
        run: npm run release -- "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/v$(jq -j .version package.json)"
      - name: Run the executable with no Node.js on PATH
        run: |
          mkdir unpacked
          tar -xzf release/kubectl-storage-*-"$PLATFORM".tar.gz -C unpacked
          PATH='' unpacked/kubectl-storage version
          PATH='' unpacked/kubectl-storage convert -f examples/jenkins.yaml > converted.yaml
          grep 'kind: StatefulSet' converted.yaml
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            release/*.tar.gz
            release/storage-*.yaml
      - name: Upload the npm package, which is the same for every platform
        if: matrix.platform == 'linux-amd64'
        uses: actions/upload-artifact@v4
        with:
          name: npm
          path: |
            release/*.tgz
            release/storage.yaml

  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tgz *.tar.gz | tee SHA256SUMS
      - if: github.event_name == 'push'
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
