# shellcheck shell=bash
# Shared by the scripts in ci/. Leaves the shell in the repository's root, and takes --yes out of the arguments.
# What ci/demo, ci/image and ci/package run must also suit macOS, which has bash 3.2 and no GNU tools.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
export PATH=$root/.tools/main/bin:$PATH
# Nothing here may fall back to the user's own clusters.
export KUBECONFIG=$root/.state/no-cluster

for argument; do
  shift
  if [[ $argument == --yes ]]; then
    export ASSUME_YES=1
  else
    set -- "$@" "$argument"
  fi
done

step() { printf '\n==> %s\n' "$*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

need() { # COMMAND HOW-TO-INSTALL
  command -v "$1" >/dev/null || die "$1 is missing: $2"
}

need_rust() { need cargo "install Rust 1.95 or later with rustup"; }

is_linux() { [[ $(uname -s) == Linux ]]; }

need_linux() {
  is_linux || die "ci/${0##*/} needs Linux: run it in a Linux virtual machine. ci/demo, ci/image and ci/package need none"
}

# Puts a small set of ci/tools on the PATH and in $tools, unless the main set, which has everything, is there.
need_tools() { # SET
  local set=$1
  [[ ! -f .tools/main.done ]] || set=main
  ci/tools "$set"
  tools=$root/.tools/$set/bin
  PATH=$tools:$PATH
}

# Prints amd64 or arm64.
architecture() { # NAME
  case $(tr '[:upper:]' '[:lower:]' <<<"${1#linux/}") in
  amd64 | x86_64) echo amd64 ;;
  arm64 | aarch64) echo arm64 ;;
  *) die "cannot build for the architecture $1: set ARCH to amd64 or arm64" ;;
  esac
}

# Sets $engine. KIND_NODE=offline selects the node image of e2e/offline-kind, which needs Podman.
choose_engine() {
  if [[ ${KIND_NODE:-} != offline ]] && docker info >/dev/null 2>&1; then
    engine=docker
  else
    engine=podman
    if ! is_linux; then
      podman info >/dev/null 2>&1 || die "no container engine answers: start Docker, or run podman machine start"
    elif [[ $EUID == 0 ]]; then
      export CONTAINERS_CONF=$root/e2e/offline-kind/containers.conf
      debian_packages podman runc netavark aardvark-dns iptables
    fi
    need podman "install Docker or Podman with your package manager"
  fi
  export KIND_EXPERIMENTAL_PROVIDER=$engine
}

# Shows a command that changes the machine, and stops unless the user agrees to it.
confirm() { # COMMAND
  printf '\n    %s\n\n' "$1" >&2
  [[ -z ${ASSUME_YES:-} && -z ${CI:-} ]] || return 0
  local answer=
  printf 'Run this? [y/N] ' >&2
  read -r answer || echo >&2
  [[ $answer =~ ^[[:space:]]*[Yy]([Ee][Ss])?[[:space:]]*$ ]] ||
    die "nothing was installed: run that command yourself, or pass --yes"
}

# Offers to install those that are missing, if this is Debian or its kin.
debian_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing="" sudo=""
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=" $package"
  done
  [[ -n $missing ]] || return 0
  [[ $EUID == 0 ]] || sudo="sudo "
  local install="${sudo}apt-get update -q && ${sudo}env DEBIAN_FRONTEND=noninteractive apt-get install -yq --no-install-recommends$missing"
  step "Debian packages are missing:$missing"
  confirm "$install"
  sh -c "$install" >&2
}

chart_version() { sed -n 's/^version: //p' charts/gitops-runtime/Chart.yaml; }

check_repository() { # REPOSITORY
  [[ $1 =~ ^[a-z0-9][a-z0-9._:/-]*$ && ${1##*/} != *:* ]] ||
    die "$1 is not an image repository, such as registry.example/gitops-operator, with no tag"
}
