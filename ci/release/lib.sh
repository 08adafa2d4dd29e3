# shellcheck shell=bash
# Shared by the steps of a release. `image` and `plugin` build into dist/built, `assemble` makes dist/release of that,
# and `publish` pushes and signs.
# shellcheck source=ci/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

version=$(chart_version)
export built=dist/built release=dist/release
export architectures="amd64 arm64" systems="linux darwin"

[[ ${GITHUB_REF_NAME:-v$version} == "v$version" ]] || die "the tag $GITHUB_REF_NAME is not the chart's version, v$version"

plugin_archive() { echo "kubectl-gitops_${version}_$1_$2.tar.gz"; } # SYSTEM ARCHITECTURE

image_archive() { echo "gitops-operator_${version}_$1.tar"; } # ARCHITECTURE

need_release_tools() {
  ci/tools release
  PATH=$root/.tools/release/bin:$PATH
}
