name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  archive:
    strategy:
      matrix:
        # The container's glibc, 2.36, is the oldest that the Linux binaries are sure to run on.
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, container: 'rust:1-bookworm'}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, container: 'rust:1-bookworm'}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: runner.os == 'macOS'
        run: rustup update stable
      - run: packaging/archive dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*-${{ matrix.target }}.tar.gz
          if-no-files-found: error

  publish:
    needs: [ci, archive]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: packaging/index dist "$GITHUB_REF_NAME" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
