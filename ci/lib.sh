# shellcheck shell=bash
# Shared by the scripts in ci/. Leaves the shell in the repository's root.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
export PATH=$root/.tools/main/bin:$PATH
# Nothing here may fall back to the user's own clusters.
export KUBECONFIG=$root/.state/no-cluster

step() { printf '\n==> %s\n' "$*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

need() { # COMMAND HOW-TO-INSTALL
  command -v "$1" >/dev/null || die "$1 is missing: $2"
}

need_rust() { need cargo "install Rust 1.95 or later with rustup"; }

# Sets $engine. KIND_NODE=offline selects the node image of e2e/offline-kind, which needs Podman.
choose_engine() {
  if [[ ${KIND_NODE:-} != offline ]] && docker info >/dev/null 2>&1; then
    engine=docker
  else
    engine=podman
    if [[ $EUID == 0 ]]; then
      export CONTAINERS_CONF=$root/e2e/offline-kind/containers.conf
      debian_packages podman runc netavark aardvark-dns iptables
    fi
    need podman "install Docker or Podman with your package manager"
  fi
  export KIND_EXPERIMENTAL_PROVIDER=$engine
}

# Installs those that are missing, if this is Debian or its kin.
debian_packages() {
  if command -v apt-get >/dev/null && ! dpkg -s "$@" >/dev/null 2>&1; then
    step "Installing $*"
    apt-get update -q >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -yq --no-install-recommends "$@" >&2
  fi
}

chart_version() { sed -n 's/^version: //p' charts/gitops-runtime/Chart.yaml; }
