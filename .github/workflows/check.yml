name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # As root in Debian, check.sh installs Chromium and ClickHouse itself.
    container:
      image: python:3.11-bookworm
      # The tests end daemons, which something must reap, and make network namespaces.
      options: --init --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      # The runner's user owns these, and git and pip distrust another user's folders.
      - run: chown -R root . "$HOME"
      - run: ./check.sh
