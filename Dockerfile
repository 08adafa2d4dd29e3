# `docker build .` compiles in a Rust image. ci/image compiles on the host instead and passes
# BINARY=prebuilt, which pulls nothing.
ARG BINARY=compiled

FROM rust:1.95-bookworm AS compiled
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY src src
RUN target=$(rustc --print host-tuple) \
 && RUSTFLAGS="-C target-feature=+crt-static" cargo rustc --release --locked --target "$target" \
    --bin gitops-operator -- -C link-arg=-Wl,-z,pack-relative-relocs \
 && cp "target/$target/release/gitops-operator" /

FROM scratch AS prebuilt
COPY --chmod=755 gitops-operator /

FROM ${BINARY} AS binary

FROM scratch
COPY --from=binary /gitops-operator /gitops-operator
USER 65532:65532
ENTRYPOINT ["/gitops-operator"]
