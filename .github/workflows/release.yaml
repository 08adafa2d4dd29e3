name: release
on:
  push:
    tags: ["v*"]
permissions: {}
jobs:
  image:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    cache-mode: none
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: The tag is the chart's version
        run: 'grep --line-regexp --fixed-strings "version: ${GITHUB_REF_NAME#v}" charts/gitops-runtime/Chart.yaml'
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}/gitops-operator:${GITHUB_REF_NAME#v}-$ARCH
          ci/image "$image"
          docker run --rm "$image" --version
          echo "IMAGE=$image" >>"$GITHUB_ENV"
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    cache-mode: none
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: ci/chart "ghcr.io/${GITHUB_REPOSITORY,,}/gitops-operator"
      - name: Publish one tag for both images, the chart, and the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          registry=ghcr.io/${GITHUB_REPOSITORY,,}
          version=${GITHUB_REF_NAME#v}
          image=$registry/gitops-operator:$version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          .tools/helm/bin/helm push "dist/gitops-runtime-$version.tgz" "oci://$registry/charts"
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes

  plugin:
    needs: publish
    strategy:
      fail-fast: false
      matrix:
        include:
          # Static on Linux, so that it runs on systems older than the runner.
          - {platform: linux_amd64, runner: ubuntu-24.04, flags: -C target-feature=+crt-static}
          - {platform: linux_arm64, runner: ubuntu-24.04-arm, flags: -C target-feature=+crt-static}
          - {platform: darwin_amd64, runner: macos-15-intel, flags: ""}
          - {platform: darwin_arm64, runner: macos-15, flags: ""}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    cache-mode: none
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build
        env:
          PLATFORM: ${{ matrix.platform }}
          RUSTFLAGS: ${{ matrix.flags }}
        run: |
          # Naming the target keeps the flags away from macros and build scripts.
          target=$(rustc --print host-tuple)
          cargo build --release --locked --bin kubectl-gitops --target "$target"
          "target/$target/release/kubectl-gitops" --help
          mkdir dist
          tar -czf "dist/kubectl-gitops_${GITHUB_REF_NAME#v}_$PLATFORM.tar.gz" -C "target/$target/release" kubectl-gitops
      - name: Attach to the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release upload "$GITHUB_REF_NAME" dist/*.tar.gz --clobber
