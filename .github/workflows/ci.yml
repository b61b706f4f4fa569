name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kubectl-storage-lab
          key: lab-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('test/lab/tools/*.ts') }}
      - run: sudo apt-get update && sudo apt-get install -y redis-server
      - run: .ci/run
