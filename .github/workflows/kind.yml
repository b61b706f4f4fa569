name: Real nodes
on:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 45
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
      - run: kind get kubeconfig --name e2e > "$RUNNER_TEMP/kubeconfig"
      - run: FULL_SUITE=1 E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig" npx vitest run --project e2e --project deadlines
