name: advisories
on:
  schedule:
    - cron: "23 5 * * *"
  pull_request:
    paths: [Cargo.lock, deny.toml]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: ci/tools
      - run: .tools/main/bin/cargo-deny --locked check advisories
