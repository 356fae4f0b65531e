name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"
  RUST_VERSION: 1.95.0

defaults:
  run:
    shell: bash

jobs:
  test-linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1.95.0-bookworm
      # The tests make their own namespaces and mounts, which Docker otherwise forbids.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  test-macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install "$RUST_VERSION" --profile default && rustup default "$RUST_VERSION"
      - run: brew install actionlint caddy tmux
      # The real agent CLIs need Linux's namespaces, and tests/run refuses to skip their tests while CI is set.
      - run: env -u CI tests/run
      - if: ${{ !cancelled() }}
        run: tests/lab/isolate target/debug/driga doctor --self-test

  archive:
    strategy:
      fail-fast: false
      matrix:
        include:
          # An archive needs a C library as new as its builder's, so Linux builds on an older one than the runner has.
          - { runner: ubuntu-24.04, container: "rust:1.95.0-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "rust:1.95.0-bookworm" }
          - { runner: macos-15, container: "" }
          - { runner: macos-15-intel, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUST_VERSION" --profile minimal && rustup default "$RUST_VERSION"
      - run: .ci/archive
      - uses: actions/upload-artifact@v4
        with:
          name: driga-${{ runner.os }}-${{ runner.arch }}
          path: target/archive/
          if-no-files-found: error
