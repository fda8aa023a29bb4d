name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # the last release is built from the history
      - uses: mamba-org/setup-micromamba@v3 # for the Redis versions that Debian lacks
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run
  platforms:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - run: for os in darwin windows; do GOOS=$os go vet ./...; done
