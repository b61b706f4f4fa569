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
  test:
    uses: ./.github/workflows/ci.yml

  build:
    # The executable is a copy of the Node.js that builds it, so each platform needs a runner.
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    # Node.js does not support single executables on Intel macOS. If that one fails, krew gives it the npm package.
    continue-on-error: ${{ matrix.platform == 'darwin-amd64' }}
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
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - uses: actions/setup-node@49933ea5288caeca8642d1e84afbd3f7d6820020 # v4.4.0
        with:
          node-version: 22
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -j .version package.json)"
      - run: npm ci
      - name: Build
        run: npm run release
      - name: Run the executable with no Node.js on PATH
        run: |
          mkdir unpacked
          tar -xzf release/kubectl-storage-*-"$PLATFORM".tar.gz -C unpacked
          PATH='' unpacked/kubectl-storage version
          PATH='' unpacked/kubectl-storage convert -f examples/jenkins.yaml > converted.yaml
          grep 'kind: StatefulSet' converted.yaml
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: ${{ matrix.platform }}
          path: release/*.tar.gz
      - name: List the libraries
        if: matrix.platform == 'linux-amd64'
        run: npm sbom --sbom-format cyclonedx --package-lock-only > release/sbom.cdx.json
      - name: Upload the npm package and that list, which are the same for every platform
        if: matrix.platform == 'linux-amd64'
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: npm
          path: |
            release/*.tgz
            release/sbom.cdx.json

  # A job of its own, so that no npm package runs with the right to write.
  krew:
    needs: build
    # A platform that fails to build is left out. If none has built, this job fails.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - uses: actions/setup-node@49933ea5288caeca8642d1e84afbd3f7d6820020 # v4.4.0
        with:
          node-version: 22
      - run: npm ci
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          path: release
          merge-multiple: true
      - name: Write one manifest for all platforms
        run: |
          project="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          npm run release:krew -- release "$project/releases/download/v$(jq -j .version package.json)" "$project"
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: krew
          path: release/storage.yaml

  draft:
    needs: [test, krew]
    if: ${{ !cancelled() && needs.test.result == 'success' && needs.krew.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          merge-multiple: true
      - run: shopt -s nullglob && sha256sum -- *.tgz *.tar.gz *.cdx.json | tee SHA256SUMS
      - if: github.event_name == 'push'
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
