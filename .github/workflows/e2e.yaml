name: e2e
on:
  issue_comment:
    types: [created]
permissions: {}
jobs:
  authorize:
    if: github.event.issue.pull_request && contains(github.event.comment.body, '/e2e')
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
      pull-requests: read
      statuses: write
    outputs:
      sha: ${{ steps.authorize.outputs.sha }}
    steps:
      # For issue_comment this is the default branch, never the pull request.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: authorize
        run: ci/e2e-comment authorize
        env:
          GITHUB_TOKEN: ${{ github.token }}

  # Runs the pull request's code, so it has no secret, no write permission and no cache.
  e2e:
    needs: authorize
    if: needs.authorize.outputs.sha != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    cache-mode: none
    permissions:
      contents: read
    concurrency:
      group: e2e-${{ github.event.issue.number }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.authorize.outputs.sha }}
          fetch-depth: 0 # The upgrade test takes an earlier release from the history.
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - name: Let tests make network namespaces of their own, which Ubuntu restricts
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: ci/test cluster oldest e2e
      - if: failure()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: e2e-failures
          path: .state/e2e-failures
          include-hidden-files: true

  report:
    needs: [authorize, e2e]
    if: always() && needs.authorize.outputs.sha != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
      statuses: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: ci/e2e-comment report "$SHA" "$RESULT"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          SHA: ${{ needs.authorize.outputs.sha }}
          RESULT: ${{ needs.e2e.result }}
