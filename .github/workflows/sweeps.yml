name: Long tests
# All that `npm test` skips or samples. Each job has a lab of its own.
on:
  schedule:
    - cron: '17 2 * * *'
  workflow_dispatch:
permissions:
  contents: read
jobs:
  sweep:
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        command:
          - npm run test:full -- --shard 1/2
          - npm run test:full -- --shard 2/2
          - npm run test:crash -- --shard 1/4
          - npm run test:crash -- --shard 2/4
          - npm run test:crash -- --shard 3/4
          - npm run test:crash -- --shard 4/4
          - SEQUENCE_ONLY=1-150 npm run test:sequences
          - SEQUENCE_ONLY=151-300 npm run test:sequences
          - npm run test:cleanup
          - FULL_SUITE=1 COPY_TOOLS=gnu npx vitest run --project cli copy-
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
      - uses: actions/setup-node@49933ea5288caeca8642d1e84afbd3f7d6820020 # v4.4.0
        with:
          node-version: 22
          cache: npm
      - uses: actions/cache@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
        with:
          path: ~/.cache/kubectl-storage-lab
          key: lab-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('test/lab/tools/*.ts') }}
      - run: sudo apt-get update && sudo apt-get install -y redis-server
      - run: npm ci
      - run: ${{ matrix.command }}
