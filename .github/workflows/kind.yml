name: Real nodes
on:
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
concurrency:
  group: kind-${{ github.ref }}
  cancel-in-progress: true
defaults:
  run:
    shell: bash
env:
  KIND_VERSION: v0.31.0
  NODE_IMAGE: kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
jobs:
  rehearse:
    name: rehearse on ${{ matrix.driver }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { driver: local-path, flags: --class local-path, unsupported: resize snapshot restore }
          - { driver: csi-hostpath, flags: --class standard --snapshot-class retained, unsupported: '' }
    env:
      UNSUPPORTED: ${{ matrix.unsupported }}
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - uses: actions/setup-node@49933ea5288caeca8642d1e84afbd3f7d6820020 # v4.4.0
        with:
          node-version: 22
          cache: npm
      - run: npm ci
      - uses: helm/kind-action@ef37e7f390d99f746eb8b610417061a60e82a6cc # v1.14.0
        with:
          cluster_name: e2e
          version: ${{ env.KIND_VERSION }}
          node_image: ${{ env.NODE_IMAGE }}
      - run: .github/kind/install-storage.sh
      - run: node bin/kubectl-storage.js rehearse ${{ matrix.flags }} --yes -o json | tee report.json
      - name: Check that no other step was left out, and that no volume is left
        run: |
          test "$(jq -r '[.steps[] | select(.result != "works") | .step] | join(" ")' report.json)" = "$UNSUPPORTED"
          test -z "$(kubectl get pv,volumesnapshotcontent -o name)"
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        if: ${{ !cancelled() }}
        with:
          name: rehearsal-${{ matrix.driver }}
          path: report.json

  tests:
    # A pull request gets the tests of move. A run by hand gets every test that can do without the simulation.
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      TESTS: ${{ github.event_name == 'pull_request' && 'test/e2e/commands/move' || 'test/e2e' }}
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - uses: actions/setup-node@49933ea5288caeca8642d1e84afbd3f7d6820020 # v4.4.0
        with:
          node-version: 22
          cache: npm
      - run: npm ci
      - uses: helm/kind-action@ef37e7f390d99f746eb8b610417061a60e82a6cc # v1.14.0
        with:
          cluster_name: e2e
          version: ${{ env.KIND_VERSION }}
          node_image: ${{ env.NODE_IMAGE }}
      - run: .github/kind/install-storage.sh
      - run: kind get kubeconfig --name e2e > "$RUNNER_TEMP/kubeconfig"
      # A real kubelet reports its volumes every 10 s, so each test takes longer than in the lab.
      - run: >-
          FULL_SUITE=1 E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          npx vitest run --project e2e --project deadlines --testTimeout 600000 "$TESTS"

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - run: docker build --tag kubectl-storage .
      - name: Run it as a Job would, with a file system that it cannot write to
        run: |
          docker run --rm --read-only --network none kubectl-storage version
          docker run --rm --read-only --network none --interactive kubectl-storage convert -f - \
            < examples/jenkins.yaml > converted.yaml
          grep 'kind: StatefulSet' converted.yaml
