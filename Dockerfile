# `docker build .` compiles in a Rust image. On Linux, ci/image compiles on the host instead and builds
# only the last stage, which pulls nothing. Both must work with a Docker that has no BuildKit.
FROM docker.io/library/rust:1.95-bookworm AS compiled
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY charts charts
COPY src src
RUN target=$(rustc --print host-tuple) \
 && RUSTFLAGS="-C target-feature=+crt-static" cargo rustc --release --locked --target "$target" \
    --bin gitops-operator -- -C link-arg=-Wl,-z,pack-relative-relocs \
 && cp "target/$target/release/gitops-operator" /

FROM scratch
COPY --from=compiled /gitops-operator /gitops-operator
USER 65532:65532
ENTRYPOINT ["/gitops-operator"]
