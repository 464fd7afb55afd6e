name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests on a real kubelet need root and namespaces of their own, and install Debian's containerd.
    container:
      image: rust:1-trixie
      options: --privileged --cgroupns=host
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install what the tests cannot download
        run: |
          rustup component add rustfmt clippy
          apt-get update --quiet
          apt-get install --quiet --yes --no-install-recommends redis-server
      - run: .ci/run

  dependencies:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check licenses bans sources
