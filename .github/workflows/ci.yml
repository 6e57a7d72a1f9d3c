name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # `.ci/run` installs Debian 12's packages, as root.
    container:
      image: rust:1.95-bookworm
      # Docker's filter refuses io_uring and `setarch -R`. The tests also need their orphans reaped.
      options: --init --security-opt seccomp=unconfined
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-nextest
      - run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add clippy rustfmt
      - run: .ci/run

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          working-directory: examples/mailbox
          args: --features fixed
      - name: It finds the race too
        working-directory: examples/mailbox
        run: |
          status=0
          cargo racewatch test || status=$?
          test "$status" = 66
