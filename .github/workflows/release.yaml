name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
# Only the last job may write or sign, and it runs no code of any crate.
jobs:
  image:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    cache-mode: none
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: ci/release/image
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: image-${{ matrix.runner }}
          path: dist/built

  plugin:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    cache-mode: none
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: ci/release/plugin
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: plugin-${{ matrix.runner }}
          path: dist/built

  publish:
    needs: [image, plugin]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    cache-mode: none
    permissions:
      contents: write
      packages: write
      id-token: write # cosign signs as this workflow, with no key to keep
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: dist/built
          merge-multiple: true
      - name: Assemble, push and sign
        run: |
          registry=ghcr.io/${GITHUB_REPOSITORY,,}
          ci/release/assemble "$registry"
          docker login "${registry%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          ci/release/publish "$registry"
      - name: Attach the files to the release
        run: |
          if gh release view "$GITHUB_REF_NAME"; then
            gh release upload "$GITHUB_REF_NAME" --clobber dist/release/*
          else
            gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/release/*
          fi
