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
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - run: npm ci
      - uses: helm/kind-action@v1
        with:
          cluster_name: e2e
      - run: kind get kubeconfig --name e2e > "$RUNNER_TEMP/kubeconfig"
      - run: FULL_SUITE=1 E2E_KUBECONFIG="$RUNNER_TEMP/kubeconfig" npx vitest run --project e2e --project deadlines
